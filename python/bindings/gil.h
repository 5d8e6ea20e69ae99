// Working without the GIL, in threads that the end of the program may overtake.
//
// Once Python is shutting down, it ends any other thread that asks for the GIL, by unwinding its stack. That aborts in
// a destructor, and elsewhere drops references without the GIL. So such a thread sleeps until the process ends instead.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>

#include <optional>

#include "ctrl_c.h"

namespace abreast::python {

/// Makes the process's exit safe for threads that are still in a call. Once, at import.
void guard_exit();

[[noreturn]] void sleep_until_exit();

bool holds_gil();

/// What `work` returns. For work that asks for the GIL, as running any code of Python's may.
template <class Work>
auto entering_python(const Work& work) {
  try {
    return work();
  } catch (const abi::__forced_unwind&) {
    sleep_until_exit();
  }
}

/// Other Python threads run while it lives.
class GilReleased {
 public:
  GilReleased() { release(); }
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased() { acquire(); }

  /// Takes the GIL back while it lives.
  class Pause {
   public:
    explicit Pause(GilReleased& released) : released_(released) { released_.acquire(); }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause() { released_.release(); }

   private:
    GilReleased& released_;
  };

 private:
  void release();
  void acquire();

  PyThreadState* state_ = nullptr;
};

/// What `work` returns. Other Python threads run meanwhile. Ctrl-C stops it; if Python's handler then raises nothing,
/// it starts again, and otherwise `abandon` is called, with every wait of its own interrupted.
template <class Work, class Abandon = void (*)()>
auto without_gil(const Work& work, const Abandon& abandon = [] {}) {
  for (;;) {
    std::optional<Interruptible> interruptible;
    if (const std::atomic<bool>* pressed = watch_for_ctrl_c()) interruptible.emplace(*pressed);
    if (entering_python(PyErr_CheckSignals) != 0) {
      nanobind::python_error raised;  // Set aside, since abandoning may run code of Python's.
      const std::atomic<bool> stop = true;
      const Interruptible stopped(stop);
      abandon();
      raised.restore();
      nanobind::raise_python_error();
    }
    try {
      const GilReleased released;
      return work();
    } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): the next turn runs the handler
    }
  }
}

}  // namespace abreast::python
