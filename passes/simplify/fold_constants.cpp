#include "passes/simplify/fold_constants.h"

#include <algorithm>

#include "cost/model.h"
#include "ir/interpreter.h"
#include "passes/support/graph.h"

namespace abreast::passes {
namespace {

bool is_small(const ir::Type& type) {
  std::int64_t count = 1;
  for (const Size& size : type.shape) {
    const auto extent = size.constant();
    if (!extent || *extent > cost::largest_folded_constant) return false;
    count *= *extent;
    if (count > cost::largest_folded_constant) return false;
  }
  return true;
}

bool is_small_constant(const Value& value) {
  if (!is_small(value.type())) return false;
  if (value.as<op::Constant>() || value.as<op::Iota>()) return true;
  return value.as<op::View>() && ir::strict_inputs(value.node()).size() == 1 && is_small_constant(value.operand(0));
}

/// A view is already as cheap as a constant, unless it picks one element. Regions may use more than constants.
bool is_worth_folding(const Node& node) {
  if (node.as<op::View>()) return node.types[0].shape.empty();
  return !node.operands.empty() && !node.as<op::Loop>() && !node.as<op::Cond>();
}

Value as_constant(ir::Array data, const Shape& shape) {
  for (std::int64_t k = 1; k < data.count(); ++k) {
    if (data.get(k) != data.get(0)) return ir::constant(std::move(data));
  }
  return ir::full(shape, data.count() > 0 ? data.get(0) : Literal::integer(data.type, 0));
}

std::optional<Values> fold(const NodePtr& node, const Node& /*original*/) {
  if (!is_worth_folding(*node) || !std::all_of(node->operands.begin(), node->operands.end(), is_small_constant) ||
      !std::all_of(node->types.begin(), node->types.end(), is_small)) {
    return std::nullopt;
  }
  const Values inputs = ir::strict_inputs(*node);
  if (!std::all_of(inputs.begin(), inputs.end(), is_small_constant)) return std::nullopt;

  std::vector<ir::Array> arrays;
  try {
    arrays = ir::interpret({{}, ir::results_of(node)}, {});
  } catch (const Error&) {
    return std::nullopt;
  }
  Values results;
  for (ir::Array& array : arrays) results.push_back(as_constant(std::move(array), node->types[results.size()].shape));
  return results;
}

}  // namespace

Program fold_constants(const Program& program) { return ir::rewrite(program, fold); }

}  // namespace abreast::passes
