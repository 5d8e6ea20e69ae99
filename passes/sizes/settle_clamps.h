#pragma once

#include "ir/assumptions.h"
#include "ir/graph.h"

namespace abreast::passes {

/// After many slices of slices, decides their minima and maxima as the call does. That turns lengths which the planner
/// could prove nothing about into such as n - 100. Lengths short enough to clamp a slice then need plans of their own,
/// so programs with simpler sizes are left alone.
ir::Program settle_clamps(const ir::Program& program, ir::Assumptions& sizes);

}  // namespace abreast::passes
