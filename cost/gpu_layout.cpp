// A step gets one thread unless it has a reason for more. The reasons are tried in turn: its tensors do not fit in a
// thread's registers; it is a long loop and the steps are few; it has loops to share, and either the device would idle
// or a thread's reads would not coalesce.
#include <algorithm>
#include <optional>
#include <string_view>

#include "cost/figure.h"
#include "cost/layout.h"

namespace abreast::cost {
namespace {

/// The groups that a step may have, beside one thread and a warp.
constexpr int quarter_warp = 8, half_warp = 16, small_block = 64, medium_block = 128, large_block = 256,
              largest_block = 1024;

/// Threads for a multiprocessor: a warp for each of its four schedulers, enough to hide the latency of arithmetic, and
/// all that it holds, which hides that of memory.
constexpr double threads_to_occupy = 128, threads_for_arithmetic = 256, threads_for_memory = 2048;

/// Elements in a tile of which a warp's lanes have four each, and sixteen.
constexpr std::int64_t small_tile = 128, medium_tile = 512;

struct Choice {
  int lanes = 1;
  std::string_view reason;
};

class Chooser {
 public:
  Chooser(const ir::Target& target, double steps, const StepProfile& step)
      : steps_(steps), steps_a_processor_(steps / target.processors), step_(step) {}

  Layout layout(Schedule forced) const {
    const Choice choice = choose();
    Layout layout = {.lanes = obey(forced, choice.lanes), .reason = std::string(choice.reason)};
    layout.threads = block_for(layout.lanes);
    if (layout.lanes == 1 && only_streams()) {
      constexpr int widest_access = 16, most_steps = 4;
      layout.steps_a_thread = std::min(widest_access / step_.widest_element, most_steps);
      layout.threads = large_block;
    }
    if (layout.lanes > 1 && has_long_loop_to_share()) layout.register_limit = largest_shared_tile;
    return layout;
  }

 private:
  Choice choose() const {
    if (const auto lanes = for_matrices()) return {*lanes, "its matrices outgrow one thread's registers"};
    if (const auto lanes = for_tensors()) return {*lanes, "its tensors outgrow one thread's registers"};
    if (has_long_loop_to_share()) return {quarter_warp, "there are few steps, and each is a long loop"};
    return has_work_to_share(step_) ? for_loops() : Choice{1, "a step has little work to share"};
  }

  /// A factorisation works on a row in each lane.
  std::optional<int> for_matrices() const {
    constexpr std::int64_t order_in_registers = 8;
    if (!has_tiles_in_memory(step_) || step_.largest_matrix_order <= order_in_registers) return std::nullopt;
    if (can_pack_warps(medium_tile) && !step_.inverts) return quarter_warp;
    return std::min(round_up(static_cast<double>(step_.largest_matrix_order)), large_block);
  }

  std::optional<int> for_tensors() const {
    const std::int64_t tile = step_.largest_in_memory;
    if (tile <= largest_walked_tile || !worth_a_tile(tile) || !has_work_to_share(step_)) return std::nullopt;
    if (tile > (steps_are_few() ? small_tile : medium_tile)) return medium_block;
    if (!can_pack_warps(small_tile)) return warp;
    // Any matrix here has at most eight rows.
    return step_.largest_matrix_order > 0 ? quarter_warp : half_warp;
  }

  Choice for_loops() const {
    // Combining the lanes of a block takes barriers, which only a long loop repays.
    constexpr double long_loop = 1024, very_long_loop = 4096;
    constexpr double elements_a_lane = 16;  // a whole run of loads
    const double length = step_.longest_spread;
    const double to_fill = (length > long_loop ? threads_for_memory : threads_for_arithmetic) / steps_a_processor_;
    const double to_coalesce = walks_rows(step_) ? std::max<double>(length / elements_a_lane, quarter_warp) : 1;
    const double wanted = std::max(to_fill, to_coalesce);
    if (wanted < quarter_warp) return {1, "there are enough steps to fill the device"};

    const std::string_view reason = to_coalesce > to_fill ? "each step reads long rows" : "there are few steps";
    if (steps_are_few() && length > very_long_loop) return {largest_block, reason};
    if (wanted > small_block && length > long_loop) return {large_block, reason};
    return {wanted > half_warp ? warp : quarter_warp, reason};
  }

  /// Even with the largest block for each, all steps run at once.
  bool steps_are_few() const { return steps_a_processor_ * largest_block <= threads_for_memory; }

  /// Few lanes are seldom idle, but then a warp holds several steps' tiles, and only many steps fill the device.
  bool can_pack_warps(std::int64_t largest_tile) const {
    constexpr double many_steps = 64;
    return step_.largest_in_memory <= largest_tile && steps_a_processor_ > many_steps;
  }

  /// A thread for each step would leave most of the device idle while it worked through large tiles, again and again.
  bool has_long_loop_to_share() const {
    return step_.has_recurrence && step_.largest_in_registers > register_tile / 2 &&
           steps_a_processor_ <= threads_to_occupy;
  }

  /// Then a thread takes several steps, for wider accesses.
  bool only_streams() const {
    constexpr double light_step = 160;      // takes less time than its loads and stores
    constexpr double many_steps = 1 << 16;  // a quarter of them still occupy the device
    return step_.work <= light_step && step_.longest_spread <= 1 && !step_.has_recurrence && steps_ > many_steps;
  }

  /// Small blocks spread a few threads over all multiprocessors, and waste less shared memory.
  int block_for(int lanes) const {
    if (lanes > warp) return lanes;
    if (steps_a_processor_ * lanes <= threads_to_occupy) return warp;
    return has_tiles_in_memory(step_) ? small_block : medium_block;
  }

  static int obey(Schedule forced, int chosen) {
    switch (forced) {
      case Schedule::Automatic: return chosen;
      case Schedule::Thread: return 1;
      case Schedule::Subwarp: return quarter_warp;
      case Schedule::Warp: return warp;
      case Schedule::Block:
      case Schedule::Device: break;
    }
    return std::max(chosen, small_block);
  }

  double steps_, steps_a_processor_;
  const StepProfile& step_;
};

}  // namespace

Layout gpu_layout(const ir::Target& target, double steps, const StepProfile& step, Schedule forced) {
  return Chooser(target, steps, step).layout(forced);
}

}  // namespace abreast::cost
