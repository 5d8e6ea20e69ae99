// Recurrences h = A h + b, in which A and b may vary with the step but do not depend on h.
#pragma once

#include "ir/assumptions.h"
#include "passes/loops/dependences.h"
#include "passes/loops/sketch.h"

namespace abreast::passes {

/// Whether every op on the cycle is affine in the states, which are floats.
bool is_affine(const Dependences& dependences, const Carried& carried);

/// The order of an affine cycle's maps, or 0 if they are too large to be composed. Elements of the states that do not
/// mix count once.
std::int64_t order_of(const op::Loop& loop, const Carried& carried, ir::Assumptions& sizes);

/// For each state of a cycle that has an order, its value after every step, from a Prefix over the maps.
Values affine_histories(const LoopSketch& loop, const Carried& carried, ir::Assumptions& sizes, Stacker& stack);

}  // namespace abreast::passes
