// How a scatter whose elements may meet is shared among processors. Sizes are magnitudes, as in model.h.
#pragma once

#include <cstdint>

#include "ir/literal.h"
#include "ir/target.h"

namespace abreast::cost {

/// In additions, what it costs a CPU to find the step of one element among ragged patches, and to store its place.
inline constexpr std::int64_t search_for_step = 64;

struct ScatterSplit {
  enum class Kind : std::uint8_t {
    None,
    Tables,  // each chunk of about `amount` elements of the patch goes into a table of its own
    Runs,    // each chunk of `amount` elements goes into the result, with one atomic for a run of equal indices
    Owners,  // each of `amount` groups reads all indices, and writes those that fall in its own part of the result
  };
  Kind kind = Kind::None;
  std::int64_t amount = 0;
  int lanes = 1;
  /// A table has so many copies of each entry, among which its lanes are spread.
  int copies = 1;
  /// Such runs are summed before they go into a table, too.
  bool merges_runs = false;
};

struct ScatterProfile {
  DType dtype = f64;
  /// The elements of the result, of the patch, and of the patch's rows, each of which has one index.
  double whole = 1, patch = 1, width = 1;
  /// Of an element and its index.
  double cost = 1;
  /// It adds or takes maxima, and so the order matters only to rounding.
  bool combines = false;
};
ScatterSplit split_scatter(const ir::Target& target, const ScatterProfile& scatter);
/// Whether the lanes of one step share out all the elements of such a scatter, rather than take its rows in turn.
bool adds_atomically_in_step(const ir::Target& target, double rows, double width, int lanes);
/// Whether a patch that a map's steps could add themselves is stored instead, so that it can go into tables.
bool stores_patch_for_tables(const ir::Target& target, double patch, double indices_a_step);

}  // namespace abreast::cost
