#include "passes/loops/defer_broadcasts.h"

#include <algorithm>

#include "ir/variation.h"
#include "passes/loops/cost.h"
#include "passes/loops/sketch.h"
#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

/// A map's output as elementwise ops on the stacks of its parts.
class Deferral {
 public:
  Deferral(const Node& map, const Value& output) : map_(map), loop_(*map.as<op::Loop>()), output_(output) {
    const auto is_elementwise = [&](const Node& node) {
      return node.as<op::Scalar>() != nullptr && node.varies_in(loop_.binder()) &&
             node.types[0].shape == output.shape();
    };
    ops_ = ir::reachable({&output, 1}, is_elementwise);
    for (const NodePtr& node : ops_) {
      for (const Value& operand : node->operands) {
        const Value part = is_elementwise(operand.node()) ? Value() : part_under(operand);
        if (part && std::ranges::find(parts_, part) == parts_.end()) parts_.push_back(part);
      }
    }
  }

  bool saves_memory(ir::Assumptions& sizes) const {
    Size elements = 0;
    for (const Value& part : parts_) {
      if (varies(part.shape(), loop_)) return false;
      elements = elements + ir::product(part.shape());
    }
    return !ops_.empty() && sizes.at_most(2 * elements, ir::product(output_.shape()));
  }

  Value build() {
    const Values stacks = parts_.empty() ? Values() : LoopSketch(map_).stacked(parts_);
    for (std::size_t k = 0; k < parts_.size(); ++k) stacks_[parts_[k]] = stacks[k];
    for (const NodePtr& node : ops_) {
      Values operands;
      for (const Value& operand : node->operands) operands.push_back(stack_of(operand));
      stacks_[Value(node)] = reapply(*node, std::move(operands));
    }
    return stacks_.at(output_);
  }

 private:
  /// What the map must yield for an operand, if anything.
  Value part_under(const Value& operand) const {
    if (!varies(operand, loop_)) return {};
    const auto* view = operand.as<op::View>();
    if (view == nullptr) return operand;
    if (!varies(operand.operand(0), loop_)) return across_steps(view->axes, loop_) ? Value() : operand;
    const auto moves = [&](const AxisMap& map) { return ir::varies_in(map.offset, loop_.binder()); };
    return std::ranges::any_of(view->axes, moves) ? operand : operand.operand(0);
  }

  Value stack_of(const Value& operand) const {
    if (const auto known = stacks_.find(operand); known != stacks_.end()) return known->second;
    if (!varies(operand, loop_)) return ir::repeated(operand, 0, loop_.trips);
    const Value& base = operand.operand(0);
    const Shape shape = with_axis(operand.shape(), 0, loop_.trips);
    std::vector<AxisMap> axes = operand.as<op::View>()->axes;
    if (!varies(base, loop_)) return ir::view(base, across_steps(axes, loop_).value_or(axes), shape);
    for (AxisMap& map : axes) map.axis += map.axis == AxisMap::fixed ? 0 : 1;
    axes.insert(axes.begin(), {0, 0, 1});
    return ir::view(stacks_.at(base), axes, shape);
  }

  const Node& map_;
  const op::Loop& loop_;
  Value output_;
  std::vector<NodePtr> ops_;
  Values parts_;
  ir::Substitution stacks_;
};

}  // namespace

Program defer_broadcasts(const Program& program, ir::Assumptions& sizes) {
  return ir::rewrite(program, [&](const NodePtr& node, const Node& /*original*/) -> std::optional<Values> {
    if (node->as<op::Reduce>() == nullptr || node->operands.size() != 1) return std::nullopt;
    const Value& terms = node->operands[0];
    const Value& stack = terms.as<op::View>() != nullptr ? terms.operand(0) : terms;
    const auto* map = stack.as<op::Loop>();
    if (map == nullptr || !map->parallel) return std::nullopt;
    const Value& output = map->outputs[stack.index()];
    Deferral deferral(stack.node(), output);
    // What is taken out of a map runs even if it has no step.
    if (output.as<op::Scalar>() == nullptr || !reaches(sizes, ir::product(output.shape()), cost::register_tile + 1) ||
        !deferral.saves_memory(sizes) || !sizes.at_most(1, map->trips))
      return std::nullopt;
    const Value computed = terms == stack ? deferral.build() : with_first_operand(terms, deferral.build());
    return ir::reduce(node->as<op::Reduce>()->monoid, {computed}, node->as<op::Reduce>()->axes);
  });
}

}  // namespace abreast::passes
