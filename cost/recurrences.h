// How long a recurrence takes as a plain loop, and as each kind of prefix scan.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/target.h"

namespace abreast::cost {

/// The most values that may mix in a scan by chunks, and the fewest steps for which one is considered.
inline constexpr std::int64_t superposed_order = 16, fewest_superposed_steps = 1024;

/// For placement, which comes before any plan: a scan does the plain loop's work about so many times.
inline constexpr std::int64_t passes_of_a_scan = 3;

/// One step of one series.
struct StepCost {
  /// In additions: all of it, and the longest chain from a state to its next value.
  double work = 0, chain = 0;
  /// Elements of sequences that it reads, and of outputs that it writes.
  double reads = 0, writes = 0;
};

struct Series {
  /// Side by side, each of so many steps.
  double count = 1, steps = 1;
  int element_bytes = 8;
  StepCost step;
};
double loop_seconds(const ir::Target& target, const Series& series);
/// If no step waited for another.
double map_seconds(const ir::Target& target, const Series& series);
/// A scan that composes each step's map. `order` is the number of values that mix, and 0 for a running sum or the like.
double composed_seconds(const ir::Target& target, const Series& series, std::int64_t order);

/// Such scans along the last axis of a tensor.
struct PrefixShape {
  double rows = 1, extent = 1;
  int element_bytes = 8;
  std::int64_t order = 0;
  /// Neighbours in memory belong to different rows.
  bool is_across_memory = false;
};
struct PrefixSplit {
  /// Of a chunk, and a power of two. It is 0 if one kernel is faster.
  std::int64_t length = 0;
  int lanes = 1;
  /// Each chunk has one thread, and only the scan of their totals has the lanes.
  bool is_across_memory = false;
};
PrefixSplit split_prefix(const ir::Target& target, const PrefixShape& shape);

struct Linearity {
  std::int64_t order = 1;
  /// The part of a step's work that reads the state, and the work for one term in the product of a matrix and a vector.
  double cycle_work = 0, term_work = 1;
  /// All steps have the same matrix.
  bool is_steady = false;
  /// The chunks' starts are solved for a second time.
  bool is_refined = false;
};

/// A scan by chunks.
struct Chunks {
  std::int64_t length = 0;
  /// The chunks' own loop is cut into chunks in turn, of each of these lengths. Every level has at least one.
  std::vector<std::int64_t> groups;
  /// Each column of a chunk's matrix has a lane of its own, which computes the steps' coefficients again.
  bool columns_apart = false;
  double seconds = 0;
};
/// The fastest, for series of at least half their given steps.
Chunks plan_chunks(const ir::Target& target, const Series& series, const Linearity& linearity);

}  // namespace abreast::cost
