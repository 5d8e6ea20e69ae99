#pragma once

#include "ir/graph.h"

namespace abreast::passes {

/// Removes StopGradient and the terms of `zero_with_slope`, which mean nothing once gradients are taken.
ir::Program drop_stop_gradient(const ir::Program& program);

}  // namespace abreast::passes
