// A gradient stacks the factors of each step's product, and multiplies the stacks, unless it knows the result to be
// small. Where that shows only once the sizes are known, the steps of a map, and chunks, do better to add the
// products up as they go.
#pragma once

#include <functional>

#include "passes/support/graph.h"

namespace abreast::passes {

/// The small products that sum over the steps of the loops that are `wanted` become states, or a map's outputs.
Program sum_products_in_steps(const Program& program, const std::function<bool(const NodePtr& loop)>& wanted);

// These two follow each other: a product moves into a map over series, and then into the recurrence of each series.

Program sum_products_in_maps(const Program& program);
Program sum_products_in_mapped_loops(const Program& program);

}  // namespace abreast::passes
