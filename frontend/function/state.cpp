#include "frontend/function/state.h"

#include <fmt/format.h>

#include <algorithm>

#include "frontend/complex/tensors.h"
#include "frontend/function/annotations.h"
#include "frontend/function/finite_checks.h"
#include "frontend/function/slot_values.h"
#include "ir/interpreter.h"
#include "runtime/cuda/driver.h"
#include "runtime/environment.h"
#include "runtime/stack.h"
#include "runtime/tensor_data.h"

namespace abreast::frontend {
namespace {

using runtime::TensorData;

bool is_gpu(Device device) { return device.kind() == Device::Kind::cuda; }

bool overlaps_any(const Tensor& tensor, std::span<const Tensor> others) {
  return std::ranges::any_of(others, [&](const Tensor& other) {
    return TensorData::of(other).view().overlaps(TensorData::of(tensor).view());
  });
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

/// The caller's tensors for the outputs, as the program writes them.
std::vector<Tensor> accept_output_tensors(std::vector<Tensor> tensors, const Definition& definition) {
  const std::span<const ir::Value> outputs = definition.user_outputs();
  if (tensors.size() != outputs.size()) {
    throw TypeError(
        fmt::format("function: it has {} outputs, but was given {} tensors for them", outputs.size(), tensors.size()));
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    Parameter parameter = {"function", fmt::format("output {}", i), outputs[i].dtype(), {}};
    for (const ir::Size& extent : outputs[i].shape()) parameter.sizes.push_back(extent.constant());
    if (definition.complex_outputs.contains(i)) parameter.make_complex();
    const std::optional<Tensor> pairs = parameter.accept(tensors[i]);
    if (tensors[i].dtype() != parameter.dtype || !tensors[i].is_contiguous()) {
      throw ShapeError(fmt::format("function: the tensor for output {} must be dense, by rows", i));
    }
    if (pairs) tensors[i] = *pairs;
  }
  return tensors;
}

}  // namespace

FunctionState::FunctionState(Definition definition, const FunctionOptions& options)
    : definition_(std::move(definition)),
      options_(resolved(options)),
      signature_(definition_.user_inputs(), definition_.complex_inputs) {
  const runtime::ForkDelay delay;
  Settings settings(options_);
  const ir::Values& inputs = definition_.program.inputs;
  const ir::Values printing = without_annotations(definition_.program.outputs, /*keep_prints=*/true);
  print_log_ = PrintLog::make({inputs, printing}, options_);
  const ir::Values plain = print_log_ ? without_annotations(printing) : printing;
  stabilised_ = {inputs, with_index_places(definition_.is_stable ? plain : passes::stabilise(plain))};
  if (options_.check_finite) stabilised_.outputs = with_finite_checks(stabilised_.outputs);
  if (options_.device == Device::interpreter()) return;
  engine_ = std::make_unique<Engine>(stabilised_, std::move(settings), totals_);
  streamer_.emplace(*engine_);
  if (options_.device == Device::automatic() && runtime::cuda::driver_installed()) {
    placer_ = std::make_unique<Placer>(
        Placement(engine_->program(), engine_->layout(), definition_.user_inputs().size(), definition_.writes.size(),
                  engine_->settings().threads, !engine_->settings().passes.disabled.contains("speculate")),
        engine_->layout());
  }
}

Function FunctionState::make(Definition definition, const FunctionOptions& options) {
  return Function(std::make_shared<FunctionState>(std::move(definition), options));
}

Device FunctionState::fixed_device() const {
  return options_.device == Device::automatic() ? Device::cpu() : options_.device;
}

std::vector<Tensor> FunctionState::with_variables(std::span<const Tensor> arguments) const {
  std::vector<Tensor> all(arguments.begin(), arguments.end());
  for (const auto& cell : definition_.reads) all.push_back(cell->read());
  return all;
}

template <class Work>
auto FunctionState::placed(std::span<const Tensor> arguments, const CallOptions& options, const Work& work) {
  if (!placer_) return work(Request{fixed_device()});
  const Placer::Wish wish =
      definition_.reads.empty() ? placer_->wanted(arguments) : placer_->wanted(with_variables(arguments));
  // A stream is of no use on the CPU, so its caller gets the GPU's own error.
  if (options.stream != nullptr) return work(Request{wish.device});
  return placer_->attempt(wish.device, [&](Device device) {
    return work(Request{.device = device, .leaves_plain_loops = is_gpu(device) && wish.rests_on_forgetting});
  });
}

std::vector<Tensor> FunctionState::call(std::span<const Tensor> arguments, const CallOptions& options) {
  const std::vector<Tensor> converted = signature_.accept(arguments);
  if (!converted.empty()) arguments = converted;
  totals_.calls.fetch_add(1, std::memory_order_relaxed);
  const bool has_variables = !definition_.reads.empty() || !definition_.writes.empty();
  std::vector<Tensor> results = placed(arguments, options, [&](const Request& request) {
    return has_variables ? run_with_variables(arguments, request, options) : run(arguments, request, options);
  });
  for (const std::size_t k : definition_.complex_outputs) results[k] = as_numbers(results[k]);
  return results;
}

std::vector<Tensor> FunctionState::run_with_variables(std::span<const Tensor> arguments, const Request& request,
                                                      const CallOptions& options) {
  LockedVariables variables(definition_);
  std::vector<Tensor> all(arguments.begin(), arguments.end());
  const Device home = is_gpu(request.device) ? request.device : Device::cpu();
  for (const auto& cell : definition_.reads) {
    // An integer that sizes depend on is needed on the host.
    const Device wanted = engine_ && engine_->layout()[all.size()].by_value ? Device::cpu() : home;
    if (cell->value.device() != wanted) {
      totals_.add_transfer(cell->value.device(), wanted, bytes_to_bring(cell->value, wanted));
      Tensor moved = cell->value.to(wanted);
      cell->replace(moved);
    }
    all.push_back(cell->value);
  }
  if (definition_.writes.empty()) variables.release();

  std::vector<Tensor> results = run(all, request, options);
  const auto updates = results.end() - static_cast<std::ptrdiff_t>(definition_.writes.size());
  if (updates != results.end() && !TensorData::of(*updates).pending.empty()) updates->wait();
  if (updates != results.end()) {
    // A forked child sees all of the updates or none.
    const runtime::ForkDelay delay;
    for (auto update = updates; const auto& cell : definition_.writes) cell->replace(*update++);
  }
  results.erase(updates, results.end());
  return results;
}

void FunctionState::compile(std::span<const Tensor> arguments) {
  const std::vector<Tensor> converted = signature_.accept(arguments);
  if (!converted.empty()) arguments = converted;
  if (!engine_) return;
  placed(arguments, {}, [&](const Request& request) {
    engine_->variant_for(with_variables(arguments), request.device)->executable.prepare(engine_->settings().threads);
  });
}

std::vector<Tensor> FunctionState::run(std::span<const Tensor> arguments, Request request, const CallOptions& options) {
  const Device device = request.device;
  // This throws for a GPU that is not there.
  runtime::Processor& processor = runtime::processor_of(device);
  if (options.stream != nullptr) {
    if (!is_gpu(device)) {
      throw DeviceError(fmt::format("function: a stream was given, but this call runs on {}", device.name()));
    }
    processor.follow_stream(options.stream);
  }
  if (options.wait == Wait::never && is_gpu(device)) {
    late_errors_.raise();
    request.late_errors = &late_errors_;
  }
  if (print_log_) print_log_->write(arguments);
  std::vector<Tensor> results = options.outputs.empty()
                                    ? compute(arguments, request)
                                    : run_into(arguments, request, accept_output_tensors(options.outputs, definition_));
  if (options.stream != nullptr) processor.lead_stream(options.stream);
  if (options.wait == Wait::always && !results.empty()) results.front().wait();
  return results;
}

std::vector<Tensor> FunctionState::run_into(std::span<const Tensor> arguments, Request request,
                                            const std::vector<Tensor>& outputs) {
  std::vector<Tensor> destinations(definition_.program.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (overlaps_any(outputs[i], std::span(outputs).subspan(i + 1))) {
      throw Error(fmt::format("function: the tensor for output {} overlaps that of another", i));
    }
    if (outputs[i].device() == request.device && !overlaps_any(outputs[i], arguments)) destinations[i] = outputs[i];
  }

  request.destinations = destinations;
  std::vector<Tensor> results = compute(arguments, request);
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
    // No argument is overwritten while the GPU may still fail, and the call be made again.
    if (i < outputs.size() && results[i].device() != outputs[i].device() && overlaps_any(outputs[i], arguments)) {
      totals_.add_transfer(results[i].device(), outputs[i].device(), TensorData::of(outputs[i]).view().bytes());
      results[i] = results[i].to(outputs[i].device());
    }
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!in_place(i)) runtime::copy_into(outputs[i], results[i]);
    totals_.add_transfer(results[i].device(), outputs[i].device(), TensorData::of(outputs[i]).view().bytes());
    results[i] = outputs[i];
  }
  return results;
}

std::vector<Tensor> FunctionState::compute(std::span<const Tensor> arguments, Request request) {
  if (!engine_) return runtime::with_deep_stack([&] { return interpret(arguments); });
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
  const std::size_t available = runtime::processor_of(request.device).memory().available();
  // Chunks that fit in less would be slower than the CPU.
  constexpr std::size_t least_worth_streaming = std::size_t{64} << 20;
  if (placer_ && available < least_worth_streaming) throw MemoryError(std::string(shortage));
  const std::size_t budget = std::min(request.byte_limit, available);
  std::optional<std::vector<Tensor>> results = streamer_->run(arguments, request.device, budget);
  if (!results) {
    throw MemoryError(fmt::format(
        "{}. Host data can be streamed only through maps, scans, elementwise ops and reductions, in chunks that fit",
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
  Engine* const latest = streamed_ ? streamer_->latest() : engine_.get();
  Subject subject = {latest, latest != nullptr ? latest->latest() : nullptr, false, std::nullopt};
  if (!subject.variant) {
    subject.engine = engine_.get();
    subject.is_example = true;
    const auto example = [&](Device device) { return engine_->example(device); };
    const SlotValues large(engine_->layout(), engine_->program().inputs, engine_->example_length());
    subject.variant = placer_ ? placer_->attempt(placer_->wanted_for_host_data(large.values()).device, example)
                              : example(fixed_device());
  }
  if (placer_) subject.reason = placer_->reason();
  return subject;
}

}  // namespace abreast::frontend
