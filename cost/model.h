// The cost model: every question that the compiler asks about which of two ways is faster on a target.
//
// An answer depends on its arguments alone, never on a timing. Work and `cost` are counted in instructions, and a size
// given as a double is a magnitude: exact if constant, and else rounded up to a power of four. Each section below has
// a source file, where its figures have their names and reasons. They were tuned with the benchmark, on an H100 and on
// x86 cores with AVX-512.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cost/machine.h"
#include "cost/schedule.h"
#include "ir/graph.h"
#include "ir/target.h"

namespace abreast::cost {

inline constexpr int warp = 32;
/// What a size that depends on data is taken to be.
inline constexpr double unknown_magnitude = 1 << 16;

// Which device takes a call: calls.cpp.

/// What a length that depends on data is taken to be, before any plan is made.
inline constexpr std::int64_t unknown_length = 64;

struct CallProfile {
  /// Scalar operations: all, those in f64, and those that must follow one another.
  double work = 0, f64_work = 0, depth = 0;
  double touched_bytes = 0;
};
double cpu_seconds(int threads, const CallProfile& call);
/// With the data there already.
double gpu_seconds(const ir::Target& gpu, const CallProfile& call);
/// Between the host and a GPU.
double transfer_seconds(int threads, double bytes);

// The forms of loops: loops.cpp. Passes compare symbolic sizes with these, and each comparison becomes a guard.

enum class ParallelForm : std::uint8_t { Map, Prefix, AffinePrefix };
/// The steps from which that form of a loop beats the loop.
std::int64_t steps_to_pay(const ir::Target& target, ParallelForm form);
/// Steps side by side that keep the device busy when each has one lane.
std::int64_t lanes_to_fill(const ir::Target& target);
/// Multiplications from which an op is worth a kernel or a library call of its own.
std::int64_t heavy_work(const ir::Target& target);
/// The most multiplications that every row of a state may repeat, so that the rows can have a loop each.
std::int64_t repeatable_work(const ir::Target& target);
/// Elements from which a state is taken not to fit in a kernel.
std::int64_t large_state(const ir::Target& target);
/// Elements of the largest history that is stored although the user did not ask for it.
std::int64_t largest_history(const ir::Target& target);
/// Every lane of a device has an inner loop's history. One of fewer elements is not worth another run to bound it.
inline constexpr std::int64_t large_inner_history = 1 << 16;
/// The elements of patches of varying length that one scatter adds.
std::int64_t batch_elements(const ir::Target& target);
/// Scattering so many elements takes a CPU as long as the launches for one step.
inline constexpr std::int64_t long_window = 512;
/// The largest extent of a tensor that one kernel holds on chip.
std::int64_t held_extent(const ir::Target& target);

/// The multiplications that a step of an inner loop is taken to have.
inline constexpr std::int64_t work_of_a_step = 16;
/// The order of the largest affine map that is composed, which takes `order` times the work of applying it.
inline constexpr std::int64_t affine_order = 4;
/// The largest extent that is unrolled just to save a loop.
inline constexpr std::int64_t unrolled_extent = 16;
/// Elements of a matrix that a map does better to keep in registers than to give to one large product.
inline constexpr std::int64_t small_matrix = unrolled_extent * unrolled_extent;
/// The most last rows of an output that become states, each of which every step copies.
inline constexpr std::int64_t most_kept_rows = 16;
/// A loop that may stop early runs in rounds of at most so many elements of output and so many steps. A round then
/// outlasts the host's wait for its end, and little time goes on the unused rows of the last one.
inline constexpr std::int64_t round_elements = 1 << 18, longest_round = 4096;
/// Room for fewer rounds than this is taken at once.
inline constexpr std::int64_t fewest_rounds = 8;
/// Beyond so many loops, a merged step has more states than a kernel has registers.
inline constexpr std::size_t most_merged_loops = 8;
/// Larger tensors are cheaper to compute in a kernel than to carry in its source.
inline constexpr std::int64_t largest_folded_constant = 256;

// What is stored, and where: storage.cpp.

/// The most that an element may cost and still be computed again where it is read a few times, or many times.
inline constexpr double recompute = 12, recompute_often = 2;
/// Rows that are computed from recomputed rows multiply the work, so a chain has at most so many in succession.
inline constexpr int most_recomputed_rows = 3;
/// What it costs to load an element whose neighbours lie anywhere.
inline constexpr double scattered_load = 6;
/// The most that a map's step may cost and still be run again for each element of its outputs.
inline constexpr double cheap_step = 256;
/// Longer chains are cut by a stored value, which bounds the lowering's recursion.
inline constexpr int deepest_fusion = 192;
/// The most elements in a tile of registers, which is a quarter of what a GPU's thread can have.
inline constexpr std::int64_t register_tile = 64;
/// An index that is known only at run time costs a select for each element of such a tile. So one that a loop walks
/// has fewer elements, and one that lanes index has fewer still.
inline constexpr std::int64_t largest_walked_tile = 16, largest_shared_tile = 4;
/// Elements this close share a cache line or two.
inline constexpr std::int64_t neighbouring_elements = 16;
/// The most scratch memory that a launch takes, unless one block needs more.
inline constexpr std::int64_t scratch_budget = std::int64_t{1} << 30;

/// The bytes of shared memory that a block takes before its tiles go to scratch memory.
std::int64_t shared_budget(const ir::Target& target);
/// The same for each of so many blocks that run at once.
std::int64_t shared_budget(const ir::Target& target, int crowd);
/// The most blocks in a launch that gives each its own scratch memory.
std::int64_t most_scratch_blocks(const ir::Target& target);
/// Whether a value that is read once is better computed whole, in blocks, than element by element.
bool worth_a_tile(std::int64_t elements);
/// Whether a row of unknown length is better computed twice than kept.
bool recomputes_long_rows(const ir::Target& target, double cost);
/// Whether a block copies its steps' windows through shared memory, which would then take `total` bytes for 32 steps.
bool stages(const ir::Target& target, std::int64_t pitch, std::int64_t length, int element_bytes, std::int64_t total);
/// The loads that a thread has in flight while it copies such windows.
int staging_run(const ir::Target& target, std::int64_t pitch);

// The loops of one lane: unrolling.cpp.

/// The cost to give for code that must not be copied.
inline constexpr double never_unrolled = 1e5;
/// An axis this short is unrolled innermost, wherever it stands.
inline constexpr std::int64_t short_axis = 4;
/// A sum of more sizes than this is one argument of a kernel. A shorter one shares its terms with its neighbours.
inline constexpr std::size_t most_argument_terms = 4;
/// The most elements that a GPU thread loads ahead of their use, since each holds a register until then.
inline constexpr std::int64_t most_early_loads = 48;
/// Sibling reductions share a loop until their sums would crowd out the registers for their terms.
inline constexpr std::int64_t most_accumulators = 96;
/// How many stored values are searched for such siblings, which keeps lowering linear.
inline constexpr std::size_t sibling_search = 64;

bool unrolls_tile(std::int64_t elements, double cost);
bool unrolls_loop(std::int64_t trips, double cost);
bool unrolls_fold(std::int64_t extent, double cost, int lanes);
/// The elements of a tile that a lane computes in one trip.
int elements_at_once(const ir::Target& target, double elements_a_lane, double cost);
/// The runs that share out a loop, from `run` down: each takes what the one before leaves. None is 1.
std::vector<int> falling_runs(int run);
/// How far the back end is to unroll an innermost loop, or 0 to leave that to it.
int unroll_factor(const ir::Target& target, std::int64_t operations, std::int64_t loads);
/// The steps of a sequential loop that one trip takes.
int steps_at_once(const ir::Target& target, double trips, double cost);
/// How many steps ahead a loop that takes one step at a time asks for its sequences, or 0.
int prefetch_distance(const ir::Target& target, double trips);
/// The elements that a lane scans by itself before the lanes combine their totals.
int prefix_run(const ir::Target& target, double elements_a_lane, double cost);
/// Whether the code that combines two tuples of so many entries is short enough to be copied for each round of a scan.
bool repeats_combination(std::size_t entries);

struct FoldPlan {
  /// Terms that a lane combines before adding them to its total.
  int run = 1;
  bool compensated = false;
};
FoldPlan plan_fold(const ir::Target& target, double extent, int lanes, double cost, bool is_product);
/// Sums that would not all fit in SIMD registers take several passes over their terms, if those are cheap.
std::size_t accumulators_a_pass(const ir::Target& target, int threads, DType dtype, double cost_a_sum);

// How the lanes of a group share a step: groups.cpp.

/// Whether all lanes work on one row after another, rather than each on its own.
bool lanes_share_each_row(double rows, double length, int lanes);
/// Whether a matrix is inverted with a row in each lane's registers.
bool holds_a_row_a_lane(const ir::Target& target, DType dtype, std::int64_t order, int lanes);
/// Whether every lane repeats a factorisation, rather than share it through memory.
bool factors_in_every_lane(std::int64_t elements, double cost);
bool solves_a_column_a_lane(std::int64_t order);
/// The rows and columns of a product that one lane computes together.
std::pair<std::int64_t, std::int64_t> product_block(const ir::Target& target, std::int64_t rows, std::int64_t columns,
                                                    int lanes);
/// Whether neighbouring steps that add into windows of this width look for overlaps first.
bool adds_with_neighbours(const ir::Target& target, std::int64_t width);
/// Whether a step adds such a window one column after another.
bool adds_column_by_column(const ir::Target& target, std::int64_t width);

// How a kernel's steps are laid over threads: layout.cpp, with gpu_layout.cpp and cpu_layout.cpp.

/// What lowering a step for one thread showed of it.
struct StepProfile {
  double work = 0;
  /// The longest loop that could be spread over lanes.
  double longest_spread = 0;
  /// The elements of the largest tensor that is walked by a loop whose length is read from data.
  double ragged_elements = 0;
  /// The most elements in one tile that is held in registers, and in one of constant size that is not.
  std::int64_t largest_in_registers = 0;
  std::int64_t largest_in_memory = 0;
  std::int64_t largest_matrix_order = 0;
  int widest_element = 1;
  bool has_recurrence = false;
  /// A loop's counter indexes a large tile in registers, so that each read costs a select for each element.
  bool walks_registers = false;
  /// The most bytes in a tensor of the step's own that each trip of a sequential loop reads whole from memory.
  std::int64_t reread_bytes = 0;
  /// Finding a step's position on several axes takes a division.
  bool divides = false;
};

struct Layout {
  /// Of a step, and of a block.
  int lanes = 1;
  int threads = 1;
  /// Neighbouring steps that one thread takes.
  int steps_a_thread = 1;
  std::int64_t register_limit = register_tile;
  /// A tensor of the step's own that a sequential loop reads again and again is first copied to a tile.
  bool keeps_operands = false;
  /// If not 0, so many blocks divide a processor's registers and shared memory, and larger tiles go to scratch memory.
  int crowd = 0;
  /// Why, for explain().
  std::string reason = {};
};
/// Those that are worth estimating, from the fewest lanes to the most.
std::vector<Layout> layouts(const ir::Target& target, double steps, const StepProfile& step, Schedule forced);
struct Attempt {
  Layout layout;
  Estimate estimate;
  std::int64_t shared_bytes = 0;
};
/// Whether `next` is worth lowering, given the attempts so far and the best of them.
bool may_improve(const ir::Target& target, const StepProfile& step, std::span<const Attempt> attempts,
                 const Attempt& best, const Layout& next);
bool improves(const ir::Target& target, const StepProfile& step, const Attempt& best, const Attempt& next);
Layout with_staging(const ir::Target& target, Layout layout);
/// For threads that each keep to one column of rows of this length.
Layout by_columns(const ir::Target& target, Layout layout, double row);
/// Whether threads keep to a column just to be spared a division.
bool keeps_to_columns(const ir::Target& target, double row);
/// Whether whole rows are enough to keep all processors evenly busy.
bool has_rows_to_share(const ir::Target& target, double rows);
/// Whether a thread may walk several rows of a kernel's steps.
bool may_walk_rows(const ir::Target& target, double steps, double row, const StepProfile& step);
/// It walks so many, if they share so many loads. Fewer loads do not repay the loss of threads.
inline constexpr int rows_a_thread = 16, loads_worth_keeping = 3;
/// The blocks that are worth a task on the CPU.
std::int64_t grain(double work_a_thread);

// How work is divided among kernels: kernels.cpp.

/// The most instructions in one kernel's code; compile time grows faster than linearly beyond.
inline constexpr double largest_kernel = 4096;
/// What a loop over a tensor adds to that code, with its masks and its remainder.
inline constexpr double loop_code = 64;
/// How many of the latest kernels a node may join as a sibling, which keeps fusion linear.
inline constexpr std::size_t sibling_kernels = 8;
/// The longest row that a fused kernel walks with one group; a longer one is worth steps of its own.
inline constexpr double longest_fused_row = 1 << 16;

/// Work that takes about as long as starting a kernel.
double launch_work(const ir::Target& target);
/// Steps that keep the device busy when each has a whole group.
double steps_to_fill(const ir::Target& target);
/// The work in one step of a loop beyond which the step is launched across the device.
double device_wide_work(const ir::Target& target);
/// The same for a map, whose steps then no longer run side by side.
double work_to_serialise_map(const ir::Target& target);
/// Whether a map whose results could be computed where they are read, by a reduction say, ends sooner if it has a lane
/// for each step and stores them.
bool deserves_own_lanes(const ir::Target& target, double steps, double work_a_step);
/// A map within a map. The work, and the elements that would be stored if it were cut out, are those of an outer step.
struct NestedMaps {
  double outer_steps = 0, inner_steps = 0, work = 0, stored_elements = 0;
  bool fits_a_lane = false;
};
bool is_worth_flattening(const ir::Target& target, const NestedMaps& nest);
/// Whether writing so many elements of a tensor is a small enough part to get a kernel that writes only those.
bool is_small_patch(double patch_elements, double whole_elements);
/// Whether a map's steps add their results into a tensor themselves. Each then has one lane, and on the CPU all run in
/// order.
bool scatters_from_steps(const ir::Target& target, double steps, double work, double patch_elements);

/// The steps that a distributed map takes at a time, given what the intermediates of one need.
std::int64_t distributed_steps(double bytes_a_step);
/// Whether a map has so many more steps than that, that it is cut into chunks.
bool distributes_in_chunks(double steps, std::int64_t chunk);

// Whether a library is faster than generated code: libraries.cpp.

/// Up to this order, a schedule that the user forced is obeyed even if a library would be faster.
inline constexpr double largest_forced_order = 128;
/// Whether steps that share a factor of so many elements are better off as one product.
bool is_worth_sharing(double factor_elements);
/// Only a triangular solve has `right_sides`.
bool library_factorises(const ir::Target& target, ir::op::Linalg::Kind kind, DType dtype, double batch, double rows,
                        double columns, double right_sides);

// How long sums are cut up: splits.cpp.

/// How a long reduction is cut into chunks, whose results a second reduction combines.
struct Split {
  enum class Kind : std::uint8_t {
    None,
    Even,         // `amount` chunks of consecutive elements, in multiples of `granule`
    Fixed,        // chunks of `amount` consecutive elements
    Interleaved,  // `amount` chunks, each of every `amount`th element
  };
  Kind kind = Kind::None;
  std::int64_t amount = 0, granule = 1;
};
Split split_reduction(const ir::Target& target, double results, double extent, double cost, bool is_along_memory);
/// Whether a reduction over several axes that has so many terms may take its last axis first. It does if that is long.
bool may_reduce_row_by_row(const ir::Target& target, double extent);
/// A sum of more terms than this keeps all lanes busy, and so is worth a reduction of its own.
inline constexpr double long_row = 256;

/// A product has few entries and long sums, which libraries do badly, if it has at most and at least so many.
inline constexpr std::int64_t few_entries = register_tile, long_sums = 4096;
/// The length of the chunks that such a product is cut into, or 0.
std::int64_t split_product(const ir::Target& target, double batch, std::int64_t m, std::int64_t n, double k);
/// Whether a tall matrix times a small one does better as a sum of elementwise products.
bool spells_out_product(const ir::Target& target, double entries, std::int64_t columns, std::int64_t depth);

/// The chunk length and lanes for a prefix scan that is worth several kernels; the length is 0 if it is not.
struct PrefixChunks {
  std::int64_t length = 0;
  int lanes = 1;
};
PrefixChunks split_prefix(const ir::Target& target, double rows, double extent, DType dtype);

}  // namespace abreast::cost
