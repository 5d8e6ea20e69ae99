// Each block of steps decides for itself not to search. One branch around them all would make the host wait for its
// condition.
#include "passes/loops/first_change.h"

namespace abreast::passes {
namespace {

/// So few steps move a state by only a few units of rounding, however they are computed.
constexpr std::int64_t early_steps = 4;
constexpr std::int64_t block_steps = 8192;

Value over_steps(Monoid monoid, const Size& count, const std::function<Value(const Size&)>& step) {
  return ir::reduce_axes(monoid, ir::map(count, [&](const Size& index) { return Values{step(index)}; })[0], {0});
}

}  // namespace

Value first_change(const LoopSketch& loop, const Value& changes) {
  const Size& trips = loop.model.trips;
  const auto changes_at = [&](const Size& step) { return loop.at_step(step, {changes})[0]; };
  const Value changes_early = over_steps(Monoid::Max, ir::min(trips, early_steps), changes_at);
  const Value all_change_early = ir::reduce(Monoid::Min, {changes_early}, changes.rank())[0];

  return over_steps(Monoid::Min, ir::ceil_div(trips, block_steps), [&](const Size& block) {
    const Size start = block * block_steps;
    const Value first = over_steps(Monoid::Min, ir::min(trips - start, block_steps), [&](const Size& offset) {
      return ir::select(changes_at(start + offset), ir::from_size(start + offset), ir::from_size(trips));
    });
    return ir::cond(all_change_early, {ir::zeros(first.type())}, {first})[0];
  });
}

}  // namespace abreast::passes
