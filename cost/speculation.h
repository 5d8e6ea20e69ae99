// Whether a long recurrence is worth running in chunks from guesses, how it is cut, and what failed attempts may cost.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/target.h"

namespace abreast::cost {

/// No shorter loop repays compiling its step several times.
inline constexpr std::int64_t fewest_speculated_steps = 4096;
/// Each chunk has a copy of the states, and one kernel runs all of its step.
inline constexpr std::int64_t largest_speculated_state = 1024, largest_speculated_step = 1 << 18;
/// More loops side by side than this leave no lanes for chunks.
inline constexpr std::int64_t most_speculated_series = 1024;
/// An inner loop whose length the call's sizes do not tell may take so many steps, and is expected to take so many.
inline constexpr std::int64_t most_inner_steps = 256, usual_inner_steps = 8;

/// For placement, before any plan is made: the steps from which a GPU takes any such loop, and those that a chunk and
/// its warm-up then take in order.
inline constexpr std::int64_t surely_speculated_steps = 1 << 16, usual_chunk_steps = 512;

/// Its numbers are rounded up to a power of two.
struct Recurrence {
  /// Loops side by side.
  double series = 1;
  /// Additions in a step, and the elements of its states.
  double work = 0, state_elements = 0;
  bool has_outputs = false;
  bool is_f64 = true;
};

/// Prices are in steps of the plain loop.
struct Speculation {
  std::int64_t steps_to_pay = 0;
  /// A series is cut into about so many chunks, within these lengths. A length is `skew` past a multiple of `granule`.
  std::int64_t chunks = 0, shortest_chunk = 0, longest_chunk = 0, granule = 1, skew = 0;
  /// The steps of the first warm-up, and the factor by which it grows after an attempt that fails.
  std::int64_t warm_up = 0, growth = 0;
  /// With a shorter warm-up than this, another attempt costs less than tracing a join's rounding far back.
  std::int64_t tracing_warm_up = 0;
  /// If not zero, so many short chunks first find out what warm-up is needed.
  std::int64_t probes = 0;
  /// For each step that the chunks or the probes take together, and for an attempt besides.
  double chunk_price = 0, probe_price = 0, attempt_price = 0;
  /// The part of the plain loop's time after which attempts are given up.
  double budget = 0;
};

/// Nothing if no length would make it pay.
std::optional<Speculation> speculation(const ir::Target& target, const Recurrence& recurrence);

}  // namespace abreast::cost
