#pragma once

#include "ir/assumptions.h"
#include "ir/graph.h"
#include "ir/target.h"

namespace abreast::passes {

/// Makes one large product of those that a map gives: x[t] @ U with a U that does not vary, and the sum over t of
/// a[t] @ b[t].
ir::Program join_products(const ir::Program& program, ir::Assumptions& sizes, const ir::Target& target);

}  // namespace abreast::passes
