#pragma once

#include <functional>
#include <span>
#include <vector>

#include "codegen/lower/monoid.h"

namespace abreast::codegen {

/// Several reductions over one range.
struct Fold {
  Size extent;
  std::vector<Combiner> combiners;
  /// The tuples at a position, one for each combiner.
  std::function<std::vector<Tuple>(const Size&)> terms;
  /// Of the terms at one position.
  double cost = 1;
  /// Its sums are entries of matrix products, which hold many accumulators and so are compensated only when long.
  bool is_product = false;
  /// Other work for the same loop. It is given each position once, in runs.
  std::function<void(std::span<const Size>)> beside = nullptr;
};

/// Runs the reductions in one loop, shared among the group's lanes, and gives every lane the results. Reductions with
/// the same terms share an accumulator, so Y^T Y takes only those of one triangle. The order of combination is fixed,
/// and long float sums are compensated.
std::vector<Tuple> fold(Group& group, const Fold& reductions);

}  // namespace abreast::codegen
