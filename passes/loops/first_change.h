#pragma once

#include "passes/loops/sketch.h"

namespace abreast::passes {

/// For each element of `changes`, a bool value of the loop's step that reads no state: a step before which it never
/// holds. That is the first in which it does, unless this is among the first few, so a search is seldom paid for.
Value first_change(const LoopSketch& loop, const Value& changes);

}  // namespace abreast::passes
