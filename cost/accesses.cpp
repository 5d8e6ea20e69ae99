#include "cost/accesses.h"

#include <algorithm>

#include "cost/figure.h"

namespace abreast::cost {

bool may_tile_transposes(const ir::Target& target, double steps, const StepProfile& step) {
  // With fewer, a GPU's threads no longer fill it, and a CPU has the operands in its first cache.
  constexpr Figure<> many_steps = {.gpu = 1 << 20, .cpu = 1 << 12};
  constexpr double dear_step = 128;  // hides its loads however they lie, and is too long to copy for each row of a run
  return steps > many_steps.on(target) && step.divides && step.work <= dear_step;
}

std::optional<TransposedTile> transposed_tile(const ir::Target& target, double rows, double columns,
                                              int element_bytes) {
  if (!target.is_gpu()) {
    constexpr double shortest_axis = 2 * neighbouring_elements;
    constexpr int runs = 2;
    if (std::min(rows, columns) < shortest_axis) return std::nullopt;
    const int lanes = simd_lanes(target, element_bytes);  // a square is transposed in registers
    return TransposedTile{.run = lanes, .columns = lanes, .runs = runs, .threads = lanes};
  }
  constexpr int block = 256, run = 8;  // so many loads in flight for each thread keep the memory busy
  constexpr double fewest_tiles = 8;
  if (rows <= short_axis || columns < warp || rows * columns < fewest_tiles * block * run) return std::nullopt;
  const int runs = std::min(round_up(rows / run), block / warp);
  const int padded_bytes = block / runs * ((runs * run) + 1) * element_bytes;
  return TransposedTile{.run = run,
                        .columns = block / runs,
                        .runs = runs,
                        .threads = block,
                        .most_staged = static_cast<int>(shared_budget(target) / padded_bytes) - 1};
}

}  // namespace abreast::cost
