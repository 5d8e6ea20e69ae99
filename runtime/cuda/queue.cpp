#include "runtime/cuda/queue.h"

#include <algorithm>

#include "runtime/cuda/factorise.h"
#include "runtime/cuda/fourier.h"
#include "runtime/environment.h"
#include "runtime/trace.h"

namespace abreast::runtime::cuda {

PlanNotes::PlanNotes(const Plan& plan, Context& context)
    : failures(std::make_shared<const std::vector<ir::Failure>>(plan.failures)),
      use_graphs(environment_count("ABREAST_CUDA_GRAPHS") != 0),
      replayer(context) {}

GpuQueue::GpuQueue(Gpu& gpu, const Executable& executable, Run& run)
    : gpu_(gpu),
      executable_(executable),
      notes_(static_cast<PlanNotes&>(*executable.notes())),
      run_(run),
      status_(gpu.unused_status()) {
  prune(run.pending, gpu.context());
  if (notes_.failures->empty()) return;
  run.pending.reserve(run.pending.size() + 1);
  outcome_ = std::make_shared<GpuOutcome>(gpu.statuses(), notes_.failures);
  status_ = outcome_->record();
  run.pending.push_back(outcome_);
}

GpuQueue::~GpuQueue() {
  if (outcome_) outcome_->seal();
}

Buffer GpuQueue::allocate(std::size_t bytes) {
  if (const auto same = std::ranges::find(held_, bytes, &Buffer::bytes); same != held_.end()) {
    Buffer buffer = std::move(*same);
    held_.erase(same);
    return buffer;
  }
  if (Buffer buffer = gpu_.memory().allocate(bytes)) return buffer;
  flush();
  return gpu_.memory().allocate(bytes);
}

void GpuQueue::release(Buffer buffer) {
  // Work on a buffer this large takes so long that launching it costs nothing.
  constexpr std::size_t largest_held = std::size_t{64} << 20;
  if (buffer.bytes() > largest_held) flush();
  if (script_.size() > 0) held_.push_back(std::move(buffer));
}

void GpuQueue::zero(void* data, std::size_t bytes) {
  if (!gathering_) return gpu_.zero(data, bytes);
  script_.add_zero(data, bytes);
  flush_if_full();
}

void GpuQueue::launch(const Launch& launch) {
  if (!gathering_) return launch_kernel(launch, status_, main_stream);
  script_.add_launch(launch, status_);
  flush_if_full();
}

void GpuQueue::multiply(const Product& product) {
  if (gathering_) {
    script_.add_product(product);
    return flush_if_full();
  }
  const std::scoped_lock lock(gpu_.libraries().mutex);
  gpu_.libraries().multiply(product, main_stream);
}

void GpuQueue::factorise(const Factoring& factoring) {
  flush();
  const std::scoped_lock lock(gpu_.libraries().mutex);
  cuda::factorise(factoring, gpu_, executable_.kernels().toolchain());
}

void GpuQueue::transform(const Transform& transform) {
  flush();
  cuda::transform(transform, gpu_);
}

std::int64_t GpuQueue::read(const void* scalar) {
  flush();
  std::int64_t value = 0;
  gpu_.download(&value, scalar, sizeof value);
  for (const auto& outcome : run_.pending) outcome->check();
  return value;
}

void GpuQueue::begin_loop() { gathering_ = notes_.use_graphs && recorded_events() == nullptr; }

void GpuQueue::end_loop() {
  flush();
  gathering_ = false;
}

double GpuQueue::time(const std::function<void()>& work) {
  const Marker start(0), end(0);
  start.record(main_stream);
  work();
  end.record(main_stream);
  return end.seconds_since(start);
}

void GpuQueue::flush_if_full() {
  // Long enough to spread the cost of a graph's launch; short enough that the GPU starts soon.
  constexpr std::size_t script_length = 128;
  if (script_.size() >= script_length) flush();
}

void GpuQueue::flush() {
  if (script_.size() == 0) return;
  {
    const std::scoped_lock lock(gpu_.libraries().mutex);
    if (notes_.replayer.issue(script_, gpu_.libraries(), gpu_.capture_stream())) ++run_.replays;
  }
  script_.clear();
  held_.clear();
}

}  // namespace abreast::runtime::cuda
