// The integers and conditions of a kernel, as the first threads of its first block would find them in a typical call,
// half-way through each loop. They show which threads take a branch, and how far apart their accesses lie.
#pragma once

#include <cstdint>
#include <vector>

#include "codegen/kernel/builder.h"
#include "codegen/typical_sizes.h"

namespace abreast::codegen::kernel {

struct Sample {
  /// For each thread. Empty for a float.
  std::vector<std::int64_t> values;
  /// The values are then guesses. Indices that steps read from a list are taken to rise evenly.
  bool is_data = false;
  /// Any other data is made up: equal where the true values would be, and as far apart if they differ by an index.
  bool is_made_up = false;
  bool differs_between_blocks = false;
};

/// How a kernel's threads serve its steps.
struct Spread {
  int lanes = 1;
  double blocks = 1;
  /// From one entry of a list of indices to the next.
  std::int64_t index_spacing = 1;
};

/// One for each instruction.
std::vector<Sample> take_samples(const Built& built, TypicalSizes& sizes, int threads, const Spread& spread);

}  // namespace abreast::codegen::kernel
