// A loop's step, in a form that is safe to take from any state.
//
// A step that starts from a wrong guess may meet an index out of range, a failed `check`, or an inner loop that would
// run for ever. This form goes on with an index in range, and cuts such a loop short. It tells if it did either.
#pragma once

#include <optional>
#include <unordered_set>

#include "ir/scope.h"
#include "passes/sizes/ranges.h"

namespace abreast::passes {

class HarmlessStep {
 public:
  struct Results {
    Values next, outputs;
    /// A bool scalar. Unless it is true, the rest is what the loop's own step gives.
    Value strayed;
  };

  /// Nothing if the step has a check that cannot be got round. The loop is sure to run, and has no `until`.
  static std::optional<HarmlessStep> of(const NodePtr& loop, ir::Assumptions& sizes, Ranges& ranges);

  Results at(const Size& index, const Values& states) const;
  /// Roughly, in additions. No tensor of the step has more elements.
  const Size& work() const { return work_; }
  /// What it reads from outside the loop.
  const Values& captures() const { return step_.captures; }

 private:
  class Survey;
  class Copy;

  NodePtr loop_;
  ir::Scope step_;
  Size work_;
  /// The inner loops that are cut short.
  std::unordered_set<const Node*> capped_;
};

}  // namespace abreast::passes
