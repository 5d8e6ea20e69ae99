// Stopping a call from outside, as Ctrl-C does.
#pragma once

#include <atomic>
#include <exception>

namespace abreast {

/// No Error, so that code which handles those lets it through.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "the call was interrupted"; }
};

/// While it lives, this thread's compilations, calls and waits for a GPU throw Interrupted soon after `stop` is set, by
/// another thread or a signal handler. The function stays usable, and its shared variables keep their values.
class Interruptible {
 public:
  explicit Interruptible(const std::atomic<bool>& stop);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

 private:
  const std::atomic<bool>* outer_;
};

}  // namespace abreast
