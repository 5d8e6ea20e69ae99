#include "passes/lower/host_ops.h"

#include <algorithm>

#include "ir/scope.h"
#include "ir/variation.h"
#include "passes/support/graph.h"

namespace abreast::passes {

bool can_be_batched(const Node& node, ir::Assumptions& sizes) {
  const auto* map = node.as<op::Loop>();
  if (map == nullptr || !map->parallel) return false;
  const auto is_in_step = [&](const Node& inner) { return inner.varies_in(map->binder()); };
  const auto is_regular = [&](const NodePtr& inner) {
    const auto* loop = inner->as<op::Loop>();
    const auto varies = [&](const ir::Type& type) { return ir::varies_in(type.shape, map->binder()); };
    return inner->as<op::Cond>() == nullptr && std::ranges::none_of(inner->types, varies) &&
           (loop == nullptr || (!loop->until && !ir::varies_in(loop->trips, map->binder())));
  };
  return std::ranges::all_of(ir::reachable(map->outputs, is_in_step), is_regular) && sizes.at_most(1, map->trips);
}

std::unordered_set<const Node*> nodes_found_in_loops(const Program& program, ir::Assumptions& sizes,
                                                     const TestInLoops& test) {
  std::unordered_set<const Node*> found;
  std::vector<const Node*> loops;
  const std::function<void(const ir::Scope&)> visit = [&](const ir::Scope& scope) {
    for (const NodePtr& node : scope.nodes) {
      if (test(*node, loops)) found.insert(node.get());
      const auto regions = scope.regions.find(node.get());
      if (regions == scope.regions.end()) continue;
      if (node->as<op::Loop>()) loops.push_back(node.get());
      std::ranges::for_each(regions->second, visit);
      if (node->as<op::Loop>()) loops.pop_back();
    }
  };
  visit(ir::arrange(program.outputs, {.runs = [&](const Size& trips) { return sizes.at_most(1, trips); }}));
  return found;
}

}  // namespace abreast::passes
