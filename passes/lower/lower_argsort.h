#pragma once

#include "ir/assumptions.h"
#include "ir/graph.h"
#include "ir/target.h"

namespace abreast::passes {

/// Writes Argsort as a stable merge sort, or for a short axis as a count of the elements that come before each.
/// It leaves those that codegen is to sort by digits, whose axis is long and yet has positions that fit in an i32.
ir::Program lower_argsort(const ir::Program& program, ir::Assumptions& sizes, const ir::Target& target);

}  // namespace abreast::passes
