// Updates and scatters, seen as one kind of op: a patch combined into some places of a tensor.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace abreast::codegen {

bool is_write(const ir::Value& value);
/// For each axis of the written tensor, the position of every element of the patch along it.
ir::Values places_written(const ir::Value& write);
/// The op that makes the write, given those places.
ir::op::Scatter scatter_for(const ir::Value& write);
/// The positions in a tensor that these positions in its view stand for. All are tensors of this shape.
ir::Values apply_to_positions(const std::vector<ir::AxisMap>& view, const ir::Values& positions,
                              const ir::Shape& shape);

/// The patch, and then a scatter's indices or an update's offsets.
ir::Values arguments_of(const ir::Value& write);
/// Makes the write to each item of a batch, given its arguments for each.
ir::Value write_in_batch(const ir::Node& write, const ir::Value& batch, std::span<const ir::Value> arguments);

}  // namespace abreast::codegen
