#include "ir/scalar_ops/partials.h"

#include <array>
#include <cmath>
#include <numbers>

#include "ir/scalar_ops/formula.h"

namespace abreast::ir::partials {
namespace {

using namespace formula;
using std::numbers::inv_sqrtpi;

/// A point, times a power of two that keeps the square of its radius in range.
struct ScaledPoint {
  Value scale, a, b, radius_squared;
};

ScaledPoint scaled_point(const Value& a, const Value& b) {
  const int edge = a.dtype() == f32 ? 50 : 400;
  const Value size = call("maximum", magnitude(a), magnitude(b));
  const Value scale = replace(above(size, std::ldexp(1.0, edge)), std::ldexp(1.0, -edge * 3 / 2),
                              replace(below(size, std::ldexp(1.0, -edge)), std::ldexp(1.0, 2 * edge), like(a, 1)));
  // The derivatives tend to zero at infinity, and are all but zero at the greatest float.
  const double greatest = Literal::from_bits(a.dtype(), Literal::highest(a.dtype()).bits() - 1).to_real();
  const auto scaled = [&](const Value& x) { return scale * at_most(at_least(x, -greatest), greatest); };
  const Value u = scaled(a);
  const Value v = scaled(b);
  return {scale, u, v, u * u + v * v};
}

/// I1(x) / x at x^2, which is J1(x) / x at -x^2, for |x| <= 1. Unlike the quotient it has derivatives at 0.
Value bessel_over_argument(const Value& square) {
  std::array<double, 10> series = {0.5};
  for (std::size_t k = 1; k < series.size(); ++k) series[k] = series[k - 1] / static_cast<double>(4 * k * (k + 1));
  return polynomial(square, series);
}

double asymptotic_start(const Value& x) { return x.dtype() == f32 ? 12 : 25; }

/// The slope of i0e or i1e at |x|, by the asymptotic series, where the terms of the plain formula cancel.
Value far_bessel_slope(int order, const Value& x) {
  std::array<double, 20> series = {};
  double coefficient = inv_sqrtpi / std::numbers::sqrt2;
  for (int k = 0; k < std::ssize(series); ++k) {
    series[k] = -(k + 0.5) * coefficient;
    coefficient *= ((2 * k + 1) * (2 * k + 1) - 4 * order) / (8.0 * (k + 1));
  }
  const Value inverse = 1 / at_least(magnitude(x), asymptotic_start(x));
  return polynomial(inverse, series) * inverse * call("sqrt", inverse);
}

}  // namespace

Values power(Operands x, const Value& y) {
  const Value& base = x[0];
  const Value& exponent = x[1];
  const Value at_zero = is(base, 0);
  const Value by_exponent = call("strong_multiply", y, call("log", replace(at_zero, 1, base)));
  const std::optional<Literal> known = uniform_value(exponent);
  if (known && known->to_real() == 0) return {{}, by_exponent};

  // Where the base is zero and the result flat, this would otherwise be zero times infinity.
  const Value lowered =
      known ? like(y, known->to_real() - 1) : replace(both(at_zero, is(exponent, 0)), 0, exponent - 1);
  const Value next = call("power", base, lowered);
  if (known && std::abs(known->to_real()) >= 0.5) return {exponent * next, by_exponent};
  // A small exponent may bring a power that overflows back into range.
  const Value is_rescued = both(call("isinf", next), call("not", call("or", at_zero, call("isinf", y))));
  const Value divisor = select(is_rescued, base, like(base, 1));
  return {exponent * select(is_rescued, y, next) / divisor, by_exponent};
}

Values arctan(Operands x, const Value& y) {
  const ScaledPoint point = scaled_point(x[0], like(y, 1));
  return {point.b / point.radius_squared * point.scale};
}

Values arctan2(Operands x, const Value& /*y*/) {
  const ScaledPoint point = scaled_point(x[0], x[1]);
  return {point.b / point.radius_squared * point.scale, -point.a / point.radius_squared * point.scale};
}

Values hypot(Operands x, const Value& y) {
  const ScaledPoint point = scaled_point(x[0], x[1]);
  const Value radius = call("sqrt", replace(is(y, 0), 1, point.radius_squared));
  return {point.a / radius, point.b / radius};
}

Values arcsinh(Operands x, const Value& y) {
  const ScaledPoint point = scaled_point(x[0], like(y, 1));
  return {point.scale / call("sqrt", point.radius_squared)};
}

/// 2 (x y - 1 / sqrt(pi)) cancels for large x, where the asymptotic series in 1 / (2 x^2) takes over.
Values erfcx(Operands x, const Value& y) {
  std::array<double, 18> series = {1};
  for (std::size_t k = 1; k < series.size(); ++k) series[k] = -series[k - 1] * static_cast<double>(2 * k + 1);
  const double start = y.dtype() == f32 ? 5 : 8;
  const Value inverse = 1 / at_least(x[0], start);
  const Value tail = -inv_sqrtpi * polynomial(0.5 * inverse * inverse, series) * inverse * inverse;
  return {select(below(x[0], start), 2 * (x[0] * y - inv_sqrtpi), tail)};
}

Values i0e(Operands x, const Value& y) {
  const Value sign = call("sign", x[0]);
  return {select(below(magnitude(x[0]), asymptotic_start(y)), call("i1e", x[0]) - sign * y,
                 sign * far_bessel_slope(0, x[0]))};
}

Values i1e(Operands x, const Value& y) {
  const Value size = magnitude(x[0]);
  const Value quotient = select(below(size, 1), bessel_over_argument(x[0] * x[0]) * call("exp", -size), y / x[0]);
  return {select(below(size, asymptotic_start(y)), call("i0e", x[0]) - quotient - call("sign", x[0]) * y,
                 far_bessel_slope(1, x[0]))};
}

Values j1(Operands x, const Value& y) {
  return {call("j0", x[0]) - select(below(magnitude(x[0]), 1), bessel_over_argument(-(x[0] * x[0])), y / x[0])};
}

Values logaddexp(Operands x, const Value& /*y*/) {
  const Value gap = replace(both(equal(x[0], x[1]), call("isinf", x[0])), 0, x[0] - x[1]);
  return {call("sigmoid", gap), call("sigmoid", -gap)};
}

}  // namespace abreast::ir::partials
