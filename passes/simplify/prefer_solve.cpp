#include "passes/simplify/prefer_solve.h"

#include <algorithm>

#include "passes/support/graph.h"

namespace abreast::passes {
namespace {

using Kind = op::Linalg::Kind;

/// The matrix whose inverse this is, seen through a transpose.
Value inverted(const Value& factor) {
  const Value plain = untransposed(factor);
  const Value& inverse = plain ? plain : factor;
  if (!is_linalg(inverse.node(), Kind::Inverse)) return {};
  return plain ? ir::transposed(inverse.operand(0)) : inverse.operand(0);
}

/// An inverse from outside a loop has a use in each step.
bool is_sole_use(const Node& product, std::size_t position, const Uses& uses) {
  const Value& factor = product.operands[position];
  return factor.node().open_binders == product.open_binders && uses.of(factor).size() == 1 &&
         (!factor.as<op::View>() || uses.of(factor.operand(0)).size() == 1);
}

Value solve(const Value& a, const Value& b) { return ir::linalg({.kind = Kind::Solve}, {a, b})[0]; }

bool reads_a_state(const Value& value) {
  const auto is_state = [](const NodePtr& node) {
    return node->as<op::Param>() && node->as<op::Param>()->position > 0;
  };
  return std::ranges::any_of(ir::reachable(Values{value}, [](const Node& node) { return !node.open_binders.empty(); }),
                             is_state);
}

Program with_solves(const Program& program, bool in_recurrences) {
  const std::vector<NodePtr> nodes = ir::reachable(program.outputs);
  if (std::none_of(nodes.begin(), nodes.end(), [](const NodePtr& node) { return is_linalg(*node, Kind::Inverse); })) {
    return program;
  }
  const Uses uses(nodes, program.outputs);
  return ir::rewrite(program, [&](const NodePtr& node, const Node& original) -> std::optional<Values> {
    if (!node->as<op::MatMul>()) return std::nullopt;
    const Value& left = node->operands[0];
    const Value& right = node->operands[1];
    const auto matrix_at = [&](std::size_t position) {
      const Value a = inverted(node->operands[position]);
      return a && is_sole_use(original, position, uses) && (in_recurrences || !reads_a_state(a)) ? a : Value();
    };
    if (const Value a = matrix_at(0)) return Values{solve(a, right)};
    if (const Value a = matrix_at(1)) return Values{ir::transposed(solve(ir::transposed(a), ir::transposed(left)))};
    return std::nullopt;
  });
}

}  // namespace

Program prefer_solve(const Program& program) { return with_solves(program, true); }
Program prefer_solve_outside_recurrences(const Program& program) { return with_solves(program, false); }

}  // namespace abreast::passes
