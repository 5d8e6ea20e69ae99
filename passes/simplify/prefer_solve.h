#pragma once

#include "ir/graph.h"

namespace abreast::passes {

/// Turns the product of an inverse and a matrix, on either side, into a solve, where the inverse has no other use.
ir::Program prefer_solve(const ir::Program& program);
/// For use until loops are merged. A gradient's copy of a recurrence may have fewer uses of an inverse, and if it alone
/// got a solve, its states would no longer be seen to equal the original's.
ir::Program prefer_solve_outside_recurrences(const ir::Program& program);

}  // namespace abreast::passes
