// A merge sort does a search for each key in each of log n passes. A radix sort makes a pass for each byte of a key,
// with a few instructions a key, and a few for each digit that there could be.
#include "cost/sorts.h"

#include <algorithm>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {

std::int64_t shortest_radix_sort(const ir::Target& target, int key_bytes) {
  // These repay a pass's tables, of which a GPU has one for each warp.
  constexpr Figure<std::int64_t> keys_a_pass = {.gpu = 64, .cpu = 16};
  constexpr int fewest_passes = 4;  // below that many keys, merging is cheap however short they are
  return keys_a_pass.on(target) * std::max(key_bytes, fewest_passes);
}

// The sort then outlasts its launches.
std::int64_t keys_to_serialise_loop(const ir::Target& target) {
  return Figure<std::int64_t>{.gpu = 1 << 16, .cpu = 1 << 10}.on(target);
}

RadixPlan plan_radix_sort(const ir::Target& target, double length, int key_bytes) {
  constexpr std::int64_t cpu_chunk = 1 << 14;  // each digit then has a few whole lines to write
  if (!target.is_gpu()) return {cpu_chunk, 1};

  // A block has a thread for each digit. The longer its chunk, the longer are the runs that it writes; the chunk lies
  // in registers, and then in shared memory beside the tables.
  constexpr std::int64_t table_bytes = 20 << 10, most_chunk_bytes = 32 << 10, position_bytes = 4;
  const std::int64_t chunk_bytes = std::min(most_chunk_bytes, shared_budget(target) - table_bytes);
  const auto most_keys = static_cast<unsigned>(chunk_bytes / (key_bytes + position_bytes));
  return {std::clamp<std::int64_t>(round_up(length), digits, std::bit_floor(most_keys)), digits};
}

int lanes_to_count(const ir::Target& target, double chunks) {
  constexpr double short_chain = 16;  // takes one thread no longer than combining the lanes would
  return target.is_gpu() && chunks > short_chain ? digits : 1;
}

}  // namespace abreast::cost
