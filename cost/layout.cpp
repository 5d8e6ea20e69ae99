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

}  // namespace

std::vector<Layout> layouts(const ir::Target& target, double steps, const StepProfile& step, Schedule forced) {
  return target.is_gpu() ? gpu_layouts(target, steps, step, forced)
                         : std::vector{cpu_layout(target, steps, step, forced)};
}

// Time falls and then rises with the lanes. A few lanes may still be worse than one, since they share through memory,
// and a factorisation is another algorithm once each row has a lane. Long rows gain nothing until they fit the cache.
bool may_improve(const StepProfile& step, const Layout& best, const Estimate& estimate, const Layout& next) {
  constexpr int further_lanes = 4;
  const int most_lanes =
      std::max({further_lanes * best.lanes, warp, round_up(static_cast<double>(step.largest_matrix_order))});
  return keeps_streaming(step, next) || (next.lanes <= most_lanes && !is_bound_by_memory(estimate));
}

// A wider layout has costs that estimates miss. It has a gain that they miss too: memory is fastest when few places are
// read at once.
bool improves(const StepProfile& step, const Estimate& best, const Layout& next, const Estimate& estimate) {
  constexpr double margin = 1.03, streaming_margin = 0.9;
  const bool streams = is_bound_by_memory(best) && keeps_streaming(step, next);
  return (streams ? streaming_margin : margin) * estimate.seconds < best.seconds;
}

Layout with_staging(const ir::Target& target, Layout layout) {
  constexpr int small_block = 2 * warp;  // waits less at its barriers
  layout.steps_a_thread = 1;
  if (target.is_gpu()) layout.threads = small_block;
  layout.reason += target.is_gpu() ? "; their windows are staged through shared memory"
                                   : "; the rows that their windows share are transposed once";
  return layout;
}

// A block lies within a row, whose length may be as little as a quarter of its magnitude.
Layout by_columns(Layout layout, double row) {
  layout.steps_a_thread = 1;
  layout.threads = std::min(layout.threads, static_cast<int>(std::bit_ceil(static_cast<unsigned>(row / 2))));
  return layout;
}

// SIMD lanes cannot divide, and a row this long fills them.
bool keeps_to_columns(const ir::Target& target, double row) { return !target.is_gpu() && row >= neighbouring_elements; }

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
