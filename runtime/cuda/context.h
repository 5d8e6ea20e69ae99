// One GPU's primary context, which the rest of the program shares, and how far its work has got.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "abreast/error.h"
#include "runtime/cuda/driver.h"

namespace abreast::runtime::cuda {

class Context {
 public:
  /// Makes the context this thread's own, and afterwards puts back what was, even if that was none.
  class Scope {
   public:
    explicit Scope(const Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Driver& api_;
    std::optional<ContextHandle> displaced_;
  };

  explicit Context(int index);

  /// A stream that is not ordered with the main one, and lasts for ever. Needs a Scope, as all below do.
  static Stream make_side_stream();

  /// Stands for all work issued so far.
  std::uint64_t take_ticket() { return ++issued_; }
  /// Whether a `synchronise` has seen that work finish.
  bool has_finished(std::uint64_t ticket) const { return ticket <= finished_; }
  void synchronise();
  /// The driver's own waits cannot be interrupted, so one that may be long comes after this.
  static void await_unless_interrupted();

  /// Gives something back to the driver once no work can be using it. A driver that has failed, has shut down or was
  /// left behind by a fork has nothing to take back.
  template <class Release>
  void retire(const Release& release) noexcept {
    try {
      const Scope scope(*this);
      synchronise();
      release();
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch)
    }
  }

 private:
  ContextHandle handle_ = nullptr;
  std::atomic<std::uint64_t> issued_ = 0, finished_ = 0;
};

/// A point in a stream.
class Marker {
 public:
  explicit Marker(unsigned flags = untimed_event);
  Marker(const Marker&) = delete;
  Marker& operator=(const Marker&) = delete;
  ~Marker();

  void record(Stream stream) const;
  /// Returns at once if it was never recorded.
  void wait() const;
  /// Makes later work in the stream wait for it.
  void hold_back(Stream stream) const;
  double seconds_since(const Marker& start) const;
  /// Makes later work in `follower` wait for what is in `leader` now.
  static void order(Stream leader, Stream follower);

 private:
  const Driver& api_;
  EventHandle event_ = nullptr;
};

}  // namespace abreast::runtime::cuda
