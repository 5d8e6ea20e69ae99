#include "frontend/function/state.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/backend.h"
#include "frontend/function/finite_checks.h"
#include "frontend/function/slot_values.h"
#include "ir/interpreter.h"
#include "runtime/cuda/driver.h"
#include "runtime/environment.h"
#include "runtime/tensor_data.h"

namespace abreast::frontend {
namespace {

using runtime::TensorData;

bool is_gpu(Device device) { return device.kind() == Device::Kind::cuda; }

/// Many machines have a GPU and its driver, but no toolkit.
bool can_compile_for_gpu() {
  static const bool has_nvrtc = [] {
    try {
      return !codegen::backend_for(ir::Target::cuda())->identity().empty();
    } catch (const DeviceError&) {
      return false;
    }
  }();
  return has_nvrtc;
}

FunctionOptions resolved(FunctionOptions options) {
  options.updates.clear();
  options.givens.clear();
  const std::optional<std::string> name = runtime::environment_text("ABREAST_DEVICE");
  if (options.device != Device::automatic() || !name) return options;
  try {
    options.device = Device::named(*name);
  } catch (const DeviceError& error) {
    throw DeviceError(fmt::format("{} (from ABREAST_DEVICE)", error.what()));
  }
  return options;
}

void check_output_tensors(const std::vector<Tensor>& tensors, std::span<const ir::Value> outputs) {
  if (tensors.size() != outputs.size()) {
    throw TypeError(
        fmt::format("function: it has {} outputs, but was given {} tensors for them", outputs.size(), tensors.size()));
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    Parameter parameter = {"function", fmt::format("output {}", i), outputs[i].dtype(), {}};
    for (const ir::Size& extent : outputs[i].shape()) parameter.sizes.push_back(extent.constant());
    if (parameter.accept(tensors[i]) || !tensors[i].is_contiguous()) {
      throw ShapeError(fmt::format("function: the tensor for output {} must be dense, by rows", i));
    }
  }
}

}  // namespace

FunctionState::FunctionState(Definition definition, const FunctionOptions& options)
    : definition_(std::move(definition)), options_(resolved(options)), signature_(definition_.user_inputs()) {
  Settings settings(options_);
  stabilised_ = {definition_.program.inputs, passes::stabilise(definition_.program.outputs)};
  if (options_.check_finite) stabilised_.outputs = with_finite_checks(stabilised_.outputs);
  if (options_.device == Device::interpreter()) return;
  engine_ = std::make_unique<Engine>(stabilised_, std::move(settings), totals_);
  streamer_.emplace(*engine_);
  if (options_.device == Device::automatic() && runtime::cuda::driver_installed()) {
    placement_.emplace(engine_->program(), engine_->layout(), definition_.user_inputs().size(),
                       definition_.writes.size(), engine_->settings().threads);
  }
}

Function FunctionState::make(Definition definition, const FunctionOptions& options) {
  return Function(std::make_shared<FunctionState>(std::move(definition), options));
}

std::vector<Tensor> FunctionState::call(std::span<const Tensor> arguments, const CallOptions& options) {
  const std::vector<Tensor> converted = signature_.accept(arguments);
  if (!converted.empty()) arguments = converted;
  totals_.calls.fetch_add(1, std::memory_order_relaxed);
  if (!definition_.reads.empty() || !definition_.writes.empty()) return call_with_variables(arguments, options);
  return run(arguments, place(arguments), options);
}

std::vector<Tensor> FunctionState::call_with_variables(std::span<const Tensor> arguments, const CallOptions& options) {
  LockedVariables variables(definition_);
  std::vector<Tensor> all(arguments.begin(), arguments.end());
  for (const auto& cell : definition_.reads) all.push_back(cell->value);
  const Device device = place(all);
  const Device home = is_gpu(device) ? device : Device::cpu();
  for (std::size_t i = arguments.size(); const auto& cell : definition_.reads) {
    // An integer that sizes depend on is needed on the host.
    const Device wanted = engine_ && engine_->layout()[i].by_value ? Device::cpu() : home;
    totals_.add_transfer(cell->value.device(), wanted, bytes_to_bring(cell->value, wanted));
    all[i++] = cell->value = cell->value.to(wanted);
  }
  if (definition_.writes.empty()) variables.release();

  std::vector<Tensor> results = run(all, device, options);
  const auto updates = results.end() - static_cast<std::ptrdiff_t>(definition_.writes.size());
  if (updates != results.end() && !TensorData::of(*updates).pending.empty()) updates->wait();
  for (auto update = updates; const auto& cell : definition_.writes) cell->value = *update++;
  results.erase(updates, results.end());
  return results;
}

void FunctionState::compile(std::span<const Tensor> arguments) {
  std::vector<Tensor> all = signature_.accept(arguments);
  if (!engine_) return;
  if (all.empty()) all.assign(arguments.begin(), arguments.end());
  for (const auto& cell : definition_.reads) {
    const std::scoped_lock lock(cell->mutex);
    all.push_back(cell->value);
  }
  engine_->variant_for(all, place(all)).executable.prepare(engine_->settings().threads);
}

Device FunctionState::place(std::span<const Tensor> arguments) {
  if (options_.device != Device::automatic()) return options_.device;
  if (!placement_) return Device::cpu();
  for (const Tensor& argument : arguments) {
    if (!is_gpu(argument.device())) continue;
    cpu_estimate_.store(-1, std::memory_order_relaxed);
    return argument.device();
  }
  const Estimate estimate = placement_->estimate(SlotValues(engine_->layout(), arguments, Device::cpu()).values());
  cpu_estimate_.store(estimate.cpu, std::memory_order_relaxed);
  gpu_estimate_.store(estimate.gpu, std::memory_order_relaxed);
  transfer_estimate_.store(estimate.transfers, std::memory_order_relaxed);
  return place_by_estimate(estimate);
}

Device FunctionState::place_by_estimate(const Estimate& estimate) {
  // Asking about the GPU starts its driver, so that comes last.
  const bool wanted = estimate.favours_gpu() || !Device::cpu().available();
  return wanted && can_compile_for_gpu() && Device::cuda().available() ? Device::cuda() : Device::cpu();
}

std::vector<Tensor> FunctionState::run(std::span<const Tensor> arguments, Device device, const CallOptions& options) {
  // This throws for a GPU that is not there.
  runtime::Processor& processor = runtime::processor_of(device);
  if (options.stream != nullptr) {
    if (!is_gpu(device)) {
      throw DeviceError(fmt::format("function: a stream was given, but this call runs on {}", device.name()));
    }
    processor.follow_stream(options.stream);
  }
  std::vector<Tensor> results =
      options.outputs.empty() ? compute(arguments, {device}) : run_into(arguments, device, options.outputs);
  if (options.stream != nullptr) processor.lead_stream(options.stream);
  return results;
}

std::vector<Tensor> FunctionState::run_into(std::span<const Tensor> arguments, Device device,
                                            const std::vector<Tensor>& outputs) {
  check_output_tensors(outputs, definition_.user_outputs());
  std::vector<Tensor> destinations(definition_.program.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto overlaps = [&](const Tensor& other) {
      return TensorData::of(other).view().overlaps(TensorData::of(outputs[i]).view());
    };
    if (std::ranges::count_if(outputs, overlaps) > 1) {
      throw Error(fmt::format("function: the tensor for output {} overlaps that of another", i));
    }
    if (outputs[i].device() == device && std::ranges::none_of(arguments, overlaps)) destinations[i] = outputs[i];
  }

  std::vector<Tensor> results = compute(arguments, {device, destinations});
  const auto in_place = [&](std::size_t i) {
    return i < outputs.size() && TensorData::of(results[i]).data == TensorData::of(outputs[i]).data;
  };
  for (std::size_t i = 0; i < results.size(); ++i) {
    // The caller's tensor cannot carry an error to its first read.
    if (!TensorData::of(results[i]).pending.empty()) results[i].wait();
    if (i < outputs.size() && results[i].shape() != outputs[i].shape()) {
      throw ShapeError(fmt::format("function: output {} has shape {}, but was given a tensor of shape {}", i,
                                   runtime::shape_text(results[i].shape()), runtime::shape_text(outputs[i].shape())));
    }
    // A plan may have handed one output's memory on to another.
    if (!in_place(i) && !TensorData::of(results[i]).buffer.owns()) results[i] = results[i].copy();
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!in_place(i)) runtime::copy_into(outputs[i], results[i]);
    totals_.add_transfer(results[i].device(), outputs[i].device(), TensorData::of(outputs[i]).view().bytes());
    results[i] = outputs[i];
  }
  return results;
}

std::vector<Tensor> FunctionState::compute(std::span<const Tensor> arguments, Request request) {
  if (!engine_) return interpret(arguments);
  if (streamed_.load(std::memory_order_relaxed)) streamed_ = false;
  if (!is_gpu(request.device)) return engine_->run(arguments, request);
  if (options_.memory_limit > 0) request.byte_limit = static_cast<std::size_t>(options_.memory_limit);
  try {
    return engine_->run(arguments, request);
  } catch (const MemoryError& error) {
    return stream(arguments, request, error.what());
  }
}

std::vector<Tensor> FunctionState::stream(std::span<const Tensor> arguments, const Request& request,
                                          std::string_view shortage) {
  const std::size_t budget = std::min(request.byte_limit, runtime::processor_of(request.device).memory().available());
  std::optional<std::vector<Tensor>> results = streamer_->run(arguments, request.device, budget);
  if (!results) {
    throw MemoryError(fmt::format(
        "{}. Host data can be streamed only through maps, elementwise ops and reductions, in chunks that fit",
        shortage));
  }
  streamed_ = true;
  return std::move(*results);
}

std::vector<Tensor> FunctionState::interpret(std::span<const Tensor> arguments) {
  std::vector<ir::Array> arrays;
  for (const Tensor& argument : arguments) arrays.push_back(runtime::to_array(argument));
  std::vector<Tensor> results;
  for (const ir::Array& result : ir::interpret(stabilised_, arrays)) results.push_back(runtime::to_tensor(result));
  return results;
}

FunctionState::Subject FunctionState::subject() {
  if (const Variant* latest = streamed_ ? streamer_->latest() : engine_->latest()) {
    if (!placement_) return {latest, false, std::nullopt, false};
    if (cpu_estimate_ < 0) return {latest, false, std::nullopt, true};
    return {latest, false, Estimate{cpu_estimate_, gpu_estimate_, transfer_estimate_}, false};
  }
  if (!placement_) {
    const bool automatic = options_.device == Device::automatic();
    return {&engine_->example(automatic ? Device::cpu() : options_.device), true, std::nullopt, false};
  }
  const Estimate estimate = placement_->estimate(
      SlotValues(engine_->layout(), engine_->program().inputs, engine_->example_length()).values());
  return {&engine_->example(place_by_estimate(estimate)), true, estimate, false};
}

}  // namespace abreast::frontend
