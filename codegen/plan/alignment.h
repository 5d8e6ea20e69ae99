// Which leading axes of a node can be a kernel's steps. Two nodes can share a kernel's step when one reads the other
// only at its own position on those axes.
#pragma once

#include <functional>

#include "codegen/plan/routing.h"

namespace abreast::codegen {

/// The number of leading axes along which a stored node's parts can be computed independently.
int parallel_axes(Routing& routing, const ir::Scope& scope, const ir::Node& node);

/// Visits each input of the node with the number of leading axes on which it is read at the node's own position (for
/// a Scatter, that of its patch).
void for_each_aligned_input(const ir::Scope& scope, const ir::Node& node,
                            const std::function<void(const ir::Value& input, int axes)>& visit);

}  // namespace abreast::codegen
