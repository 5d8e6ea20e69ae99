#include "codegen/restructure/passes.h"
#include "cost/model.h"
#include "ir/build.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;
using ir::Values;

/// Reshaping to one axis settles the order, whatever the operands' own axes look like afterwards.
Values with_axis_innermost(const ir::NodePtr& node, int axis) {
  const auto& reduce = *node->as<op::Reduce>();
  Shape flat = node->types[0].shape;
  flat.push_back(ir::product(std::span(node->operands[0].shape()).last(reduce.axes)));
  Values rows = node->operands;
  for (Value& row : rows) row = ir::reshape(ir::move_axis(row, axis, row.rank() - 1), flat);
  return ir::reduce(reduce.monoid, rows, 1);
}

}  // namespace

std::optional<Rewrite> order_reductions(Survey& survey, const ir::Scope& /*scope*/, const ir::Node& node) {
  const auto* reduce = node.as<op::Reduce>();
  if (reduce == nullptr || reduce->axes < 2) return std::nullopt;
  const Shape& whole = node.operands[0].shape();
  if (survey.routing().elements({whole.end() - reduce->axes, whole.end()}) <= cost::register_tile) return std::nullopt;
  const int fastest = survey.fastest_axis(node);
  const bool is_reduced = fastest >= std::ssize(node.types[0].shape);
  if (!is_reduced || fastest == std::ssize(whole) - 1 || whole.back() == Size(1)) return std::nullopt;
  return [fastest](const ir::NodePtr& rewritten) { return with_axis_innermost(rewritten, fastest); };
}

}  // namespace abreast::codegen
