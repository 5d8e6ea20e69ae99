#include "passes/lower/drop_stop_gradient.h"

#include "passes/support/graph.h"

namespace abreast::passes {

namespace {

bool is_only_a_slope(const Value& value) {
  return is_scalar_op(value.as<op::Reduce>() ? value.operand(0) : value, "zero_with_slope");
}

}  // namespace

Program drop_stop_gradient(const Program& program) {
  return ir::rewrite(program, [](const NodePtr& node, const Node& /*original*/) {
    const bool adds_slope = core_of(Value(node)) == Core::Add && is_only_a_slope(node->operands[1]);
    return replacement(node->as<op::StopGradient>() || adds_slope ? node->operands[0] : Value());
  });
}

}  // namespace abreast::passes
