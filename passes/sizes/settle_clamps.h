#pragma once

#include "ir/assumptions.h"
#include "ir/graph.h"

namespace abreast::passes {

/// Decides the minima and maxima within intricate sizes as the call does. After many slices of slices, that turns
/// lengths which the planner could prove nothing about into such as n - 100. Lengths short enough to clamp a slice
/// then need plans of their own, so simpler sizes are left alone.
ir::Program settle_clamps(const ir::Program& program, ir::Assumptions& sizes);

}  // namespace abreast::passes
