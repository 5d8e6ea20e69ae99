// Decides whether a call on host data is worth sending to the GPU, from sizes alone and before any plan is made.
#pragma once

#include <cstdint>
#include <span>

#include "ir/graph.h"
#include "ir/target.h"
#include "runtime/plan.h"

namespace abreast::frontend {

/// Seconds.
struct Estimate {
  double cpu = 0, gpu = 0;
  /// The part of `gpu` that is spent copying arguments and results.
  double transfers = 0;
  /// The GPU is faster only if a long loop forgets where it started.
  bool rests_on_forgetting = false;

  bool favours_gpu() const { return gpu < cpu; }
};

class Placement {
 public:
  /// The inputs from `resident` on are shared variables, and so are the last `updates` outputs. They would stay on
  /// the GPU, so their transfer is not counted.
  Placement(const ir::Program& program, std::span<const runtime::ArgumentSlots> layout, std::size_t resident,
            std::size_t updates, int threads, bool speculates = true);

  /// No GPU is taken to be faster than the default one.
  Estimate estimate(std::span<const std::int64_t> slots, const ir::Target& gpu = ir::Target::cuda()) const;

 private:
  int threads_;
  // All over the arguments' slots.
  ir::Size work_, f64_work_, depth_, chunked_depth_, touched_bytes_, transferred_bytes_;
};

}  // namespace abreast::frontend
