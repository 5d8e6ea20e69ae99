// Keeping work that can fail out of loops.
//
// A value that can fail is evaluated only where it is needed, so if only a branch of a loop's step needs it, every step
// that takes the branch computes it again. Code that knows that it may be evaluated anyway says so with `after`.
#pragma once

#include "ir/graph.h"

namespace abreast::passes {

/// x, but whatever evaluates it evaluates `earlier` too. It costs one element of each, and `remove_checks` takes it
/// away once none of them can fail.
ir::Value after(const ir::Value& x, const ir::Values& earlier);

/// The computed values that these only rearrange or check, by id.
ir::Values sources_of(const ir::Values& values);

/// The sources of what every step of the loop is sure to read from outside it.
ir::Values sure_captures(const ir::op::Loop& loop);

}  // namespace abreast::passes
