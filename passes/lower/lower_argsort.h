#pragma once

#include "ir/assumptions.h"
#include "ir/graph.h"
#include "ir/target.h"

namespace abreast::passes {

/// Writes Argsort as a stable merge sort, unless codegen can sort it faster: by a network, if its rows fit in fast
/// memory, or else by digits, in kernels of its own.
ir::Program lower_argsort(const ir::Program& program, ir::Assumptions& sizes, const ir::Target& target);

}  // namespace abreast::passes
