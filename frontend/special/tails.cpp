// Each tail is found in one of three ways, in a number of steps that does not grow with the shapes:
// - by a power series, if the shape on its side is below 1, since the tail may then be nearly the whole;
// - by integrating the density, if the shapes are large;
// - otherwise by a continued fraction, in the form of DiDonato and Morris (1992).
// The gamma distribution's formulas are the limits of the beta distribution's as one shape grows.
#include "frontend/special/tails.h"

#include <cmath>
#include <numbers>

#include "abreast/arrays.h"
#include "abreast/elementwise.h"
#include "abreast/grad.h"
#include "abreast/scan.h"
#include "frontend/special/evaluation.h"
#include "frontend/special/stirling.h"

namespace abreast::frontend {
namespace {

/// Near the mean a fraction takes more steps than the integral has nodes, from about this shape on.
constexpr double large_shape = 100;

/// exp(t) - 1 - t, for |t| up to 1.3, beyond which no integral reaches.
Expr exp_past_tangent(const Expr& t) {
  std::vector<double> taylor = {0.5};
  for (int k = 3; k <= 21; ++k) taylor.push_back(taylor.back() / k);
  return t * t * polynomial(t, taylor);
}

/// Of exp(-slope t - bend(t)) over t > 0. The bend is convex, and starts flat with this second derivative.
Expr integral_of_decay(const Expr& slope, const Expr& curvature, const std::function<Expr(const Expr&)>& bend) {
  constexpr double fall = 40;
  const auto exponent = [&](const Expr& t) { return slope * t + bend(t); };
  const Expr by_parabola = fall / (slope / 2 + hypot(slope / 2, sqrt(curvature) * std::sqrt(fall / 2)));
  const Expr end = stop_gradient(by_parabola * maximum(fall / exponent(by_parabola), 1));
  return integral([&](const Expr& t) { return exp(-exponent(t)); }, end);
}

/// `factor` times a difference that may be zero.
Multiplier with_root(const Expr& factor, const Expr& difference) {
  return {factor * difference, factor * maximum(abs(difference), 1)};
}

/// The logarithm of x^a / gamma(1 + a) (1 + a sum), where the sum's terms are the products of the factors over a + k.
Expr by_series(const Expr& a, const Expr& log_power, const std::function<Multiplier(const Expr&)>& factor) {
  const Expr total = series(factor, [&](const Expr& k) { return 1 / (a + k); }, 0.125);
  const Expr one = constant(1, f64);
  return log_power - log_rising_power(a, one, one) + log1p(a * total);
}

/// The density over the lower tail. The beta distribution's x is 0 in the gamma limit, where `reach`, its b x, stays.
Expr lower_fraction(const Expr& a, const Expr& x, const Expr& reach, const Expr& gap,
                    const std::function<Multiplier(const Expr& k, const Expr& factor)>& times_rest) {
  const auto numerator = [&](const Expr& k) {
    const Expr inverse = 1 / (a + (2 * k - 1));
    return times_rest(k, (a + (k - 1)) * inverse * (((a + (k - 1)) * x + reach) * inverse) * k);
  };
  const auto denominator = [&](const Expr& k) {
    return k + times_rest(k, k / (a + (2 * k - 1))).value + (a + k) / (a + (2 * k + 1)) * (gap + 1 + k * (2 - x));
  };
  return continued_fraction(a / (a + 1) * (gap + 1), numerator, denominator);
}

}  // namespace

Expr Tail::mass(const Expr& upper) const { return where(upper == is_upper, exp(log_mass), -expm1(log_mass)); }
Expr Tail::log_of_mass(const Expr& upper) const { return where(upper == is_upper, log_mass, log1mexp(log_mass)); }

Tail gamma_tail(const Expr& a, const Expr& x) {
  const Expr gap = a - x;
  const Expr is_upper = gap < -1;
  const Expr log_density = log_gamma_kernel(a, x, gap);
  const Expr side = where(is_upper, 1.0, -1.0);

  const Expr near_zero = by_series(a, a * log(x), [&](const Expr& k) { return Multiplier{-x / k, x / k}; });
  const Expr integrated =
      integral_of_decay(-side * gap, x, [&](const Expr& t) { return x * exp_past_tangent(side * t); });
  const Expr lower = lower_fraction(
      a, 0, x, gap, [&](const Expr& /*k*/, const Expr& factor) { return Multiplier{factor * x, factor * x}; });
  const Expr upper = continued_fraction(
      1 - gap, [&](const Expr& k) { return with_root(k, a - k); }, [&](const Expr& k) { return 2 * k + 1 - gap; });
  const Expr share = cond(a >= large_shape, log(integrated), -log(cond(is_upper, upper, lower)));
  return {is_upper, cond(a < 1 && !is_upper, near_zero, log_density + share), log_density};
}

BetaPoint BetaPoint::at(const Expr& a, const Expr& b, const Expr& x) {
  const Expr total = a + b;
  const Expr lost = minimum(a, b) - (total - maximum(a, b));
  return {x, 1 - x, elementwise("fma", {-total, x, a}) - stop_gradient(lost) * x};
}

Tail beta_tail(const Expr& first, const Expr& second, const BetaPoint& point) {
  // The upper tail is the lower one of the mirror image.
  const Expr is_upper = point.gap < point.x - point.y;
  const Expr a = where(is_upper, second, first), b = where(is_upper, first, second);
  const Expr x = where(is_upper, point.y, point.x), y = where(is_upper, point.x, point.y);
  const Expr gap = where(is_upper, -point.gap, point.gap);
  const Expr total = a + b;
  const Expr lesser = where(a < b, a, b);
  const Expr log_density = 0.5 * log(lesser * (where(a < b, b, a) / total) / (2 * std::numbers::pi)) +
                           stirling_error(total) - stirling_error(a) - stirling_error(b) -
                           deviance(a, total * x, gap, log(total) + log(x)) -
                           deviance(b, total * y, -gap, log(total) + log(y));

  const Expr near_zero =
      by_series(a, log_rising_power(a, b, x), [&](const Expr& k) { return with_root(x / k, k - b); });
  const Expr integrated = integral_of_decay(gap, total * x * y, [&](const Expr& t) {
    return total * log1p(y * exp_past_tangent(x * t) + x * exp_past_tangent(-y * t));
  });
  const Expr fraction =
      lower_fraction(a, x, b * x, gap, [&](const Expr& k, const Expr& factor) { return with_root(factor * x, b - k); });
  const Expr share = cond(lesser >= large_shape, log(integrated), -log(fraction));
  return {is_upper, cond(a < 1, near_zero, log_density + share), log_density};
}

}  // namespace abreast::frontend
