#pragma once

#include "ir/assumptions.h"
#include "ir/graph.h"
#include "ir/target.h"

namespace abreast::passes {

/// Writes Argsort as a stable merge sort, or for a short axis as a count of the elements that come before each.
ir::Program lower_argsort(const ir::Program& program, ir::Assumptions& sizes, const ir::Target& target);

}  // namespace abreast::passes
