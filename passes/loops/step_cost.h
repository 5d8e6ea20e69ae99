// Measures a loop's step for the estimates of cost/recurrences.h.
#pragma once

#include "cost/recurrences.h"
#include "ir/assumptions.h"
#include "passes/loops/dependences.h"

namespace abreast::passes {

/// The size if it is constant, or else the geometric middle of the powers of `base` between which it is then guarded.
double typical(ir::Assumptions& sizes, const Size& size, std::int64_t base);

/// Of the nodes that are in the step. An inner loop counts roughly.
double work_of(const std::vector<NodePtr>& nodes, ir::Assumptions& sizes);

/// Of a step that gives `results`, and that writes `outputs` to memory.
cost::StepCost step_cost(const op::Loop& loop, const Dependences& dependences, const Values& results,
                         const Values& outputs, ir::Assumptions& sizes);

}  // namespace abreast::passes
