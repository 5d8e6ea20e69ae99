#pragma once

#include "ir/assumptions.h"
#include "passes/pipeline.h"

namespace abreast::passes {

/// A kernel's memory cannot grow. So within another loop, the gradient of a loop with `until` would have room for a
/// history of all `n_steps`. Where that is much, this first runs the loops to count their steps, and bounds it by that.
ir::Program bound_histories(const ir::Program& program, ir::Assumptions& sizes, Context& context);

}  // namespace abreast::passes
