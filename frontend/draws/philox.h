// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), written with integer ops so that every back end has it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "abreast/expr.h"

namespace abreast::frontend {

/// u32 tensors that broadcast together, least significant first.
using PhiloxBlock = std::array<Expr, 4>;
using PhiloxKey = std::array<Expr, 2>;

PhiloxBlock philox(PhiloxBlock counter, PhiloxKey key);

/// The block for a point with any number of 64-bit integer coordinates. The last two are the counter. Those before
/// them are hashed into the key from the first on, so a loop over a later coordinate does not repeat that work.
PhiloxBlock philox_at(PhiloxKey key, const std::vector<Expr>& coordinates);

/// The key of one draw of a stream.
PhiloxKey key_of_draw(const Expr& seed, const Expr& counter, std::int64_t draw);

}  // namespace abreast::frontend
