#pragma once

#include <algorithm>
#include <bit>

#include "ir/target.h"

namespace abreast::cost {

/// A number of the model that differs between the kinds of target.
template <class Number = double>
struct Figure {
  Number gpu, cpu;
  constexpr Number on(const ir::Target& target) const { return target.is_gpu() ? gpu : cpu; }
};

/// The power of two that is at least `count`.
inline int round_up(double count) {
  constexpr double most = 1e6;
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::clamp(count, 1.0, most))));
}

/// Masks and indices take 32 bits a lane, so narrower elements give no more lanes.
inline int simd_lanes(const ir::Target& target, int element_bytes) {
  return target.vector_bytes / std::max(element_bytes, 4);
}

}  // namespace abreast::cost
