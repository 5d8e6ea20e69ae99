// When two values of a state agree to rounding.
//
// An element that is the small difference of large terms has their rounding, not its own. So each element has a scale:
// the greatest term that went into it, weighted by its effect. An element that is small because it has little to do
// with the large ones beside it has a small scale.
#pragma once

#include "passes/support/graph.h"

namespace abreast::passes {

/// The units of rounding by which an element may differ.
inline constexpr double agreeing_roundings = 16;

double epsilon_of(DType dtype);
Value magnitude(const Value& x);
/// x where it is finite, and `otherwise` elsewhere.
Value finite_or(const Value& x, const Value& otherwise);

/// The scales of float values of a loop's step, from those of its states. What depends on none of these is exact.
Values scales_of(const Values& values, const op::Loop& loop, ir::Substitution of_states);

/// A bool scalar: whether any element differs by more than rounding at that scale, which is empty for a type that must
/// agree exactly. A NaN agrees only with a NaN, and a zero not with the other zero.
Value differs(const Value& a, const Value& b, const Value& scale);

}  // namespace abreast::passes
