// These figures are coarse, since a call that crosses one needs another compilation. Each is a compromise that serves
// every target.
#include "cost/model.h"

namespace abreast::cost {

std::int64_t steps_to_pay(const ir::Target& /*target*/, ParallelForm form) {
  // A map adds one pass over its results, a prefix scan stores and combines its terms, and one over affine maps
  // also multiplies their coefficients and checks its joins.
  constexpr std::int64_t map = 8, prefix = 256, affine_prefix = 1024;
  return form == ParallelForm::Map ? map : form == ParallelForm::Prefix ? prefix : affine_prefix;
}

// Enough for the SIMD lanes of a large CPU, or for a warp on each of 32 multiprocessors.
std::int64_t lanes_to_fill(const ir::Target& /*target*/) { return 1024; }

// A product of two matrices of order 16, the largest that is unrolled.
std::int64_t heavy_work(const ir::Target& /*target*/) { return small_matrix * unrolled_extent; }

// Such a matrix times a vector.
std::int64_t repeatable_work(const ir::Target& /*target*/) { return small_matrix; }

// A state with an element for every lane of the device is better launched across it.
std::int64_t large_state(const ir::Target& target) { return lanes_to_fill(target); }

// A gigabyte or two.
std::int64_t largest_history(const ir::Target& /*target*/) { return std::int64_t{1} << 28; }

// A square of f32 of this order takes 64 KiB, which fits in a GPU's shared memory and a core's own cache.
std::int64_t held_extent(const ir::Target& /*target*/) { return 128; }

// Up to here the comparisons are cheaper than a merge sort's passes over memory.
std::int64_t longest_counted_sort(const ir::Target& /*target*/) { return 32; }

}  // namespace abreast::cost
