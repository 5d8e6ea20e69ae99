#include "passes/lower/map_right_sides.h"

#include "cost/solves.h"
#include "passes/support/graph.h"

namespace abreast::passes {
namespace {

Value by_columns(const op::Linalg& solve, const Value& a, const Value& b) {
  if (a.rank() > 2) {
    const auto solve_item = [&](const Size& k) {
      return Values{by_columns(solve, ir::pick(a, 0, k), ir::pick(b, 0, k))};
    };
    return ir::map(a.shape()[0], solve_item)[0];
  }
  const auto solve_column = [&](const Size& k) {
    return Values{ir::pick(ir::linalg(solve, {a, ir::slice(b, 1, k, 1)})[0], 1, 0)};
  };
  return ir::transposed(ir::map(b.shape()[1], solve_column)[0]);
}

}  // namespace

Program map_right_sides(const Program& program, ir::Assumptions& sizes, const ir::Target& target) {
  return ir::rewrite(program, [&](const NodePtr& node, const Node& /*original*/) -> std::optional<Values> {
    if (!is_linalg(*node, op::Linalg::Kind::Solve) && !is_linalg(*node, op::Linalg::Kind::SolveTriangular))
      return std::nullopt;
    const Value &a = node->operands[0], &b = node->operands[1];
    const std::int64_t order = a.shape().back().constant().value_or(0);
    if (order == 0 || order > cost::largest_mapped_solve(target) ||
        !sizes.at_most(cost::many_right_sides(target), b.shape().back()))
      return std::nullopt;
    return Values{by_columns(*node->as<op::Linalg>(), a, b)};
  });
}

}  // namespace abreast::passes
