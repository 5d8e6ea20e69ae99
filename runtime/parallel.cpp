#include "runtime/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>

#if ABREAST_LLVM
#include <oneapi/tbb/parallel_for.h>
#endif

#include "runtime/environment.h"
#include "runtime/fork.h"

namespace abreast::runtime {
namespace {

[[maybe_unused]] int generation_of_workers() { return fork_generation(); }

/// Runs `work` on up to `workers` threads at once.
void run_workers([[maybe_unused]] int workers, const std::function<void()>& work) {
#if ABREAST_LLVM
  // A fork leaves oneTBB's workers behind, perhaps with their locks held.
  if (made_once<generation_of_workers>() == fork_generation()) {
    tbb::parallel_for(0, workers, [&](int /*worker*/) { work(); }, tbb::static_partitioner());
    return;
  }
#endif
  work();
}

}  // namespace

int host_threads() {
  static const int threads = [] {
    cpu_set_t cores;
    const std::int64_t count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
    return static_cast<int>(std::clamp<std::int64_t>(environment_count("ABREAST_THREADS").value_or(count), 1, count));
  }();
  return threads;
}

void parallel_for(std::int64_t count, std::int64_t grain, int threads, const RangeTask& task) {
  // Several ranges for each thread, so that one that starts late or is descheduled holds up little.
  constexpr std::int64_t ranges_per_thread = 8;
  const std::int64_t ranges = std::min(count / std::max<std::int64_t>(grain, 1), threads * ranges_per_thread);
  if (ranges <= 1 || threads <= 1) {
    if (count > 0) task(0, count);
    return;
  }
  const auto start_of = [&](std::int64_t range) { return (count / ranges * range) + std::min(range, count % ranges); };
  std::atomic<std::int64_t> next = 0;
  run_workers(static_cast<int>(std::min<std::int64_t>(threads, ranges)), [&] {
    for (std::int64_t range = next++; range < ranges; range = next++) task(start_of(range), start_of(range + 1));
  });
}

}  // namespace abreast::runtime
