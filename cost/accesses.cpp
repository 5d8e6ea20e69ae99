#include "cost/accesses.h"

#include <algorithm>
#include <cmath>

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
  if (rows <= short_axis || columns <= short_axis) return std::nullopt;
  // A tile takes as long as if it were full, and the shorter its rows or columns, the more of their lines go unused.
  const auto time = [&](int runs) {
    constexpr double line_bytes = 64;
    const int height = runs * run, width = block / runs;
    const double tiles = std::ceil(rows / height) * std::ceil(columns / width);
    return tiles * block * run * (2 + (line_bytes / element_bytes * ((1.0 / height) + (1.0 / width))));
  };
  const int runs = std::ranges::min({1, 2, 4, block / warp}, {}, time);
  // Without tiles, each element takes a sector of its own, which the cache saves only for a matrix of a tile or less.
  const double untiled = rows * columns <= block * run ? 3 : 6;
  if (time(runs) > untiled * rows * columns) return std::nullopt;
  const int padded_bytes = block / runs * ((runs * run) + 1) * element_bytes;
  return TransposedTile{.run = run,
                        .columns = block / runs,
                        .runs = runs,
                        .threads = block,
                        .most_staged = static_cast<int>(shared_budget(target) / padded_bytes) - 1};
}

}  // namespace abreast::cost
