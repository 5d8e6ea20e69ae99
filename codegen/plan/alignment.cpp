#include "codegen/plan/alignment.h"

#include <algorithm>

#include "cost/model.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;

int count_leading(int limit, const std::function<bool(int)>& holds) {
  int count = 0;
  while (count < limit && holds(count)) ++count;
  return count;
}

int unmoved_axes(std::span<const ir::AxisMap> axes) {
  return count_leading(static_cast<int>(axes.size()), [&](int axis) { return axes[axis] == ir::AxisMap{0, axis, 1}; });
}

/// Whether each element is its own position on the axis.
bool is_positions(const Value& value, int axis) {
  if (value.as<op::Iota>() != nullptr) return axis == 0;
  const auto* view = value.as<op::View>();
  return view != nullptr && value.operand(0).as<op::Iota>() != nullptr && view->axes[0] == ir::AxisMap{0, axis, 1};
}

/// Some ops read an operand at their own position even along axes on which they cannot be cut.
int aligned_axes(const ir::Node& node, std::size_t position) {
  if (const auto* view = node.as<op::View>()) return unmoved_axes(view->axes);
  if (const auto* update = node.as<op::Update>(); update != nullptr && position == 1) return unmoved_axes(update->axes);
  if (node.as<op::Scatter>() != nullptr) return position == 0 ? 0 : node.operands[2].rank();
  if (node.as<op::Gather>() != nullptr && position == 0) {
    return count_leading(static_cast<int>(node.operands.size()) - 1,
                         [&](int axis) { return is_positions(node.operands[axis + 1], axis); });
  }
  return count_leading(static_cast<int>(node.types[0].shape.size()),
                       [&](int axis) { return ir::operand_axis(node, position, axis) == axis; });
}

/// Whether the regions of `node` read `captured` only at the row `index`.
bool reads_own_row(const ir::Scope& scope, const ir::Node& node, const Value& captured, const Size& index) {
  return std::ranges::all_of(scope.regions.at(&node), [&](const ir::Scope& region) {
    if (std::ranges::find(region.results, captured) != region.results.end()) return false;
    return std::ranges::all_of(region.nodes, [&](const ir::NodePtr& inner) {
      if (region.regions.contains(inner.get()) && !reads_own_row(region, *inner, captured, index)) return false;
      if (std::ranges::find(inner->operands, captured) == inner->operands.end()) return true;
      const auto* view = inner->as<op::View>();
      return view != nullptr && view->axes[0].axis == ir::AxisMap::fixed && view->axes[0].offset == index;
    });
  });
}

/// The axes of a map beyond its own: those of the one node that its step stores and yields.
int inner_axes(Routing& routing, const ir::Scope& body) {
  const Storage& storage = routing.storage().of(body);
  const ir::Node& yielded = body.results[0].node();
  const auto is_result = [&](const Value& result) { return &result.node() == &yielded; };
  const auto may_precede = [&](const ir::Node* node) {
    return node == &yielded || (node->types[0].shape.empty() && routing.storage().is_elementwise(body, *node));
  };
  const bool is_one_node = storage.stored.contains(&yielded) && std::ranges::all_of(body.results, is_result) &&
                           std::ranges::all_of(storage.stored, may_precede);
  return is_one_node ? parallel_axes(routing, body, yielded) : 0;
}

}  // namespace

int parallel_axes(Routing& routing, const ir::Scope& scope, const ir::Node& node) {
  const Shape& shape = node.types[0].shape;
  const int rank = static_cast<int>(shape.size());
  if (as_map(node) != nullptr) {
    if (routing.lanes_to_multiply(scope, node) > 0) return 1;
    if (!routing.storage().is_elementwise(scope, node)) return 1 + inner_axes(routing, scope.regions.at(&node)[0]);
    return count_leading(rank, [&](int axis) {
      return std::ranges::all_of(node.types, [&](const ir::Type& type) {
        return axis < std::ssize(type.shape) && type.shape[axis] == shape[axis];
      });
    });
  }
  if (node.as<op::MatMul>() != nullptr) {
    const std::optional<std::int64_t> entries = (shape.back() * shape.end()[-2]).constant();
    const bool fills_device =
        routing.elements({shape.begin(), shape.end() - 2}) >= cost::steps_to_fill(routing.target());
    return entries && (*entries <= cost::register_tile || (fills_device && cost::worth_a_tile(*entries))) ? rank - 2
                                                                                                          : rank;
  }
  if (ir::kind_of(node) == ir::OpKind::Whole) return aligned_axes(node, 0);
  return scope.regions.contains(&node) ? 0 : rank;
}

void for_each_aligned_input(const ir::Scope& scope, const ir::Node& node,
                            const std::function<void(const Value&, int)>& visit) {
  const Shape& shape = node.as<op::Scatter>() != nullptr ? node.operands[1].shape() : node.types[0].shape;
  const auto equal_extents = [&](const Value& input, int limit) {
    limit = std::min({limit, input.rank(), static_cast<int>(shape.size())});
    return count_leading(limit, [&](int axis) { return input.shape()[axis] == shape[axis]; });
  };
  for (std::size_t k = 0; k < node.operands.size(); ++k)
    visit(node.operands[k], equal_extents(node.operands[k], aligned_axes(node, k)));

  const op::Loop* map = as_map(node);
  for (const Value& input : ir::inputs_in(scope, node)) {
    if (input.rank() > 0 && !scope.regions.contains(&node)) continue;
    const bool is_own_row =
        map != nullptr && input.rank() > 0 && reads_own_row(scope, node, input, Size(ir::symbol_of(map->index)));
    visit(input, is_own_row ? equal_extents(input, 1) : 0);
  }
}

}  // namespace abreast::codegen
