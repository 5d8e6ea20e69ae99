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

namespace {

/// "X f32[X.shape[0], 3]". A length with a long formula is given roughly, as a number.
std::string describe_tensor(const Value& value, const SizeFacts& facts) {
  constexpr std::size_t longest_formula = 32;
  std::vector<std::string> extents;
  for (const Size& extent : value.shape()) {
    std::string& text = extents.emplace_back(ir::describe(extent));
    if (text.size() > longest_formula) text = fmt::format("~{:.0f}", facts.estimate(extent));
  }
  const bool is_named = !value.node().name.empty() && value.as<op::Loop>() == nullptr;
  return fmt::format("{}{}[{}]", is_named ? value.node().name + " " : "", ir::name_of(value.dtype()),
                     fmt::join(extents, ", "));
}

}  // namespace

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
  ir::Values reads(unit.reads.begin(), unit.reads.end());
  std::erase_if(reads, [&](const Value& value) { return value.rank() == 0 || !memories_.contains(value); });
  std::ranges::sort(reads, {}, &Value::id);

  for (Compiled::Launch& launch : std::span(compiled_.launches).subspan(first)) {
    if (host_loop != nullptr && !node.name.empty() && std::ranges::count(launch.loops, node.name) == 0)
      launch.loops.insert(launch.loops.begin(), node.name);
    if (!launch.nodes.empty()) continue;
    launch.nodes = unit.nodes;
    if (unit.route == Route::Host || unit.route == Route::HostValue) continue;
    for (const Value& value : reads) launch.reads.push_back(describe_tensor(value, facts_));
    for (const ir::NodePtr& member : unit.nodes) {
      for (const Value& result : ir::results_of(member)) {
        if (memories_.contains(result)) launch.writes.push_back(describe_tensor(result, facts_));
      }
    }
  }
}

}  // namespace abreast::codegen
