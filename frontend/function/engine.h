// An optimised program, and its plans for each device and class of sizes.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "abreast/function.h"
#include "codegen/codegen.h"
#include "frontend/function/late_errors.h"
#include "frontend/function/plan_cache.h"
#include "ir/graph.h"
#include "passes/pipeline.h"
#include "runtime/executable.h"
#include "runtime/stored_plans.h"

namespace abreast::frontend {

/// What shapes the generated code.
struct Settings {
  /// Throws for an option that makes no sense.
  explicit Settings(const FunctionOptions& options);

  passes::Context passes;
  codegen::Options codegen;
  int threads = 1;
};

/// What `Stats` reports.
struct Totals {
  using Counter = std::atomic<std::int64_t>;
  Counter calls = 0, launches = 0, replays = 0, plans = 0, temporary_bytes = 0, repeated_chunks = 0;
  Counter transfers_to_device = 0, bytes_to_device = 0, transfers_to_host = 0, bytes_to_host = 0;
  runtime::KernelCounts kernels;

  void add(const runtime::Run& run);
  void add_transfer(Device from, Device to, std::size_t bytes);
  Stats read() const;
};

/// The choices of one call.
struct Request {
  Device device = {};
  /// As runtime::Run's.
  std::span<const Tensor> destinations = {};
  /// The most to allocate there, for arguments too.
  std::size_t byte_limit = std::numeric_limits<std::size_t>::max();
  /// As runtime::Run's.
  bool leaves_plain_loops = false;
  /// If there is one, it gets the errors that kernels find, in place of the results.
  LateErrors* late_errors = nullptr;
};

/// Specialises an optimised program and plans it, for the target of `settings.passes`.
Account plan_call(const ir::Program& optimised, const codegen::Call& call, Settings settings);

/// Safe to use from several threads. A call that finds its plan does not wait for one that is being made.
class Engine {
 public:
  Engine(const ir::Program& program, Settings settings, Totals& totals);

  const ir::Program& program() const { return program_; }
  std::span<const runtime::ArgumentSlots> layout() const { return layout_; }
  const Settings& settings() const { return settings_; }
  Totals& totals() const { return *totals_; }

  /// The arguments fit the inputs, and may be on any device.
  std::vector<Tensor> run(std::span<const Tensor> arguments, const Request& request);
  /// The plan for such arguments, made if need be. The device may be an absent GPU.
  std::shared_ptr<Variant> variant_for(std::span<const Tensor> arguments, Device device);
  /// The last that was run or asked for, if any.
  std::shared_ptr<const Variant> latest() { return plans_.latest(); }
  /// A plan for large arguments, to report on. No call uses it.
  std::shared_ptr<const Variant> example(Device device);
  /// The length that stands for "large" in it.
  std::int64_t example_length() const;
  /// It lasts as long as the variant. Few are ever asked for and none is on disk, so this plans the call again.
  const Account& account_of(const Variant& variant);

 private:
  struct Site {
    Site(Device where, const Engine& engine);

    Device device;
    ir::Target target;
    runtime::KernelSet kernels;
    std::optional<runtime::StoredPlans> stored;
    std::shared_ptr<const Variant> example;
  };

  std::shared_ptr<Variant> find_or_make(Device device, std::span<const std::int64_t> slots);
  Site& site_of(Device device);
  std::shared_ptr<Variant> load_or_make(Site& site, std::span<const std::int64_t> slots) const;
  Account make(const Site& site, std::span<const std::int64_t> slots, Settings settings) const;

  Settings settings_;
  Totals* totals_;
  ir::Program program_;
  std::vector<runtime::ArgumentSlots> layout_;

  /// Held while a plan is made.
  std::mutex mutex_;
  std::deque<Site> sites_;
  PlanCache plans_;
};

}  // namespace abreast::frontend
