// The incomplete gamma and beta functions: their edges, their inverses and their derivatives.
#include <cmath>

#include "abreast/elementwise.h"
#include "abreast/scan.h"
#include "abreast/special.h"
#include "frontend/special/evaluation.h"
#include "frontend/special/tails.h"

namespace abreast {

using namespace frontend;

namespace {

Expr is_inside(const Expr& x, double end) { return x > 0 && x < end; }

/// The mass below x, where the shapes or x leave no doubt of it.
Expr at_the_edges(const Expr& is_valid, const Expr& is_none, const Expr& is_all) {
  return where(is_valid && is_none != is_all, cast(is_all, f64), not_a_number);
}

/// A density at an end of its range, where it goes as `factor` times the distance to the power shape - 1.
Expr density_at_end(const Expr& shape, const Expr& factor) {
  return where(shape == 1, factor, where(shape < 1, infinity, 0.0));
}

/// The positive point at which a tail has this mass, by Newton's method on the logarithms of both. That curve is
/// concave, so every step after the first comes from the same side. A point out of range gives 0 or infinity.
Expr solve_tail(const std::function<Tail(const Expr&)>& tail_at, const Expr& upper, const Expr& log_mass,
                const Expr& start) {
  constexpr double least = 0x1p-1022, greatest = 0x1p1022, longest_step = 700;
  constexpr int most_steps = 100;
  const auto step = [&](const Expr& x) {
    const Tail tail = tail_at(x);
    const Expr reached = tail.log_of_mass(upper);
    const Expr miss = log_mass - reached;
    const Expr change = clip(where(upper, -miss, miss) * exp(reached - tail.log_density), -longest_step, longest_step);
    const Expr next = clip(where(abs(change) < 0.5, x + x * expm1(change), x * exp(change)), least, greatest);
    return until(!(abs(miss) > 1e-8 && abs(next - x) > 0x1p-51 * x), next);
  };
  const Expr x = foldl(step, {.outputs_info = {clip(start, least, greatest)}, .n_steps = most_steps, .name = "Newton"});
  return where(x == least, 0, where(x == greatest, infinity, x));
}

/// A distribution function of shapes and then a point, and its density.
struct Distribution {
  Algorithm mass, density;

  Expr slope(const Exprs& x, std::size_t by) const { return by + 1 == x.size() ? density(x) : slope_of(mass, x, by); }

  Expr apply(std::string_view op, const Exprs& arguments) const {
    return special_function(op, arguments, mass,
                            [&](const Exprs& x, const Expr& /*result*/, std::size_t by) { return slope(x, by); });
  }

  Expr invert(std::string_view op, const Exprs& arguments, const Algorithm& inverse) const {
    const auto implicit_slope = [&](Exprs x, const Expr& result, std::size_t by) {
      x.back() = result;
      const Expr by_mass = 1 / density(x);
      return by + 1 == x.size() ? by_mass : elementwise("strong_multiply", {-slope(x, by), by_mass});
    };
    return special_function(op, arguments, inverse, implicit_slope);
  }
};

Distribution gamma_distribution(bool upper) {
  const auto is_regular = [](const Exprs& x) { return is_inside(x[0], infinity) && is_inside(x[1], infinity); };
  const auto mass = [=](const Exprs& arguments) {
    const Expr &a = arguments[0], &x = arguments[1];
    const Expr lower = at_the_edges(a >= 0 && x >= 0, x == 0 || a == infinity, a == 0 || x == infinity);
    return cond(is_regular(arguments), gamma_tail(a, x).mass(upper), upper ? 1 - lower : lower);
  };
  const auto density = [=](const Exprs& arguments) {
    const Expr &a = arguments[0], &x = arguments[1];
    const Expr size = where(is_regular(arguments), exp(gamma_tail(a, x).log_density - log(x)),
                            where(x == 0, density_at_end(a, 1.0), 0));
    return upper ? -size : size;
  };
  return {mass, density};
}

Expr gamma_quantile(const Expr& a, const Expr& p, bool p_is_upper) {
  const Expr upper = (p > 0.5) != p_is_upper;
  const Expr log_mass = log(minimum(p, 1 - p));
  // Bounds on the tails put the start beyond the solution.
  const Expr spread = sqrt(a) * sqrt(-2 * log_mass);
  const Expr start = where(upper, a + spread - log_mass, maximum(a - spread, exp((log_mass + lgamma(a + 1)) / a)));
  const Expr inside = solve_tail([&](const Expr& x) { return gamma_tail(a, x); }, upper, log_mass, start);
  const Expr is_valid = is_inside(a, infinity) && p >= 0 && p <= 1;
  return cond(is_valid && is_inside(p, 1), inside, where(is_valid, where(upper, infinity, 0.0), not_a_number));
}

Distribution beta_distribution() {
  const auto is_regular = [](const Exprs& x) {
    return is_inside(x[0], infinity) && is_inside(x[1], infinity) && is_inside(x[2], 1);
  };
  const auto tail = [](const Exprs& x) { return beta_tail(x[0], x[1], BetaPoint::at(x[0], x[1], x[2])); };
  const auto mass = [=](const Exprs& arguments) {
    const Expr &a = arguments[0], &b = arguments[1], &x = arguments[2];
    const Expr edge = at_the_edges(a >= 0 && b >= 0 && x >= 0 && x <= 1, x == 0 || (x < 1 && (b == 0 || a == infinity)),
                                   x == 1 || (x > 0 && (a == 0 || b == infinity)));
    return cond(is_regular(arguments), tail(arguments).mass(false), edge);
  };
  const auto density = [=](const Exprs& arguments) {
    const Expr &a = arguments[0], &b = arguments[1], &x = arguments[2];
    return where(is_regular(arguments), exp(tail(arguments).log_density - log(x) - log1p(-x)),
                 where(x == 0, density_at_end(a, b), where(x == 1, density_at_end(b, a), 0)));
  };
  return {mass, density};
}

/// It solves for the odds x / (1 - x), which hold the digits of both ends, in the lower tail or its mirror image.
Expr beta_quantile(const Exprs& arguments) {
  const Expr& p = arguments[2];
  const Expr mirrored = p > 0.5;
  const Expr a = where(mirrored, arguments[1], arguments[0]), b = where(mirrored, arguments[0], arguments[1]);
  const Expr log_mass = log(minimum(p, 1 - p));
  const Expr start = a / (b + b * sqrt(-2 * log_mass * (1 / a + 1 / b)) - log_mass);
  const auto tail_at = [&](const Expr& odds) {
    const Expr x = odds / (1 + odds), y = 1 / (1 + odds);
    return beta_tail(a, b, {x, y, a * y - b * x});
  };
  const Expr odds = solve_tail(tail_at, false, log_mass, start);
  const Expr inside = where(mirrored, 1 / (1 + odds), where(odds == infinity, 1, odds / (1 + odds)));
  const Expr is_valid = is_inside(a, infinity) && is_inside(b, infinity) && p >= 0 && p <= 1;
  return cond(is_valid && is_inside(p, 1), inside, where(is_valid, cast(mirrored, f64), not_a_number));
}

}  // namespace

Expr gammainc(const Expr& a, const Expr& x) { return gamma_distribution(false).apply("gammainc", {a, x}); }
Expr gammaincc(const Expr& a, const Expr& x) { return gamma_distribution(true).apply("gammaincc", {a, x}); }

Expr gammaincinv(const Expr& a, const Expr& p) {
  return gamma_distribution(false).invert("gammaincinv", {a, p},
                                          [](const Exprs& x) { return gamma_quantile(x[0], x[1], false); });
}

Expr gammainccinv(const Expr& a, const Expr& p) {
  return gamma_distribution(true).invert("gammainccinv", {a, p},
                                         [](const Exprs& x) { return gamma_quantile(x[0], x[1], true); });
}

Expr betainc(const Expr& a, const Expr& b, const Expr& x) { return beta_distribution().apply("betainc", {a, b, x}); }

Expr betaincinv(const Expr& a, const Expr& b, const Expr& p) {
  return beta_distribution().invert("betaincinv", {a, b, p}, beta_quantile);
}

}  // namespace abreast
