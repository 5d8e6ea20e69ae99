// The parts of a loop that a pass has made parallel in time.
#pragma once

#include "ir/graph.h"
#include "ir/scope.h"

namespace abreast::codegen {

/// A sequential loop over the steps of one chunk, or over the chunks.
bool is_loop_of_chunks(const ir::Node& node);
/// A Cond that runs such a loop if the chunks' check fails, which it almost never does.
bool is_fallback(const ir::Node& node);
/// Whether a map's step has such a branch. Its loop was then found to need more lanes than the map gives it.
bool holds_chunks(const ir::Scope& step);

}  // namespace abreast::codegen
