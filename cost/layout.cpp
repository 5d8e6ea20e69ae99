#include "cost/layout.h"

#include <algorithm>
#include <bit>

#include "cost/figure.h"

namespace abreast::cost {

Layout choose_layout(const ir::Target& target, double steps, const StepProfile& step, Schedule forced) {
  Layout layout = target.is_gpu() ? gpu_layout(target, steps, step, forced) : cpu_layout(target, steps, step, forced);
  if (forced != Schedule::Automatic) layout.reason = "the schedule was forced";
  // Lanes that share out a tile in memory index the tiles beside it by their own number.
  if (layout.lanes > 1 && has_tiles_in_memory(step)) layout.register_limit = largest_shared_tile;
  return layout;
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
