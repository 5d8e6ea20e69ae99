#include "runtime/compile_jobs.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <latch>
#include <thread>

#include "ir/interruption.h"
#include "runtime/fork.h"
#include "runtime/stack.h"

namespace abreast::runtime {
namespace {

std::atomic<int> threads_at_work = 0;

/// The compilers tear themselves down at exit, and would crash a thread that is still inside one.
void skip_teardown_if_at_work(int status, void* /*argument*/) {
  if (threads_at_work == 0) return;
  std::fflush(nullptr);
  _exit(status);
}

struct Jobs {
  Jobs(std::shared_ptr<const Toolchain> compiler, std::vector<std::string> texts, std::ptrdiff_t threads)
      : toolchain(std::move(compiler)), sources(std::move(texts)), results(sources.size()), started(threads) {}

  void work() {
    for (std::size_t k = next++; k < sources.size(); k = next++) {
      run_with_deep_stack([&] { results[k] = compile_or_find(*toolchain, sources[k]); });
    }
  }

  /// Exit handlers run in reverse, so ours has to be newer than the compilers' own.
  void abandon() {
    next = sources.size();
    on_exit(skip_teardown_if_at_work, nullptr);
    [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { threads_at_work = 0; });
  }

  std::shared_ptr<const Toolchain> toolchain;
  std::vector<std::string> sources;
  std::vector<Compilation> results;
  std::atomic<std::size_t> next = 0;
  std::latch started;
};

/// The caller's delay lasts until `jobs->started`, by when the thread has its own.
std::future<void> start_thread(const std::shared_ptr<Jobs>& jobs, const ForkDelay& delay) {
  std::packaged_task<void()> task([jobs] { jobs->work(); });
  std::future<void> done = task.get_future();
  std::thread([jobs, &delay, task = std::move(task)]() mutable {
    const ForkDelay helping(&delay);
    ++threads_at_work;
    jobs->started.count_down();
    task();
    --threads_at_work;
  }).detach();
  return done;
}

}  // namespace

std::vector<Compilation> compile_all(std::shared_ptr<const Toolchain> toolchain, std::vector<std::string> sources,
                                     int threads) {
  const ForkDelay delay;
  const std::ptrdiff_t count = std::min<std::ptrdiff_t>(std::ssize(sources), threads);
  const auto jobs = std::make_shared<Jobs>(std::move(toolchain), std::move(sources), count);
  std::vector<std::future<void>> workers;
  while (std::ssize(workers) < count) workers.push_back(start_thread(jobs, delay));
  jobs->started.wait();
  for (const std::future<void>& worker : workers) {
    while (worker.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      if (!ir::stop_flag()) continue;
      jobs->abandon();
      throw Interrupted();
    }
  }
  for (std::future<void>& worker : workers) worker.get();
  return std::move(jobs->results);
}

}  // namespace abreast::runtime
