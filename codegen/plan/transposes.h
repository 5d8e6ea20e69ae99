// Elementwise kernels with an operand or a result that lies transposed. Threads that take neighbouring columns would
// each touch a line of their own, so a block takes a tile instead. A GPU turns the tile round in shared memory, and a
// CPU in registers.
#pragma once

#include <optional>

#include "codegen/lower/evaluator.h"
#include "codegen/plan/routing.h"
#include "cost/accesses.h"

namespace abreast::codegen {

/// Tiles over two axes of the steps, one for each block. Their columns lie along the last axis. Neighbouring axes along
/// which every access runs on evenly count as one, such as an image's height and width.
struct TransposedTiles {
  /// The extents that make up each such axis.
  std::vector<Shape> axes;
  /// The one of the rows.
  std::size_t axis = 0;
  cost::TransposedTile tile;
  /// Operands that pass through shared memory. Each step reads the element at its own index.
  std::vector<Memory> staged = {};

  /// The number of tiles along each axis.
  Shape grid() const;
  void visit(Group& group, const Size& block, const Group::Visit& visit_step) const;
};

/// Nothing, unless some access is consecutive along another axis than the last, and tiles pay.
std::optional<TransposedTiles> find_transposed_tiles(Routing& routing, Surroundings& surroundings, const Shape& domain,
                                                     const std::function<void(Evaluator&, const Index&)>& step);

}  // namespace abreast::codegen
