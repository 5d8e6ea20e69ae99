#include "codegen/restructure/survey.h"

#include <utility>

#include "ir/rewrite.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;

constexpr int no_axis = ir::AxisMap::fixed;

}  // namespace

Survey::Survey(ir::Program program, UnitAxes unit_axes, const ir::Target& target, const Options& options,
               SizeFacts& facts)
    : program_(std::move(program)),
      routing_(target, options, facts),
      top_(routing_.arrange(program_.outputs)),
      fastest_(std::move(unit_axes)) {}

int Survey::fastest_axis(const ir::Node& reduction) const {
  return axis_of(reduction.operands[reduction.as<op::Reduce>()->monoid == ir::Monoid::Moments ? 1 : 0]);
}

ir::Program Survey::rewrite(const Rule& rule) {
  Rewrites rewrites;
  find(top_, rule, rewrites);
  if (!only_.empty()) rewrites.clear();
  for (const auto& [node, value] : std::exchange(only_, {}))
    rewrites[node] = [replacement = value](const ir::NodePtr& /*node*/) { return ir::Values{replacement}; };
  if (rewrites.empty()) return program_;
  return ir::rewrite(program_, [&](const ir::NodePtr& node, const ir::Node& original) -> std::optional<ir::Values> {
    const auto found = rewrites.find(&original);
    if (found == rewrites.end()) return std::nullopt;
    return found->second(node);
  });
}

void Survey::find(const ir::Scope& scope, const Rule& rule, Rewrites& found) {
  if (studied_.insert(&scope).second) study(scope);
  for (const ir::NodePtr& node : scope.nodes) {
    if (!only_.empty()) return;
    if (std::optional<Rewrite> rewrite = rule(scope, *node)) {
      found[node.get()] = std::move(*rewrite);
    } else if (routing_.of(scope, *node) == Route::Host) {
      for (const ir::Scope& region : scope.regions.at(node.get())) find(region, rule, found);
    }
  }
}

void Survey::study(const ir::Scope& scope) {
  const Storage storage = routing_.storage_of(scope, scope.results);
  for (const ir::NodePtr& node : scope.nodes) {
    if (!storage.stored.contains(node.get()) && routing_.storage().is_elementwise(scope, *node)) trace_axis(node);
  }
}

void Survey::trace_axis(const ir::NodePtr& node) {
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

int Survey::axis_of(const Value& value) const {
  if (const auto found = fastest_.find(value); found != fastest_.end()) return found->second;
  int axis = value.rank() - 1;
  while (axis > 0 && value.shape()[axis] == Size(1)) --axis;
  return axis;
}

}  // namespace abreast::codegen
