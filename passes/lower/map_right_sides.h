#pragma once

#include "ir/assumptions.h"
#include "ir/graph.h"
#include "ir/target.h"

namespace abreast::passes {

/// A solve is one step's work, however many right sides it has. Where they are many and the matrix is small, this makes
/// them the steps of a map. The factorisation stays outside it.
ir::Program map_right_sides(const ir::Program& program, ir::Assumptions& sizes, const ir::Target& target);

}  // namespace abreast::passes
