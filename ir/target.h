#pragma once

#include <cstdint>

namespace abreast::ir {

/// A plain description of the machine that a plan is for. The defaults of `cuda()` stand in for an absent GPU.
struct Target {
  enum class Kind : std::uint8_t { Cpu, Cuda };
  Kind kind = Kind::Cpu;
  /// Cores, or multiprocessors.
  int processors = 1;
  /// CPU: the width of a SIMD register.
  int vector_bytes = 32;
  /// CUDA: 90 for sm_90, and the most shared memory that a block can have.
  int compute_capability = 0;
  std::int64_t shared_bytes = 0;
  /// How many times faster arithmetic is in f32 than in f64: 32 or 64 on most GPUs that are not made for science.
  int f64_slowdown = 2;
  /// CPU: there is no library but C's own, as for an exported function.
  bool is_bare = false;

  static Target cuda() { return {Kind::Cuda, 132, 16, 90, std::int64_t{227} * 1024}; }
  bool is_gpu() const { return kind == Kind::Cuda; }
};

}  // namespace abreast::ir
