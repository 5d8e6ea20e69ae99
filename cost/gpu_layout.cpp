// The layouts that a GPU offers a step. Estimates choose among them.
#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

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

/// A block for each step, and as many at once as hide one another's waits, however large their tiles are.
std::vector<Layout> crowded_layouts(const ir::Target& target, double steps, const std::vector<Layout>& roomy) {
  const double steps_a_processor = std::ceil(steps / target.processors);
  std::vector<Layout> layouts;
  for (Layout layout : roomy) {
    layout.threads = layout.lanes;
    layout.crowd = static_cast<int>(std::min(static_cast<double>(busy_threads) / layout.lanes, steps_a_processor));
    if (layout.lanes >= warp && layout.crowd > 1 && !layout.keeps_operands) layouts.push_back(layout);
  }
  return layouts;
}

}  // namespace

std::vector<Layout> gpu_layouts(const ir::Target& target, double steps, const StepProfile& step, Schedule forced) {
  // A recurrence's lanes may have nothing to share, and still spread a few series over more multiprocessors.
  const bool are_few = step.has_recurrence && steps <= warp * target.processors;
  const int most_lanes = std::max(most_busy_lanes(step), are_few ? groups[1] : 1);
  std::vector<Layout> layouts;
  for (const int lanes : groups) {
    if (forced != Schedule::Automatic && schedule_of(lanes) != forced) continue;
    if (lanes > most_lanes && !layouts.empty()) break;
    for (const std::int64_t limit : register_limits(step, lanes))
      layouts.push_back(layout_of(target, steps, step, lanes, limit == largest_shared_tile));
  }
  for (Layout layout : std::vector(layouts)) {
    layout.keeps_operands = true;
    if (layout.lanes > 1 && step.reread_bytes > 0) layouts.push_back(layout);
  }
  if (has_tiles_in_memory(step))
    std::ranges::copy(crowded_layouts(target, steps, layouts), std::back_inserter(layouts));
  return layouts;
}

}  // namespace abreast::cost
