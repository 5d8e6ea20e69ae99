#pragma once

#include <memory>
#include <vector>

#include "runtime/cuda/gpu.h"
#include "runtime/cuda/replay.h"
#include "runtime/executable.h"

namespace abreast::runtime::cuda {

struct PlanNotes final : Processor::Notes {
  PlanNotes(const Plan& plan, Context& context);

  /// A result may be read after its function is gone.
  std::shared_ptr<const std::vector<ir::Failure>> failures;
  /// Unless ABREAST_CUDA_GRAPHS is 0.
  bool use_graphs;
  Replayer replayer;
};

/// Issues work as it comes, except in a loop, where it gathers scripts. Needs a Scope for all its life.
class GpuQueue final : public Queue {
 public:
  GpuQueue(Gpu& gpu, const Executable& executable, Run& run);
  GpuQueue(const GpuQueue&) = delete;
  GpuQueue& operator=(const GpuQueue&) = delete;
  ~GpuQueue() override;

  Buffer allocate(std::size_t bytes) override;
  void release(Buffer buffer) override;
  void zero(void* data, std::size_t bytes) override;
  void launch(const Launch& launch) override;
  void multiply(const Product& product) override;
  void factorise(const Factoring& factoring) override;
  void transform(const Transform& transform) override;
  std::int64_t read(const void* scalar) override;
  void begin_loop() override;
  void end_loop() override;
  double time(const std::function<void()>& work) override;

 private:
  void flush();
  void flush_if_full();

  Gpu& gpu_;
  const Executable& executable_;
  PlanNotes& notes_;
  Run& run_;
  std::shared_ptr<GpuOutcome> outcome_;
  Status* status_;
  bool gathering_ = false;
  Script script_;
  /// Released, but perhaps named in the script. In the pool, another thread could take one and get its work in first.
  std::vector<Buffer> held_;
};

}  // namespace abreast::runtime::cuda
