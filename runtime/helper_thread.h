// A thread that does jobs in the order in which it is given them.
#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <type_traits>
#include <utility>

#include "runtime/fork.h"

namespace abreast::runtime {

/// Forks wait while it lives. Its destruction waits for the job under way, and drops the others.
class HelperThread {
 public:
  /// The future holds what the job throws.
  template <class Job>
  auto give(Job job) {
    std::packaged_task<std::invoke_result_t<Job>()> task(std::move(job));
    auto result = task.get_future();
    append(std::packaged_task<void()>(std::move(task)));
    return result;
  }

 private:
  void append(std::packaged_task<void()> job);
  void serve(const std::stop_token& stop);

  ForkDelay delay_;
  std::mutex mutex_;
  std::condition_variable_any has_jobs_;
  std::deque<std::packaged_task<void()>> jobs_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

}  // namespace abreast::runtime
