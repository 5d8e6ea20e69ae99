// Distribution of a map over its body: each op runs for all steps at once, a chunk of them at a time.
#include <algorithm>

#include "codegen/lower/fallbacks.h"
#include "codegen/restructure/batching.h"
#include "codegen/restructure/passes.h"
#include "cost/model.h"
#include "ir/build.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;
using ir::Values;

Values in_chunks(const op::Loop& map, std::int64_t chunk, const std::string& name) {
  op::Loop chunks = ir::begin_loop(ir::ceil_div(map.trips, chunk), {});
  chunks.outputs = some_steps(map, Size(ir::symbol_of(chunks.index)) * chunk, chunk);
  Values results = ir::loop(chunks, {}, name);
  for (Value& result : results) result = joined_steps(result, map.trips);
  return results;
}

/// Whether the step has a loop that multiplies by a shared matrix, and passes whole sequences between it and other ops.
bool has_loop_to_part_from(const ir::Scope& body, const op::Loop& map, std::span<const ir::NodePtr> whole_ops,
                           Routing& routing) {
  const auto multiplies = [&](const ir::NodePtr& node) {
    const auto* loop = node->as<op::Loop>();
    if (loop == nullptr || loop->parallel || !shares_large_matrix(body, *node, map, routing.facts())) return false;
    const auto is_sequence = [&](const ir::NodePtr& other) {
      return other != node && std::ranges::count(other->types[0].shape, loop->trips) > 0;
    };
    return !loop->outputs.empty() || std::ranges::any_of(whole_ops, is_sequence);
  };
  return whole_ops.size() > 1 && std::ranges::any_of(whole_ops, multiplies);
}

/// Whether most of the step's work would stay in maps of their own.
bool mostly_diverges(Routing& routing, const ir::Scope& body, const op::Loop& map) {
  double balance = 0;
  for (const ir::NodePtr& node : body.nodes) {
    const bool stays = diverges(*node, map) && !is_fallback(*node);
    balance += (stays ? 1 : -1) * routing.parallel_work(body, *node, /*is_in_map=*/stays);
  }
  return balance > 0;
}

std::optional<Rewrite> distribute(Routing& routing, const ir::Scope& scope, const ir::Node& node, Depth depth) {
  const op::Loop& map = *as_map(node);
  const ir::Scope& body = scope.regions.at(&node)[0];
  const auto nodes = nodes_to_batch(routing.storage(), body, map);
  // A loop that may be empty must not run what a step would have, since that may fail.
  if (!nodes || nodes->empty() || mostly_diverges(routing, body, map) ||
      (depth == Depth::Loops && !has_loop_to_part_from(body, map, *nodes, routing)) ||
      !routing.facts().at_most(1, map.trips))
    return std::nullopt;

  double bytes_a_step = 1;
  for (const ir::NodePtr& inner : *nodes) {
    Values stacked = inner->operands;
    std::erase_if(stacked, [&](const Value& operand) { return !viewed(operand).node().varies_in(map.binder()); });
    for (const Value& result : ir::results_of(inner)) {
      if (std::ranges::find(map.outputs, result) == map.outputs.end()) stacked.push_back(result);
    }
    for (const Value& value : stacked) bytes_a_step += routing.elements(value.shape()) * ir::byte_width(value.dtype());
  }
  const std::int64_t chunk = cost::distributed_steps(bytes_a_step);
  const bool is_too_large = cost::distributes_in_chunks(routing.facts().magnitude(map.trips), chunk);

  return [=, &facts = routing.facts()](const ir::NodePtr& rewritten) {
    return is_too_large ? in_chunks(*as_map(*rewritten), chunk, rewritten->name) : batched(rewritten, depth, facts);
  };
}

bool is_plain_map(const ir::Node& node) {
  return as_map(node) != nullptr && as_map(node)->role == op::Loop::Role::Plain;
}

}  // namespace

std::optional<Rewrite> part_maps(Survey& survey, const ir::Scope& scope, const ir::Node& node) {
  Routing& routing = survey.routing();
  if (!is_plain_map(node) || routing.options().schedule != Schedule::Automatic ||
      !shares_large_matrix(scope, node, *as_map(node), routing.facts()))
    return std::nullopt;
  return distribute(routing, scope, node, Depth::Loops);
}

std::optional<Rewrite> distribute_maps(Survey& survey, const ir::Scope& scope, const ir::Node& node) {
  Routing& routing = survey.routing();
  if (!is_plain_map(node) || !(routing.wants_distribution(scope, node) || is_faster_op_by_op(routing, scope, node)))
    return std::nullopt;
  return distribute(routing, scope, node, Depth::Outermost);
}

}  // namespace abreast::codegen
