#include "frontend/function/placer.h"

#include "frontend/function/slot_values.h"
#include "runtime/cuda/toolkit.h"
#include "runtime/fork.h"

namespace abreast::frontend {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

}  // namespace

Placer::Wish Placer::wanted(std::span<const Tensor> arguments) {
  left_loop_.store(false, relaxed);
  for (const Tensor& argument : arguments) {
    if (argument.device().kind() != Device::Kind::cuda) continue;
    // A tensor may be borrowed with any index. This throws for one that is far past the GPUs that there are.
    if (static_cast<std::size_t>(argument.device().index()) >= gpus_.size()) {
      runtime::cuda::device_of(argument.device().index());
    }
    cpu_estimate_.store(-1, relaxed);
    avoided_.store(nullptr, relaxed);
    return {argument.device()};
  }
  return wanted_for_host_data(SlotValues(layout_, arguments, Device::cpu()).values());
}

Placer::Wish Placer::wanted_for_host_data(std::span<const std::int64_t> slots) {
  avoided_.store(nullptr, relaxed);
  Estimate estimate = placement_.estimate(slots);
  // Asking about the GPU starts its driver, so that waits for a call that the best of GPUs would win.
  Device device = estimate.favours_gpu() || !Device::cpu().available() ? Device::cuda() : Device::cpu();
  device = attempt(device, [&](Device usable) {
    if (usable == Device::cpu()) return usable;
    estimate = placement_.estimate(slots, target_of(usable));
    return estimate.favours_gpu() || !Device::cpu().available() ? usable : Device::cpu();
  });
  cpu_estimate_.store(estimate.cpu, relaxed);
  gpu_estimate_.store(estimate.gpu, relaxed);
  transfer_estimate_.store(estimate.transfers, relaxed);
  return {device, estimate.rests_on_forgetting && Device::cpu().available()};
}

const ir::Target& Placer::target_of(Device gpu) {
  Gpu& known = gpus_[gpu.index()];
  if (known.standing != Standing::Unknown) return known.target;
  const runtime::ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  if (known.standing == Standing::Unknown) {
    known.target = runtime::cuda::usable_target(gpu.index());
    known.standing = Standing::Usable;
  }
  return known.target;
}

bool Placer::is_given_up(Device gpu) {
  const Gpu& known = gpus_[gpu.index()];
  if (known.standing != Standing::GivenUp) return false;
  avoided_.store(&known, relaxed);
  return true;
}

void Placer::note_failure(Device gpu, const DeviceError& error) {
  const runtime::ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  Gpu& known = gpus_[gpu.index()];
  known.obstacle = error.what();
  // Memory may be free again at the next call. Any other failure would only come again, after the uploads.
  if (dynamic_cast<const MemoryError*>(&error) == nullptr) known.standing = Standing::GivenUp;
  avoided_ = &known;
}

Placer::Reason Placer::reason() {
  const runtime::ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  Reason reason;
  if (cpu_estimate_ >= 0) reason.estimate = {cpu_estimate_, gpu_estimate_, transfer_estimate_};
  if (const Gpu* avoided = avoided_) reason.obstacle = avoided->obstacle;
  reason.left_loop = left_loop_;
  return reason;
}

}  // namespace abreast::frontend
