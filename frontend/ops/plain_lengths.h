// Keeps short the formulas for lengths that differ from step to step.
//
// A slice's length mentions its operand's more than once, so after a few rounds of slicing and joining no bound can be
// found for it. A kernel then has no room to store such a tensor, and computes each element along every path. So a long
// formula gives way to a symbol, which has the bound that was found while that was still easy. Lengths that the host
// knows keep their formulas, which `settle_clamps` shortens for each plan.
#pragma once

#include "ir/size.h"

namespace abreast::frontend {

/// Each equals its argument.
ir::Size plain_slice_length(const ir::Size& length);
ir::Size plain_joined_length(const ir::Size& length);

}  // namespace abreast::frontend
