// Parallel in time: most long recurrences forget where they started, so their chunks can start from guesses.
#pragma once

#include "passes/pipeline.h"

namespace abreast::passes {

/// Whether the node is a recurrence that is driven by data, and of a kind that `speculate` takes if its sizes suit.
bool may_forget(const ir::Node& node);

/// Cuts the loops that `speculate` would take, so that what accumulates over a recurrence gets its own parallel form.
ir::Program split_for_speculation(const ir::Program& program, ir::Assumptions& sizes, Context& context);

/// Has those loops add up the small products of their outputs, which then need not be stored.
ir::Program sum_for_speculation(const ir::Program& program, ir::Assumptions& sizes, Context& context);

/// Runs each long recurrence that leaves the device idle in chunks, side by side, and checks their joins. The plain
/// loop runs if they cannot be made to agree.
ir::Program speculate(const ir::Program& program, ir::Assumptions& sizes, Context& context);

}  // namespace abreast::passes
