// A machine as estimates see it, what a kernel asks of it, and how long that takes.
//
// A processor is a GPU's multiprocessor or a CPU's core. A warp is the threads that run in lock step: 32 on a GPU, and
// on the CPU a whole block. The near cache is a processor's own, and the far cache is the last before memory.
#pragma once

#include <array>

#include "ir/target.h"

namespace abreast::cost {

/// What turns a kernel's instructions into a Usage. Times are in cycles.
struct Pipeline {
  /// Until the result can be used.
  double narrow_latency = 0, wide_latency = 0, load_latency = 0;
  double shuffle_latency = 0, barrier_latency = 0, branch_latency = 0;
  /// What misses the near cache moves in sectors.
  int sector_bytes = 0;
  double near_cache_bytes = 0;
  /// How many words the back end loads ahead of a loop, sooner than load them in each trip.
  int hoisted_words = 0;
};
const Pipeline& pipeline(const ir::Target& target);

/// On a GPU, in instructions on 32-bit floats.
inline constexpr double integer_cost = 2;
/// The cost of exp, which is the cheapest function that has a branch.
inline constexpr double branching_function = 20;
/// So many threads on a GPU's processor hide one another's waits, and still have 128 registers each.
inline constexpr int busy_threads = 512;
/// What a GPU takes of its shared memory for each block, beside what the block asks for.
inline constexpr std::int64_t reserved_shared_bytes = 1024;

/// What a CPU's instructions cost beside one on a whole vector, and how far it looks past one that waits.
inline constexpr struct {
  double scalar = 0.6, scalar_division = 4, access = 0.75, gathered_lane = 1.25, transposing = 1.9;
  double window = 192;
  /// In cycles.
  double division_latency = 20, gather_latency = 12;
} simd;

/// What one warp does from its start to its end.
struct Usage {
  double instructions = 0, near_cache_cycles = 0;
  /// Its cycles alone on a processor if no load missed the near cache, and how often it waits for one that does. On a
  /// CPU, only the cycles of its dependent instructions.
  double latency = 0, misses = 0;
  /// The bytes that it needs from the far cache, and those that it stores.
  double fetched_bytes = 0, stored_bytes = 0;
  /// The bytes that it alone reads, and several times, and those of all the reads after the first.
  double reread_bytes = 0, repeated_bytes = 0;
  /// The gaps between the pieces of a large buffer that one trip of a loop touches, summed over the trips that miss.
  double jumps = 0;
  /// On a CPU, the bytes that it moves to and from its tiles.
  double tile_bytes = 0;
  /// Of 32 bits, for each thread.
  double live_words = 0;
};

struct Launch {
  Usage usage;
  double blocks = 0, threads = 0, shared_bytes = 0;
  /// Of its operands and results.
  double bytes = 0;
  /// The blocks among which a processor's registers must be enough.
  double crowd = 1;
};

/// A plan serves sizes from a quarter of their magnitudes upwards, and a kernel's time is far from smooth in them. So
/// layouts are compared at three, which like most sizes are no multiples of a tile.
inline constexpr std::array parts_of_magnitude = {0.33, 0.53, 0.83};
/// A size that equals its magnitude leaves no part of a tile over. From this one up, it has plans of its own.
inline constexpr double least_round_size = 1024;

struct Estimate {
  double seconds = 0;
  /// The time that no layout can save: to start the kernel, and to move its operands and results once.
  double least_seconds = 0;
};
Estimate estimate(const ir::Target& target, const Launch& launch);
/// The blocks that a GPU's processor has room for at once, with registers to spare, or 0 if that is only one. Unless it
/// is told so, the assembler may take a few registers too many, and halve them.
int assured_crowd(const ir::Target& target, const Launch& launch);

}  // namespace abreast::cost
