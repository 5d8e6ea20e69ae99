// A network makes a pass over a row for every few of its (log n)^2 / 2 stages, but in fast memory. A radix sort makes
// a pass for each byte of a key, with a few instructions a key, and a few for each digit that there could be.
#include "cost/sorts.h"

#include <algorithm>
#include <cmath>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {

// Floats are compared in one instruction. Integers of 8 bytes take two on a GPU, and have no minimum before AVX-512.
std::vector<DType> entry_types(const ir::Target& target, int key_bytes) {
  if (key_bytes == 8) return {u64, i32};
  return {target.f64_slowdown > 2 ? u64 : f64};
}

int network_run(const ir::Target& target, int key_bytes) {
  return target.is_gpu() || (key_bytes < 8 && target.vector_bytes == 64) ? 16 : 8;
}

std::int64_t longest_network_sort(const ir::Target& target, int key_bytes) {
  constexpr std::int64_t cpu_cache = 1 << 20;  // a core's second, which holds a row for each SIMD lane
  const std::int64_t bytes = target.is_gpu() ? shared_budget(target) : cpu_cache / simd_lanes(target, 8);
  const std::int64_t entry_bytes = key_bytes == 8 ? 13 : 9;  // with the gaps between runs
  return std::bit_floor(static_cast<unsigned>(bytes / entry_bytes));
}

// On a GPU, even one block ends before a radix sort's launches would. A CPU's times are in cycles.
bool sorts_by_network(const ir::Target& target, int key_bytes, double rows, double length) {
  if (length > static_cast<double>(longest_network_sort(target, key_bytes))) return false;
  if (target.is_gpu() || length <= longest_register_sort) return true;
  constexpr double key_in_and_out = 6, key_in_pass = 8, digit_in_pass = 2, launch = 1200;
  const double exchange = key_bytes == 8 ? 5 : 2;
  const double levels = std::ceil(std::log2(length));
  const double vectors = std::ceil(rows / simd_lanes(target, 8));
  const double network = length * ((rows * key_in_and_out) + (vectors * exchange * levels * (levels + 1) / 4));
  return network < key_bytes * (launch + (rows * ((length * key_in_pass) + (digits * digit_in_pass))));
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
