// A gradient stacks the factors of each step's product, and multiplies the stacks, unless it knows the result to be
// small. Where that shows only once the sizes are known, chunks do better to add the products up as they go.
#pragma once

#include <functional>

#include "passes/support/graph.h"

namespace abreast::passes {

/// Makes states of the small products that sum over the steps of the loops that are `wanted`.
Program sum_products_in_steps(const Program& program, const std::function<bool(const NodePtr& loop)>& wanted);

}  // namespace abreast::passes
