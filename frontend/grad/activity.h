#pragma once

#include <unordered_set>

#include "frontend/grad/common.h"

namespace abreast::autodiff {

/// The values that lie on a differentiable path from some variable to some output. Each result of a loop or a cond,
/// and each state, counts for itself, so a state that the outputs ignore costs nothing and leaks no NaN.
std::unordered_set<Value> active_values(const Values& outputs, const Values& variables);

/// Those of the active values from which a derivative flows into a side of a `where`, or into one of `partly_read`.
std::unordered_set<Value> masked_values(const Values& outputs, const std::unordered_set<Value>& active,
                                        Values partly_read);

}  // namespace abreast::autodiff
