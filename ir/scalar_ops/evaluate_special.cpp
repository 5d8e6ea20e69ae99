// The special functions that libm lacks, in long double. Boost.Math is slow to compile, so it stays in this file.
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/polygamma.hpp>
#include <cmath>
#include <limits>
#include <numbers>

#include "ir/scalar_ops/evaluate.h"

namespace abreast::ir::meaning {
namespace {

namespace policies = boost::math::policies;
using NoThrow =
    policies::policy<policies::domain_error<policies::ignore_error>, policies::pole_error<policies::ignore_error>,
                     policies::overflow_error<policies::ignore_error>,
                     policies::evaluation_error<policies::ignore_error>>;

constexpr Wide infinity = std::numeric_limits<Wide>::infinity();
constexpr Wide not_a_number = std::numeric_limits<Wide>::quiet_NaN();

bool is_whole(Wide x) { return x == std::floor(x); }

/// I(order, x) exp(-x) for order 0 or 1 and x >= 0, by its power series or its asymptotic one.
Wide scaled_bessel_i(int order, Wide x) {
  const bool is_near = x < 30;
  Wide sum = 1;
  Wide term = 1;
  for (int k = 1; std::fabs(term) > 1e-21L * sum; ++k) {
    term *= is_near ? x * x / (4 * k * (k + order)) : ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x);
    sum += term;
  }
  return is_near ? sum * (order == 0 ? 1 : x / 2) * std::exp(-x) : sum / std::sqrt(2 * std::numbers::pi_v<Wide> * x);
}

}  // namespace

Wide erfcx(Wide x) {
  if (!(x > 12)) return std::exp(x * x) * std::erfc(x);
  Wide sum = 1;
  Wide term = 1;
  for (int k = 1; k <= 20; ++k) {  // The asymptotic series, whose terms are by then below 1e-25.
    term *= -(2 * k - 1) / (2 * x * x);
    sum += term;
  }
  return sum * std::numbers::inv_sqrtpi_v<Wide> / x;
}

Wide erfinv(Wide x) {
  if (x == 0) return x;
  if (std::fabs(x) == 1) return x * infinity;
  return std::fabs(x) < 1 ? boost::math::erf_inv(x, NoThrow()) : not_a_number;
}

Wide erfcinv(Wide x) {
  if (x == 0 || x == 2) return (1 - x) * infinity;
  if (x == 1) return 0;
  return x > 0 && x < 2 ? boost::math::erfc_inv(x, NoThrow()) : not_a_number;
}

Wide ndtr(Wide x) { return std::erfc(-x / std::numbers::sqrt2_v<Wide>) / 2; }

Wide log_ndtr(Wide x) {
  return x < 0 ? std::log(erfcx(-x / std::numbers::sqrt2_v<Wide>) / 2) - x * x / 2 : std::log1p(-ndtr(-x));
}

Wide i0e(Wide x) { return scaled_bessel_i(0, std::fabs(x)); }
Wide i1e(Wide x) { return std::copysign(scaled_bessel_i(1, std::fabs(x)), x); }

Wide lgamma(Wide x) {
  int sign = 0;  // std::lgamma would write this to a global.
  return ::lgammal_r(x, &sign);
}

Wide digamma(Wide x) {
  if (x == 0) return -1 / x;
  if (std::isnan(x) || (x < 0 && is_whole(x))) return not_a_number;
  return x == infinity ? x : boost::math::digamma(x, NoThrow());
}

Wide trigamma(Wide x) { return polygamma(1, x); }

Wide polygamma(Wide order, Wide x) {
  constexpr Wide highest_order = 170;  // whose factorial is the last that a double holds
  if (!(order >= 1 && order <= highest_order && is_whole(order) && x > -infinity)) return not_a_number;
  const int n = static_cast<int>(order);
  const bool odd = n % 2 == 1;
  if (x == infinity) return odd ? 0.0L : -0.0L;
  if (x <= 0 && is_whole(x)) return odd ? infinity : not_a_number;
  if (x < -1e6) {  // Boost loses the sign far below zero. By the reflection formula, this difference has period 1.
    const Wide near = x - std::ceil(x);
    return polygamma(order, near) + (odd ? -1 : 1) * (polygamma(order, 1 - x) - polygamma(order, 1 - near));
  }
  return boost::math::polygamma(n, x, NoThrow());
}

Wide sigmoid(Wide x) { return 1 / (1 + std::exp(-x)); }
Wide softplus(Wide x) { return x > 100 ? x : std::log1p(std::exp(x)); }
Wide log1mexp(Wide x) { return x < -1 ? std::log1p(-std::exp(x)) : std::log(-std::expm1(x)); }

Wide logaddexp(Wide a, Wide b) {
  if (a == b) return a + std::numbers::ln2_v<Wide>;
  return a > b ? a + softplus(b - a) : b + softplus(a - b);
}

}  // namespace abreast::ir::meaning
