#include "passes/loops/step_cost.h"

#include <algorithm>
#include <cmath>

#include "ir/op_traits.h"
#include "passes/loops/cost.h"
#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

bool only_moves(const Node& node) {
  return node.operands.empty() || node.as<op::View>() || node.as<op::Reshape>() || node.as<op::Concat>() ||
         node.as<op::Require>();
}

/// From the node's operands to its result.
double latency(const Node& node) {
  constexpr double short_sum = 4;
  constexpr double extreme = 3;  // which also looks for NaN
  if (const auto* scalar = node.as<op::Scalar>())
    return scalar->op->core == Core::Max || scalar->op->core == Core::Min ? extreme : scalar->op->cost;
  return only_moves(node) ? 0 : short_sum;
}

/// The longest way round the cycle in one step.
double chain_of(const Carried& carried) {
  std::unordered_map<const Node*, double> ready;
  double longest = 0;
  for (const NodePtr& node : carried.nodes) {
    double start = 0;
    for (const Value& operand : node->operands) start = std::max(start, ready[&operand.node()]);
    longest = std::max(longest, ready[node.get()] = start + latency(*node));
  }
  return longest;
}

/// A size that depends on data or on an index is taken to be short.
double amount(ir::Assumptions& sizes, const Size& size) {
  return size.constant() || sizes.estimate(size) ? typical(sizes, size, 2) : cost::unknown_length;
}

}  // namespace

double typical(ir::Assumptions& sizes, const Size& size, std::int64_t base) {
  constexpr std::int64_t greatest = std::int64_t{1} << 48;
  if (const auto exact = size.constant()) return static_cast<double>(*exact);
  const std::optional<std::int64_t> value = sizes.estimate(size);
  if (!value) return cost::unknown_magnitude;
  std::int64_t above = 1;
  while (above < std::min(*value, greatest)) above *= base;
  if (above < greatest) sizes.add_guard(above - size);
  if (above == 1) return 1;
  sizes.add_guard(size - (above / base) - 1);
  return static_cast<double>(above) / std::sqrt(base);
}

double work_of(const std::vector<NodePtr>& nodes, ir::Assumptions& sizes) {
  Size known = 0;
  double guessed = 0;
  for (const NodePtr& node : nodes) {
    if (only_moves(*node) && !node->as<op::Loop>()) continue;
    const Size own = node->as<op::Loop>() ? work(*node) : ir::additions(*node);
    if (own.constant() || sizes.estimate(own)) {
      known = known + own;
    } else {
      guessed += cost::unknown_length;
    }
  }
  return amount(sizes, known) + guessed;
}

cost::StepCost step_cost(const op::Loop& loop, const Dependences& dependences, const Values& results,
                         const Values& outputs, ir::Assumptions& sizes) {
  const auto nodes = ir::reachable(results, [&](const Node& node) { return node.varies_in(loop.binder()); });
  Size reads = 0, writes = 0;
  for (const NodePtr& node : nodes) {
    if (!node->as<op::View>() || varies(node->operands[0], loop)) continue;
    Size elements = 1;
    for (const AxisMap& map : node->as<op::View>()->axes) {
      if (map.axis != AxisMap::fixed) elements = elements * node->types[0].shape[map.axis];
    }
    reads = reads + elements;
  }
  for (const Value& output : outputs) writes = writes + ir::product(output.shape());
  double chain = 0;
  for (const Carried& carried : dependences.carried()) {
    if (std::ranges::count(results, loop.next[carried.states[0]]) > 0) chain = std::max(chain, chain_of(carried));
  }
  return {work_of(nodes, sizes), chain, amount(sizes, reads), amount(sizes, writes)};
}

}  // namespace abreast::passes
