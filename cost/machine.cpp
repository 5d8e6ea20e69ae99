// The figures are those of an H200, and of a Xeon with AVX-512, as `./dev bench calibrate` measures them. Those that no
// program isolates were chosen so that the fastest layouts win. Other machines differ in what ir::Target says of them.
#include "cost/machine.h"

#include <algorithm>
#include <cmath>

#include "cost/model.h"

namespace abreast::cost {
namespace {

/// What turns a Launch into a time, for one processor.
struct Rates {
  double cycles_a_second = 0;
  /// In cycles: to start a kernel; to wait for a miss of the near cache, and for one of the far cache too.
  double launch = 0, miss = 0, far_miss = 0;
  /// In a cycle: instructions, and bytes of each kind.
  double instructions = 0, fetched_bytes = 0, stored_bytes = 0, memory_bytes = 0;
};

constexpr Rates gpu_rates = {.cycles_a_second = 1.96e9,
                             .launch = 11300,
                             .miss = 246,
                             .far_miss = 398,
                             .instructions = 4,
                             .fetched_bytes = 99,
                             .stored_bytes = 17.5,
                             .memory_bytes = 16.1};
constexpr Rates cpu_rates = {
    .cycles_a_second = 2.7e9, .launch = 140, .instructions = 1.67, .fetched_bytes = 26, .memory_bytes = 5};

/// The blocks that a processor runs at once, and the part of a thread's live values that then has no register.
struct Occupancy {
  double blocks = 1, spilled = 0;
};

Occupancy occupancy(const ir::Target& target, const Launch& launch) {
  constexpr double most_blocks = 32, most_threads = 2048, register_file = 65536, most_registers = 255;
  // The assembler shortens lives by reordering, and needs some registers for addresses.
  constexpr double kept_part = 0.76, addresses = 24;
  const double wanted = (kept_part * launch.usage.live_words) + addresses;
  const double registers = std::min({wanted, most_registers, register_file / (launch.threads * launch.crowd)});
  const double blocks =
      std::min({most_blocks, most_threads / launch.threads, register_file / (registers * launch.threads),
                static_cast<double>(target.shared_bytes) / (launch.shared_bytes + reserved_shared_bytes)});
  return {std::max(std::floor(blocks), 1.0), 1 - (registers / wanted)};
}

/// The part of so many bytes that a cache does not keep.
double miss_rate(double bytes, double cache_bytes, int steepness = 2) {
  const double excess = std::pow(bytes / cache_bytes, steepness);
  return excess / (1 + excess);
}

Estimate in_seconds(const Rates& rates, double cycles, double least_cycles) {
  return {.seconds = (rates.launch + cycles) / rates.cycles_a_second,
          .least_seconds = (rates.launch + least_cycles) / rates.cycles_a_second};
}

Estimate gpu_estimate(const ir::Target& target, const Launch& launch) {
  constexpr double block_cycles = 100, spill_cycles = 12, near_accesses_a_cycle = 4.4;
  constexpr double far_cache_bytes = 240e3;
  constexpr double jump_bytes = 37;  // what memory could have moved in the time that it loses at a jump
  const Rates& rates = gpu_rates;
  const Usage& each = launch.usage;
  const Occupancy room = occupancy(target, launch);
  const double blocks = std::ceil(launch.blocks / target.processors);
  const double warps_a_block = std::ceil(launch.threads / warp);
  const double warps = blocks * warps_a_block;
  // The last wave takes longer than its share of blocks, and less than a full one.
  const double waves = std::max(((blocks / room.blocks) + std::ceil(blocks / room.blocks)) / 2, 1.0);

  // Operands may still be in the far cache from the kernel before. A row stays there until it is read again only if
  // those of all the running warps fit.
  const double moved = std::min(launch.bytes / target.processors, warps * (each.fetched_bytes + each.stored_bytes));
  const double cold = miss_rate(moved, far_cache_bytes);
  const double evicted =
      miss_rate(std::min(blocks, room.blocks) * warps_a_block * each.reread_bytes, far_cache_bytes, 3);
  const double least_memory = cold * moved / rates.memory_bytes;
  const double waste = (evicted * each.repeated_bytes) + (cold * each.jumps * jump_bytes);
  const double memory = least_memory + (warps * waste / rates.memory_bytes);

  const double latency = each.latency + (each.misses * (rates.miss + (cold * rates.far_miss))) +
                         (each.instructions * room.spilled * spill_cycles);
  const double far_cache = (each.fetched_bytes / rates.fetched_bytes) + (each.stored_bytes / rates.stored_bytes);
  const double issue = each.instructions / rates.instructions;
  const double near_cache = each.near_cache_cycles / near_accesses_a_cycle;

  // The parts overlap, but not wholly.
  double cycles = 0;
  for (const double part :
       {waves * latency, warps * issue, warps * near_cache, warps * far_cache, memory, blocks * block_cycles})
    cycles = std::hypot(cycles, part);
  return in_seconds(rates, cycles, least_memory);
}

Estimate cpu_estimate(const ir::Target& target, const Launch& launch) {
  constexpr double far_cache_bytes = 2e6;
  constexpr double spill_cost = 0.4;     // in instructions, for each whose operands have no register
  constexpr double exposed_tiles = 0.4;  // of the time to move tiles that outgrow the near cache
  constexpr double followed_rows = 16,
                   jump_bytes = 8;  // the processor fetches ahead along so many, and waits at others
  const Rates& rates = cpu_rates;
  const Usage& each = launch.usage;
  const double blocks = std::ceil(launch.blocks / target.processors);

  const double registers = target.vector_bytes == 64 ? 30 : 14;
  const double wanted = each.live_words * sizeof(float) * launch.threads / target.vector_bytes;
  const double issue =
      each.instructions * (1 + (spill_cost * (1 - (registers / std::max(wanted, registers))))) / rates.instructions;

  const double moved = each.fetched_bytes + each.stored_bytes;
  const double tiles =
      exposed_tiles * miss_rate(launch.shared_bytes, pipeline(target).near_cache_bytes) * each.tile_bytes;
  const double cold = miss_rate(launch.bytes, far_cache_bytes);
  const double jumps = launch.threads > followed_rows ? each.jumps * jump_bytes : 0;
  const double memory = ((moved + tiles) / rates.fetched_bytes) + (cold * (moved + jumps) / rates.memory_bytes);

  // Short blocks overlap one another.
  const double latency = each.latency * each.instructions / (each.instructions + (2 * simd.window));
  return in_seconds(rates, blocks * std::hypot(latency, issue + memory),
                    cold * launch.bytes / target.processors / rates.memory_bytes);
}

}  // namespace

const Pipeline& pipeline(const ir::Target& target) {
  static constexpr Pipeline gpu = {.narrow_latency = 5,
                                   .wide_latency = 10,
                                   .load_latency = 38,
                                   .shuffle_latency = 30,
                                   .barrier_latency = 38,
                                   .branch_latency = 25,
                                   .sector_bytes = 32,
                                   .near_cache_bytes = 128 << 10,
                                   .hoisted_words = 256};
  static constexpr Pipeline cpu = {.narrow_latency = 4,
                                   .wide_latency = 4,
                                   .load_latency = 7,
                                   .shuffle_latency = 3,
                                   .barrier_latency = 6,
                                   .sector_bytes = 64,
                                   .near_cache_bytes = 32 << 10,
                                   .hoisted_words = 1024};
  return target.is_gpu() ? gpu : cpu;
}

Estimate estimate(const ir::Target& target, const Launch& launch) {
  return target.is_gpu() ? gpu_estimate(target, launch) : cpu_estimate(target, launch);
}

int assured_crowd(const ir::Target& target, const Launch& launch) {
  constexpr double few_words = 64;  // half of a busy thread's registers
  const double blocks = std::min(occupancy(target, launch).blocks, std::floor(busy_threads / launch.threads));
  return blocks > 1 && launch.usage.live_words <= few_words ? static_cast<int>(blocks) : 0;
}

}  // namespace abreast::cost
