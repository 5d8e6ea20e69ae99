// SIMD lanes either take a step each or all share one. A step each wastes no lane on scalar work, so it is the rule.
// Either way a value may span several registers, whose independent instructions hide each other's latency.
#include <algorithm>
#include <string_view>

#include "cost/figure.h"
#include "cost/layout.h"

namespace abreast::cost {
namespace {

/// Elements in a loop that repay combining the lanes' results: at all, and many times over.
constexpr double medium_loop = 64, very_long_loop = 1024;
/// Elements in a tile that leave most of the registers free, and half of them.
constexpr std::int64_t tiny_tile = 2, modest_tile = 8;

/// With a lane for each step, most loads would then touch as many cache lines as there are lanes.
bool walks_rows(const StepProfile& step) { return step.accesses_along_step > step.accesses_across_steps; }

/// Lanes that share a step all repeat the work outside its loops, so that must be the smaller part.
bool has_work_to_share(const StepProfile& step) {
  return step.longest_spread > unrolled_extent && step.spreadable_work > step.work - step.spreadable_work;
}

bool holds_at_most(const StepProfile& step, std::int64_t elements) {
  return step.largest_in_registers <= elements && !has_tiles_in_memory(step);
}

bool holds_little(const StepProfile& step) { return holds_at_most(step, largest_walked_tile); }

bool reads_long_rows(const StepProfile& step) {
  constexpr std::int64_t largest_tile_a_lane = 16384;  // one for each lane then outgrows a core's cache
  if (step.largest_in_memory > largest_tile_a_lane) return true;
  // Lanes that share a step all repeat its factorisations, so those must be a small part of it.
  constexpr double shared_part = 0.75;
  const bool factors_little =
      step.largest_matrix_order == 0 || (holds_little(step) && step.spreadable_work > shared_part * step.work);
  return walks_rows(step) && factors_little &&
         step.longest_spread >= (holds_little(step) ? medium_loop : very_long_loop);
}

/// Why the lanes share each step. Empty if they do not.
std::string_view reason_to_share(double steps, int native_lanes, const StepProfile& step) {
  constexpr double least_busy_part = 0.25;
  if (!has_work_to_share(step)) return {};
  if (steps <= least_busy_part * native_lanes) return "there are few steps";
  if (reads_long_rows(step)) return "each step reads long rows";
  const bool loop_is_longer = step.longest_spread > std::max(steps, long_row);
  if (holds_little(step) && loop_is_longer && step.accesses_along_step >= step.accesses_across_steps) {
    return "a step has more work to share than there are steps";
  }
  return {};
}

/// The registers for each value, where there is work for them all.
int registers_abreast(const StepProfile& step) {
  constexpr double short_step = 16;  // has no independent instructions of its own
  const bool is_one_chain = step.work <= short_step || step.has_recurrence;
  if (holds_at_most(step, tiny_tile) && is_one_chain) return 4;
  return holds_at_most(step, modest_tile) ? 2 : 1;
}

int registers_when_shared(const StepProfile& step) {
  if (!holds_at_most(step, tiny_tile)) return 1;
  if (step.longest_spread > very_long_loop) return registers_abreast(step);
  return step.has_recurrence ? 2 : 1;
}

}  // namespace

Layout cpu_layout(const ir::Target& target, double steps, const StepProfile& step, Schedule forced) {
  const int native_lanes = simd_lanes(target, step.widest_element);
  const std::string_view reason = reason_to_share(steps, native_lanes, step);
  if (forced == Schedule::Automatic ? !reason.empty() : forced != Schedule::Thread) {
    const int lanes = native_lanes * registers_when_shared(step);
    // Lanes that share out a tile in memory index the tiles beside it by their own number.
    return {.lanes = lanes,
            .threads = lanes,
            .register_limit = has_tiles_in_memory(step) ? largest_shared_tile : register_tile,
            .reason = std::string(reason)};
  }
  constexpr double many_vectors = 64;  // of steps, so that wider blocks are still enough to share among cores
  const int registers = steps >= many_vectors * native_lanes ? registers_abreast(step) : 1;
  return {.threads = steps == 1 ? 1 : native_lanes * registers, .reason = "steps fill the SIMD lanes"};
}

}  // namespace abreast::cost
