// States to which each step adds patches whose shapes differ from step to step, so that they cannot be stacked.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "passes/loops/dependences.h"

namespace abreast::passes {

struct RaggedPatch {
  /// The Update or Scatter that adds it.
  Value placed;
  /// The axes of the state, in the order in which `placed` has them.
  std::vector<int> order;
  /// The conditions of the branches around it, outermost first, each with whether it must be true.
  std::vector<std::pair<Value, bool>> guards;
  /// Its extent that varies, perhaps along several axes.
  Size length;

  /// `values` where the guards hold, and else `otherwise`.
  Values guarded(Values values, const Values& otherwise) const;
  /// The patch, and then its offsets or indices. Those of an Update are for the part that begins at `position`.
  Values parts(const Size& position) const;
  /// A shape of a part, with `width` for the length.
  Shape widened(Shape shape, const Size& width) const;
  /// Its parts, padded with elements that add nothing. `width` is at least its length, where the guards hold.
  Values padded(const Size& width, const Size& step) const;
  /// `total` plus this step's patch, which is an Update's.
  Value add_one(const Value& total) const;
  /// `total` plus many steps' patches, given a stack for each part.
  Value add_all(const Value& total, const Values& stacks) const;
};

struct RaggedSum {
  std::vector<RaggedPatch> patches;
  /// The state's next value without them.
  Value rest;
};

/// There is one if nothing reads the state, and what the steps add to it depends on no state.
std::optional<RaggedSum> find_ragged_sum(const op::Loop& loop, const Dependences& dependences, const Carried& carried);

}  // namespace abreast::passes
