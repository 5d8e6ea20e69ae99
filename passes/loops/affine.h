// Recurrences h = A h + b, in which A and b may vary with the step but do not depend on h.
#pragma once

#include "ir/assumptions.h"
#include "passes/loops/dependences.h"
#include "passes/loops/sketch.h"

namespace abreast::passes {

/// Whether the operand is added or laid beside others, as opposed to being a factor or an index.
bool is_summand(const Node& node, std::size_t position);
/// Whether an element of the states mixes only with those at its own position.
bool is_elementwise(const Carried& carried);

/// Whether one op on the cycle, or every op, is affine in the states, which are floats.
bool is_affine(const Dependences& dependences, const Carried& carried, const NodePtr& node);
bool is_affine(const Dependences& dependences, const Carried& carried);

/// How many values mix in the cycle, or 0 if they are more than `limit`.
std::int64_t order_of(const op::Loop& loop, const Carried& carried, ir::Assumptions& sizes, std::int64_t limit);

/// For each state of an affine cycle of a small order, its value after every step, from a Prefix over the maps.
Values affine_histories(const LoopSketch& loop, const Carried& carried, ir::Assumptions& sizes, Stacker& stack);

}  // namespace abreast::passes
