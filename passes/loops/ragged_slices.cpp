#include "passes/loops/ragged_slices.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "passes/loops/cost.h"
#include "passes/loops/sketch.h"
#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

/// This bounds the depth of the recursion too.
constexpr int max_sliced_nodes = 256;

/// Moves the choice of a position towards the leaves.
class Slicer {
 public:
  explicit Slicer(const op::Loop& loop) : loop_(loop) {}

  /// A value of a fixed shape is itself. Empty if there is no cheap way.
  Value at(const Value& x, const Size& position) {
    const auto is_ragged = [&](const Size& extent) { return varies(extent, loop_); };
    const std::ptrdiff_t ragged_axes = std::ranges::count_if(x.shape(), is_ragged);
    if (ragged_axes == 0) return x;
    if (const auto known = slices_[x].find(position); known != slices_[x].end()) return known->second;
    if (ragged_axes > 1 || --budget_ < 0) return {};
    const auto axis = static_cast<int>(std::ranges::find_if(x.shape(), is_ragged) - x.shape().begin());
    const Value slice = build(x, axis, position);
    return slices_[x][position] = slice;
  }

  const std::vector<op::Require>& checks() const { return checks_; }

 private:
  Value build(const Value& x, int axis, const Size& position) {
    Shape shape = x.shape();
    shape[axis] = 1;
    if (x.as<op::View>()) return of_view(x, axis, position, shape);
    if (const auto* check = x.as<op::Require>()) {
      if (std::ranges::find(checks_, *check) == checks_.end()) checks_.push_back(*check);
      return at(x.operand(0), position);
    }
    if (x.as<op::Iota>()) return ir::broadcast(ir::from_size(position), shape);
    if (const auto* map = x.as<op::Loop>(); map && map->states.empty() && !map->until && axis == 0)
      return repeated(LoopSketch(x.node()).at_step(position, {map->outputs[x.index()]})[0], 0, 1);
    if (!keeps_positions_apart(x)) return {};
    Values operands;
    for (const Value& operand : x.node().operands) {
      if (!operands.emplace_back(at(operand, position))) return {};
    }
    return Value(ir::make_node(x.node().op, std::move(operands), {{x.dtype(), shape}}));
  }

  /// Whether each position of x comes from the same position of its ragged operands.
  bool keeps_positions_apart(const Value& x) const {
    if (x.as<op::Gather>()) return !varies(x.operand(0).shape(), loop_);
    if (x.as<op::MatMul>()) return !varies(x.operand(0).shape().back(), loop_);
    if (x.as<op::Reduce>()) return x.node().types.size() == 1;
    return x.as<op::Scalar>() || x.as<op::Index>();
  }

  Value of_view(const Value& x, int axis, const Size& position, const Shape& shape) {
    std::vector<AxisMap> axes = x.as<op::View>()->axes;
    Value source = x.operand(0);
    for (std::size_t k = 0; k < axes.size() && source; ++k) {
      AxisMap& map = axes[k];
      if (map.axis == axis) map = {map.offset + position * map.step};
      if (!varies(source.shape()[k], loop_)) continue;
      if (map.axis != AxisMap::fixed) return {};
      source = at(source, std::exchange(map.offset, 0));
    }
    return source ? ir::view(source, axes, shape) : Value();
  }

  const op::Loop& loop_;
  int budget_ = max_sliced_nodes;
  std::vector<op::Require> checks_;
  std::unordered_map<Value, std::unordered_map<Size, Value>> slices_;
};

}  // namespace

std::optional<RaggedSlices> slice_ragged(const Values& tensors, const Value& position, const op::Loop& loop) {
  RaggedSlices slices;
  Slicer slicer(loop);
  for (const Value& tensor : tensors) {
    if (!slices.values.emplace_back(slicer.at(tensor, ir::as_size(position)))) return std::nullopt;
  }
  slices.checks = slicer.checks();

  const auto is_in_step = [&](const Node& node) { return node.varies_in(loop.binder()); };
  std::unordered_set<const Node*> by_position{&position.node()};
  for (const NodePtr& node : ir::reachable(slices.values, is_in_step)) {
    const auto depends = [&](const Value& input) { return by_position.contains(&input.node()); };
    if (std::ranges::any_of(all_inputs(*node), depends)) by_position.insert(node.get());
  }
  const auto is_ragged = [&](const Value& x) { return varies(x.shape(), loop); };
  const auto sure = surely_evaluated(slices.values, loop);
  std::unordered_set<Value> seen;
  for (Values pending = slices.values; !pending.empty();) {
    const Value x = std::move(pending.back());
    pending.pop_back();
    if (!varies(x, loop) || !seen.insert(x).second) continue;
    if (is_ragged(x)) return std::nullopt;
    const Values inputs = all_inputs(x.node());
    const bool is_costly = is_compound(x.node()) || x.as<op::Cond>() || std::ranges::any_of(inputs, is_ragged);
    if (is_costly && !by_position.contains(&x.node()) && sure.contains(&x.node())) {
      slices.shared.push_back(x);
    } else {
      pending.insert(pending.end(), inputs.begin(), inputs.end());
    }
  }
  return slices;
}

}  // namespace abreast::passes
