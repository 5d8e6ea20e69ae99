// These figures are coarse, since a call that crosses one needs another compilation. Most are compromises that serve
// every target.
#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {

std::int64_t steps_to_pay(const ir::Target& /*target*/, ParallelForm form) {
  // A map adds one pass over its results, and a prefix scan stores and combines its terms. From there on it is
  // estimated.
  constexpr std::int64_t map = 8, prefix = 256;
  return form == ParallelForm::Map ? map : prefix;
}

// Enough for the SIMD lanes of a large CPU, or for a warp on each of 32 multiprocessors.
std::int64_t lanes_to_fill(const ir::Target& /*target*/) { return 1024; }

// A product of two matrices of order 16, the largest that is unrolled.
std::int64_t heavy_work(const ir::Target& /*target*/) { return small_matrix * unrolled_extent; }

// Such a matrix times a vector.
std::int64_t repeatable_work(const ir::Target& /*target*/) { return small_matrix; }

// A state with an element for every lane of the device is better launched across it.
std::int64_t large_state(const ir::Target& target) { return lanes_to_fill(target); }

// Enough to outlast a GPU's launches, or few enough to stay in a CPU's cache.
std::int64_t batch_elements(const ir::Target& target) {
  return Figure<std::int64_t>{.gpu = 1 << 24, .cpu = 1 << 17}.on(target);
}

// A gigabyte or two.
std::int64_t largest_history(const ir::Target& /*target*/) { return std::int64_t{1} << 28; }

// A square of f32 of this order takes 64 KiB, which fits in a GPU's shared memory and a core's own cache.
std::int64_t held_extent(const ir::Target& /*target*/) { return 128; }

}  // namespace abreast::cost
