// What passes and planners need to know of any op: its kind, how its axes map, and what it costs. The answers come from
// one table, in op_traits.cpp.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "ir/graph.h"

namespace abreast::ir {

enum class OpKind : std::uint8_t {
  Leaf,     // has no operands
  View,     // only rearranges or checks its operand
  ByIndex,  // each element is a simple function of its index
  Whole,    // works on whole tensors
  Regions,  // a loop or a branch
};

OpKind kind_of(const Node& node);
inline bool is_view(const Node& node) { return kind_of(node) == OpKind::View; }
inline bool takes_whole_tensors(const Node& node) { return kind_of(node) >= OpKind::Whole; }

/// In place of an axis: all of the operand is needed.
inline constexpr int whole_operand = -1;

/// The axis of an operand that runs with this axis of the results, so that a range of the results needs just that range
/// of the operand, or else `whole_operand`. Nothing if the op would have to change to give a range.
std::optional<int> operand_axis(const Node& node, std::size_t operand, int axis);
/// That of each operand, if all have one. The same op on those ranges then gives that range of the results.
std::optional<std::vector<int>> operand_axes(const Node& node, int axis);

/// The number of elements that the op writes, or of terms that it combines. What its regions do is not counted.
Size terms(const Node& node);
/// Roughly, the time that it takes, in additions. Moving elements in order is free.
Size additions(const Node& node);

}  // namespace abreast::ir
