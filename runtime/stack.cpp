#include "runtime/stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <exception>

#include "abreast/error.h"

namespace abreast::runtime {
namespace {

/// Linux gives a thread 8 MiB by default. The pages of a stack cost nothing until they are touched.
constexpr std::size_t enough_bytes = std::size_t{7} << 20, own_bytes = std::size_t{64} << 20;
constexpr std::size_t guard_bytes = std::size_t{1} << 20, least_bytes = std::size_t{16} << 10;

struct Stack {
  void* bottom = nullptr;
  std::size_t bytes = 0;
};

Stack stack_of_thread() {
  Stack stack;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return stack;
  pthread_attr_getstack(&attributes, &stack.bottom, &stack.bytes);
  pthread_attr_destroy(&attributes);
  return stack;
}

Stack& current_stack() {
  thread_local Stack stack = stack_of_thread();
  return stack;
}

/// Nothing on a stack that we know nothing of, such as a coroutine's.
std::optional<std::size_t> room() {
  const Stack& stack = current_stack();
  const std::size_t below =
      reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - reinterpret_cast<std::uintptr_t>(stack.bottom);
  return below < stack.bytes ? std::optional(below) : std::nullopt;
}

struct Job {
  const std::function<void()>* work;
  std::exception_ptr failure;
};

/// makecontext passes no pointers.
thread_local Job* starting = nullptr;

void start() {
  Job& job = *starting;
  try {
    (*job.work)();
  } catch (...) {
    job.failure = std::current_exception();
  }
}

void run_on(Stack stack, Job& job) {
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = stack.bottom, .ss_flags = 0, .ss_size = stack.bytes};
  callee.uc_link = &caller;
  makecontext(&callee, start, 0);
  starting = &job;
  swapcontext(&caller, &callee);
  starting = nullptr;
}

}  // namespace

void run_with_deep_stack(const std::function<void()>& work) {
  if (room().value_or(0) >= enough_bytes) return work();
  void* bottom =
      mmap(nullptr, own_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (bottom == MAP_FAILED)
    throw MemoryError("function: this thread's stack is small, and there is no room for another");
  mprotect(bottom, guard_bytes, PROT_NONE);
  Job job = {&work, nullptr};
  const Stack outer = std::exchange(current_stack(), {bottom, own_bytes});
  run_on(current_stack(), job);
  current_stack() = outer;
  munmap(bottom, own_bytes);
  if (job.failure) std::rethrow_exception(job.failure);
}

bool stack_is_nearly_full() { return room().value_or(least_bytes) < least_bytes; }

}  // namespace abreast::runtime
