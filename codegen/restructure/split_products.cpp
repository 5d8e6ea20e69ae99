#include <numeric>
#include <utility>

#include "codegen/restructure/passes.h"
#include "cost/model.h"
#include "ir/build.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;
using ir::Values;

/// With the terms of each sum along a last axis.
std::pair<Value, Value> factors_of_terms(const ir::NodePtr& node) {
  const Value& left = node->operands[0];
  const int rank = left.rank();
  Shape terms = node->types[0].shape;
  terms.push_back(left.shape().back());
  std::vector<int> left_axes(rank);
  std::iota(left_axes.begin(), left_axes.end(), 0);
  std::vector<int> right_axes = left_axes;
  left_axes[rank - 1] = right_axes[rank - 2] = rank;
  return {ir::broadcast(left, terms, left_axes), ir::broadcast(node->operands[1], terms, right_axes)};
}

Values product_as_reduction(const ir::NodePtr& node) {
  const auto [left, right] = factors_of_terms(node);
  return ir::reduce(ir::Monoid::Sum, {left * right}, 1);
}

Values product_term_by_term(const ir::NodePtr& node) {
  const auto [left, right] = factors_of_terms(node);
  const int last = left.rank() - 1;
  Value sum = ir::pick(left, last, 0) * ir::pick(right, last, 0);
  for (std::int64_t k = 1; k < left.shape().back().offset(); ++k)
    sum = sum + ir::pick(left, last, k) * ir::pick(right, last, k);
  return {sum};
}

Values product_in_chunks(const ir::NodePtr& node, std::int64_t length) {
  const Value& left = node->operands[0];
  const int last = left.rank() - 1;
  const Size depth = left.shape().back();
  const auto part = [&](const Size& chunk) {
    const Size count = ir::min(length, depth - chunk * length);
    return Values{ir::matmul(ir::slice(left, last, chunk * length, count),
                             ir::slice(node->operands[1], last - 1, chunk * length, count))};
  };
  const Value partial = ir::map(ir::ceil_div(depth, length), part, "chunks of a product", op::Loop::Role::Chunks)[0];
  return ir::reduce(ir::Monoid::Sum, {ir::move_axis(partial, 0, last + 1)}, 1);
}

}  // namespace

std::optional<Rewrite> split_products(Survey& survey, const ir::Scope& scope, const ir::Node& node) {
  Routing& routing = survey.routing();
  if (node.as<op::MatMul>() == nullptr || node.types[0].dtype == boolean || routing.of(scope, node) != Route::Kernel) {
    return std::nullopt;
  }
  if (const std::int64_t length = routing.product_chunk(node); length > 0) {
    return [length](const ir::NodePtr& rewritten) { return product_in_chunks(rewritten, length); };
  }
  const Shape& result = node.types[0].shape;
  const bool has_vector = result.back() == Size(1) || result.end()[-2] == Size(1);
  if (has_vector && routing.facts().magnitude(node.operands[0].shape().back()) > cost::long_row)
    return product_as_reduction;
  const std::optional<std::int64_t> depth = node.operands[0].shape().back().constant();
  const std::optional<std::int64_t> columns = result.back().constant();
  if (result.size() == 2 && depth && columns &&
      cost::spells_out_product(routing.target(), routing.elements(result), *columns, *depth))
    return product_term_by_term;
  return std::nullopt;
}

}  // namespace abreast::codegen
