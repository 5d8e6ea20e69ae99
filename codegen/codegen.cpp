#include "codegen/codegen.h"

#include <algorithm>

#include "codegen/plan/planner.h"
#include "codegen/plan/restructure.h"

namespace abreast::codegen {
namespace {

int unit_axis(const Memory& memory, const Shape& shape) {
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (memory.strides[axis] == Size(1) && shape[axis] != Size(1)) return axis;
  }
  return static_cast<int>(shape.size()) - 1;
}

}  // namespace

Compiled make_plan(const ir::Program& program, const Call& call, const ir::Assumptions& sizes, const ir::Target& target,
                   const Options& options) {
  SizeFacts facts(sizes);
  SlotMap slots(call, facts);
  Compiled compiled;
  runtime::Plan& plan = compiled.plan;
  plan.buffer_count = static_cast<int>(program.inputs.size());

  Routing routing(target, options, facts);
  Planner planner(routing, slots, compiled);
  std::unordered_map<ir::Value, int> unit_axes;
  for (std::size_t k = 0; k < program.inputs.size(); ++k) {
    if (call.arguments[k].by_value) continue;
    const ir::Value& input = program.inputs[k];
    const Memory memory = slots.argument_memory(k, input.type());
    planner.bind(input, memory);
    unit_axes[input] = unit_axis(memory, input.shape());
  }

  Restructured restructured = restructure(program.outputs, unit_axes, target, options, facts);
  compiled.remarks = std::move(restructured.remarks);
  compiled.outputs = restructured.outputs;
  const ir::Scope scope = routing.arrange(restructured.outputs);
  const std::vector<int> buffers = planner.plan(scope, {}, {}, plan.commands);

  for (std::size_t k = 0; k < buffers.size(); ++k) {
    plan.outputs.push_back({buffers[k], scope.results[k].dtype(), slots(scope.results[k].shape())});
  }
  plan.guards = slots(facts.assumptions().guards());
  plan.slot_count = slots.count();
  return compiled;
}

}  // namespace abreast::codegen
