// The modified Bessel functions of any order. Far from the origin of (v, x) both follow Debye's expansion. Near it, I
// is its power series and K an integral.
#include <cmath>
#include <numbers>

#include "abreast/arrays.h"
#include "abreast/elementwise.h"
#include "abreast/scan.h"
#include "abreast/special.h"
#include "frontend/special/evaluation.h"

namespace abreast {

using namespace frontend;
using std::numbers::pi;

namespace {

/// From this distance on, so many terms of the expansion are exact to rounding.
constexpr double far_radius = 40;
constexpr std::size_t debye_terms = 13;

/// Debye's u_k(p) / p^k, in powers of p^2, by the recurrence u' = p^2 (1 - p^2) du/dp / 2 + int (1 - 5 p^2) u / 8.
std::vector<std::vector<double>> debye_polynomials() {
  std::vector<std::vector<double>> all = {{1}};
  for (std::size_t k = 0; k + 1 < debye_terms; ++k) {
    std::vector<double> next(k + 2);
    for (std::size_t j = 0; j <= k; ++j) {
      const auto power = static_cast<double>(k + 2 * j);
      next[j] += all[k][j] * (power / 2 + 1 / (8 * (power + 1)));
      next[j + 1] -= all[k][j] * (power / 2 + 5 / (8 * (power + 3)));
    }
    all.push_back(next);
  }
  return all;
}

/// `sign` is 1 for ive and -1 for kve.
Expr by_debye(const Expr& v, const Expr& x, double sign) {
  const Expr radius = hypot(v, x);
  const Expr inverse = sign / radius;
  const std::vector<std::vector<double>> polynomials = debye_polynomials();
  Expr total = 0;
  for (std::size_t k = debye_terms; k-- > 0;) total = total * inverse + polynomial(square(v / radius), polynomials[k]);
  const Expr exponent = v * (v / (radius + x) - asinh(v / x));
  // In halves, because the exponential alone may be out of range where the result is not.
  const Expr half = exp(sign / 2 * exponent);
  return half * (total * std::sqrt(sign > 0 ? 1 / (2 * pi) : pi / 2) / sqrt(radius)) * half;
}

Expr i_by_series(const Expr& v, const Expr& x) {
  const auto factor = [&](const Expr& k) {
    const Expr ratio = x * x / (4 * k * (v + k));
    return Multiplier{ratio, ratio};
  };
  const Expr total = 1 + series(factor, [](const Expr& /*k*/) { return 1; }, 1);
  return power(x, v) * (power(0.5, v) * exp(-x) * total / gamma(v + 1));
}

/// The integral of exp(x - x cosh(t)) cosh(v t) over t > 0, on which the trapezoid rule converges geometrically.
Expr k_by_integral(const Expr& v, const Expr& x) {
  constexpr int most_steps = 4096;  // reach the end of the integrand at the least x
  const Expr spacing = floor(600 / sqrt(hypot(v, x) + 7)) / 1024;
  const auto step = [&](const Expr& total, const Expr& t) {
    const Expr half = sinh(t / 2);
    const Expr term = exp(v * t - 2 * x * half * half) * (spacing / 2 * (1 + exp(-2 * v * t)));
    return until(!(term > 0x1p-60 * total), {total + term, t + spacing});
  };
  return foldl(step, {.outputs_info = {spacing / 2, spacing}, .n_steps = most_steps, .name = "trapezoid rule"})[0];
}

/// Unlike `abs`, it has a slope at 0.
Expr unsigned_part(const Expr& x) { return where(x < 0, -x, x); }

/// (-1)^n for a whole n.
Expr parity(const Expr& n) { return 1 - 4 * (n / 2 - floor(n / 2)); }

Expr scaled_k(const Exprs& arguments) {
  const Expr v = unsigned_part(arguments[0]);
  const Expr& x = arguments[1];
  const Expr inside = cond(hypot(v, x) < far_radius, k_by_integral(v, x), by_debye(v, x, -1));
  return cond(x > 0, inside, where(x == 0 && !isnan(v), infinity, not_a_number));
}

Expr scaled_i(const Exprs& arguments) {
  const Expr v = unsigned_part(arguments[0]), x = unsigned_part(arguments[1]);
  const Expr direct = cond(hypot(v, x) < far_radius, i_by_series(v, x), by_debye(v, x, 1));
  // I(-v) = I(v) + 2 sin(pi v) K(v) / pi.
  const Expr whole = round(v);
  const Expr weight = 2 / pi * parity(whole) * sin(pi * (v - whole)) * exp(-2 * x);
  const Expr reflected = cond(arguments[0] < 0, elementwise("strong_multiply", {weight, scaled_k({v, x})}), 0);
  return (direct + reflected) * where(arguments[1] < 0, where(v == whole, parity(whole), not_a_number), 1);
}

Expr bessel_function(std::string_view op, const Exprs& arguments, const Algorithm& algorithm) {
  const auto slope = [&](const Exprs& x, const Expr& /*result*/, std::size_t by) { return slope_of(algorithm, x, by); };
  return special_function(op, arguments, algorithm, slope);
}

}  // namespace

Expr j0(const Expr& x) { return elementwise("j0", {x}); }
Expr j1(const Expr& x) { return elementwise("j1", {x}); }
Expr i0e(const Expr& x) { return elementwise("i0e", {x}); }
Expr i1e(const Expr& x) { return elementwise("i1e", {x}); }
Expr ive(const Expr& v, const Expr& x) { return bessel_function("ive", {v, x}, scaled_i); }
Expr kve(const Expr& v, const Expr& x) { return bessel_function("kve", {v, x}, scaled_k); }

}  // namespace abreast
