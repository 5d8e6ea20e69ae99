// Products along one long axis become maps over chunks of it: those that sum over it, and those that keep it.
#include <algorithm>
#include <utility>

#include "codegen/lower/evaluator.h"
#include "codegen/plan/planner.h"
#include "codegen/restructure/batching.h"
#include "codegen/restructure/passes.h"
#include "codegen/restructure/row_chunks.h"
#include "cost/model.h"
#include "ir/build.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;
using ir::Values;
using Nodes = std::vector<ir::NodePtr>;

bool may_cut(Routing& routing, const ir::Node& node) {
  const auto is_known = [&](const Value& factor) { return is_known_shape(factor.shape(), routing.facts()); };
  return is_matrix_product(node) && routing.options().schedule == Schedule::Automatic && routing.options().fuse &&
         std::ranges::all_of(node.operands, is_known);
}

std::span<const ir::NodePtr> from(const ir::Scope& scope, const ir::Node& first) {
  return {std::ranges::find(scope.nodes, &first, &ir::NodePtr::get), scope.nodes.end()};
}

bool needs(const ir::NodePtr& later, const ir::NodePtr& earlier) {
  const Nodes nodes =
      ir::reachable(ir::results_of(later), [&](const ir::Node& node) { return node.id >= earlier->id; });
  return !nodes.empty() && nodes.front() == earlier;
}

/// The operands of sums, each along the axis that is summed over.
std::vector<Rows> terms_of(std::span<const ir::NodePtr> sums) {
  std::vector<Rows> terms;
  for (const ir::NodePtr& sum : sums) {
    terms.push_back({sum->operands[0], sum->operands[0].rank() - 1});
    if (sum->operands.size() > 1) terms.push_back({sum->operands[1], 0});
  }
  return terms;
}

/// The product, and the sums that read some of its rows and that neither need the others nor are needed by them.
Nodes with_siblings(Routing& routing, const ir::Scope& scope, const ir::NodePtr& product) {
  const ir::Type terms = {product->types[0].dtype, {product->operands[0].shape().back()}};
  Nodes sums = {product};
  for (const ir::NodePtr& node : scope.nodes) {
    const auto* reduce = node->as<op::Reduce>();
    const bool is_sum = is_matrix_product(*node) || (reduce != nullptr && reduce->monoid == ir::Monoid::Sum &&
                                                     reduce->axes == 1 && node->operands.size() == 1);
    if (!is_sum || terms != ir::Type{node->types[0].dtype, {node->operands[0].shape().back()}} ||
        !is_known_shape(node->types[0].shape, routing.facts()) ||
        std::ranges::any_of(sums, [&](const ir::NodePtr& sum) { return needs(sum, node) || needs(node, sum); }))
      continue;
    const Nodes pair = {product, node};
    const auto chunks_of = [&](const ir::NodePtr& sum) { return RowChunks(routing, scope, pair, terms_of({&sum, 1})); };
    if (chunks_of(product).overlaps(chunks_of(node))) sums.push_back(node);
    if (sums.size() == cost::sibling_kernels) break;
  }
  return sums;
}

void add_sums(cost::Tileable& work, const Nodes& sums, SizeFacts& facts) {
  TypicalSizes typical(facts);
  for (const ir::NodePtr& sum : sums) {
    const auto& [dtype, shape] = sum->types[0];
    work.phases += 1;
    if (is_matrix_product(*sum)) {
      work.products.push_back({.size = {dtype, typical(shape[0]), typical(shape[1]), 1}, .sums_along_axis = true});
    } else {
      work.other_work += typical(ir::product(shape)) * cost::unblocked_term;
    }
  }
}

/// Side by side, the sums of all chunks take one reduction to add up.
std::unordered_map<const ir::Node*, Value> sums_of_chunks(RowChunks& rows, const Nodes& sums, std::int64_t chunk) {
  const auto sum_chunk = [&](const Size& number) {
    const std::map<Rows, Value> parts = rows.parts(number, chunk);
    Values partial;
    for (const ir::NodePtr& sum : sums) {
      Values operands;
      for (const Rows& terms : terms_of({&sum, 1})) operands.push_back(parts.at(terms));
      const Value part(ir::make_node(sum->op, operands, sum->types));
      partial.push_back(ir::reshape(part, {ir::product(part.shape())}));
    }
    return Values{ir::concat(partial, 0)};
  };
  const Size chunks = ir::ceil_div(sums[0]->operands[0].shape().back(), chunk);
  const Value all =
      ir::reduce_axes(ir::Monoid::Sum, ir::map(chunks, sum_chunk, "chunks of rows", op::Loop::Role::Tiles)[0], {0});
  std::unordered_map<const ir::Node*, Value> totals;
  Size first = 0;
  for (const ir::NodePtr& sum : sums) {
    const Shape& shape = sum->types[0].shape;
    totals[sum.get()] = ir::reshape(ir::slice(all, 0, first, ir::product(shape)), shape);
    first = first + ir::product(shape);
  }
  return totals;
}

/// The last node that alone needs the product, and only row by row.
ir::NodePtr last_reader(Routing& routing, const ir::Scope& scope, std::span<const ir::NodePtr> later) {
  const Rows product = {Value(later[0]), 0};
  ir::NodePtr last = later[0];
  for (const ir::NodePtr& node : later.first(std::min(later.size(), cost::sibling_search)).subspan(1)) {
    const Shape& shape = node->types[0].shape;
    if (is_view(*node) || node->types.size() > 1 || shape.empty() || shape[0] != product.value.shape()[0]) continue;
    if (needs(node, last) && RowChunks(routing, scope, {&node, 1}, {{Value(node), 0}}).computes(product)) last = node;
  }
  return last;
}

Value rows_of_chunks(RowChunks& rows, const Value& whole, std::int64_t chunk) {
  Shape shape = whole.shape();
  const Size length = std::exchange(shape[0], chunk);
  const auto take_chunk = [&](const Size& number) {
    const Value part = rows.parts(number, chunk).at({whole, 0});
    if (part.shape() == shape) return Values{part};
    return Values{ir::update(ir::zeros({part.dtype(), shape}), part, ir::identity_axes(part.rank()), ir::Combine::Set)};
  };
  return joined_steps(ir::map(ir::ceil_div(length, chunk), take_chunk, "chunks of rows", op::Loop::Role::Tiles)[0],
                      length);
}

}  // namespace

std::optional<Rewrite> sweep_rows(Survey& survey, const ir::Scope& scope, const ir::Node& node) {
  Routing& routing = survey.routing();
  if (!may_cut(routing, node) || routing.facts().magnitude(node.operands[0].shape().back()) <= cost::long_sums)
    return std::nullopt;
  const Nodes sums = with_siblings(routing, scope, from(scope, node)[0]);
  RowChunks rows(routing, scope, sums, terms_of(sums));
  std::optional<cost::Tileable> work = rows.measure();
  if (!work) return std::nullopt;
  add_sums(*work, sums, routing.facts());
  if (const std::int64_t chunk = cost::rows_a_chunk(routing.target(), *work); chunk > 0)
    survey.replace_only(sums_of_chunks(rows, sums, chunk));
  return std::nullopt;
}

std::optional<Rewrite> tile_products(Survey& survey, const ir::Scope& scope, const ir::Node& node) {
  Routing& routing = survey.routing();
  SizeFacts& facts = routing.facts();
  if (!may_cut(routing, node) || facts.magnitude(ir::terms(node)) <= cost::device_wide_work(routing.target()) ||
      facts.magnitude(node.operands[0].shape().back()) > cost::long_sums || node.types[0].shape[0] == Size(1))
    return std::nullopt;
  const ir::NodePtr last = last_reader(routing, scope, from(scope, node));
  RowChunks rows(routing, scope, {&last, 1}, {{Value(last), 0}});
  std::optional<cost::Tileable> work = rows.measure();
  if (!work) return std::nullopt;
  work->moved_bytes += TypicalSizes(routing.facts())(bytes_of(last->types[0])) / work->length;
  if (const std::int64_t chunk = cost::rows_a_chunk(routing.target(), *work); chunk > 0)
    survey.replace_only({{last.get(), rows_of_chunks(rows, Value(last), chunk)}});
  return std::nullopt;
}

}  // namespace abreast::codegen
