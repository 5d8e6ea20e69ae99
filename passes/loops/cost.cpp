#include "passes/loops/cost.h"

#include <algorithm>

#include "ir/op_traits.h"

namespace abreast::passes {

bool is_compound(const Node& node) { return ir::kind_of(node) == ir::OpKind::Whole || node.as<op::Loop>(); }

Size work(const Node& node) {
  // A loop with `until` may be given any number of steps.
  constexpr std::int64_t endless = std::int64_t{1} << 32;
  if (const auto* loop = node.as<op::Loop>())
    return (loop->until ? ir::min(loop->trips, endless) : loop->trips) * cost::work_of_a_step;
  return ir::terms(node);
}

LoopNest::LoopNest(const Program& program) {
  const std::vector<NodePtr> nodes = ir::reachable(program.outputs);
  std::unordered_map<ir::Binder, Place> inside;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const auto* loop = (*node)->as<op::Loop>();
    if (!loop) continue;
    Place place;
    for (const ir::Binder binder : (*node)->open_binders) {
      if (inside.at(binder).depth > place.depth) place = inside.at(binder);
    }
    inside.emplace(loop->binder(), Place{place.depth + 1, loop->parallel ? place.lanes * loop->trips : place.lanes});
    if (!loop->parallel) deepest_sequential_ = std::max(deepest_sequential_, place.depth);
    places_.emplace(loop->binder(), std::move(place));
  }
}

}  // namespace abreast::passes
