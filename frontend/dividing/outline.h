// What is known of a call without the values of some of its arguments.
#pragma once

#include "frontend/function/state.h"
#include "ir/graph.h"

namespace abreast::frontend {

/// With its loops analysed, which the interpreter does without.
ir::Program optimised(const FunctionState& state);

/// The one of `inputs` whose values the outputs read, if any.
ir::Value first_read(const ir::Values& outputs, const ir::Values& inputs);

/// The options for the parts that a function is divided into.
FunctionOptions options_of_parts(const FunctionState& state);

}  // namespace abreast::frontend
