#include "codegen/plan/restructure.h"

#include <numeric>

#include "ir/build.h"
#include "ir/rewrite.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;

constexpr int no_axis = ir::AxisMap::fixed;

/// Finds the rewrites that apply to the graph as it stands.
class Survey {
 public:
  Survey(Routing& routing, std::unordered_map<Value, int> unit_axes)
      : routing_(routing), fastest_(std::move(unit_axes)) {}

  std::unordered_map<const ir::Node*, Rewrite> rewrites;
  std::vector<Compiled::Remark> remarks;

  void visit(const ir::Scope& scope) {
    const Storage storage = routing_.storage_of(scope, scope.results);
    const FastestAxis fastest_axis = [&](const Value& value) { return axis_of(value); };
    for (const ir::NodePtr& node : scope.nodes) {
      if (!storage.stored.contains(node.get()) && routing_.storage().is_elementwise(scope, *node)) trace_axis(node);
      std::optional<Rewrite> rewrite;
      if (as_map(*node) != nullptr && is_users(*node)) rewrite = distribute(routing_, scope, *node);
      const Route route = routing_.of(scope, *node);
      if (!rewrite && route == Route::Host) rewrite = tile_stencil(routing_, scope, *node);
      if (rewrite && !node->name.empty()) {
        remarks.push_back(
            {node->name, as_map(*node) != nullptr
                             ? "its steps are large, so each of their ops runs for all steps at once, across the device"
                             : "it is a stencil, so overlapping tiles of the state each run many steps in one kernel"});
      }
      if (!rewrite && route == Route::Kernel) rewrite = reshape_reduction(routing_, *node, fastest_axis);
      if (!rewrite) rewrite = order_scatter(routing_, *node);
      if (rewrite) {
        rewrites[node.get()] = *rewrite;
      } else if (route == Route::Host) {
        for (const ir::Scope& region : scope.regions.at(node.get())) visit(region);
      }
    }
  }

 private:
  int axis_of(const Value& value) const {
    if (const auto found = fastest_.find(value); found != fastest_.end()) return found->second;
    int axis = value.rank() - 1;
    while (axis > 0 && value.shape()[axis] == Size(1)) --axis;
    return axis;
  }

  void trace_axis(const ir::NodePtr& node) {
    const Value value(node);
    if (const auto* view = node->as<op::View>()) {
      const int axis = axis_of(value.operand(0));
      fastest_[value] = axis == no_axis ? no_axis : view->axes[axis].axis;
    } else if (node->as<op::Scalar>() != nullptr || node->as<op::Require>() != nullptr) {
      // The operand with the most axes of its own is the one that is not a broadcast.
      const Value* widest = node->operands.data();
      for (const Value& operand : node->operands) {
        if (viewed(operand).rank() > viewed(*widest).rank() || axis_of(*widest) == no_axis) widest = &operand;
      }
      fastest_[value] = axis_of(*widest);
    }
  }

  Routing& routing_;
  std::unordered_map<Value, int> fastest_;
};

}  // namespace

Restructured restructure(ir::Values outputs, const std::unordered_map<Value, int>& unit_axes, const ir::Target& target,
                         const Options& options, SizeFacts& facts) {
  Restructured result{std::move(outputs), {}};
  while (true) {
    Routing routing(target, options, facts);
    const ir::Scope scope = routing.arrange(result.outputs);
    Survey survey(routing, unit_axes);
    survey.visit(scope);
    if (survey.rewrites.empty()) return result;
    result.remarks.insert(result.remarks.end(), survey.remarks.begin(), survey.remarks.end());
    result.outputs = ir::rewrite(result.outputs,
                                 [&](const ir::NodePtr& node, const ir::Node& original) -> std::optional<ir::Values> {
                                   const auto found = survey.rewrites.find(&original);
                                   if (found == survey.rewrites.end()) return std::nullopt;
                                   return found->second(node);
                                 });
  }
}

std::optional<Rewrite> order_scatter(const Routing& routing, const ir::Node& node) {
  const auto* scatter = node.as<op::Scatter>();
  if (scatter == nullptr || scatter->unique || scatter->combine != ir::Combine::Set || !routing.target().is_gpu())
    return std::nullopt;
  return [](const ir::NodePtr& set) -> ir::Values {
    const Value& whole = set->operands[0];
    const Value& patch = set->operands[1];
    const ir::Values indices(set->operands.begin() + 2, set->operands.end());
    const Shape& listed = indices[0].shape();
    const Size count = ir::product(listed);
    const Shape places(whole.shape().begin(), whole.shape().begin() + std::ssize(indices));
    const Value writers = ir::scatter(ir::full(places, ir::Literal::integer(i64, 0)),
                                      ir::reshape(ir::iota(count) + 1, listed), indices, {ir::Combine::Max});

    // Row 0 stands for "no writer", and keeps the gather in range even if there are no writers at all.
    Shape rows(whole.shape().begin() + std::ssize(indices), whole.shape().end());
    rows.insert(rows.begin(), count);
    const Value listed_rows = ir::reshape(patch, rows);
    rows[0] = 1;
    const Value written = ir::gather(ir::concat({ir::zeros({patch.dtype(), rows}), listed_rows}, 0), {writers});
    std::vector<int> leading(places.size());
    std::iota(leading.begin(), leading.end(), 0);
    return {ir::select(ir::broadcast(ir::cast(writers, boolean), whole.shape(), leading), written, whole)};
  };
}

}  // namespace abreast::codegen
