// The figures are those of an H200, and of a Xeon with AVX-512. Other machines differ in what ir::Target says of them.
#include "cost/machine.h"

#include <algorithm>
#include <cmath>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {
namespace {

/// What turns a Launch into a time, for one processor.
struct Rates {
  double cycles_a_second = 0;
  /// In cycles: to start a kernel and a block; to wait for a miss of the near cache, for one of the far cache too, and
  /// for a spilled register.
  double launch = 0, block = 0, miss = 0, far_miss = 0, spill = 0;
  /// In a cycle: instructions, accesses to the near cache, and bytes of each kind.
  double instructions = 0, near_accesses = 0, fetched_bytes = 0, stored_bytes = 0, memory_bytes = 0;
  /// What memory could have moved in the time that it loses at a jump.
  double jump_bytes = 0;
};

constexpr Rates gpu_rates = {.cycles_a_second = 1.98e9,
                             .launch = 10000,
                             .block = 100,
                             .miss = 380,
                             .far_miss = 1100,
                             .spill = 22,
                             .instructions = 4,
                             .near_accesses = 4.4,
                             .fetched_bytes = 80,
                             .stored_bytes = 15,
                             .memory_bytes = 17,
                             .jump_bytes = 37};
constexpr Rates cpu_rates = {.cycles_a_second = 3e9,
                             .launch = 1200,
                             .block = 1,
                             .miss = 1,
                             .instructions = 3,
                             .near_accesses = 0.6,
                             .fetched_bytes = 16,
                             .stored_bytes = 16,
                             .memory_bytes = 4};

/// The blocks that a processor runs at once, and the part of a thread's live values that then has no register.
struct Occupancy {
  double blocks = 1, spilled = 0;
};

Occupancy occupancy(const ir::Target& target, const Launch& launch) {
  if (!target.is_gpu()) return {};
  constexpr double most_blocks = 32, most_threads = 2048, register_file = 65536, most_registers = 255;
  // The assembler shortens lives by reordering, and needs some registers for addresses.
  constexpr double kept_part = 0.76, addresses = 24;
  constexpr double reserved_shared_bytes = 1024;
  const double wanted = (kept_part * launch.usage.live_words) + addresses;
  const double registers = std::min({wanted, most_registers, register_file / launch.threads});
  const double blocks =
      std::min({most_blocks, most_threads / launch.threads, register_file / (registers * launch.threads),
                static_cast<double>(target.shared_bytes) / (launch.shared_bytes + reserved_shared_bytes)});
  return {std::max(std::floor(blocks), 1.0), 1 - (registers / wanted)};
}

/// The part of what a processor works on that its share of the far cache does not keep.
double far_miss_rate(const ir::Target& target, double bytes, int steepness) {
  constexpr Figure<> far_cache_a_processor = {.gpu = 240e3, .cpu = 2e6};
  const double excess = std::pow(bytes / far_cache_a_processor.on(target), steepness);
  return excess / (1 + excess);
}

}  // namespace

const Pipeline& pipeline(const ir::Target& target) {
  static constexpr Pipeline gpu = {.narrow_latency = 5,
                                   .wide_latency = 10,
                                   .load_latency = 38,
                                   .shuffle_latency = 30,
                                   .barrier_latency = 38,
                                   .branch_latency = 25,
                                   .integer_cost = 2,
                                   .warp_issue = 1,
                                   .sector_bytes = 32,
                                   .near_cache_bytes = 128 << 10,
                                   .hoisted_words = 256};
  static constexpr Pipeline cpu = {.narrow_latency = 4,
                                   .wide_latency = 4,
                                   .load_latency = 7,
                                   .shuffle_latency = 3,
                                   .barrier_latency = 0,
                                   .branch_latency = 1,
                                   .integer_cost = 0.5,
                                   .warp_issue = 2,
                                   .sector_bytes = 64,
                                   .near_cache_bytes = 32 << 10,
                                   .hoisted_words = 1024};
  return target.is_gpu() ? gpu : cpu;
}

Estimate estimate(const ir::Target& target, const Launch& launch) {
  const Rates& rates = target.is_gpu() ? gpu_rates : cpu_rates;
  const Usage& each = launch.usage;
  const Occupancy room = occupancy(target, launch);
  const double blocks = std::ceil(launch.blocks / target.processors);
  const double warps_a_block = target.is_gpu() ? std::ceil(launch.threads / warp) : 1;
  const double warps = blocks * warps_a_block;
  // The last wave takes longer than its share of blocks, and less than a full one.
  const double waves = std::max(((blocks / room.blocks) + std::ceil(blocks / room.blocks)) / 2, 1.0);

  // Operands may still be in the far cache from the kernel before. A row stays there until it is read again only if
  // those of all the running warps fit.
  const double moved = std::min(launch.bytes / target.processors, warps * (each.fetched_bytes + each.stored_bytes));
  const double cold = far_miss_rate(target, moved, 2);
  const double evicted = far_miss_rate(target, std::min(blocks, room.blocks) * warps_a_block * each.reread_bytes, 3);
  const double least_memory = cold * moved / rates.memory_bytes;
  const double waste = (evicted * each.repeated_bytes) + (cold * each.jumps * rates.jump_bytes);
  const double memory = least_memory + (warps * waste / rates.memory_bytes);

  const double latency = each.latency + (each.misses * (rates.miss + (cold * rates.far_miss))) +
                         (each.instructions * room.spilled * rates.spill);
  const double far_cache = (each.fetched_bytes / rates.fetched_bytes) + (each.stored_bytes / rates.stored_bytes);
  const double issue = each.instructions / rates.instructions;
  const double near_cache = each.near_cache_cycles / rates.near_accesses;

  // The parts overlap, but not wholly.
  double cycles = 0;
  for (const double part :
       {waves * latency, warps * issue, warps * near_cache, warps * far_cache, memory, blocks * rates.block})
    cycles = std::hypot(cycles, part);
  return {.seconds = (rates.launch + cycles) / rates.cycles_a_second,
          .least_seconds = (rates.launch + least_memory) / rates.cycles_a_second};
}

}  // namespace abreast::cost
