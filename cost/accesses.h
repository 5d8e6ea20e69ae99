// What the pattern of a kernel's accesses costs. Sizes given as doubles are magnitudes, as in model.h.
#pragma once

#include <optional>

#include "cost/model.h"

namespace abreast::cost {

/// Joins of joins that are read in place, at most. The code for one element doubles with each.
inline constexpr int deepest_fork = 3;

/// A tensor of no more elements does not repay a compilation for each length of its rows.
inline constexpr std::int64_t few_elements = 1 << 16;

/// The elementwise steps that a block takes if some of their operands lie transposed.
struct TransposedTile {
  /// A thread keeps to one column, and takes so many neighbouring rows at once: whole lines or sectors of those
  /// operands.
  int run = 1;
  int columns = 1;
  /// The runs down a column, which threads share out on the GPU and take in turn on the CPU.
  int runs = 1;
  int threads = 1;
  /// The operands that there is room for in shared memory.
  int most_staged = 0;
};
/// Whether it is worth looking for such operands.
bool may_tile_transposes(const ir::Target& target, double steps, const StepProfile& step);
/// Nothing for matrices that would leave most of a tile empty. Their lines stay in the cache anyway.
std::optional<TransposedTile> transposed_tile(const ir::Target& target, double rows, double columns, int element_bytes);

}  // namespace abreast::cost
