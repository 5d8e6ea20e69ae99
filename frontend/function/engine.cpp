#include "frontend/function/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "codegen/backend.h"
#include "frontend/function/recipe.h"
#include "frontend/function/slot_values.h"
#include "ir/scope.h"
#include "ir/text.h"
#include "runtime/environment.h"
#include "runtime/parallel.h"
#include "runtime/stack.h"
#include "runtime/tensor_data.h"
#include "runtime/trace.h"

namespace abreast {

std::vector<std::string> pass_names() {
  const std::vector<std::string_view> of_graphs = passes::pass_names();
  std::vector<std::string> names(of_graphs.begin(), of_graphs.end());
  for (const std::string_view name : codegen::pass_names()) names.emplace_back(name);
  names.emplace_back("fuse");
  return names;
}

namespace frontend {
namespace {

using runtime::TensorData;

codegen::Schedule translate(Schedule schedule) {
  using enum codegen::Schedule;
  constexpr std::array in_order = {Automatic, Thread, Subwarp, Warp, Block, Device};
  return in_order.at(static_cast<std::size_t>(schedule));
}

void print_after_pass(std::string_view pass, const ir::Program& program) {
  std::fputs(fmt::format("# after {}\n{}\n", pass, ir::print(program)).c_str(), stderr);
}

/// Null for a GPU that is not there, for which plans can still be made and compiled.
runtime::Processor* processor_if_present(Device device) {
  const bool absent = device.kind() == Device::Kind::cuda && !device.available();
  return absent ? nullptr : &runtime::processor_of(device);
}

ir::Target target_of(Device device, const Settings& settings) {
  const runtime::Processor* processor = processor_if_present(device);
  ir::Target target = processor != nullptr ? processor->target() : ir::Target::cuda();
  if (!target.is_gpu()) target.processors = settings.threads;
  return target;
}

/// What the limit leaves once the arguments are on the device.
std::size_t room_beside(std::span<const Tensor> arguments, const Request& request) {
  if (request.byte_limit == Request().byte_limit) return request.byte_limit;
  std::size_t bytes = 0;
  for (const Tensor& argument : arguments) bytes += bytes_to_bring(argument, request.device);
  if (bytes <= request.byte_limit) return request.byte_limit - bytes;
  throw MemoryError(
      fmt::format("function: out of memory on {}: the arguments need {} bytes, and {} are available within the limit",
                  request.device.name(), bytes, request.byte_limit));
}

void add_to(Totals::Counter& counter, std::int64_t amount) {
  if (amount != 0) counter.fetch_add(amount, std::memory_order_relaxed);
}

/// Of the checks that every run makes, raises the first that these sizes fail.
void raise_failed_shape_check(const ir::Program& program, const ir::Assumptions& sizes) {
  for (const ir::NodePtr& node : ir::arrange(program.outputs).nodes) {
    const auto* check = node->as<ir::op::Require>();
    if (check == nullptr || check->failure.kind != ir::Failure::Kind::Shape) continue;
    const std::int64_t slack = sizes.estimate(check->right - check->left).value_or(0);
    if (slack == 0 || (slack > 0 && check->relation == ir::op::Require::Relation::AtMost)) continue;
    std::vector<std::int64_t> details;
    for (const ir::Size& detail : check->details) {
      if (const std::optional<std::int64_t> value = sizes.estimate(detail)) details.push_back(*value);
    }
    if (details.size() == check->details.size()) check->failure.raise(details);
  }
}

}  // namespace

Settings::Settings(const FunctionOptions& options) {
  const std::vector<std::string> names = pass_names();
  for (const std::string& name : options.disabled_passes) {
    if (std::ranges::count(names, name) == 0 && !passes::is_retired(name)) {
      throw Error(
          fmt::format("function: there is no pass \"{}\" to disable; the passes are {}", name, fmt::join(names, ", ")));
    }
    passes.disabled.insert(name);
  }
  if (options.threads < 0) throw Error(fmt::format("function: the thread limit {} is negative", options.threads));
  if (options.memory_limit < 0) {
    throw Error(fmt::format("function: the memory limit {} is negative", options.memory_limit));
  }
  passes.accumulate_in_f64 = options.accumulate_in_f64;
  if (runtime::environment_count("ABREAST_PRINT_IR").value_or(0) != 0) passes.after_pass = print_after_pass;
  codegen = {translate(options.schedule), passes.disabled.erase("fuse") == 0};
  threads = std::min(options.threads > 0 ? options.threads : runtime::host_threads(), runtime::host_threads());
}

void Totals::add(const runtime::Run& run) {
  add_to(launches, run.launches);
  add_to(replays, run.replays);
  add_to(repeated_chunks, run.repeated_chunks);
  std::int64_t most = temporary_bytes.load(std::memory_order_relaxed);
  while (most < run.temporary_bytes && !temporary_bytes.compare_exchange_weak(most, run.temporary_bytes)) {
  }
}

void Totals::add_transfer(Device from, Device to, std::size_t bytes) {
  if (from == to || bytes == 0) return;
  if (from.kind() == Device::Kind::cuda) {
    add_to(transfers_to_host, 1);
    add_to(bytes_to_host, static_cast<std::int64_t>(bytes));
  }
  if (to.kind() == Device::Kind::cuda) {
    add_to(transfers_to_device, 1);
    add_to(bytes_to_device, static_cast<std::int64_t>(bytes));
  }
}

Stats Totals::read() const {
  return {.calls = calls,
          .launches = launches,
          .replays = replays,
          .compilations = kernels.compilations,
          .cache_hits = kernels.cache_hits,
          .plans = plans,
          .temporary_bytes = temporary_bytes,
          .transfers_to_device = transfers_to_device,
          .bytes_to_device = bytes_to_device,
          .transfers_to_host = transfers_to_host,
          .bytes_to_host = bytes_to_host,
          .repeated_chunks = repeated_chunks};
}

Account plan_call(const ir::Program& optimised, const codegen::Call& call, Settings settings) {
  ir::Assumptions sizes = codegen::assumptions_for(call);
  passes::Context& context = settings.passes;
  try {
    ir::Program program = passes::specialise(optimised, sizes, context);
    codegen::Compiled compiled = codegen::make_plan(program, call, sizes, context.target, settings.codegen, context);
    compiled.remarks.insert(compiled.remarks.begin(), context.remarks.begin(), context.remarks.end());
    return {std::move(program), std::move(compiled)};
  } catch (const ShapeError&) {
    // A size overflowed. The program's own check for that names the op and the values.
    raise_failed_shape_check(optimised, sizes);
    throw;
  }
}

Engine::Site::Site(Device where, const Engine& engine)
    : device(where),
      target(target_of(where, engine.settings())),
      kernels(codegen::backend_for(target), processor_if_present(where), engine.totals().kernels),
      stored(stored_plans_of(engine.program(), engine.settings(), target, kernels.toolchain())) {}

Engine::Engine(const ir::Program& program, Settings settings, Totals& totals)
    : settings_(std::move(settings)), totals_(&totals) {
  const runtime::Span span(runtime::Event::Kind::plan, "plan");
  if (settings_.passes.after_pass) settings_.passes.after_pass("stabilise", program);
  program_ = passes::optimise(program, settings_.passes);
  layout_ = codegen::argument_slots(program_);
}

std::vector<Tensor> Engine::run(std::span<const Tensor> arguments, const Request& request) {
  const Device device = request.device;
  const std::size_t byte_limit = room_beside(arguments, request);
  const SlotValues slots(layout_, arguments, device);
  const std::shared_ptr<Variant> variant = find_or_make(device, slots.values());

  runtime::Run run = {.slots = slots.values(),
                      .destinations = request.destinations,
                      .threads = settings_.threads,
                      .byte_limit = byte_limit,
                      .leaves_plain_loops = request.leaves_plain_loops,
                      .results_carry_errors = request.late_errors == nullptr};
  boost::container::small_vector<void*, 16> addresses(arguments.size());
  std::vector<Tensor> brought;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const TensorData* argument = &TensorData::of(arguments[i]);
    if (layout_[i].by_value) {
      totals_->add_transfer(argument->device, Device::cpu(), argument->view().bytes());
      continue;
    }
    if (argument->device != device) {
      argument = &TensorData::of(brought.emplace_back(bring(arguments[i], device)));
      totals_->add_transfer(arguments[i].device(), device, bytes_to_bring(arguments[i], device));
    }
    addresses[i] = argument->data;
    for (const auto& outcome : argument->pending) {
      if (std::ranges::count(run.pending, outcome) == 0) run.pending.push_back(outcome);
    }
  }
  run.arguments = {addresses.data(), addresses.size()};
  variant->executable.run(run);
  if (request.late_errors != nullptr) request.late_errors->add(device, run.pending);
  totals_->add(run);
  for (std::int64_t i = 0; i < run.read_backs; ++i) totals_->add_transfer(device, Device::cpu(), sizeof(std::int64_t));
  return std::move(run.results);
}

std::shared_ptr<Variant> Engine::variant_for(std::span<const Tensor> arguments, Device device) {
  return find_or_make(device, SlotValues(layout_, arguments, device).values());
}

std::shared_ptr<Variant> Engine::find_or_make(Device device, std::span<const std::int64_t> slots) {
  if (std::shared_ptr<Variant> found = plans_.find(device, slots)) return found;
  const runtime::ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  if (std::shared_ptr<Variant> made_meanwhile = plans_.find(device, slots)) return made_meanwhile;
  const runtime::Span span(runtime::Event::Kind::plan, "plan");
  std::shared_ptr<Variant> made = runtime::with_deep_stack([&] { return load_or_make(site_of(device), slots); });
  plans_.add(made);
  ++totals_->plans;
  return made;
}

Engine::Site& Engine::site_of(Device device) {
  const auto site = std::ranges::find(sites_, device, &Site::device);
  return site != sites_.end() ? *site : sites_.emplace_back(device, *this);
}

std::shared_ptr<Variant> Engine::load_or_make(Site& site, std::span<const std::int64_t> slots) const {
  std::optional<runtime::Plan> plan = site.stored ? site.stored->find(slots) : std::nullopt;
  if (!plan) {
    Settings unreported = settings_;
    unreported.codegen.estimate_launches = false;
    plan = make(site, slots, std::move(unreported)).compiled.plan;
    if (site.stored) site.stored->add(*plan);
  }
  return std::make_shared<Variant>(std::move(*plan), site.device, slots, site.kernels);
}

Account Engine::make(const Site& site, std::span<const std::int64_t> slots, Settings settings) const {
  settings.passes.target = site.target;
  settings.passes.has_fourier_library = can_use_fourier_library(program_, site.target);
  return plan_call(program_, {program_.inputs, layout_, slots}, std::move(settings));
}

std::int64_t Engine::example_length() const {
  // The unknown lengths of one input multiply to at most 2^40.
  std::int64_t most_unknown = 2;
  for (const ir::Value& input : program_.inputs) {
    const auto is_unknown = [](const ir::Size& extent) { return !extent.constant(); };
    most_unknown = std::max<std::int64_t>(most_unknown, std::ranges::count_if(input.shape(), is_unknown));
  }
  std::int64_t length = std::int64_t{1} << (40 / most_unknown);
  const auto overflows = [&](const ir::Value& input) {
    double count = 1;
    for (const ir::Size& extent : input.shape()) count *= static_cast<double>(extent.constant().value_or(length));
    return count > 0x1p56;
  };
  while (length > 1 && std::ranges::any_of(program_.inputs, overflows)) length /= 2;
  return length;
}

std::shared_ptr<const Variant> Engine::example(Device device) {
  const runtime::ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  Site& site = site_of(device);
  for (std::int64_t length = example_length(); !site.example; length /= 32) {
    try {
      const runtime::Span span(runtime::Event::Kind::plan, "plan");
      const SlotValues slots(layout_, program_.inputs, length);
      Account account = make(site, slots.values(), settings_);
      site.example = std::make_shared<Variant>(std::move(account.compiled.plan), device, slots.values(), site.kernels);
      site.example->account = std::move(account);
    } catch (const ShapeError&) {
      // Some size overflows, unless there is nothing left to shrink.
      if (length < 32) throw;
    }
  }
  return site.example;
}

const Account& Engine::account_of(const Variant& variant) {
  const runtime::ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  if (variant.account) return *variant.account;
  Settings silent = settings_;
  silent.passes.after_pass = nullptr;
  return variant.account.emplace(runtime::with_deep_stack([&] {
    Account account = make(site_of(variant.device), variant.slots, std::move(silent));
    account.compiled.plan = {};
    return account;
  }));
}

}  // namespace frontend
}  // namespace abreast
