// Chooses the device of each call to a function that names none, and moves it to the CPU if the GPU cannot be used.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "abreast/tensor.h"
#include "frontend/function/placement.h"
#include "runtime/cuda/driver.h"
#include "runtime/executable.h"

namespace abreast::frontend {

/// Safe to use from several threads.
class Placer {
 public:
  /// Why the latest call ran where it did.
  struct Reason {
    /// Nothing if its data lay on a GPU.
    std::optional<Estimate> estimate;
    /// What kept it off the GPU, if anything did.
    std::string obstacle;
    /// It began on the GPU, where a long loop did not forget.
    bool left_loop = false;
  };

  Placer(Placement placement, std::span<const runtime::ArgumentSlots> layout)
      : placement_(std::move(placement)), layout_(layout) {}

  struct Wish {
    Device device;
    /// As Estimate's.
    bool rests_on_forgetting = false;
  };
  /// The GPU that holds any of the arguments, or else the device that would finish sooner.
  Wish wanted(std::span<const Tensor> arguments);
  Wish wanted_for_host_data(std::span<const std::int64_t> slots);

  /// What `work(device)` returns; or what `work(cpu)` does, if that is a GPU and it fails or leaves a loop.
  template <class Work>
  auto attempt(Device device, const Work& work) {
    if (device.kind() == Device::Kind::cuda && !is_given_up(device)) {
      try {
        target_of(device);
        return work(device);
      } catch (const DeviceError& error) {
        if (!Device::cpu().available()) throw;
        note_failure(device, error);
      } catch (const runtime::NeverForgets&) {
        left_loop_.store(true, std::memory_order_relaxed);
      }
    }
    return work(Device::cpu());
  }

  Reason reason();

 private:
  enum class Standing : std::uint8_t { Unknown, Usable, GivenUp };
  struct Gpu {
    std::atomic<Standing> standing = Standing::Unknown;
    /// The first is set before it is Usable, and the second at each failure. Both are written under the mutex.
    ir::Target target;
    std::string obstacle;
  };

  /// Throws DeviceError if no kernel could run there.
  const ir::Target& target_of(Device gpu);
  bool is_given_up(Device gpu);
  void note_failure(Device gpu, const DeviceError& error);

  Placement placement_;
  std::span<const runtime::ArgumentSlots> layout_;
  std::mutex mutex_;
  std::array<Gpu, runtime::cuda::most_gpus> gpus_;

  // Of the latest call.

  /// Negative if its data lay on a GPU.
  std::atomic<double> cpu_estimate_ = -1, gpu_estimate_ = -1, transfer_estimate_ = -1;
  /// The GPU that it could not use.
  std::atomic<const Gpu*> avoided_ = nullptr;
  std::atomic<bool> left_loop_ = false;
};

}  // namespace abreast::frontend
