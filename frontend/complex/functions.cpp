// The elementary functions of z = a + ib. The formulas for roots and inverses are Kahan's, so the sign of a zero
// chooses the side of a cut, as in NumPy. They have kinks where the functions have none, so their derivatives are given
// as rules.
#include <cmath>
#include <limits>
#include <numbers>

#include "abreast/arrays.h"
#include "abreast/complex.h"
#include "abreast/derivatives.h"
#include "abreast/elementwise.h"
#include "abreast/shapes.h"
#include "frontend/complex/arithmetic.h"
#include "frontend/ops/operand.h"

namespace abreast::frontend::on_complex {
namespace {

using Exprs = std::vector<Expr>;
using Formula = Parts (*)(const Expr& a, const Expr& b);

/// 0 if either is, though the other has overflowed.
Expr times(const Expr& x, const Expr& y) { return abreast::elementwise("strong_multiply", {x, y}); }

Parts exp_of(const Expr& a, const Expr& b) { return {times(exp(a), cos(b)), times(exp(a), sin(b))}; }
Parts expm1_of(const Expr& a, const Expr& b) {
  return {expm1(a) * cos(b) - 2 * square(sin(b / 2)), times(exp(a), sin(b))};
}
Parts sinh_of(const Expr& a, const Expr& b) { return {times(sinh(a), cos(b)), times(cosh(a), sin(b))}; }
Parts cosh_of(const Expr& a, const Expr& b) { return {times(cosh(a), cos(b)), times(sinh(a), sin(b))}; }
Parts cos_of(const Expr& a, const Expr& b) { return cosh_of(-b, a); }

Parts tanh_of(const Expr& a, const Expr& b) {
  const Expr is_far = abreast::abs(a) > 20;
  const Expr t = tan(b), s = sinh(a), secant = 1 + t * t, divisor = 1 + secant * s * s;
  return {where(is_far, sign(a), secant * cosh(a) * s / divisor),
          where(is_far, 4 * sin(b) * cos(b) * exp(-2 * abreast::abs(a)), t / divisor)};
}

Parts log_of(const Expr& a, const Expr& b) {
  const Expr large = maximum(abreast::abs(a), abreast::abs(b)), small = minimum(abreast::abs(a), abreast::abs(b));
  const Expr is_near_circle = large > 0.5 && large < 2;
  return {where(is_near_circle, 0.5 * log1p((large - 1) * (large + 1) + small * small), log(hypot(a, b))), atan2(b, a)};
}

Parts log1p_of(const Expr& a, const Expr& b) {
  const Parts far = log_of(1 + a, b);
  return {where(abreast::abs(a) + abreast::abs(b) < 0.5, 0.5 * log1p(a * (2 + a) + b * b), far.re), far.im};
}

Parts sqrt_of(const Expr& a, const Expr& b) {
  // Scaled by a power of four, so that the sum neither overflows nor loses a subnormal's last bit.
  const Expr is_large = abreast::abs(a) + abreast::abs(b) > 1;
  const auto by_size = [&](double if_large, double if_small) {
    return abreast::cast(where(is_large, if_large, if_small), a.dtype());
  };
  const Expr scale = by_size(0.25, 0x1p60), x = scale * abreast::abs(a);
  const Expr large = by_size(2, 0x1p-30) * sqrt(0.5 * (x + hypot(x, scale * b)));
  const Expr small = where(isinf(b), abreast::abs(b), where(large == 0, 0, abreast::abs(b) / (2 * large)));
  return {where(a < 0, small, large), copysign(where(a < 0, large, small), b)};
}

Parts asin_of(const Expr& a, const Expr& b) {
  const Parts p = sqrt_of(1 - a, -b), q = sqrt_of(1 + a, b);
  return {atan2(a, p.re * q.re - p.im * q.im), asinh(p.re * q.im - p.im * q.re)};
}

Parts acos_of(const Expr& a, const Expr& b) {
  const Parts p = sqrt_of(1 - a, -b), q = sqrt_of(1 + a, b);
  return {2 * atan2(p.re, q.re), asinh(q.re * p.im - q.im * p.re)};
}

Parts acosh_of(const Expr& a, const Expr& b) {
  const Parts p = sqrt_of(a - 1, b), q = sqrt_of(a + 1, b);
  return {asinh(p.re * q.re + p.im * q.im), 2 * atan2(p.im, q.re)};
}

Parts atanh_of(const Expr& a, const Expr& b) {
  const Expr x = abreast::abs(a), distance = hypot(1 - x, b);
  const Expr re =
      where(distance < 0.25, 0.5 * (log(hypot(1 + x, b)) - log(distance)), 0.25 * log1p(4 * (x / distance / distance)));
  return {copysign(re, a), 0.5 * atan2(b, 0.5 * ((1 - x) * (1 + x) - b * b))};
}

/// -i f(iz), for an odd f that is real on the real axis: sin from sinh, and so on.
template <Formula F>
Parts turned(const Expr& a, const Expr& b) {
  const Parts swapped = F(b, a);
  return {swapped.im, swapped.re};
}

struct Row {
  std::string_view name;
  Formula formula;
  /// From the argument and the result. Null if the formula's own derivatives serve.
  Expr (*slope)(const Expr& z, const Expr& y) = nullptr;
};

/// 1 / (sqrt(1 - z) sqrt(1 + z)), on the side of the cuts that z is on.
Expr slope_of_asin(const Expr& z, const Expr& /*y*/) { return 1 / (sqrt(-z + 1) * sqrt(z + 1)); }

constexpr Row rows[] = {
    {"exp", exp_of},
    {"expm1", expm1_of},
    {"sinh", sinh_of},
    {"cosh", cosh_of},
    {"tanh", tanh_of},
    {"sin", turned<sinh_of>},
    {"cos", cos_of},
    {"tan", turned<tanh_of>},
    {"log", log_of, [](const Expr& z, const Expr&) { return 1 / z; }},
    {"log1p", log1p_of, [](const Expr& z, const Expr&) { return 1 / (1 + z); }},
    {"sqrt", sqrt_of, [](const Expr&, const Expr& y) { return 0.5 / y; }},
    {"arcsin", asin_of, slope_of_asin},
    {"arccos", acos_of, [](const Expr& z, const Expr& y) { return -slope_of_asin(z, y); }},
    {"arctan", turned<atanh_of>, [](const Expr& z, const Expr&) { return 1 / (1 + z * z); }},
    {"arcsinh", turned<asin_of>,
     [](const Expr& z, const Expr& y) { return conj(slope_of_asin(complex(imag(z), real(z)), y)); }},
    {"arccosh", acosh_of, [](const Expr& z, const Expr&) { return 1 / (sqrt(z - 1) * sqrt(z + 1)); }},
    {"arctanh", atanh_of, [](const Expr& z, const Expr&) { return 1 / ((1 - z) * (1 + z)); }},
};

Expr apply_row(const Row& row, const Expr& z) {
  const auto value = [&](const Exprs& x) {
    const auto [re, im] = row.formula(real(x[0]), imag(x[0]));
    return Exprs{from_parts(wrap(unwrap(re), is_weak(z)), wrap(unwrap(im), is_weak(z)))};
  };
  if (row.slope == nullptr) return value({z})[0];
  const auto rule = [&](const Exprs& x, const Exprs& y, const Exprs& tangents) {
    return Exprs{row.slope(x[0], y[0]) * tangents[0]};
  };
  // No slope calls its own function.
  return custom_derivative(value, {z}, {.jvp = rule, .orders = std::numeric_limits<int>::max()})[0];
}

Expr integer_power(const Expr& z, std::int64_t n) {
  if (n < 0) return 1 / integer_power(z, -n);
  if (n <= 1) return n == 0 ? ones_like(z) : z;
  const Expr half = integer_power(z, n / 2);
  return n % 2 == 0 ? half * half : half * half * z;
}

Expr power_of(const Expr& base, const Expr& exponent) {
  constexpr double most_multiplied = 100;
  const std::optional<ir::Literal> known = is_complex(exponent) ? std::nullopt : ir::uniform_value(unwrap(exponent));
  const Expr model = base * exponent;
  const Expr z = is_weak(model) ? as_complex(base) : abreast::cast(base, model.dtype());
  const double n = known && exponent.ndim() == 0 ? known->to_real() : 0.5;
  if (n == std::trunc(n) && std::abs(n) <= most_multiplied) return integer_power(z, static_cast<std::int64_t>(n));
  const Expr general = exp(exponent * log(z));
  const Expr at_zero = where(exponent == 0, 1, where(real(exponent) > 0, zeros_like(general), general));
  return where(z == 0, at_zero, general);
}

}  // namespace

Expr abs(const Expr& z) { return wrap(unwrap(hypot(real(z), imag(z))), is_weak(z)); }

Expr elementwise(std::string_view name, const std::vector<Expr>& operands) {
  const Expr& z = operands[0];
  if (name == "power") return power_of(z, operands[1]);
  if (name == "isnan" || name == "isinf")
    return abreast::elementwise(name, {real(z)}) || abreast::elementwise(name, {imag(z)});
  if (name == "sign") return z / where(z == 0, 1, abreast::abs(z));
  if (name == "log2" || name == "log10") return log(z) * (name == "log2" ? std::numbers::log2e : std::numbers::log10e);
  const Row* row = std::ranges::find(rows, name, &Row::name);
  if (row == std::end(rows)) fail<TypeError>(name, "it does not take complex numbers; use real, imag or abs");
  return apply_row(*row, z);
}

}  // namespace abreast::frontend::on_complex
