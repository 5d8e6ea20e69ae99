#include "frontend/function/annotations.h"

#include <fmt/format.h>

#include <map>
#include <unordered_map>

#include "frontend/reports/source_line.h"
#include "ir/build.h"
#include "ir/rewrite.h"

namespace abreast::frontend {
namespace {

namespace op = ir::op;
using Loops = std::unordered_map<ir::Binder, ir::NodePtr>;

/// The loops that a node varies in, if only through the initial states of another. By id, so innermost first.
std::map<std::uint64_t, const ir::Node*> loops_around(const ir::Node& node, const Loops& loops) {
  std::map<std::uint64_t, const ir::Node*> around;
  for (std::vector<ir::Binder> pending = node.open_binders; !pending.empty();) {
    const ir::Node& loop = *loops.at(pending.back());
    pending.pop_back();
    if (!around.emplace(loop.id, &loop).second) continue;
    pending.insert(pending.end(), loop.open_binders.begin(), loop.open_binders.end());
  }
  return around;
}

std::string describe_step(const ir::Node& node) {
  const op::Loop& loop = *node.as<op::Loop>();
  const bool is_map = loop.states.empty() && !loop.until;
  const char* kind = is_map ? "map" : "loop";
  return fmt::format(
      ", in {} {{}} of {}", is_map ? "item" : "step",
      node.name.empty() ? fmt::format("a {}", kind) : fmt::format("the {} \"{}\"", kind, ir::escape_braces(node.name)));
}

}  // namespace

ir::Values without_annotations(const ir::Values& outputs, bool keep_prints) {
  return ir::rewrite(outputs, [&](const ir::NodePtr& node, const ir::Node& /*original*/) -> std::optional<ir::Values> {
    if (node->as<op::Rules>() == nullptr && (keep_prints || node->as<op::Print>() == nullptr)) return std::nullopt;
    return ir::Values(node->operands.begin(), node->operands.begin() + std::ssize(node->types));
  });
}

ir::Values with_index_places(const ir::Values& outputs) {
  constexpr std::size_t most_steps = ir::Failure::max_details - 3;
  Loops loops;
  for (const ir::NodePtr& node : ir::reachable(outputs)) {
    if (const auto* loop = node->as<op::Loop>()) loops.emplace(loop->binder(), node);
  }
  return ir::rewrite(outputs, [&](const ir::NodePtr& node, const ir::Node& /*original*/) -> std::optional<ir::Values> {
    const auto* written = node->as<op::Index>();
    if (written == nullptr || !written->place.empty()) return std::nullopt;
    op::Index check = *written;
    for (const auto& [id, loop] : loops_around(*node, loops)) {
      if (check.steps.size() == most_steps) break;
      check.place += describe_step(*loop);
      check.steps.push_back(ir::as_size(loop->as<op::Loop>()->index));
    }
    if (const auto line = source_line(ir::origin_of(node))) check.place += ", at " + ir::escape_braces(*line);
    if (check.place.empty()) return std::nullopt;
    return ir::results_of(ir::make_node(std::move(check), node->operands, node->types, node->name));
  });
}

}  // namespace abreast::frontend
