// Making new loops from the step of an old one.
#pragma once

#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "passes/support/graph.h"

namespace abreast::passes {

/// Copies parts of a loop's step with other values for its Params. What does not vary in the loop is shared, and is
/// never visited; inner loops that are copied get new binders.
class StepCopy {
 public:
  explicit StepCopy(const op::Loop& loop) : binders_{{loop.binder(), kept_binder}} {}

  /// Holds for what is copied from now on. The first binding of a value stands.
  void bind(const Value& original, const Value& replacement);
  Values operator()(const Values& originals);
  Value operator()(const Value& original) { return (*this)(Values{original})[0]; }

 private:
  /// The loop's own Params stay as they are unless they are bound.
  static constexpr ir::Binder kept_binder = 0;

  /// The loop's binder and those of the inner loops met so far, each with what takes its place.
  std::unordered_map<ir::Binder, ir::Binder> binders_;
  ir::Substitution copies_;
  std::unordered_set<std::uint64_t> copied_;
};

/// A loop that is being edited. Its values are written in the Params of the loop that it started from.
struct LoopSketch {
  struct State {
    Value param, initial, next;
  };

  explicit LoopSketch(const Node& loop);

  /// Gives the new state's Param. Until it is set, its next value is itself.
  Value add_state(const Value& initial, const std::string& state_name);
  /// The results of a new loop, as ir::loop gives them.
  Values build() const;
  /// The values in one step. They may use the index and what is defined, but no state.
  Values at_step(const Size& index, const Values& values) const;
  /// The same for every step, from a map.
  Values stacked(const Values& values) const;

  /// Its states, next values and outputs are not used.
  op::Loop model;
  std::string name;
  std::vector<State> states;
  Values outputs;
  /// Values of the step, such as the Params of states that are gone, and what stands for each. A definition may use
  /// earlier ones.
  std::vector<std::pair<Value, Value>> definitions;
};

/// Gathers the values that are wanted for all steps, so that one loop computes them together.
class Stacker {
 public:
  explicit Stacker(Size trips) : trips_(std::move(trips)) {}

  /// Stands for the value's rows from all steps, until `resolve`.
  Value operator()(const Value& value);
  const Values& wanted() const { return wanted_; }
  /// `results` with the real stacks, one for each wanted value.
  Values resolve(const Values& results, const Values& stacks) const;

 private:
  Size trips_;
  Values wanted_;
  ir::Substitution placeholders_;
};

}  // namespace abreast::passes
