// Times are the cycles that one row takes.
#include "cost/solves.h"

#include <algorithm>
#include <cmath>

#include "cost/figure.h"
#include "cost/model.h"

namespace abreast::cost {

Substitution substitution(const ir::Target& target, double order, double columns, bool is_constant, int lanes) {
  // A product that is subtracted from a register, and from an element in memory, which waits for the one before.
  constexpr Figure<> in_register = {.gpu = 6, .cpu = 1}, in_memory = {.gpu = 40, .cpu = 3};
  constexpr Figure<> barriers_and_division = {.gpu = 300, .cpu = 20};
  constexpr double shuffle = 60, most_registers = 16;

  // A column reads the triangle again, and so one alone is not worth it: its entries may be dear.
  const double by_columns = columns > 1 ? std::ceil(columns / lanes) * order / 2 * in_register.on(target) : INFINITY;
  const double together =
      barriers_and_division.on(target) + (std::ceil(order / 2 * columns / lanes) * in_memory.on(target));
  const double registers = std::ceil(order / std::min(lanes, warp)) * columns;
  const bool fits = target.is_gpu() && lanes > 1 && is_constant && registers <= most_registers;
  const double by_rows = fits ? shuffle + (registers * in_register.gpu) : INFINITY;
  if (by_rows <= std::min(by_columns, together)) return Substitution::ByRows;
  return by_columns < together ? Substitution::ByColumns : Substitution::Together;
}

// They would take a GPU's largest block several turns, or repay a CPU's second kernel.
std::int64_t many_right_sides(const ir::Target& target) { return Figure<int>{.gpu = 4096, .cpu = 1024}.on(target); }

// A library blocks larger ones for its registers.
std::int64_t largest_mapped_solve(const ir::Target& target) { return Figure<int>{.gpu = 32, .cpu = 24}.on(target); }

}  // namespace abreast::cost
