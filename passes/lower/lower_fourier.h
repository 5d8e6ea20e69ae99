#pragma once

#include "ir/assumptions.h"
#include "ir/graph.h"
#include "passes/pipeline.h"

namespace abreast::passes {

/// Turns each Fourier transform that a library would not suit into maps, so that it can stay in a loop's kernel.
ir::Program lower_fourier(const ir::Program& program, ir::Assumptions& sizes, Context& context);

}  // namespace abreast::passes
