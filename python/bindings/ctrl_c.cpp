#include "ctrl_c.h"

#include <nanobind/nanobind.h>
#include <pthread.h>

#include <array>
#include <chrono>
#include <csignal>

namespace abreast::python {
namespace {

namespace nb = nanobind;
using Action = struct sigaction;

pthread_t main_thread;
std::atomic<bool> pressed = false;

/// Each handler that we stand in front of has one of ours to itself, since its owner may put back any that it has seen.
struct Front {
  void (*own)(int, siginfo_t*, void*);
  Action displaced = {};
  std::atomic<bool> is_handling = false;
};

template <std::size_t Number>
void on_sigint(int signal, siginfo_t* info, void* context);

std::array<Front, 4> fronts = {{{on_sigint<0>}, {on_sigint<1>}, {on_sigint<2>}, {on_sigint<3>}}};

template <std::size_t Number>
void on_sigint(int signal, siginfo_t* info, void* context) {
  auto& [own, displaced, is_handling] = fronts[Number];
  pressed = true;
  if (is_handling.exchange(true)) {
    // The displaced handler has passed the signal back.
    PyErr_SetInterrupt();
    return;
  }
  (displaced.sa_flags & SA_SIGINFO) != 0 ? displaced.sa_sigaction(signal, info, context) : displaced.sa_handler(signal);
  is_handling = false;
}

/// `signal.signal` puts Python's own back, as a notebook does before each cell.
void stand_in_front() {
  Action present;
  sigaction(SIGINT, nullptr, &present);
  if (present.sa_handler == SIG_DFL || present.sa_handler == SIG_IGN) return;
  for (Front& front : fronts) {
    if (present.sa_sigaction == front.own) return;
    if (front.displaced.sa_handler != nullptr && front.displaced.sa_handler != present.sa_handler) continue;
    front.displaced = present;
    present.sa_sigaction = front.own;
    present.sa_flags |= SA_SIGINFO;
    sigaction(SIGINT, &present, nullptr);
    return;
  }
}

}  // namespace

void note_main_thread() {
  main_thread = nb::cast<pthread_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] { main_thread = pthread_self(); });
}

const std::atomic<bool>* watch_for_ctrl_c() {
  using Clock = std::chrono::steady_clock;
  if (pthread_equal(pthread_self(), main_thread) == 0) return nullptr;
  // Asking the system takes as long as a small call, so those that follow each other closely share an answer.
  static Clock::time_point asked;
  if (const Clock::time_point now = Clock::now(); now - asked > std::chrono::microseconds(100)) {
    asked = now;
    stand_in_front();
  }
  pressed.store(false, std::memory_order_relaxed);
  return &pressed;
}

}  // namespace abreast::python
