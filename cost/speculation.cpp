// A GPU has lanes to spare, so an attempt takes as long as one chunk and its warm-up, and many can be afforded. On a
// CPU an attempt takes a good part of the plain loop's time, so a few short chunks go first.
#include "cost/speculation.h"

#include <algorithm>
#include <cmath>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {
namespace {

/// With the error of the prices, a loop that never forgets then loses less than a quarter.
constexpr double budget = 0.125;

/// The first attempt is always made, so it must fit in the budget, or nearly.
std::int64_t steps_to_afford(double first_price) {
  constexpr double most_for_first = 0.2;
  return std::max<std::int64_t>(fewest_speculated_steps, std::llround(first_price / most_for_first));
}

std::optional<Speculation> on_gpu(const ir::Target& target, const Recurrence& loop) {
  // A step that one thread cannot hold is shared by a warp or a block, in the plain loop too.
  constexpr double work_of_a_thread = 2048, work_of_a_warp = 16384, block = 4 * warp;
  const bool fits_thread = loop.work <= work_of_a_thread && loop.state_elements <= register_tile;
  const double lanes = fits_thread ? 1 : loop.work <= work_of_a_warp ? warp : block;
  // With a warp or two for each scheduler, a step takes hardly longer than it does alone.
  const double chunks = (fits_thread ? 1 : 2) * block * target.processors / lanes / loop.series;
  constexpr double fewest_chunks = 16;
  if (chunks < fewest_chunks) return std::nullopt;

  constexpr double attempt_nanoseconds = 60e3, bare_step = 20, shared_step = 500, addition = 0.7;
  const double step_nanoseconds = (fits_thread ? bare_step : shared_step) + (addition * loop.work / lanes);
  const double attempt = attempt_nanoseconds / step_nanoseconds;
  // A warm-up that is shorter than the launches around it saves little.
  constexpr double shortest_warm_up = 96, longest_warm_up = 1024, shortest_chunk = 32, granule = 16;
  const double warm_up = granule * std::round(std::clamp(attempt, shortest_warm_up, longest_warm_up) / granule);
  // Each lane waits for reads of its own. Where units for f64 are scarce, a multiprocessor's schedulers share them.
  constexpr double in_company = 1.25, scattered_reads = 60, slowdown_of_own_units = 16;
  const double price = std::max(in_company + (scattered_reads / step_nanoseconds),
                                loop.is_f64 ? target.f64_slowdown / slowdown_of_own_units : 1);
  // All joins wait for the one that is traced, over hundreds of steps that are each several times as dear.
  constexpr std::int64_t tracing_warm_up = 512;
  return Speculation{.steps_to_pay = steps_to_afford(attempt + (price * (warm_up + shortest_chunk))),
                     .chunks = std::llround(chunks),
                     .shortest_chunk = std::llround(shortest_chunk),
                     .longest_chunk = INT32_MAX,
                     .granule = std::llround(granule),
                     .warm_up = std::llround(warm_up),
                     .growth = 2,
                     .tracing_warm_up = tracing_warm_up,
                     .chunk_price = price,
                     .attempt_price = attempt,
                     .budget = budget};
}

std::optional<Speculation> on_cpu(const ir::Target& target, const Recurrence& loop) {
  // A loop by itself gives the same bits with any number of threads, so it is cut for a small machine.
  constexpr double assumed_cores = 2, vector_step = 2.3, work_of_a_lane = 4096;
  const double cores = loop.series > 1 ? target.processors : assumed_cores;
  const double lanes =
      loop.work > work_of_a_lane ? 1 : simd_lanes(target, loop.is_f64 ? sizeof(double) : sizeof(float));
  // The steps that a core takes in the time of one by itself. Series side by side have some of that gain already.
  const double of_core = std::max(lanes / vector_step, 1.0);
  const double of_plain = std::max(std::min(loop.series, lanes * cores) * of_core / lanes, 1.0);
  constexpr double one_pass = 1.25, two_passes = 2.25, least_gain = 1.4;
  if (of_core * cores < least_gain * of_plain * (loop.has_outputs ? two_passes : one_pass)) return std::nullopt;

  // Rows that lie an odd number of cache lines apart do not evict each other.
  constexpr std::int64_t all_chunks = 128, probes = 16, warm_up = 32, granule = 16, skew = 8;
  const std::int64_t chunks = std::max<std::int64_t>(std::llround(all_chunks / loop.series), probes);
  constexpr double attempt_additions = 16384, bare_step = 8, checked_steps = 16;
  const double probe_price = probes * of_plain / of_core;
  const double attempt = (attempt_additions / (bare_step + loop.work)) + (probe_price * checked_steps);
  constexpr double usual_probes = 16 * warm_up;  // the steps of all that it takes to reach a usual warm-up
  return Speculation{.steps_to_pay = steps_to_afford(attempt + (probe_price * usual_probes)),
                     .chunks = chunks,
                     .shortest_chunk = 256,
                     .longest_chunk = 16384,
                     .granule = granule,
                     .skew = skew,
                     .warm_up = warm_up,
                     .growth = 2,
                     .probes = probes,
                     .chunk_price = static_cast<double>(chunks) * of_plain / (of_core * cores),
                     .probe_price = probe_price,
                     .attempt_price = attempt,
                     .budget = budget};
}

}  // namespace

std::optional<Speculation> speculation(const ir::Target& target, const Recurrence& recurrence) {
  return target.is_gpu() ? on_gpu(target, recurrence) : on_cpu(target, recurrence);
}

}  // namespace abreast::cost
