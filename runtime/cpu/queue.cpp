#include "runtime/cpu/queue.h"

#include <cstring>

#include "ir/interruption.h"
#include "runtime/cpu/blas.h"
#include "runtime/cpu/fourier.h"
#include "runtime/parallel.h"
#include "runtime/trace.h"

namespace abreast::runtime::cpu {
namespace {

void run_blocks(const Launch& launch, Status& status, const std::atomic<bool>& stop, std::int64_t first,
                std::int64_t end) {
  const auto run = [&](const Buffer& shared) {
    reinterpret_cast<HostEntry>(launch.entry)(launch.buffers.data(), launch.scalars.data(), status.words.data(),
                                              shared.as<std::byte>(), first, end, launch.blocks, &stop);
  };
  const auto allocate = [&] { return host_processor().allocate("kernel", u8, std::array{launch.shared_bytes}); };
  if (launch.shared_bytes == 0) return run(Buffer());
  // A thread keeps a modest block, which then stays in its core's cache.
  constexpr std::int64_t most_kept = std::int64_t{4} << 20;
  if (launch.shared_bytes > most_kept) return run(allocate());
  thread_local Buffer kept;
  if (std::cmp_less(kept.bytes(), launch.shared_bytes)) kept = allocate();
  run(kept);
}

}  // namespace

void HostQueue::zero(void* data, std::size_t bytes) {
  constexpr std::int64_t bytes_per_task = std::int64_t{1} << 20;
  parallel_for(static_cast<std::int64_t>(bytes), bytes_per_task, threads_,
               [data](std::int64_t first, std::int64_t end) {
                 std::memset(static_cast<std::byte*>(data) + first, 0, static_cast<std::size_t>(end - first));
               });
}

void HostQueue::launch(const Launch& launch) {
  const std::atomic<bool>& stop = ir::stop_flag();
  if (launch.blocks / 2 < launch.grain || threads_ == 1) {
    run_blocks(launch, status_, stop, 0, launch.blocks);
  } else {
    parallel_for(launch.blocks, launch.grain, threads_,
                 [&](std::int64_t first, std::int64_t end) { run_blocks(launch, status_, stop, first, end); });
  }
  if (stop) throw Interrupted();
  status_.check(failures_);
}

void HostQueue::multiply(const Product& product) { cpu::multiply(product, threads_); }
void HostQueue::factorise(const Factoring& factoring) { cpu::factorise(factoring, threads_); }
void HostQueue::transform(const Transform& transform) { cpu::transform(transform, threads_); }

double HostQueue::time(const std::function<void()>& work) {
  const double start = now();
  work();
  return now() - start;
}

}  // namespace abreast::runtime::cpu
