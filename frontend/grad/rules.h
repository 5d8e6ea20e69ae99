// The derivatives of the ops that have no regions.
//
// Each op has a forward rule. Only the linear ops, and the scalar ones, have a reverse rule of their own: that of any
// other op is found by running those backwards over what its forward rule builds.
#pragma once

#include <vector>

#include "frontend/grad/common.h"
#include "frontend/grad/cotangent.h"

namespace abreast::autodiff {

/// The tangents of the node's results from those of its operands, of which at least one is not empty.
Values push_forward(const NodePtr& node, const Values& tangents);
Values push_through_linalg(const NodePtr& node, const Values& tangents);

/// Adds to the cotangent of each active operand what it gets from those of the node's results.
void pull_back(const NodePtr& node, const std::vector<Cotangent>& results, const Activity& activity,
               Cotangents& operands);

/// The last k results of an affine prefix: h = A h + b from zero. Empty entries of b are zeros.
Values linear_recurrence(Values matrix, const Values& b);

}  // namespace abreast::autodiff
