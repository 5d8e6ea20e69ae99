#include "cost/layout.h"

#include <algorithm>
#include <bit>

#include "cost/figure.h"

namespace abreast::cost {
namespace {

bool is_bound_by_memory(const Estimate& estimate) {
  constexpr double little_to_gain = 1.2;
  return estimate.seconds <= little_to_gain * estimate.least_seconds;
}

/// Each lane still has many runs of elements to load.
bool keeps_streaming(const StepProfile& step, const Layout& layout) {
  constexpr double elements_a_lane = 64;
  return layout.lanes > 1 && step.longest_spread >= elements_a_lane * layout.lanes;
}

bool is_same_kind(const Layout& a, const Layout& b) {
  return (a.lanes > 1) == (b.lanes > 1) && a.register_limit == b.register_limit;
}

// A wider block compiles more slowly, so each kind widens only while that may help.
bool may_improve_on_cpu(std::span<const Attempt> attempts, const Attempt& best, const Layout& next) {
  constexpr double clearly_worse = 1.2, hopeless = 2;
  const Attempt* last = nullptr;
  for (const Attempt& attempt : attempts) {
    if (!is_same_kind(attempt.layout, next) || attempt.layout.threads == 1) continue;
    if (last != nullptr && attempt.estimate.seconds >= clearly_worse * last->estimate.seconds) return false;
    last = &attempt;
  }
  return last == nullptr || last->estimate.seconds < hopeless * best.estimate.seconds;
}

/// Otherwise its blocks run at once as it is.
bool lacks_shared_memory(const ir::Target& target, std::span<const Attempt> attempts, const Layout& crowded) {
  return std::ranges::any_of(attempts, [&](const Attempt& attempt) {
    const Layout& roomy = attempt.layout;
    return attempt.shared_bytes * roomy.lanes / roomy.threads > shared_budget(target, crowded.crowd);
  });
}

// Time falls and then rises with the lanes. A few lanes may still be worse than one, since they share through memory,
// and a factorisation is another algorithm once each row has a lane. Long rows gain nothing until they fit the cache.
bool may_improve_on_gpu(const StepProfile& step, std::span<const Attempt> attempts, const Attempt& best,
                        const Layout& next) {
  if (next.keeps_operands) return next.lanes == best.layout.lanes && is_same_kind(next, best.layout);
  constexpr int further_lanes = 4;
  constexpr double nearly_best = 1.3;
  const int most_lanes =
      std::max({further_lanes * best.layout.lanes, warp, round_up(static_cast<double>(step.largest_matrix_order))});
  const bool is_promising =
      next.lanes <= most_lanes || attempts.back().estimate.seconds < nearly_best * best.estimate.seconds;
  return keeps_streaming(step, next) || (is_promising && !is_bound_by_memory(best.estimate));
}

}  // namespace

int most_busy_lanes(const StepProfile& step) {
  return round_up(
      std::max(step.longest_spread, static_cast<double>(std::max(step.largest_in_registers, step.largest_in_memory))));
}

// Lanes share out a step's tiles through memory, or each keeps a copy in registers and they share only its loops. Those
// that share one tile index the tiles beside it by their own number, and so cannot keep those.
std::vector<std::int64_t> register_limits(const StepProfile& step, int lanes) {
  if (lanes == 1 || std::max(step.largest_in_registers, step.largest_in_memory) <= largest_shared_tile)
    return {register_tile};
  if (has_tiles_in_memory(step) || step.longest_spread <= 1) return {largest_shared_tile};
  return {register_tile, largest_shared_tile};
}

std::vector<Layout> layouts(const ir::Target& target, double steps, const StepProfile& step, Schedule forced) {
  return (target.is_gpu() ? gpu_layouts : cpu_layouts)(target, steps, step, forced);
}

bool may_improve(const ir::Target& target, const StepProfile& step, std::span<const Attempt> attempts,
                 const Attempt& best, const Layout& next) {
  if (next.crowd > 0) return !is_bound_by_memory(best.estimate) && lacks_shared_memory(target, attempts, next);
  return target.is_gpu() ? may_improve_on_gpu(step, attempts, best, next) : may_improve_on_cpu(attempts, best, next);
}

// A wider layout has costs that estimates miss. On a GPU it has a gain that they miss too: memory is fastest when few
// places are read at once.
bool improves(const ir::Target& target, const StepProfile& step, const Attempt& best, const Attempt& next) {
  constexpr Figure<> margin = {.gpu = 1.01, .cpu = 1.03};
  constexpr double streaming_margin = 0.9;
  const bool streams = target.is_gpu() && is_bound_by_memory(best.estimate) && keeps_streaming(step, next.layout);
  return (streams ? streaming_margin : margin.on(target)) * next.estimate.seconds < best.estimate.seconds;
}

Layout with_staging(const ir::Target& target, Layout layout) {
  constexpr int small_block = 2 * warp;  // waits less at its barriers
  layout.steps_a_thread = 1;
  if (target.is_gpu()) layout.threads = small_block;
  layout.reason += target.is_gpu() ? "; their windows are staged through shared memory"
                                   : "; the rows that their windows share are transposed once";
  return layout;
}

// A block lies within a row, whose length may be as little as a quarter of its magnitude. On a CPU most blocks should
// be whole, since only those need no masks.
Layout by_columns(const ir::Target& target, Layout layout, double row) {
  const double widest = target.is_gpu() ? row / 2 : std::max<double>(row / 8, simd_lanes(target, 4));
  layout.steps_a_thread = 1;
  layout.threads = std::min(layout.threads, static_cast<int>(std::bit_ceil(static_cast<unsigned>(widest))));
  return layout;
}

// SIMD lanes cannot divide, and a row this long fills them.
bool keeps_to_columns(const ir::Target& target, double row) { return !target.is_gpu() && row >= neighbouring_elements; }

bool has_rows_to_share(const ir::Target& target, double rows) {
  constexpr double rows_a_processor = 32;  // of which a magnitude promises a quarter
  return rows >= rows_a_processor * target.processors;
}

bool may_walk_rows(const ir::Target& target, double steps, double row, const StepProfile& step) {
  // The threads that are left must still fill the device, and a row must fill several blocks.
  constexpr Figure<> many_steps = {.gpu = 1 << 20, .cpu = 1 << 14}, shortest_row = {.gpu = 1024, .cpu = 64};
  const bool is_straight = step.longest_spread <= neighbouring_elements && !step.has_recurrence;
  return is_straight && steps > many_steps.on(target) && row >= shortest_row.on(target);
}

std::int64_t grain(double work_a_thread) {
  constexpr double work_a_task = 16384;  // some microseconds, as handing it to another core takes
  return static_cast<std::int64_t>(std::max(1.0, work_a_task / std::max(work_a_thread, 1.0)));
}

}  // namespace abreast::cost
