// The layouts that a GPU offers a step. Estimates choose among them.
#include <algorithm>
#include <array>

#include "cost/figure.h"
#include "cost/layout.h"

namespace abreast::cost {
namespace {

constexpr std::array groups = {1, 4, 8, 16, warp, 64, 128, 256, 1024};

Schedule schedule_of(int lanes) {
  if (lanes == 1) return Schedule::Thread;
  if (lanes == warp) return Schedule::Warp;
  return lanes < warp ? Schedule::Subwarp : Schedule::Block;
}

/// Then a thread takes several steps, for wider accesses.
bool only_streams(double steps, const StepProfile& step) {
  constexpr double light_step = 160;      // takes less time than its loads and stores
  constexpr double many_steps = 1 << 16;  // a quarter of them still occupy the device
  return step.work <= light_step && step.longest_spread <= 1 && !step.has_recurrence && steps > many_steps;
}

Layout layout_of(const ir::Target& target, double steps, const StepProfile& step, int lanes, bool shares_tiles) {
  constexpr int small_block = 64, medium_block = 128, large_block = 256;
  constexpr int widest_access = 16, most_steps = 4;
  if (lanes == 1 && only_streams(steps, step))
    return {.threads = large_block, .steps_a_thread = std::min(widest_access / step.widest_element, most_steps)};

  // Small blocks spread a few threads over all multiprocessors, and waste less shared memory.
  constexpr double warp_for_each_scheduler = 4 * warp;
  const bool threads_are_few = steps * lanes <= warp_for_each_scheduler * target.processors;
  const int block = shares_tiles || has_tiles_in_memory(step) ? small_block : medium_block;
  return {.lanes = lanes,
          .threads = lanes > warp || threads_are_few ? std::max(lanes, warp) : block,
          .register_limit = shares_tiles ? largest_shared_tile : register_tile};
}

}  // namespace

std::vector<Layout> gpu_layouts(const ir::Target& target, double steps, const StepProfile& step, Schedule forced) {
  const std::int64_t largest_tile = std::max(step.largest_in_registers, step.largest_in_memory);
  const int most_busy_lanes = round_up(std::max(step.longest_spread, static_cast<double>(largest_tile)));
  std::vector<Layout> layouts;
  for (const int lanes : groups) {
    if (forced != Schedule::Automatic && schedule_of(lanes) != forced) continue;
    if (lanes > most_busy_lanes && !layouts.empty()) break;
    // Lanes share out a step's tiles through memory, or each keeps a copy in registers and they share only its loops.
    // Those that share one tile index the tiles beside it by their own number, and so cannot keep those.
    const bool may_share = lanes > 1 && largest_tile > largest_shared_tile;
    const bool may_keep = !may_share || (!has_tiles_in_memory(step) && step.longest_spread > 1);
    if (may_keep) layouts.push_back(layout_of(target, steps, step, lanes, false));
    if (may_share) layouts.push_back(layout_of(target, steps, step, lanes, true));
  }
  if (layouts.size() == 1) layouts[0].reason = "a step has little work to share";
  return layouts;
}

}  // namespace abreast::cost
