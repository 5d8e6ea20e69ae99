// Whether a map keeps each step on one processor, or runs op by op across the device.
#pragma once

#include "ir/target.h"

namespace abreast::cost {

/// Whether the steps are so few and so large that they end sooner op by op.
bool spreads_steps(const ir::Target& target, double steps, double work_a_step);

/// Of the instructions that a step's own lanes take for a product of so many terms.
double saved_by_library(const ir::Target& target, double terms);
/// Whether that makes up for the rest of a map's work going through memory.
bool repays_distribution(double saved, double work);

}  // namespace abreast::cost
