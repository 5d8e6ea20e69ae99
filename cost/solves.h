// How the lanes of a group share a triangular solve. Sizes given as doubles are magnitudes, as in model.h.
#pragma once

#include <cstdint>

#include "ir/target.h"

namespace abreast::cost {

enum class Substitution : std::uint8_t {
  Together,   // all lanes subtract one row from the others, in memory
  ByRows,     // a warp's lanes hold the rows in registers, which needs constant extents
  ByColumns,  // each lane takes columns of its own
};
Substitution substitution(const ir::Target& target, double order, double columns, bool is_constant, int lanes);

/// From so many right sides, a solve up to that order gives each a step of its own.
std::int64_t many_right_sides(const ir::Target& target);
std::int64_t largest_mapped_solve(const ir::Target& target);

}  // namespace abreast::cost
