#pragma once

#include "ir/assumptions.h"
#include "passes/pipeline.h"

namespace abreast::passes {

/// Takes out of a loop the indexed adds whose lengths differ from step to step, such as those in the gradient of a map
/// over the rows of a sparse matrix, and does them for many steps at once.
ir::Program batch_ragged_adds(const ir::Program& program, ir::Assumptions& sizes, Context& context);

}  // namespace abreast::passes
