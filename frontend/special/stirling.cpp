#include "frontend/special/stirling.h"

#include <cmath>
#include <numbers>

#include "abreast/elementwise.h"
#include "frontend/special/evaluation.h"

namespace abreast::frontend {
namespace {

/// The asymptotic series of the error, in odd powers of 1 / a, and the least a at which it is exact to rounding.
std::vector<double> stirling_series() {
  return {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156, -3617.0 / 122400};
}
constexpr int shift = 10;

/// The coefficients of (a + 1) (a + 2) ... (a + 9).
std::vector<double> rising_product() { return {362880, 1026576, 1172700, 723680, 269325, 63273, 9450, 870, 45, 1}; }

/// stirling_error(b + a) - stirling_error(b), by Horner's rule for divided differences.
Expr change_of_stirling_error(const Expr& a, const Expr& b) {
  const Expr u = 1 / (b + a);
  const Expr w = 1 / b;
  const std::vector<double> coefficients = stirling_series();
  Expr at_w = coefficients.back();
  Expr divided = 0;
  for (std::size_t k = coefficients.size() - 1; k-- > 0;) {
    divided = divided * (u * u) + at_w;
    at_w = at_w * (w * w) + coefficients[k];
  }
  return -a * u * w * (at_w + u * (u + w) * divided);
}

}  // namespace

Expr stirling_error(const Expr& a) {
  const Expr is_small = a < shift;
  const Expr small = where(is_small, a, 1);
  const Expr raised = where(is_small, a + shift, a);
  const Expr power = square(square(square(small + shift))) * (small + shift);
  const Expr lift = where(small < 1e-100, 0x1p600, 1.0);  // keeps the quotient and its derivative in range
  const Expr log_ratio = log((small + shift) / (small * lift)) + where(small < 1e-100, 600 * std::numbers::ln2, 0);
  const Expr from_shift = (small + 0.5) * log_ratio + log(power / polynomial(small, rising_product())) - shift;
  const Expr inverse = 1 / raised;
  return inverse * polynomial(inverse * inverse, stirling_series()) + where(is_small, from_shift, 0);
}

Expr deviance(const Expr& a, const Expr& m, const Expr& gap, const Expr& log_m) {
  // log(a / m) is 2 artanh(v), whose first term cancels the gap.
  const Expr v = gap / (a + m);
  std::vector<double> artanh_series(17);
  for (std::size_t k = 0; k < artanh_series.size(); ++k) artanh_series[k] = 2 / static_cast<double>(2 * k + 3);
  const Expr near = v * (gap + a * (v * v) * polynomial(v * v, artanh_series));
  const Expr ratio = a / m;
  const Expr is_in_range = ratio > 1e-100 && ratio < 1e100 && m > 1e-100;  // for its derivatives too
  return where(abs(v) < 1.0 / 3, near, a * (log(where(is_in_range, ratio, a)) - where(is_in_range, 0, log_m)) - gap);
}

Expr log_gamma_kernel(const Expr& a, const Expr& m, const Expr& gap) {
  return 0.5 * log(a / (2 * std::numbers::pi)) - stirling_error(a) - deviance(a, m, gap, log(m));
}

Expr log_rising_power(const Expr& a, const Expr& b, const Expr& x) {
  Expr growth = a / b;  // of the product of b + k by adding a to each, less 1
  for (int k = 1; k < shift; ++k) growth += a / (b + k) * (1 + growth);
  const Expr raised = b + shift;
  return a * (log(x * raised) - 1) + (raised + a - 0.5) * log1p(a / raised) - log1p(growth) +
         change_of_stirling_error(a, raised);
}

}  // namespace abreast::frontend
