// Permutations, and picks with and without replacement.
#include "abreast/arrays.h"
#include "abreast/elementwise.h"
#include "abreast/grad.h"
#include "abreast/reductions.h"
#include "abreast/scan.h"
#include "abreast/shapes.h"
#include "frontend/draws/draw.h"
#include "frontend/ops/size_choice.h"

namespace abreast {

using namespace frontend;

namespace {

/// Sorting a key takes about as long as comparing so many pairs of picks.
constexpr std::int64_t comparisons_a_key = 64;

/// What is picked from: an axis of a tensor, or the numbers below an integer scalar.
class Population {
 public:
  Population(std::string_view op, const Expr& x, int axis) : x_(op, x, "the population"), extents_(op) {
    if (x_.rank() > 0) axis_ = axis_of(op, axis, x_);
    size_ = x_.rank() > 0 ? x_.length(axis_) : extents_.extent(x, "the size of the population");
  }

  const ir::Size& size() const { return size_; }
  Expr count() const { return wrap(ir::from_size(size_)); }
  Expr at(const ir::Value& places) const {
    return x_.rank() > 0 ? take(wrap(x_.value), wrap(places), axis_) : wrap(extents_.checked(places));
  }

 private:
  Operand x_;
  Extents extents_;
  int axis_ = 0;
  ir::Size size_;
};

ir::Value random_order(const Population& population, const DrawKey& key) {
  const PhiloxBlock bits = Draw("permutation", {}, {population.count()}).bits(key);
  return ir::argsort(unwrap(joined(bits[0], bits[1])));
}

/// Distinct places, from each one's rank among the places that the picks before it left. From the last pick back, each
/// moves the later ones past itself.
ir::Value places_from_ranks(const Expr& ranks) {
  const Expr turns = wrap(ir::iota(unwrap(ranks).shape()[0]));
  const auto step = [&](const Expr& turn, const Expr& rank, const Expr& places) {
    return places + (turns > turn && places >= rank);
  };
  return unwrap(foldr(step, {.sequences = {turns, ranks}, .outputs_info = {ranks}, .name = "choice"}));
}

Expr weights_for(const Population& population, const Expr& p, const Expr& least_above_zero) {
  const Operand given("choice", p, "p");
  const Message message("choice", "{} has shape {}, but needs a weight for each of {}", given.label, given.shape(),
                        population.size());
  if (given.rank() != 1) throw ShapeError(message.text());
  const Expr weights = stop_gradient(cast(wrap(with_length(given.value, 0, population.size(), message)), f64));
  return weights + only_where(all(weights >= 0 && isfinite(weights)) && sum(weights > 0) >= least_above_zero, 0,
                              "choice", "p must be finite and not negative, with enough weights above 0 to pick from");
}

}  // namespace

Expr RandomStream::permutation(const Expr& x, int axis) const {
  const Population population("permutation", x, axis);
  return population.at(random_order(population, state_->next_key()));
}

Expr RandomStream::choice(const Expr& x, const Sizes& shape, bool replace, const Expr& p, int axis) const {
  const Population population("choice", x, axis);
  Extents extents("choice");
  const ir::Shape lengths = extents.shape(shape);
  const ir::Size wanted = ir::product(lengths);
  const ir::Size needed = replace ? ir::min(wanted, 1) : wanted;
  const Demand has_enough = Demand::at_most(
      needed, population.size(),
      {"choice", "it cannot pick {} from {}{}", wanted, population.size(), replace ? "" : " without replacement"});
  const auto picked = [&](const ir::Value& places) {
    return population.at(has_enough.on(extents.checked(reshaped(places, lengths))));
  };

  const Expr picks = wrap(ir::from_size(wanted));
  if (p.has_value()) {
    const Expr weights = wrap(has_enough.on(unwrap(weights_for(population, p, wrap(ir::from_size(needed))))));
    if (replace) return picked(unwrap(categorical(weights, shape)));
    // The first to arrive, of exponential times with these rates.
    return picked(unwrap(top_k(log(weights) - log(exponential(1, {population.count()})), picks).second));
  }
  if (replace) return picked(unwrap(integers(0, maximum(population.count(), 1), shape)));

  const DrawKey key = state_->next_key();
  const Expr ranks = integers(0, maximum(population.count() - wrap(ir::iota(wanted)), 1), {picks});
  const auto few = [&] { return ir::Values{places_from_ranks(ranks)}; };
  const auto many = [&] { return ir::Values{ir::slice(has_enough.on(random_order(population, key)), 0, 0, wanted)}; };
  return picked(choose_by_size(ir::floor_div(wanted * wanted, comparisons_a_key), population.size(), few, many)[0]);
}

}  // namespace abreast
