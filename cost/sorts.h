// Which way a sort goes, and how its rows are then cut up. Sizes given as doubles are magnitudes, as in model.h.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/literal.h"
#include "ir/target.h"

namespace abreast::cost {

// Networks, which sort a row within a kernel.

/// The code for a longer row would take too long to compile. Its keys take about so many instructions each.
inline constexpr std::int64_t longest_register_sort = 32;
inline constexpr double sorted_key = 32;

/// What holds a key and its position.
std::vector<DType> entry_types(const ir::Target& target, int key_bytes);
/// The entries of a longer row that a lane has in its registers at a time.
int network_run(const ir::Target& target, int key_bytes);
/// The longest row that fits in fast memory.
std::int64_t longest_network_sort(const ir::Target& target, int key_bytes);
/// Whether a network sorts so many rows faster than digits do.
bool sorts_by_network(const ir::Target& target, int key_bytes, double rows, double length);

// Digits.

/// A pass sorts by so many bits, and so a table of the digits fits in a few lines of cache.
inline constexpr int digit_bits = 8, digits = 1 << digit_bits;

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
