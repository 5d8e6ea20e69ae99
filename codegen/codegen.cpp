#include "codegen/codegen.h"

#include <algorithm>

#include "codegen/plan/planner.h"
#include "codegen/restructure/pipeline.h"
#include "ir/guards.h"

namespace abreast::codegen {
namespace {

constexpr std::string_view resident_loops = "resident_loops";

int unit_axis(const Memory& memory, const Shape& shape) {
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (memory.strides[axis] == Size(1) && shape[axis] != Size(1)) return axis;
  }
  return static_cast<int>(shape.size()) - 1;
}

}  // namespace

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names = restructuring_names();
  names.push_back(resident_loops);
  return names;
}

Compiled make_plan(const ir::Program& program, const Call& call, const ir::Assumptions& sizes, const ir::Target& target,
                   const Options& asked, ir::PassContext& context) {
  Options options = asked;
  options.keeps_loops_resident = asked.keeps_loops_resident && !context.disabled.contains(resident_loops);
  SizeFacts facts(sizes);
  SlotMap slots(call, facts);
  Compiled compiled;
  runtime::Plan& plan = compiled.plan;
  plan.buffer_count = static_cast<int>(program.inputs.size());

  Routing routing(target, options, facts);
  Planner planner(routing, slots, compiled);
  UnitAxes unit_axes;
  for (std::size_t k = 0; k < program.inputs.size(); ++k) {
    if (call.arguments[k].by_value) continue;
    const ir::Value& input = program.inputs[k];
    const Memory memory = slots.argument_memory(k, input.type());
    planner.bind(input, memory);
    unit_axes[input] = unit_axis(memory, input.shape());
  }

  compiled.outputs = restructure(program, unit_axes, target, options, facts, context).outputs;
  const ir::Scope scope = routing.arrange(compiled.outputs);
  const std::vector<int> buffers = planner.plan(scope, {}, {}, plan.commands);

  for (std::size_t k = 0; k < buffers.size(); ++k) {
    plan.outputs.push_back({buffers[k], scope.results[k].dtype(), slots(scope.results[k].shape())});
  }
  plan.guards = slots(ir::without_implied(facts.assumptions().guards()));
  plan.slot_count = slots.count();
  return compiled;
}

}  // namespace abreast::codegen
