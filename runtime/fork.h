// What keeps Abreast whole in a forked child, which has none of its parent's other threads. Each lock is of one of
// three kinds: the fork waits for it to be free (ForkDelay), holds it (hold_across_forks), or renews it (RenewedLock).
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace abreast::runtime {

/// How many forks lie between the first process and this one.
int fork_generation();

/// While one lives, a fork by another thread waits. For work that takes locks which are not ours, as LLVM's and
/// OpenBLAS's, or that must not be seen half done. It may nest. Its holder must not wait for a RenewedLock that is
/// held for long.
class ForkDelay {
 public:
  /// Waits for a fork that has begun.
  ForkDelay();
  /// For a thread that the holder of `outer` waits for, and which therefore must not wait itself.
  explicit ForkDelay(const ForkDelay* outer);
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

/// For a mutex that is never destroyed, and whose holder waits for no other lock of Abreast's.
void hold_across_forks(std::mutex& mutex);

/// A mutex that a child finds unlocked. What it guards may be changed only under a ForkDelay.
template <class Mutex>
class RenewedLock {
 public:
  Mutex& get() {
    if (generation_.load(std::memory_order_acquire) != fork_generation()) renew();
    return mutex_;
  }

 private:
  void renew() {
    static std::mutex renewing;
    const ForkDelay delay;
    const std::scoped_lock lock(renewing);
    if (generation_ == fork_generation()) return;
    std::construct_at(&mutex_);
    generation_ = fork_generation();
  }

  Mutex mutex_;
  std::atomic<int> generation_ = fork_generation();
};

/// What `Make` returns, made at first use and never destroyed. A plain static that a fork caught half made would hang
/// the child.
template <auto Make>
auto& made_once() {
  using Value = decltype(Make());
  static std::atomic<Value*> ready = nullptr;
  if (ready.load(std::memory_order_acquire) == nullptr) {
    const ForkDelay delay;
    static auto* const value = new Value(Make());
    ready = value;
  }
  return *ready.load(std::memory_order_acquire);
}

}  // namespace abreast::runtime
