#pragma once

#include "ir/assumptions.h"
#include "passes/pipeline.h"

namespace abreast::passes {

/// Runs an outermost loop that may stop long before its last step in rounds of steps, so that its outputs take memory
/// only for the rounds that run.
ir::Program grow_histories(const ir::Program& program, ir::Assumptions& sizes, Context& context);

}  // namespace abreast::passes
