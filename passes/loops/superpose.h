// A prefix scan by chunks, for a cycle that is linear in some semiring. It runs the loop's own step, and never forms a
// step's matrix.
#pragma once

#include "cost/recurrences.h"
#include "passes/loops/semiring.h"
#include "passes/loops/sketch.h"

namespace abreast::passes {

/// The final values of the cycle's states, and then the rows from all steps of each of `wanted`. Those may read the
/// cycle's states and what the sketch defines. The loop has the steps that `chunks` was planned for.
Values superpose(const LoopSketch& loop, const Carried& carried, const LinearCycle& cycle, const cost::Chunks& chunks,
                 const Values& wanted);

}  // namespace abreast::passes
