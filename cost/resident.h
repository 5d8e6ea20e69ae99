// How a sequential loop is spread over a GPU for one launch, and whether that beats its other forms.
//
// A team is the blocks that share some rows of the step's tensors. Each of them has a range of every row's columns.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/target.h"

namespace abreast::cost {

/// What one step does. Sizes are upper bounds.
struct ResidentStep {
  /// A pass over the columns of each row, or of the one row that a tensor without rows has.
  struct Sweep {
    bool has_rows = false;
    std::int64_t columns = 1;
    /// Of one column: instructions, the bytes of the step's own tensors, the part of those that other columns have, and
    /// the bytes of tensors from outside the loop.
    double work = 0, own_bytes = 0, across_bytes = 0, outer_bytes = 0;
    bool takes_a_warp = false;
  };
  /// Each row times a matrix that does not change, of `depth` rows and `bands` times `columns` columns.
  struct Product {
    std::int64_t depth = 1, columns = 1;
    int bands = 1, element_bytes = 4;
    /// An earlier product with the same matrix, whose registers serve this one too.
    std::optional<std::size_t> twin = std::nullopt;
  };
  struct Tensor {
    bool has_rows = false;
    std::int64_t columns = 1, column_bytes = 0;
    /// Each member sends its part to all others, for a product.
    bool is_sent = false;
  };

  std::int64_t rows = 1;
  bool rows_mix = false, is_f64 = false, may_stop = false;
  std::vector<Sweep> sweeps;
  std::vector<Product> products;
  std::vector<Tensor> tensors;
  /// All phases, the reductions to a scalar among them, and those that a team first exchanges values or meets for.
  int phases = 0, totals = 0, exchanges = 0, meetings = 0;
};

/// A block's threads form a grid of [row groups, slices, groups, lanes]. Each thread holds `run` rows and `width`
/// columns of the matrix. The lanes add their sums by shuffles, and the slices through shared memory.
struct HeldMatrix {
  int row_groups = 1, slices = 1, groups = 1, lanes = 1;
  int run = 1, width = 1;

  int threads() const { return row_groups * slices * groups * lanes; }
  std::int64_t padded_depth() const { return std::int64_t{run} * slices * lanes; }
  std::int64_t padded_columns() const { return std::int64_t{groups} * width; }
};

struct ResidentLayout {
  int threads = 1;
  /// The blocks of a team, the teams, and the rows that a team takes at a time.
  int members = 1, teams = 1;
  std::int64_t rows = 1;
  std::vector<HeldMatrix> matrices = {};
  /// Before the first step, and for each.
  double setup_seconds = 0, step_seconds = 0;

  double seconds(double trips) const { return setup_seconds + (trips * step_seconds); }
};

/// The fastest. Nothing, if the matrices do not fit in the GPU's registers.
std::optional<ResidentLayout> resident_layout(const ir::Target& target, const ResidentStep& step, double trips);

/// The time of a step that does so much work, if the host launches its phases, and if one block runs the whole loop.
double launched_step_seconds(const ir::Target& target, const ResidentStep& step, double work);
double single_block_step_seconds(const ir::Target& target, const ResidentStep& step, double work);

/// What the host adds by running a branch or a step of so many launches, and reading a condition back.
double host_region_seconds(double launches);

/// A step with less work takes one block less time than a resident kernel's barriers do.
inline constexpr double least_resident_work = 2048;
/// The most bands of a tensor, whose elements one thread computes together, and the most nodes of a step.
inline constexpr int most_bands = 8, most_resident_nodes = 1024;
/// A thread's turns at a sweep are unrolled up to this number, which lets it load each one's sequences a step ahead.
inline constexpr int most_unrolled_rounds = 4, most_loads_ahead = 24;
/// The shared memory that is left for the partial results of reductions.
inline constexpr std::int64_t shared_bytes_a_total = 1024;

/// A matrix's extents become constants, at the price of a compilation for each, if it serves so many steps, and if they
/// are not so long that they count samples rather than features.
inline constexpr std::int64_t fewest_held_steps = 8, longest_held_side = 4096;
/// The elements of the largest matrix that a GPU's registers hold.
std::int64_t largest_held_matrix(const ir::Target& target);

}  // namespace abreast::cost
