#pragma once

#include "ir/assumptions.h"
#include "ir/graph.h"
#include "ir/target.h"

namespace abreast::passes {

/// Makes constants of the small extents that shape a kernel's code: the orders of matrices that are factored, and the
/// tensors that a loop's step computes and can hold in registers. Each pin costs a compilation for every other size,
/// so lengths, trip counts and batch sizes are left alone.
ir::Program pin_extents(const ir::Program& program, ir::Assumptions& sizes, const ir::Target& target);

}  // namespace abreast::passes
