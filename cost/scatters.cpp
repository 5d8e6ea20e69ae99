// A GPU's atomic adds to one cache line wait for each other, and a CPU has none that keeps an order. Tables that are
// private to a block cure both, at the price of clearing each and adding it to the result.
#include "cost/scatters.h"

#include <algorithm>
#include <cmath>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {
namespace {

/// The most copies, up to `most`, that fit in so many bytes.
int copies_within(double bytes, double table_bytes, int most) {
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::clamp<double>(bytes / table_bytes, 1, most))));
}

ScatterSplit split_on_gpu(const ir::Target& target, double table_bytes, double whole, double patch, double width) {
  constexpr int block = 512;
  constexpr double shortest_chunk = 8 * block;  // a few loads in flight for each thread
  constexpr double chunks_a_processor = 16;     // several rounds of resident blocks, so that they end together
  constexpr double adds_an_entry = 4;           // repay its atomic add to the result
  constexpr double copied_bytes = 32 << 10;     // leave room for four blocks on a multiprocessor
  // With fewer adds to each entry, tables would be too few to fill the device, and atomics seldom meet anyway.
  const bool is_crowded = patch > launch_work(target) && patch >= adds_an_entry * whole * target.processors / 2;
  if (!is_crowded || table_bytes > static_cast<double>(shared_budget(target))) {
    constexpr int threads = 256, elements_a_thread = 4;
    return width < warp ? ScatterSplit{ScatterSplit::Kind::Runs, std::int64_t{threads} * elements_a_thread, threads}
                        : ScatterSplit{};
  }
  const double chunk =
      std::max({shortest_chunk, adds_an_entry * whole, patch / (chunks_a_processor * target.processors)});
  // With a copy for each lane of a warp, no two of them meet, whatever the indices are.
  const int copies = copies_within(copied_bytes, table_bytes, warp);
  constexpr double turns_worth_merging = 4;  // of lanes that meet, take as long as the shuffles that spare them
  return {ScatterSplit::Kind::Tables, round_up(chunk), block, copies, warp > turns_worth_merging * copies * width};
}

// The chunks decide the order of the additions, so they do not depend on the number of cores.
ScatterSplit tables_on_cpu(double table_bytes, double whole, double patch, double width, int lanes) {
  constexpr double shortest_chunk = 1 << 14;  // some microseconds, as handing it to another core takes
  constexpr double most_chunks = 128;
  constexpr double adds_an_entry = 4;       // repay clearing it, storing it and reading it again
  constexpr double cached_bytes = 1 << 21;  // a core's second cache
  // An add waits for the last one to the same place, so a run of equal indices takes turns among a few copies.
  constexpr double copied_bytes = 8 << 10;
  constexpr int most_copies = 4;
  const double most = std::min(patch / std::max(shortest_chunk, adds_an_entry * whole), most_chunks);
  if (most < 2 || table_bytes > cached_bytes) return {};
  const double chunk = std::ceil(patch / std::bit_floor(static_cast<unsigned>(most)));  // so that cores end together
  return {ScatterSplit::Kind::Tables, static_cast<std::int64_t>(chunk), lanes,
          width > 1 ? 1 : copies_within(copied_bytes, table_bytes, most_copies)};
}

/// SIMD lanes with an index each must write in turn, which pays only if they first compute much together.
int lanes_on_cpu(const ir::Target& target, const ScatterProfile& scatter) {
  constexpr double cheap_element = 16;
  if (scatter.width <= short_axis && scatter.cost <= cheap_element) return 1;
  return simd_lanes(target, ir::byte_width(scatter.width > neighbouring_elements ? scatter.dtype : i64));
}

ScatterSplit owners_on_cpu(const ir::Target& target, double patch, double width, int lanes) {
  // Every owner reads every index, and cannot predict which are its own. Only a long row repays that.
  constexpr double long_write = 64, least_patch = 1 << 18;
  constexpr int most_owners = 16;
  if (lanes == 1) return {ScatterSplit::Kind::Owners, 1, lanes};
  if (target.processors == 1 || width < long_write || patch < least_patch) return {};
  return {ScatterSplit::Kind::Owners, std::min(target.processors, most_owners), lanes};
}

}  // namespace

ScatterSplit split_scatter(const ir::Target& target, const ScatterProfile& scatter) {
  const auto& [dtype, whole, patch, width, cost, combines] = scatter;
  const double table_bytes = whole * ir::byte_width(dtype);
  if (target.is_gpu()) return combines ? split_on_gpu(target, table_bytes, whole, patch, width) : ScatterSplit{};
  const int lanes = lanes_on_cpu(target, scatter);
  const ScatterSplit tables = combines ? tables_on_cpu(table_bytes, whole, patch, width, lanes) : ScatterSplit{};
  return tables.kind != ScatterSplit::Kind::None ? tables : owners_on_cpu(target, patch, width, lanes);
}

// Times are in plain adds to memory.
bool adds_atomically_in_step(const ir::Target& target, double rows, double width, int lanes) {
  // SIMD lanes take turns in any case, and doing so beats a gather and a scatter.
  if (!target.is_gpu()) return rows > short_axis && width <= short_axis;
  constexpr double atomic_add = 3;
  return atomic_add * std::ceil(rows * width / lanes) < rows * std::ceil(width / lanes);
}

bool stores_patch_for_tables(const ir::Target& target, double patch, double indices_a_step) {
  constexpr double largest = 1 << 26;  // a small part of any device's memory
  // Several indices are mostly a window. A CPU adds those of neighbouring steps as vectors, faster than it stores them.
  return patch <= largest && (target.is_gpu() || indices_a_step == 1);
}

}  // namespace abreast::cost
