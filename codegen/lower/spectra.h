// The singular value decomposition, and what it shares with symmetric eigenproblems.
#pragma once

#include <functional>
#include <vector>

#include "codegen/lower/linalg.h"

namespace abreast::codegen {

std::vector<Tile> factor_svd(Group& group, const MatrixSource& source, bool with_vectors);

using Entries = std::function<Id(const Size&)>;

/// The place of value j among `count` in a stable ascending order, with NaN as infinity.
Size rank_among(Group& group, const Size& count, const Entries& value_at, const Size& j);
/// 1 or -1, as the first entry of greatest magnitude.
Id sign_of_largest(Group& group, const Size& count, const Entries& entry);

/// The greatest normal power of two up to a magnitude, or the least there is. It is infinite unless that is finite.
Id power_of_two_below(Builder& b, Id magnitude);
/// Divides the matrix by that power for its largest entry, so that no square overflows, and gives the power.
Id normalise(Group& group, Tile& a);

}  // namespace abreast::codegen
