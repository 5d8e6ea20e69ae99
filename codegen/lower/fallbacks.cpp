#include "codegen/lower/fallbacks.h"

#include <algorithm>

namespace abreast::codegen {

bool is_loop_of_chunks(const ir::Node& node) {
  const auto* loop = node.as<ir::op::Loop>();
  return loop != nullptr && !loop->parallel && loop->role == ir::op::Loop::Role::Chunks;
}

bool is_fallback(const ir::Node& node) {
  const auto* cond = node.as<ir::op::Cond>();
  return cond != nullptr && cond->if_false.size() == 1 && is_loop_of_chunks(cond->if_false[0].node());
}

bool holds_chunks(const ir::Scope& step) {
  return std::ranges::any_of(step.nodes, [](const ir::NodePtr& node) { return is_fallback(*node); });
}

}  // namespace abreast::codegen
