// Where a backward step finds the values of its forward step.
//
// States are read from the loop's own outputs where it has them, and otherwise from a second run that stacks only the
// ones needed. Of a buffer it stacks less: see buffers.h.
#pragma once

#include <string>
#include <utility>

#include "frontend/grad/backward_loop.h"
#include "frontend/grad/common.h"
#include "ir/rewrite.h"

namespace abreast::autodiff {

class Replay {
 public:
  /// The loops that it makes are given the name.
  Replay(const NodePtr& loop, std::string name) : node_(loop), loop_(*loop->as<op::Loop>()), name_(std::move(name)) {}

  /// Runs some steps again. Gives the final states, and then a stack for each of the step's values in `stacked`.
  Values run(const Size& first, const Size& count, const Values& initial, const Values& stacked = {}) const;
  Values states_at(const Size& step) const { return step == 0 ? node_->operands : run(0, step, node_->operands); }

  /// What stands for the forward values that the backward step needs, which may give it more states. `start` holds the
  /// states at step `first`, or is empty if the loop's outputs may be read.
  ir::Substitution values_for(BackwardLoop& backward, const Size& first, const Size& count, const Values& start) const;

 private:
  Value stacked_output(std::size_t output) const;
  /// A state at each step, if that is some initial values and then an output, as it is for a scan's taps.
  Value history_from_outputs(std::size_t state) const;
  /// The states' next values that are outputs too and would be work to compute again, each with its stack.
  ir::Substitution next_values_from_outputs() const;
  /// The values of the step that `roots` need, as far back as the keys of `given`.
  Values needed(const Values& roots, const ir::Substitution& given) const;

  const NodePtr& node_;
  const op::Loop& loop_;
  std::string name_;
};

}  // namespace abreast::autodiff
