// When a sort goes by digits, and how its rows are then cut up. Sizes given as doubles are magnitudes, as in model.h.
#pragma once

#include <cstdint>

#include "ir/target.h"

namespace abreast::cost {

/// A pass sorts by so many bits, and so a table of the digits fits in a few lines of cache.
inline constexpr int digit_bits = 8, digits = 1 << digit_bits;

/// The shortest axis that is sorted by digits rather than by merging.
std::int64_t shortest_radix_sort(const ir::Target& target, int key_bytes);
/// The keys in one step of a loop from which sorting by digits pays even if the host must then run the steps in turn.
std::int64_t keys_to_serialise_loop(const ir::Target& target);

struct RadixPlan {
  /// The keys of a row that one group takes, and its lanes.
  std::int64_t chunk = 0;
  int lanes = 1;
};
RadixPlan plan_radix_sort(const ir::Target& target, double length, int key_bytes);
/// The lanes that add up the counts of one digit over so many chunks.
int lanes_to_count(const ir::Target& target, double chunks);

}  // namespace abreast::cost
