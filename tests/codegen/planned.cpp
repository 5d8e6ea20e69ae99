#include "tests/codegen/planned.h"

#include "codegen/backend.h"
#include "ir/text.h"
#include "passes/pipeline.h"

namespace abreast::support {
namespace {

std::vector<std::int64_t> slots_of(std::span<const runtime::ArgumentSlots> layout,
                                   const std::vector<Sized>& arguments) {
  std::vector<std::int64_t> slots(layout.back().end());
  for (std::size_t k = 0; k < layout.size(); ++k) {
    std::int64_t stride = 1;
    for (int axis = layout[k].rank - 1; axis >= 0; --axis) {
      slots[layout[k].stride(axis)] = stride;
      stride *= slots[layout[k].extent(axis)] = arguments[k].shape.at(axis);
    }
  }
  return slots;
}

}  // namespace

int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + part.size())) ++count;
  return count;
}

void PlanningFor::SetUp() {
  try {
    codegen::backend_for(target_);
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
}

Planned PlanningFor::plan(const std::vector<Sized>& arguments, const Exprs& outputs, const PlanOptions& options) const {
  Planned planned;
  passes::Context context;
  context.target = target_;
  context.disabled = {options.disabled};
  context.after_pass = [&](std::string_view pass, const ir::Program& program) {
    planned.passes.emplace_back(pass);
    planned.program = program;
  };

  Exprs inputs;
  for (const Sized& argument : arguments) inputs.push_back(argument.input);
  const std::string text = function(inputs, outputs, {.device = Device::interpreter()}).ir();
  const ir::Program optimised = passes::optimise(ir::parse(text), context);
  const std::vector<runtime::ArgumentSlots> layout = codegen::argument_slots(optimised);
  const std::vector<std::int64_t> slots = slots_of(layout, arguments);
  const codegen::Call call = {optimised.inputs, layout, slots};
  ir::Assumptions sizes = codegen::assumptions_for(call);
  const ir::Program specialised = passes::specialise(optimised, sizes, context);
  const codegen::Compiled compiled =
      codegen::make_plan(specialised, call, sizes, target_, {.schedule = options.schedule}, context);

  for (const ir::Remark& remark : context.remarks) planned.remarks += remark.text + "\n";
  for (const ir::Remark& remark : compiled.remarks) planned.remarks += remark.text + "\n";
  for (const codegen::Compiled::Launch& launch : compiled.launches) {
    planned.remarks += launch.title + "\n";
    planned.seconds += launch.seconds;
  }
  for (const runtime::KernelSource& kernel : compiled.plan.kernels) planned.source += kernel.text;
  planned.plan = compiled.plan;
  return planned;
}

}  // namespace abreast::support
