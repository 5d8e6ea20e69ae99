// A sum with few results leaves the device idle unless it is cut into chunks. That costs a second kernel, and a trip
// through memory for each chunk's result.
#include <algorithm>

#include "cost/accesses.h"
#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {
namespace {

/// Each chunk has a group of lanes, and consecutive elements.
Split split_along_memory(const ir::Target& target, double results, double extent, double cost) {
  // Elements that repay combining a group's lanes, which are fewer if each is dear.
  constexpr std::int64_t cheap_granule = 4096, dear_granule = 256;
  constexpr double dear_element = 64, fewest_granules = 4;
  // Many more than there are processors, so that they all end together.
  constexpr Figure<> chunks_in_all = {.gpu = 4096, .cpu = 64};
  const std::int64_t granule = cost > dear_element ? dear_granule : cheap_granule;
  const bool is_long = extent > fewest_granules * static_cast<double>(granule);
  if (!is_long || results >= 2 * steps_to_fill(target)) return {};
  return {Split::Kind::Even, std::max(round_up(chunks_in_all.on(target) / results), 2), granule};
}

/// Each chunk has a thread. Interleaved, neighbouring threads read neighbouring memory, however few the results are.
Split split_across_gpu_memory(double results, double extent) {
  constexpr double threads_in_all = 1 << 19;  // twice what a large GPU holds
  constexpr double enough_results = threads_in_all / 8;
  constexpr double least_terms_a_thread = 64;
  // A second launch is repaid by a long chain of additions, or by a shorter one if there is much to read.
  constexpr double long_chain = 1024, much_to_read = 1 << 22;
  const bool is_slow = extent >= long_chain || (extent >= long_row && extent * results >= much_to_read);
  if (results > enough_results || !is_slow) return {};
  return {Split::Kind::Interleaved, round_up(std::min(threads_in_all / results, extent / least_terms_a_thread))};
}

/// SIMD lanes take neighbouring results, and walk down a band of rows.
Split split_across_cpu_memory(double extent) {
  constexpr std::int64_t rows_a_band = 32;  // about as many streams as a core's prefetcher follows
  return extent > long_row ? Split{Split::Kind::Fixed, rows_a_band} : Split{};
}

}  // namespace

Split split_reduction(const ir::Target& target, double results, double extent, double cost, bool is_along_memory) {
  if (!is_along_memory && target.is_gpu()) return split_across_gpu_memory(results, extent);
  if (!is_along_memory && results > neighbouring_elements) return split_across_cpu_memory(extent);
  return split_along_memory(target, results, extent, cost);
}

// SIMD lanes cannot divide, as they would have to for their positions on several axes.
bool may_reduce_row_by_row(const ir::Target& target, double extent) {
  return !target.is_gpu() && extent > launch_work(target);
}

std::int64_t split_product(const ir::Target& target, double batch, std::int64_t m, std::int64_t n, double k) {
  constexpr std::int64_t chunk = 1024;  // the longest whose sums need no compensation
  // A matrix times a vector with more entries does better as a reduction.
  const std::int64_t most_entries = m == 1 || n == 1 ? neighbouring_elements : few_entries;
  const bool is_narrow = m * n > 1 && m * n <= most_entries && k > long_sums;
  return is_narrow && batch < steps_to_fill(target) ? chunk : 0;
}

// As elementwise work, a SIMD lane takes a whole row of the result. It then loads its factors once, and never divides.
bool spells_out_product(const ir::Target& target, double entries, std::int64_t columns, std::int64_t depth) {
  const bool is_short = columns > 1 && columns <= neighbouring_elements && depth > 0 && depth <= unrolled_extent;
  return !target.is_gpu() && is_short && columns * depth <= register_tile && entries > few_elements;
}

}  // namespace abreast::cost
