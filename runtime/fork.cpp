#include "runtime/fork.h"

#include <pthread.h>

#include <chrono>
#include <thread>
#include <vector>

namespace abreast::runtime {
namespace {

std::atomic<int> generation = 0;
/// Threads that hold a ForkDelay, and how many this one holds.
std::atomic<int> delayers = 0;
thread_local int own_delays = 0;
/// The flag is set, and the mutex held, from the start of a fork to its end.
std::atomic<bool> forking = false;
std::mutex fork_mutex;

std::vector<std::mutex*>& held_mutexes() {
  static auto* const mutexes = new std::vector<std::mutex*>;
  return *mutexes;
}

// A fork from under a ForkDelay is a library's, such as the CUDA driver's, on its way to another program. It waits for
// nothing, since the other threads may be waiting for it.

void before_fork() {
  if (own_delays > 0) return;
  fork_mutex.lock();
  forking = true;
  while (delayers > 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
  for (std::mutex* mutex : held_mutexes()) mutex->lock();
}

void after_fork() {
  if (own_delays > 0) return;
  for (std::mutex* mutex : held_mutexes()) mutex->unlock();
  forking = false;
  fork_mutex.unlock();
}

void after_fork_in_child() {
  ++generation;
  delayers = own_delays > 0 ? 1 : 0;
  after_fork();
}

// OpenBLAS, which is loaded first, stops its threads before a fork. The handler that is added last runs first.
[[maybe_unused]] const int watching = pthread_atfork(before_fork, after_fork, after_fork_in_child);

}  // namespace

int fork_generation() { return generation.load(std::memory_order_relaxed); }

ForkDelay::ForkDelay() {
  if (own_delays++ > 0) return;
  for (++delayers; forking; ++delayers) {
    --delayers;
    const std::scoped_lock until_it_ends(fork_mutex);
  }
}

ForkDelay::ForkDelay(const ForkDelay* /*outer*/) {
  if (own_delays++ == 0) ++delayers;
}

ForkDelay::~ForkDelay() {
  if (--own_delays == 0) --delayers;
}

void hold_across_forks(std::mutex& mutex) {
  static std::mutex adding;
  const ForkDelay delay;
  const std::scoped_lock lock(adding);
  held_mutexes().push_back(&mutex);
}

}  // namespace abreast::runtime
