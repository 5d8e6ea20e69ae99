// What explain() says of a plan: where its time goes, and what its loops' steps copy or wait for.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "codegen/plan/planner.h"
#include "cost/durations.h"
#include "ir/text.h"

namespace abreast::codegen {

namespace op = ir::op;
using ir::Value;

std::string Planner::describe(const ir::Type& type) const {
  constexpr std::size_t longest_formula = 32;
  std::vector<std::string> extents;
  for (const Size& extent : type.shape) {
    std::string& text = extents.emplace_back(ir::describe(extent));
    if (text.size() > longest_formula) text = fmt::format("~{:.0f}", facts_.estimate(extent));
  }
  return fmt::format("{}[{}]", ir::name_of(type.dtype), fmt::join(extents, ", "));
}

void Planner::note_copy(const Value& value) {
  const Ownership::State state = routing_.storage().ownership().state_of(value);
  if (state.loop == nullptr) return;
  const Value& whole = state.loop->as<op::Loop>()->states[state.number];
  const double count = facts_.estimate(ir::product(value.shape()));
  if (count <= cost::register_tile || count != facts_.estimate(ir::product(whole.shape()))) return;
  const std::string& name = whole.node().name;
  compiled_.remarks.push_back({state.loop->name, "a step copies all of " + (name.empty() ? "a state" : name)});
}

void Planner::note_read_back(std::string_view purpose) {
  if (host_loops_.empty()) return;
  compiled_.remarks.push_back({host_loops_.back()->name, fmt::format("a step reads {} back to the host", purpose)});
}

void Planner::note_library_call(const ir::Node& node) {
  Size bytes = 0;
  for (const Value& operand : node.operands) bytes = bytes + bytes_of(operand.type());
  for (const ir::Type& type : node.types) bytes = bytes + bytes_of(type);
  const cost::CallProfile profile = {.work = facts_.estimate(ir::additions(node)),
                                     .touched_bytes = facts_.estimate(bytes)};
  compiled_.launches.push_back({.title = fmt::format("library call: {}", ir::op_name(node)),
                                .seconds = cost::launch_seconds(routing_.target(), profile)});
}

void Planner::note_launches(const Unit& unit, std::size_t first) {
  const ir::Node& node = *unit.nodes[0];
  const auto* host_loop = unit.route == Route::Host ? node.as<op::Loop>() : nullptr;
  ir::Values reads;
  for (const Value& value : unit.reads) {
    // A view of an outer scope is read where its base lies.
    const Value& stored = memories_.contains(value) ? value : viewed(value);
    if (stored.rank() > 0 && std::ranges::count(reads, stored) == 0) reads.push_back(stored);
  }
  std::ranges::sort(reads, {}, &Value::id);
  const auto describe_value = [&](const Value& value) {
    const bool is_named = !value.node().name.empty() && value.as<op::Loop>() == nullptr;
    return (is_named ? value.node().name + " " : "") + describe(value.type());
  };

  for (Compiled::Launch& launch : std::span(compiled_.launches).subspan(first)) {
    if (host_loop != nullptr && !node.name.empty() && std::ranges::count(launch.loops, node.name) == 0)
      launch.loops.insert(launch.loops.begin(), node.name);
    if (!launch.nodes.empty()) continue;
    launch.nodes = unit.nodes;
    if (unit.route == Route::Host || unit.route == Route::HostValue || !launch.writes.empty()) continue;
    for (const Value& value : reads) launch.reads.push_back(describe_value(value));
    for (const ir::NodePtr& member : unit.nodes) {
      for (const Value& result : ir::results_of(member)) {
        if (memories_.contains(result)) launch.writes.push_back(describe_value(result));
      }
    }
  }
}

}  // namespace abreast::codegen
