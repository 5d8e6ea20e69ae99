// Most joins agree at the scale of the values themselves. For the others, the steps before the join are taken again to
// find the scales, from further and further back: while observations are missing, say, a filter's velocity keeps the
// rounding that it got from a far greater position.
//
// Over many steps a scale may grow where the true error does not. So it is bounded twice: by the greatest scale in any
// few of those steps, which takes a second trial, and by the greatest element of the state.
#include "passes/speculation/joins.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "passes/loops/step.h"
#include "passes/speculation/rounding.h"
#include "passes/speculation/scalars.h"

namespace abreast::passes {
namespace {

/// The trials after these come in pairs, for each further Reach.
enum Trial : std::uint8_t { AtOwnScale, OverLastSteps, single_trials };

class Trials {
 public:
  Trials(const Join& join, const HarmlessStep& step) : join_(join), step_(step), floats_(join.checked) {
    std::erase_if(floats_, [&](int k) { return !ir::is_float(join.ended[k].dtype()); });
  }

  Value run() const {
    if (floats_.empty()) return differ({});
    Values initial;
    for (const int k : floats_) initial.push_back(unbounded(join_.ended[k]));
    initial.push_back(truth(true));
    op::Loop trials = ir::begin_loop(+single_trials + 2 * join_.most_reach, ir::types_of(initial));
    const Size trial = step_index(trials);
    const Value is_first = is(trials.index, AtOwnScale);
    const Value is_paired = ir::less_equal(integer(+single_trials), trials.index);
    const Value only_bounds = both(is_paired, is(integer(ir::mod(trial, 2)), 0));

    const Join::Earlier earlier = join_.earlier(integer(ir::floor_div(trial, 2)));
    const Values traced = trace(choose(is_first, join_.step, earlier.step), earlier.states, only_bounds);
    Values scales, greatest;
    for (std::size_t k = 0; k < floats_.size(); ++k) {
      const Value own = finite_or(magnitude(join_.ended[floats_[k]]), ir::like(traced[k], 0));
      greatest.push_back(ir::broadcast(ir::cast(traced.back(), own.dtype()), own.shape()));
      scales.push_back(ir::select(is_first, own, least(least(traced[k], trials.states[k]), greatest[k])));
      trials.next.push_back(ir::select(only_bounds, traced[k], unbounded(own)));
    }
    const Value is_hopeless = both(negated(is_first), differ(greatest));
    trials.next.push_back(either(only_bounds, differ(scales)));
    trials.until = either(negated(trials.next.back()), is_hopeless);
    trials.role = op::Loop::Role::Chunks;
    return ir::loop(std::move(trials), std::move(initial))[floats_.size()];
  }

 private:
  static Value unbounded(const Value& x) { return ir::like(x, std::numeric_limits<double>::infinity()); }
  static Value least(const Value& a, const Value& b) { return ir::apply(Core::Min, {a, b}); }
  static Value most(const Value& a, const Value& b) { return ir::apply(Core::Max, {a, b}); }

  /// With a scale for each of the floats.
  Value differ(const Values& scales) const {
    Value apart = truth(false);
    for (auto scale = scales.begin(); const int k : join_.checked) {
      const Value& ended = join_.ended[k];
      apart = either(apart, differs(join_.begun[k], ended, ir::is_float(ended.dtype()) ? *scale++ : Value()));
    }
    return apart;
  }

  /// The floats' scales at the join, and then the greatest of their elements in the last steps. If it `restarts`, the
  /// scales are the greatest that any run of so many steps gives.
  Values trace(const Size& first, const Values& states, const Value& restarts) const {
    Values initial = states;
    for (int copy = 0; copy < 2; ++copy) {
      for (const int k : floats_) initial.push_back(magnitude(states[k]));
    }
    initial.push_back(ir::zeros({f64, {}}));
    op::Loop steps = ir::begin_loop(ir::max(join_.step - first, 0), ir::types_of(initial));
    const auto running = steps.states.begin() + std::ssize(states), reported = running + std::ssize(floats_);
    const Size now = first + step_index(steps);
    const Value begins_run = is(integer(ir::mod(join_.step - now, join_.last_steps)), 0);
    steps.next = step_.at(now, steps.states).next;

    ir::Substitution before;
    Values values;
    Value greatest = ir::select(begins_run, initial.back(), steps.states.back());
    for (const int k : floats_) {
      const Value& state = steps.states[k];
      before.emplace(state, ir::select(both(restarts, begins_run), magnitude(state), running[std::ssize(values)]));
      const Value& value = values.emplace_back(steps.next[k]);
      const Value sizes = finite_or(magnitude(value), ir::like(value, 0));
      greatest = most(greatest, ir::cast(ir::reduce(Monoid::Max, {sizes}, value.rank())[0], f64));
    }
    const Values scales = scales_of(values, steps, std::move(before));
    steps.next.insert(steps.next.end(), scales.begin(), scales.end());
    for (int k = 0; k < std::ssize(scales); ++k)
      steps.next.push_back(ir::select(restarts, most(reported[k], scales[k]), scales[k]));
    steps.next.push_back(greatest);
    steps.role = op::Loop::Role::Chunks;
    const Values last = ir::loop(std::move(steps), std::move(initial));
    return {last.end() - std::ssize(floats_) - 1, last.end()};
  }

  const Join& join_;
  const HarmlessStep& step_;
  std::vector<int> floats_;
};

}  // namespace

Value is_apart(const Join& join, const HarmlessStep& step) { return Trials(join, step).run(); }

}  // namespace abreast::passes
