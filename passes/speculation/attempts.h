// Runs a recurrence in chunks side by side, until each has begun where the one before it ended.
#pragma once

#include "cost/speculation.h"
#include "passes/speculation/harmless_step.h"
#include "passes/speculation/series.h"

namespace abreast::passes {

/// What stands for the results of `plain`, which runs if the attempts are given up. `loop` has the same results, but
/// no state that accumulates and is read; `step` is its step.
Values attempt_in_chunks(const NodePtr& plain, const Node& loop, const HarmlessStep& step, const Series& series,
                         const cost::Speculation& how);

}  // namespace abreast::passes
