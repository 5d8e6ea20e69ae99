// A sequential loop as one launch. codegen/resident/ makes the kernel.
#include <fmt/format.h>

#include "codegen/plan/planner.h"
#include "codegen/resident/lowering.h"

namespace abreast::codegen {
namespace {

std::string describe_layout(const cost::ResidentLayout& layout, bool has_rows) {
  std::string text = layout.members == 1 ? fmt::format("a block of {} threads", layout.threads)
                                         : fmt::format("{} blocks of {} threads", layout.members, layout.threads);
  if (has_rows) text += layout.rows == 1 ? " a row" : fmt::format(" for {} rows", layout.rows);
  return layout.matrices.empty() ? text : text + ", with the matrices in registers";
}

}  // namespace

void Planner::plan_resident_loop(const ir::NodePtr& node) {
  const ir::op::Loop& loop = *node->as<ir::op::Loop>();
  resident::Choice& choice = routing_.resident_choice(*node);
  const ir::Values values = ir::results_of(node);
  std::vector<Memory> results;
  for (const ir::Value& value : values) {
    const bool is_stack = results.size() >= loop.states.size() && value.rank() > 0;
    results.push_back(allocate(value.type(), "scan", is_stack && loop.until));
  }
  auto [built, workspace, blocks] = resident::lower(choice, results, *this, routing_.target(), facts_);

  const std::string layout = describe_layout(choice.layout, choice.step.rows != Size(1));
  built.kernel.summary = "resident loop; " + layout;
  runtime::Plan& plan = compiled_.plan;
  runtime::command::Launch launch{.kernel = static_cast<int>(plan.kernels.size()),
                                  .blocks = slots_(blocks),
                                  .shared_bytes = workspace.shared_bytes,
                                  .buffers = {},
                                  .scalars = slots_(built.arguments),
                                  .description = built.kernel.summary};
  plan.kernels.push_back(
      {backend_for(routing_.target())->emit(built.kernel), built.kernel.threads, choice.layout.members > 1});
  compiled_.launches.push_back({.title = fmt::format("kernel {}: {}", launch.kernel, built.kernel.summary),
                                .seconds = choice.layout.seconds(facts_.estimate(loop.trips))});
  if (!node->name.empty()) {
    compiled_.launches.back().loops = {node->name};
    compiled_.remarks.push_back(
        {node->name, fmt::format("all its steps run in kernel {}, which stays resident: {}", launch.kernel, layout)});
  }

  std::vector<int> temporaries;
  for (const Memory& memory : built.buffers) {
    if (memory.space == Memory::Space::Plan) launch.buffers.push_back(memory.buffer);
    if (memory.space != Memory::Space::Scratch) continue;
    const bool holds_signals = memory.buffer == resident::Team::signal_buffer;
    const Size count = holds_signals ? workspace.signals : workspace.arrays[memory.buffer].count;
    temporaries.push_back(launch.buffers.emplace_back(allocate({memory.dtype, {count}}, "scan", holds_signals).buffer));
  }
  for (const ir::Value& value : values) launch.bytes = launch.bytes + slots_(bytes_of(value.type()));
  emit(std::move(launch));
  for (const int buffer : temporaries) release(buffer);
  for (const ir::Value& value : values) adopt(value, results[value.index()]);
}

}  // namespace abreast::codegen
