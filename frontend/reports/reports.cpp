// What a function says about itself.
#include <fmt/format.h>

#include "frontend/function/state.h"
#include "frontend/reports/explanation.h"
#include "frontend/reports/graphviz.h"
#include "frontend/reports/inspect.h"
#include "frontend/reports/widening.h"
#include "ir/text.h"
#include "runtime/disk_cache.h"
#include "runtime/stack.h"

namespace abreast {
namespace frontend {
namespace {

using Subject = FunctionState::Subject;

Subject subject_of(const Function& function) {
  FunctionState& state = FunctionState::of(function);
  ir::expect(state.engine() != nullptr, "the interpreter has no plan");
  return runtime::with_deep_stack([&] { return state.subject(); });
}

/// Each kernel in the form that `render` gives it, under a heading that is a comment in that language.
std::string list_kernels(const Variant& variant, std::string_view comment,
                         const std::function<std::string(const std::string&)>& render) {
  std::string text;
  for (int number = 0; const runtime::KernelSource& kernel : variant.executable.plan().kernels) {
    text += fmt::format("{} kernel {}\n{}\n", comment, number++, render(kernel.text));
  }
  return text;
}

bool on_gpu(const Variant& variant) { return variant.device.kind() == Device::Kind::cuda; }

std::string duration(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.3g} ms", seconds * 1e3) : fmt::format("{:.3g} s", seconds);
}

std::string explain_device(const Subject& subject, Device asked) {
  const Device device = subject.variant->device;
  if (asked != Device::automatic()) return device.name() + (device.available() ? "" : ", which is not present");
  if (!subject.reason) return device.name() + ", since there is no GPU";
  const auto& [estimate, obstacle, left_loop] = *subject.reason;
  std::string text = device.name();
  if (!obstacle.empty()) {
    text += ", since the GPU cannot be used";
  } else if (left_loop) {
    text += ", since a long loop did not soon forget where it started";
  } else if (!estimate) {
    text += ", where its data lies";
  }
  if (estimate) {
    text += fmt::format(" (estimates: {} on the CPU; {} on a GPU, with {} of transfers)", duration(estimate->cpu),
                        duration(estimate->gpu), duration(estimate->transfers));
  }
  return obstacle.empty() ? text : fmt::format("{}\n  - {}", text, obstacle);
}

}  // namespace

const runtime::Plan& plan_of(const Function& function) { return subject_of(function).variant->executable.plan(); }

std::vector<runtime::cuda::Resources> kernel_usage(const Function& function) {
  const Subject subject = subject_of(function);
  const Variant& variant = *subject.variant;
  ir::expect(on_gpu(variant), "only CUDA kernels report their resources");
  std::vector<runtime::cuda::Resources> usage;
  for (const runtime::KernelSource& kernel : variant.executable.plan().kernels) {
    const std::string cubin = runtime::compile_or_find(variant.executable.kernels().toolchain(), kernel.text).binary;
    usage.push_back(runtime::cuda::resources_of(cubin));
  }
  return usage;
}

}  // namespace frontend

std::string Function::ir(bool optimised) const {
  return runtime::with_deep_stack([&] {
    if (!optimised) return ir::print(state_->definition().program);
    if (state_->engine() == nullptr) return ir::print(state_->stabilised());
    const std::shared_ptr<const frontend::Variant> latest = state_->engine()->latest();
    return ir::print(latest ? state_->engine()->account_of(*latest).specialised : state_->engine()->program());
  });
}

std::string Function::kernels() const {
  if (state_->engine() == nullptr) return {};
  const auto variant = frontend::subject_of(*this).variant;
  return frontend::list_kernels(*variant, frontend::on_gpu(*variant) ? "//" : ";",
                                [](const std::string& source) { return source; });
}

std::string Function::assembly() const {
  if (state_->engine() == nullptr) return {};
  const auto variant = frontend::subject_of(*this).variant;
  const runtime::ForkDelay delay;
  return frontend::list_kernels(*variant, frontend::on_gpu(*variant) ? "//" : "#", [&](const std::string& source) {
    return runtime::with_deep_stack([&] { return variant->executable.kernels().toolchain().assembly(source); });
  });
}

std::string Function::graphviz() const {
  return runtime::with_deep_stack([&] {
    if (state_->engine() == nullptr) return frontend::draw(state_->stabilised().outputs, {});
    const frontend::Subject subject = frontend::subject_of(*this);
    const codegen::Compiled& compiled = subject.account().compiled;
    return frontend::draw(compiled.outputs, compiled.groups);
  });
}

std::string Function::explain() const {
  if (state_->engine() == nullptr) return "Device: interpreter, which runs each op and each step in turn\n";
  const frontend::Subject subject = frontend::subject_of(*this);
  const codegen::Compiled& compiled = subject.account().compiled;
  const std::size_t kernels = subject.variant->executable.plan().kernels.size();
  return fmt::format("Device: {}\nPlan: {} kernel{}, for {}\n{}{}{}",
                     frontend::explain_device(subject, state_->options().device), kernels, kernels == 1 ? "" : "s",
                     subject.is_example              ? "large sizes"
                     : state_->latest_was_streamed() ? "a chunk of the latest call, whose data was streamed"
                                                     : "the sizes of the latest call",
                     frontend::explain_loops(compiled.remarks), frontend::explain_launches(compiled.launches),
                     frontend::explain_widening(state_->stabilised().outputs));
}

}  // namespace abreast
