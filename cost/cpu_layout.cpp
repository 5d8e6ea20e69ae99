// The layouts that a CPU offers a step. SIMD lanes either take a step each or all share one. Either way a value may
// span several registers, whose independent instructions hide each other's latency.
#include "cost/figure.h"
#include "cost/layout.h"

namespace abreast::cost {
namespace {

void add_steps_abreast(std::vector<Layout>& layouts, double steps, const StepProfile& step, int native_lanes) {
  constexpr std::int64_t room_in_cache = 1 << 20;
  // Rows of unequal lengths leave lanes idle, and their elements must be gathered.
  if (steps <= 1 || step.ragged_elements > 0)
    layouts.push_back({.threads = 1, .keeps_operands = step.reread_bytes > 0});
  for (const int threads : {native_lanes, 2 * native_lanes, 4 * native_lanes}) {
    if (steps <= (threads == native_lanes ? 1 : threads / 2)) return;
    layouts.push_back(
        {.threads = threads, .keeps_operands = step.reread_bytes > 0 && step.reread_bytes * threads <= room_in_cache});
  }
}

}  // namespace

std::vector<Layout> cpu_layouts(const ir::Target& target, double steps, const StepProfile& step, Schedule forced) {
  const int native_lanes = simd_lanes(target, step.widest_element);
  const bool must_share = forced != Schedule::Automatic && forced != Schedule::Thread;
  std::vector<Layout> layouts;
  if (!must_share) add_steps_abreast(layouts, steps, step, native_lanes);
  if (forced == Schedule::Thread) return layouts;
  for (const int lanes : {native_lanes, 2 * native_lanes, 4 * native_lanes}) {
    if (lanes > most_busy_lanes(step) && !layouts.empty()) break;
    for (const std::int64_t limit : register_limits(step, lanes))
      layouts.push_back({.lanes = lanes, .threads = lanes, .register_limit = limit});
  }
  return layouts;
}

}  // namespace abreast::cost
