// States that only collect: each step adds to them, or writes into them, something that does not depend on them.
#pragma once

#include <optional>

#include "passes/loops/dependences.h"
#include "passes/loops/sketch.h"

namespace abreast::passes {

struct Accumulation {
  /// Sum also stands for a write, which has one term.
  Monoid monoid = Monoid::Sum;
  /// What each step combines with the state. An indexed add is one into zeros.
  Values terms;
  /// The step is this Update or Scatter of the state, with a combination other than Add.
  Value write;

  /// Whether the terms touch only parts of the state.
  bool is_sparse(const op::Loop& loop) const;
  /// Whether they touch only parts that are each step's own.
  bool fills_slots(const op::Loop& loop) const;
  /// The state after all steps.
  Value total(const Value& initial, const op::Loop& loop, Stacker& stack) const;
  /// The state after each step. Not for a write.
  Value running(const Value& initial, const op::Loop& loop, Stacker& stack) const;
};

/// One step of an accumulation.
Value combine(Monoid monoid, const Value& a, const Value& b);

/// Follows the cycle back from a state's next value. A product of floats does not count: regrouped, it can overflow
/// where the loop does not, so it is left to be an affine recurrence.
std::optional<Accumulation> find_accumulation(const op::Loop& loop, const Dependences& dependences,
                                              const Carried& carried);

}  // namespace abreast::passes
