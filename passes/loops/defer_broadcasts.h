#pragma once

#include "ir/assumptions.h"
#include "ir/graph.h"

namespace abreast::passes {

/// Where a reduction reads a map's large output that is made by broadcasting smaller values, as the gradient of a
/// tensor that all steps share is, the map yields only those, and the reduction computes its terms from them.
ir::Program defer_broadcasts(const ir::Program& program, ir::Assumptions& sizes);

}  // namespace abreast::passes
