// The plans that a function keeps, and finding the one for a call.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <shared_mutex>
#include <span>
#include <utility>
#include <vector>

#include "codegen/codegen.h"
#include "runtime/executable.h"
#include "runtime/fork.h"

namespace abreast::frontend {

/// How a plan came about, for reports.
struct Account {
  ir::Program specialised;
  /// Its remarks begin with those of the passes.
  codegen::Compiled compiled;
};

/// A plan for the calls that pass its guards.
struct Variant {
  Variant(runtime::Plan plan, Device on, std::span<const std::int64_t> call, runtime::KernelSet& kernels)
      : device(on), slots(call.begin(), call.end()), executable(std::move(plan), kernels) {}

  Device device;
  /// Of the call that first needed it.
  std::vector<std::int64_t> slots;
  runtime::Executable executable;
  /// See Engine::account_of.
  mutable std::optional<Account> account;
};

/// Safe to use from several threads. A plan that is pushed out lasts until the calls that are using it end.
class PlanCache {
 public:
  static constexpr std::size_t capacity = 128;

  /// Null if none serves the call.
  std::shared_ptr<Variant> find(Device device, std::span<const std::int64_t> slots);
  void add(std::shared_ptr<Variant> variant);
  /// The last that was found or added, if any.
  std::shared_ptr<const Variant> latest();

 private:
  using Position = std::uint8_t;

  std::optional<Position> position_of(Device device, std::span<const std::int64_t> slots);
  void mark_as_latest(Position position);
  Position choose_victim();

  runtime::RenewedLock<std::shared_mutex> lock_;
  std::vector<std::shared_ptr<Variant>> variants_;
  std::minstd_rand random_;

  // These are hints, which readers too may change.

  std::atomic<Position> latest_ = 0;
  /// By a hash of the slots, where such a call last found its plan.
  std::array<std::atomic<Position>, 4096> found_at_ = {};
  std::array<std::atomic<std::uint64_t>, capacity> last_used_ = {};
  std::atomic<std::uint64_t> clock_ = 0;
};

}  // namespace abreast::frontend
