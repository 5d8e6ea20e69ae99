#include <algorithm>

#include "cost/model.h"

namespace abreast::cost {
namespace {

std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Each round of blocks costs its loads and its products, whether or not all lanes have a block.
std::int64_t product_time(std::int64_t rows, std::int64_t columns, int lanes, std::int64_t height, std::int64_t width) {
  constexpr std::int64_t load = 3;  // in multiplications
  const std::int64_t rounds = ceil_div(ceil_div(rows, height) * ceil_div(columns, width), lanes);
  return rounds * ((load * (height + width)) + (height * width));
}

}  // namespace

bool lanes_share_each_row(double rows, double length, int lanes) {
  constexpr double elements_a_lane = 8;  // repay combining the lanes' results
  const bool most_lanes_would_idle = 2 * rows < lanes;
  return lanes > 1 && (length >= elements_a_lane * lanes || (most_lanes_would_idle && length >= lanes));
}

bool holds_a_row_a_lane(const ir::Target& target, DType dtype, std::int64_t order, int lanes) {
  constexpr std::int64_t row_bytes = 768;  // three quarters of a thread's registers
  return target.is_gpu() && lanes > 1 && order <= lanes && order * ir::byte_width(dtype) <= row_bytes;
}

bool factors_in_every_lane(std::int64_t elements, double cost) {
  constexpr std::int64_t largest_order = 6;  // up to which the arithmetic takes less than a barrier for each column
  return elements <= largest_order * largest_order && cost <= recompute;
}

// The lane holds its column in registers, and walks it.
bool solves_a_column_a_lane(std::int64_t order) { return order <= largest_walked_tile; }

std::pair<std::int64_t, std::int64_t> product_block(const ir::Target& target, std::int64_t rows, std::int64_t columns,
                                                    int lanes) {
  // SIMD lanes take neighbouring columns, and so many rows give them enough independent sums.
  constexpr std::int64_t simd_rows = 8;
  // The sums of a block must fit in registers: a square, or on the CPU a strip of a product with a vector.
  constexpr std::int64_t side_of_square = 5, length_of_strip = 16;
  if (!target.is_gpu() && lanes > 1) return {std::clamp<std::int64_t>(rows, 1, simd_rows), 1};

  const std::int64_t longest_side = target.is_gpu() || std::min(rows, columns) > 1 ? side_of_square : length_of_strip;
  std::pair<std::int64_t, std::int64_t> best = {1, 1};
  std::int64_t least = INT64_MAX;
  for (std::int64_t height = 1; height <= std::min(rows, longest_side); ++height) {
    for (std::int64_t width = 1; width <= std::min(columns, longest_side); ++width) {
      if (const std::int64_t time = product_time(rows, columns, lanes, height, width); time < least) {
        least = time;
        best = {height, width};
      }
    }
  }
  return best;
}

bool adds_with_neighbours(const ir::Target& target, std::int64_t width) {
  constexpr std::int64_t widest = 8;  // each column costs a register and a shuffle, and saves an atomic add
  return target.is_gpu() && width > 1 && width <= widest;
}

// A CPU stalls on loading a vector that overlaps one just stored, as the neighbouring columns of sliding windows do.
bool adds_column_by_column(const ir::Target& target, std::int64_t width) { return !target.is_gpu() && width > 1; }

}  // namespace abreast::cost
