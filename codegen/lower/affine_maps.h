// Composing maps h -> A h + b as accurately as the plain loop applies them.
//
// The rounding of a product of matrices is the same for every stretch of a loop whose A is constant, so it adds up over
// the steps, where the plain loop's roundings mostly cancel. Each entry of A is therefore a sum of two floats.
#pragma once

#include <span>
#include <vector>

#include "codegen/kernel/builder.h"

namespace abreast::codegen {

/// A tuple's parts. They lie in this order, so those that a Prefix node has come first.
struct AffineMap {
  using Entries = std::vector<kernel::Id>;

  /// A by rows, and b. In a scan from the first step, b is the state.
  Entries matrix, offset;
  /// What rounding took from A.
  Entries remainder;
  /// The greatest of the terms whose sum is b. If it dwarfs every state, they cancel, and their roundings do not.
  Entries greatest_term;

  static std::size_t entries(std::size_t order) { return 2 * order * (order + 1); }
  static AffineMap of_tuple(std::span<const kernel::Id> tuple);
  /// One step's map, from the operands of a Prefix node.
  static AffineMap of_step(kernel::Builder& b, std::span<const kernel::Id> operands);
  Entries tuple() const;
};

AffineMap compose(kernel::Builder& b, const AffineMap& earlier, const AffineMap& later);
/// The same where the later is one step, which rounds the state as the plain loop does.
AffineMap append_step(kernel::Builder& b, const AffineMap& earlier, const AffineMap& step);

kernel::Id greatest_magnitude(kernel::Builder& b, std::span<const kernel::Id> values);

}  // namespace abreast::codegen
