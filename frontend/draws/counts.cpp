// Draws of whole numbers, in a time that does not grow with their size.
//
// A Poisson, binomial or hypergeometric count is the first cell of a table of 1, 2 or 4 cells with fixed margins. Its
// probability is in proportion to the product of the Poisson probabilities of all the cells, at their expected values.
// So one method serves the three: inversion if the mean is small, and otherwise the ratio of uniforms.
#include <cmath>
#include <limits>
#include <numbers>

#include "abreast/elementwise.h"
#include "abreast/grad.h"
#include "abreast/reductions.h"
#include "abreast/scan.h"
#include "abreast/shapes.h"
#include "frontend/draws/draw.h"
#include "frontend/special/stirling.h"

namespace abreast {

using namespace frontend;

namespace {

using Exprs = std::vector<Expr>;

/// Below this mean, adding up probabilities from 0 is faster than rejection, and ends within so many terms.
constexpr double small_mean = 10;
constexpr int most_terms = 64;
constexpr double negligible = 0x1p-60;
/// No count with this mean overflows.
constexpr double greatest_mean = 9e18;

/// In f64 scalars. The count starts from 0, and its mean is at most half of `most`.
struct Table {
  /// The expected values of the cells that rise with the count, which is the first of them, and of those that fall.
  Exprs rising, falling;
  Expr variance, mode, most;
  /// The probability of k + 1 over that of k, and the probability of 0.
  std::function<Expr(const Expr& k)> ratio;
  Expr first = {};

  const Expr& mean() const { return rising[0]; }

  /// Of the count that lies `offset` above the mean, less a constant.
  Expr log_weight(const Expr& offset) const {
    Expr total = 0;
    for (const Expr& cell : rising) total += log_gamma_kernel(cell + offset + 1, cell, offset + 1);
    for (const Expr& cell : falling) total += log_gamma_kernel(cell - offset + 1, cell, 1 - offset);
    return total;
  }
};

/// Adds up weights, from `first` at 0, until they reach `goal` or die away. Gives their sum, and the last count.
std::pair<Expr, Expr> accumulate_weights(const Table& table, const Expr& first, const Expr& goal) {
  const auto step = [&](const Expr& total, const Expr& weight, const Expr& before) {
    const Expr k = before + 1;
    const Exprs next = {total + weight, weight * table.ratio(k), k};
    return until(!(next[0] < goal && next[1] > negligible * next[0]), next);
  };
  const Exprs last = foldl(
      step, {.outputs_info = {constant(0, f64), first, constant(-1, f64)}, .n_steps = most_terms, .name = "inversion"});
  return {last[0], last[2]};
}

/// With Stadlober's hat (1990). The candidate is counted from the whole part of the mean, so its last digits are random
/// even where an f64 could not hold the count.
Expr by_ratio_of_uniforms(const Source& source, const Table& table) {
  using std::numbers::e;
  const Expr base = floor(table.mean());
  const Expr fraction = table.mean() - base;
  const Expr width = 2 * std::sqrt(2 / e) * sqrt(table.variance + 0.5) + (3 - 2 * std::sqrt(3 / e));
  const Expr peak = table.log_weight(table.mode - table.mean());
  const auto attempt = [&](const PhiloxBlock& bits) {
    const Expr u = unit_uniform(bits, f64);
    const Expr k = floor(fraction + 0.5 + width * (unit_uniform(bits[2], bits[3], f64) - 0.5) / u);
    return Attempt{k, k >= -base && k <= table.most - base && 2 * log(u) <= table.log_weight(k - fraction) - peak};
  };
  return cast(base, i64) + cast(source.by_rejection(attempt), i64);
}

Expr count_in(const Source& source, const Table& table) {
  const Expr searched = accumulate_weights(table, table.first, unit_uniform(source.block(0), f64)).second;
  return cond(table.mean() >= small_mean, by_ratio_of_uniforms(source, table), cast(searched, i64));
}

Expr poisson_count(const Source& source, const Exprs& parameters) {
  const Expr& rate = parameters[0];
  return count_in(source, {.rising = {rate},
                           .falling = {},
                           .variance = rate,
                           .mode = floor(rate),
                           .most = std::numeric_limits<double>::infinity(),
                           .ratio = [&](const Expr& k) { return rate / (k + 1); },
                           .first = exp(-rate)});
}

Expr binomial_count(const Source& source, const Exprs& parameters) {
  const Expr n = cast(parameters[0], f64);
  const Expr p = minimum(parameters[1], 1 - parameters[1]);
  const Expr odds = p / (1 - p);
  const Expr rarer = count_in(source, {.rising = {n * p},
                                       .falling = {n * (1 - p)},
                                       .variance = n * p * (1 - p),
                                       .mode = floor((n + 1) * p),
                                       .most = n,
                                       .ratio = [&](const Expr& k) { return odds * (n - k) / (k + 1); },
                                       .first = exp(n * log1p(-p))});
  return where(parameters[1] > 0.5, parameters[0] - rarer, rarer);
}

/// It counts the rarer kind, among those taken or those left, whichever are fewer.
Expr hypergeometric_count(const Source& source, const Exprs& parameters) {
  const Expr &good = parameters[0], &bad = parameters[1], &sample = parameters[2];
  const Expr left = good + bad - sample;
  const Expr rare = cast(minimum(good, bad), f64), common = cast(maximum(good, bad), f64);
  const Expr few = cast(minimum(sample, left), f64), many = cast(maximum(sample, left), f64);
  const Expr all = maximum(rare + common, 1);
  Table table = {.rising = {rare * few / all, common * many / all},
                 .falling = {rare * many / all, common * few / all},
                 .variance = rare * few / all * (common * many / all) / maximum(all - 1, 1),
                 .mode = floor((rare + 1) * (few + 1) / (all + 2)),
                 .most = minimum(rare, few),
                 .ratio = [&](const Expr& k) { return (rare - k) * (few - k) / ((k + 1) * (common - few + k + 1)); }};
  table.first = 1 / accumulate_weights(table, constant(1, f64), std::numeric_limits<double>::infinity()).first;
  const Expr counted = count_in(source, table);
  const Expr good_among_few = where(good > bad, minimum(sample, left) - counted, counted);
  return where(sample > left, good - good_among_few, good_among_few);
}

/// Counts have no derivatives, so nothing need look into their loops.
Expr real(const Expr& x) { return stop_gradient(cast(x, f64)); }

/// A number of things may come as a float.
Expr is_count(const Expr& n) { return n >= 0 && n <= greatest_mean && n == floor(n); }

}  // namespace

Expr RandomStream::poisson(const Expr& lam, const Sizes& shape) const {
  const Draw draw("poisson", {lam}, shape);
  const Expr rate = real(draw.parameter(0));
  return only_where(rate >= 0 && rate <= greatest_mean, draw.each_element(state_->next_key(), {rate}, poisson_count),
                    "poisson", "lam must be from 0 to 9e18");
}

Expr RandomStream::binomial(const Expr& n, const Expr& p, const Sizes& shape) const {
  const Draw draw("binomial", {n, p}, shape);
  const Expr chance = real(draw.parameter(1));
  const Expr count = draw.each_element(state_->next_key(), {cast(draw.parameter(0), i64), chance}, binomial_count);
  return only_where(is_count(draw.parameter(0)) && chance >= 0 && chance <= 1, count, "binomial",
                    "n must be a whole number from 0 to 9e18, and p from 0 to 1");
}

Expr RandomStream::negative_binomial(const Expr& n, const Expr& p, const Sizes& shape) const {
  const Draw draw("negative_binomial", {n, p}, shape);
  const Expr successes = real(draw.parameter(0)), chance = real(draw.parameter(1));
  const Expr rate = gamma(successes, (1 - chance) / chance, shape);
  return only_where(successes > 0 && chance > 0 && chance <= 1 && rate <= greatest_mean,
                    draw.each_element(state_->next_key(), {rate}, poisson_count), "negative_binomial",
                    "n must be above 0, p above 0 and at most 1, and the count within the range of i64");
}

Expr RandomStream::geometric(const Expr& p, const Sizes& shape) const {
  const Draw draw("geometric", {p}, shape);
  const Expr chance = real(draw.parameter(0));
  const Expr trials = ceil(log(unit_uniform(draw.bits(state_->next_key()), f64)) / log1p(-chance));
  return only_where(chance > 0 && chance <= 1, cast(maximum(trials, 1), i64), "geometric",
                    "p must be above 0 and at most 1");
}

Expr RandomStream::hypergeometric(const Expr& ngood, const Expr& nbad, const Expr& nsample, const Sizes& shape) const {
  const Draw draw("hypergeometric", {ngood, nbad, nsample}, shape);
  const Exprs counts = {cast(draw.parameter(0), i64), cast(draw.parameter(1), i64), cast(draw.parameter(2), i64)};
  // A sum that overflows is negative.
  const Expr is_valid = is_count(draw.parameter(0)) && is_count(draw.parameter(1)) && is_count(draw.parameter(2)) &&
                        counts[2] <= counts[0] + counts[1];
  return only_where(is_valid, draw.each_element(state_->next_key(), counts, hypergeometric_count), "hypergeometric",
                    "ngood, nbad and nsample must be whole numbers from 0, and nsample at most ngood + nbad");
}

// Each kind in turn takes a binomial share of the trials that are left.
Expr RandomStream::multinomial(const Expr& n, const Expr& pvals, const Sizes& shape) const {
  constexpr std::string_view op = "multinomial";
  expect_rank_at_least(op, {op, pvals, "pvals"}, 1);
  const Expr weights = moveaxis(real(pvals), -1, 0);
  const Draw draw(op, {n, sum(weights, 0)}, shape);
  const Expr rest = flip(cumsum(flip(weights, 0), 0), 0);
  const Expr is_valid =
      is_count(draw.parameter(0)) && draw.parameter(1) > 0 && isfinite(draw.parameter(1)) && all(weights >= 0, 0);
  const Expr trials =
      only_where(is_valid, wrap(ir::broadcast(unwrap(cast(draw.parameter(0), i64)), draw.shape())), op,
                 "n must be a whole number from 0 to 9e18, and pvals weights of which some are above 0");
  const DrawKey key = state_->next_key();
  const auto step = [&](const Expr& share, const Expr& left) {
    const Expr shares = wrap(broadcast_into(op, {op, share, "pvals"}, draw.shape(), "the shape asked for"));
    const Expr count = draw.each_element(key, {left, shares}, binomial_count);
    return Exprs{count, left - count};
  };
  const Exprs counts = scan(step, {.sequences = {where(weights < rest, weights / rest, 1)},
                                   .outputs_info = {std::nullopt, trials},
                                   .name = std::string(op)});
  return moveaxis(counts[0], 0, -1);
}

}  // namespace abreast
