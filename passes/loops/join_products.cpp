#include "passes/loops/join_products.h"

#include "passes/loops/cost.h"
#include "passes/loops/sketch.h"
#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

/// The rows of a matrix from all steps of a map that is known to run, one under the other.
Value all_rows(const Node& map, const Value& matrix) {
  const op::Loop& loop = *map.as<op::Loop>();
  const Shape shape = with_axis(matrix.shape(), 0, loop.trips);
  const auto* view = matrix.as<op::View>();
  const auto across = view && !varies(matrix.operand(0), loop) ? across_steps(view->axes, loop) : std::nullopt;
  const Value stack = across ? ir::view(matrix.operand(0), *across, shape) : LoopSketch(map).stacked({matrix})[0];
  return ir::reshape(stack, {shape[0] * shape[1], shape[2]});
}

class Joiner {
 public:
  Joiner(const ir::Target& target, ir::Assumptions& sizes) : target_(target), sizes_(sizes) {}

  std::optional<Values> operator()(const NodePtr& node, const Node& /*original*/) {
    if (const auto* reduce = node->as<op::Reduce>(); reduce && reduce->monoid == Monoid::Sum && reduce->axes == 1) {
      return replacement(joined_sum(node->operands[0]));
    }
    if (!node->as<op::Loop>() || !node->as<op::Loop>()->parallel) return std::nullopt;
    const Values stacks = ir::results_of(node);
    Values results = stacks;
    for (Value& result : results) {
      if (Value joined = joined_stack(result)) result = std::move(joined);
    }
    return results == stacks ? std::nullopt : std::optional(results);
  }

 private:
  /// The large product of matrices, or its transpose, that this result of a map stacks. It is given as two factors.
  Values factors_of(const Value& stack) {
    const auto* map = stack.as<op::Loop>();
    if (!map || !map->parallel || stack.rank() != 3) return {};
    const Value flipped = untransposed(map->outputs[stack.index()]);
    const Value& product = flipped ? flipped : map->outputs[stack.index()];
    if (!product.as<op::MatMul>() || !is_large(ir::product(product.shape())) || !is_heavy(product, *map)) return {};
    if (!flipped) return product.node().operands;
    return {ir::transposed(product.operand(1)), ir::transposed(product.operand(0))};
  }

  Value joined_stack(const Value& stack) {
    const Node& map = stack.node();
    const op::Loop& loop = *map.as<op::Loop>();
    const Value& product = loop.outputs[stack.index()];
    if (!product.as<op::MatMul>() || product.rank() != 2) return {};
    const Value& a = product.operand(0);
    const Value& b = product.operand(1);
    if (varies(a, loop) == varies(b, loop) || varies(a.shape(), loop)) return {};
    if (!is_large(ir::product((varies(a, loop) ? b : a).shape())) || !is_heavy(product, loop)) return {};
    const Shape& shape = stack.shape();
    if (varies(a, loop)) return ir::reshape(ir::matmul(all_rows(map, a), b), shape);
    const Value flipped = ir::matmul(all_rows(map, ir::transposed(b)), ir::transposed(a));
    return ir::transposed(ir::reshape(flipped, {shape[0], shape[2], shape[1]}));
  }

  /// `terms` has the steps along its last axis.
  Value joined_sum(const Value& terms) {
    if (!terms.as<op::View>() || terms.rank() != 3 || terms.operand(0).rank() != 3) return {};
    const Value& stack = terms.operand(0);
    const Values factors = ir::move_axis(terms, 2, 0) == stack ? factors_of(stack) : Values();
    if (factors.empty()) return {};
    const Value left = all_rows(stack.node(), ir::transposed(factors[0]));
    return ir::matmul(ir::transposed(left), all_rows(stack.node(), factors[1]));
  }

  bool is_heavy(const Value& product, const op::Loop& map) {
    return sizes_.at_most(cost::heavy_work(target_), work(product.node())) &&
           sizes_.at_most(cost::steps_to_pay(target_, cost::ParallelForm::Map), map.trips);
  }

  bool is_large(const Size& elements) { return sizes_.at_most(cost::small_matrix + 1, elements); }

  const ir::Target& target_;
  ir::Assumptions& sizes_;
};

}  // namespace

Program join_products(const Program& program, ir::Assumptions& sizes, const ir::Target& target) {
  return ir::rewrite(program, Joiner(target, sizes));
}

}  // namespace abreast::passes
