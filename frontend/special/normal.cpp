// The normal distribution, in one dimension and in two.
#include <numbers>

#include "abreast/elementwise.h"
#include "abreast/special.h"
#include "frontend/ops/operand.h"
#include "frontend/special/evaluation.h"

namespace abreast {

using namespace frontend;
using std::numbers::pi;
using std::numbers::sqrt2;

namespace {

/// A product that is 0 if either factor is, even where the other is infinite.
Expr times(const Expr& a, const Expr& b) { return elementwise("strong_multiply", {a, b}); }

/// The derivative of Owen's function by a, which it is the integral of.
Expr owens_integrand(const Expr& h, const Expr& a) {
  return exp(-0.5 * (square(h) + square(times(h, a)))) / (2 * pi * (1 + a * a));
}

Expr owens_integral(const Exprs& arguments) {
  const Expr h = abs(arguments[0]), a = abs(arguments[1]);
  // A wedge wider than 45 degrees is a quadrant's corner less a narrower wedge.
  const Expr is_wide = a > 1;
  const Expr across = times(a, h);
  const Expr height = where(is_wide, across, h);
  constexpr double reach_of_bell = 9;
  const Expr narrow = integral([&](const Expr& t) { return owens_integrand(height, t); },
                               minimum(where(is_wide, 1 / a, a), reach_of_bell / height));
  const Expr beyond_h = ndtr(-h), beyond_across = ndtr(-across);
  const Expr wide = (beyond_h + beyond_across) / 2 - beyond_h * beyond_across - narrow;
  return copysign(where(is_wide, wide, narrow), arguments[1]);
}

}  // namespace

Expr erfcinv(const Expr& x) { return elementwise("erfcinv", {x}); }
Expr ndtr(const Expr& x) { return elementwise("ndtr", {x}); }
Expr log_ndtr(const Expr& x) { return elementwise("log_ndtr", {x}); }

Expr ndtri(const Expr& p) {
  const DType dtype = float_type(Operand("ndtri", p).dtype());
  return 0 - sqrt2 * erfcinv(2 * (dtype == p.dtype() ? p : cast(p, dtype)));  // A negation would make the median -0.
}

Expr owens_t(const Expr& h, const Expr& a) {
  const auto slope = [](const Exprs& x, const Expr& /*result*/, std::size_t by) {
    if (by == 1) return owens_integrand(x[0], x[1]);
    return exp(-0.5 * square(x[0])) * erf(times(x[0], x[1]) / sqrt2) * (-std::numbers::inv_sqrtpi / (2 * sqrt2));
  };
  return special_function("owens_t", {h, a}, owens_integral, slope);
}

}  // namespace abreast
