// The product of two matrices by a whole block of lanes.
//
// Each lane holds the sums of a small block of entries in registers, so that one load serves a row or a column of them.
// Where entries are too few for that, neighbouring lanes share out each block's terms and then add up their sums by
// shuffles, in a fixed order. On the CPU the same code is a register-blocked microkernel.
#pragma once

#include <functional>
#include <optional>

#include "codegen/lower/group.h"
#include "cost/products.h"

namespace abreast::codegen {

/// A matrix whose second axis is summed over. So the right factor of a product is given transposed.
struct Factor {
  DType dtype = f64;
  Shape shape;
  Group::Element element;
  /// Where the elements lie, if they are stored.
  std::optional<Memory> memory = std::nullopt;
};

/// What is stored of each entry.
struct Finish {
  std::function<Id(const Index&, Id sum)> value;
  double cost = 0;
};

cost::FactorLayout layout_of(Group& group, const Factor& factor);
/// A copy in fast memory, with its neighbours where `run` says, if the group has room to spare.
std::optional<Tile> packed(Group& group, const Factor& factor, cost::FactorLayout::Run run);

/// Sets a tile in memory to the product of `left` and the transpose of `right`, and makes it visible to the group.
void multiply(Group& group, Factor left, Factor right, Tile result, const Finish& finish);

}  // namespace abreast::codegen
