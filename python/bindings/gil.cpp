#include "gil.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace abreast::python {
namespace {

/// Threads in the library without the GIL.
std::atomic<int> at_work = 0;

/// LLVM, OpenBLAS and CUDA tear themselves down at exit, and would crash a thread that is inside them. Most calls soon
/// end. But a daemon thread must not keep the process alive, so for a long one the tearing down is skipped.
void await_workers(int status, void* /*argument*/) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 1s;
  while (at_work > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
  if (at_work == 0) return;
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace

void guard_exit() {
  // Exit handlers run in reverse, so ours is added as late as can be.
  Py_AtExit([] { on_exit(await_workers, nullptr); });
  pthread_atfork(nullptr, nullptr, [] { at_work = 0; });
}

void sleep_until_exit() {
  while (true) pause();
}

bool holds_gil() {
#if PY_VERSION_HEX >= 0x030C0000
  // The stable ABI has no plainer test. There is a dictionary only while the thread has the interpreter.
  return PyThreadState_GetDict() != nullptr;
#else
  return PyGILState_Check() != 0;
#endif
}

void GilReleased::release() {
  ++at_work;
  state_ = PyEval_SaveThread();
}

void GilReleased::acquire() {
  --at_work;
  entering_python([&] { PyEval_RestoreThread(state_); });
}

}  // namespace abreast::python
