#include "runtime/helper_thread.h"

#include <utility>

namespace abreast::runtime {

void HelperThread::append(std::packaged_task<void()> job) {
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  has_jobs_.notify_one();
}

void HelperThread::serve(const std::stop_token& stop) {
  const ForkDelay helping(&delay_);
  std::unique_lock lock(mutex_);
  while (has_jobs_.wait(lock, stop, [&] { return !jobs_.empty(); }) && !stop.stop_requested()) {
    std::packaged_task<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    lock.lock();
  }
}

}  // namespace abreast::runtime
