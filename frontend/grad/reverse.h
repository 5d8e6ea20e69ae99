// Reverse mode: a sweep over each scope from its last node to its first.
#pragma once

#include <vector>

#include "frontend/grad/common.h"
#include "frontend/grad/cotangent.h"
#include "ir/scope.h"

namespace abreast::autodiff {

/// The cotangent of each variable, given one for each output.
Values reverse_mode(const Values& outputs, const Values& variables, const Values& cotangents);

/// Turns the cotangents of the scope's nodes into those of the values that it captures, and of its Params.
void sweep(const ir::Scope& scope, const Activity& activity, Cotangents& cotangents);

// As `pull_back`, for the ops with regions.
void pull_back_cond(const NodePtr& node, const std::vector<ir::Scope>& branches, const std::vector<Cotangent>& results,
                    const Activity& activity, Cotangents& outer);
void pull_back_loop(const NodePtr& node, const ir::Scope& step, std::vector<Cotangent> results,
                    const Activity& activity, Cotangents& outer);

}  // namespace abreast::autodiff
