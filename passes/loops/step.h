// Questions about the values of a loop's step.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_set>

#include "passes/support/graph.h"

namespace abreast::passes {

inline Size step_index(const op::Loop& loop) { return Size(ir::symbol_of(loop.index)); }
inline bool varies(const Value& value, const op::Loop& loop) { return value.node().varies_in(loop.binder()); }
/// As a size, so that a kernel that unrolls a run of steps tests only the first of them.
inline Value is_first_step(const op::Loop& loop) {
  return ir::equal(ir::from_size(ir::min(step_index(loop), 1)), ir::from_size(0));
}
bool varies(const Size& size, const op::Loop& loop);
bool varies(const Shape& shape, const op::Loop& loop);

/// Whether the size is the same in every step and cannot fail, so that it can be used outside the loop.
bool is_settled(const Size& size, const op::Loop& loop);

/// A position that is start + stride * index, with a settled start.
struct Progression {
  Size start;
  std::int64_t stride = 0;
};
std::optional<Progression> progression(const Size& position, const op::Loop& loop);

/// The window, with the steps as a new first axis, that covers the windows of all steps. There is one if only single
/// positions move, evenly.
std::optional<std::vector<AxisMap>> across_steps(const std::vector<AxisMap>& window, const op::Loop& loop);

/// The varying nodes that `roots` need in every step: those not just in a branch or an inner loop.
std::unordered_set<const Node*> surely_evaluated(const Values& roots, const op::Loop& loop);

}  // namespace abreast::passes
