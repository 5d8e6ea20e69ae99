// Times are in cycles of one processor.
#include "cost/stencils.h"

#include <algorithm>
#include <cmath>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {
namespace {

constexpr Figure<> cycle_seconds = {.gpu = 1 / 1.75e9, .cpu = 1 / 3e9};
constexpr Figure<> launch = {.gpu = 3700, .cpu = 3000};
/// What a step takes however few its elements are.
constexpr Figure<> least_step = {.gpu = 120, .cpu = 20};
/// The instructions that move an element into a tile and out of it, and that find its place in a plain step.
constexpr Figure<> gathering = {.gpu = 40, .cpu = 24}, placing = {.gpu = 12, .cpu = 32};

double instruction_cycles(const ir::Target& target, const Stencil& stencil, double instructions) {
  constexpr double gpu_lanes = 100, issued_at_once = 2.5;
  if (!target.is_gpu()) return instructions / (issued_at_once * simd_lanes(target, stencil.widest));
  return instructions * (stencil.widest > 4 ? std::max(target.f64_slowdown / 4, 1) : 1) / gpu_lanes;
}

/// For bytes of which one processor goes through so many, again and again.
double memory_cycles(const ir::Target& target, double bytes, double footprint) {
  constexpr Figure<> near_bytes = {.gpu = 128 << 10, .cpu = 32 << 10}, far_bytes = {.gpu = 240 << 10, .cpu = 1 << 20};
  constexpr Figure<> near_rate = {.gpu = 64, .cpu = 64}, far_rate = {.gpu = 32, .cpu = 40},
                     rate = {.gpu = 12, .cpu = 6};
  return bytes / (footprint <= near_bytes.on(target)  ? near_rate
                  : footprint <= far_bytes.on(target) ? far_rate
                                                      : rate)
                     .on(target);
}

class Search {
 public:
  Search(const ir::Target& target, const Stencil& stencil) : target_(target), stencil_(stencil) {}

  std::optional<StencilTiles> run() {
    constexpr int longest_round = 4;
    if (stencil_.extents.size() == 1) {
      // About an eighth of the work is repeated.
      constexpr std::int64_t length = 1032, halo = longest_round * widest_reach;
      const std::int64_t rounds = widest_reach / std::max<std::int64_t>(stencil_.reach[0], 1);
      consider({.lengths = {length}, .halos = {halo}, .round = longest_round, .rounds = rounds});
      return best_;
    }
    for (const int round : {longest_round, 2}) {
      for (const std::int64_t rounds : {1, 2, 3, 4, 6, 8, 16}) {
        StencilTiles tiles{.lengths = {}, .halos = {}, .round = round, .rounds = rounds};
        for (const std::int64_t reach : stencil_.reach) tiles.halos.push_back(reach * round * rounds);
        extend(tiles, 1);
      }
    }
    return best_;
  }

 private:
  /// A tile holds its state, each step's but the last, and about one mask and one copy of every other tensor.
  double footprint(const StencilTiles& tiles, double elements) const {
    return elements * (((tiles.round + 1) * stencil_.bytes) + stencil_.other_bytes + 2);
  }

  void extend(StencilTiles& tiles, double elements) {
    constexpr double core_cache = 768 << 10;
    if (footprint(tiles, elements) > (target_.is_gpu() ? static_cast<double>(shared_budget(target_)) : core_cache))
      return;
    const std::size_t axis = tiles.lengths.size();
    if (axis == stencil_.extents.size()) return consider(tiles);
    const bool is_last = axis + 1 == stencil_.extents.size();
    for (const std::int64_t length : {1, 2, 3, 4, 8, 12, 16, 24, 32, 40, 48, 64, 80, 96, 128, 160, 192, 256, 512}) {
      const std::int64_t kept = length - (2 * tiles.halos[axis]);
      // Short rows would be gathered element by element.
      if (kept < 1 || (is_last && length < neighbouring_elements && static_cast<double>(kept) < stencil_.extents[axis]))
        continue;
      // A vector that spans two rows would be too.
      if (is_last && !target_.is_gpu() && length % (2 * simd_lanes(target_, stencil_.widest)) != 0) continue;
      tiles.lengths.push_back(length);
      extend(tiles, elements * static_cast<double>(length));
      tiles.lengths.pop_back();
      if (static_cast<double>(kept) >= stencil_.extents[axis]) break;
    }
  }

  void consider(StencilTiles tiles) {
    double count = 1, elements = 1, whole = 1;
    for (std::size_t axis = 0; axis < tiles.lengths.size(); ++axis) {
      count *= std::ceil(stencil_.extents[axis] / static_cast<double>(tiles.lengths[axis] - (2 * tiles.halos[axis])));
      elements *= static_cast<double>(tiles.lengths[axis]);
      whole *= stencil_.extents[axis];
    }
    const double bytes = elements * ((2 * stencil_.bytes) + stencil_.other_bytes);
    // A GPU's threads meet in the banks of shared memory, and far more so with wide elements.
    const double conflicts = !target_.is_gpu() ? 1 : stencil_.widest > 4 ? 3 : 1.2;
    const double work = elements * (stencil_.work + (3.0 / tiles.round)) * conflicts;
    const double step = least_step.on(target_) +
                        std::max(instruction_cycles(target_, stencil_, work),
                                 memory_cycles(target_, bytes * (1 + (1.0 / tiles.round)), footprint(tiles, elements)));
    const double moving = instruction_cycles(target_, stencil_, elements * gathering.on(target_)) +
                          memory_cycles(target_, bytes, 2 * whole * stencil_.bytes / target_.processors);
    const auto steps = static_cast<double>(tiles.round * tiles.rounds);
    const double cycles = launch.on(target_) + (std::ceil(count / target_.processors) * (moving + (steps * step)));
    tiles.step_seconds = cycles / steps * cycle_seconds.on(target_);
    if (!best_ || tiles.step_seconds < best_->step_seconds) best_ = std::move(tiles);
  }

  const ir::Target& target_;
  const Stencil& stencil_;
  std::optional<StencilTiles> best_;
};

}  // namespace

std::optional<StencilTiles> stencil_tiles(const ir::Target& target, const Stencil& stencil) {
  return Search(target, stencil).run();
}

double plain_stencil_seconds(const ir::Target& target, const Stencil& stencil, bool is_launched) {
  double elements = is_launched ? 1.0 / target.processors : 1;
  for (const double extent : stencil.extents) elements *= extent;
  // One block computes the new state beside the old, and then copies it.
  const double footprint = elements * ((2 * stencil.bytes) + stencil.other_bytes);
  const double passes = is_launched ? 1 : 2;
  const double cycles = std::max(instruction_cycles(target, stencil, elements * (stencil.work + placing.on(target))),
                                 memory_cycles(target, passes * footprint, footprint));
  return (cycles + (is_launched ? launch.on(target) : 4 * least_step.on(target))) * cycle_seconds.on(target);
}

}  // namespace abreast::cost
