// States that never forget, because they accumulate, are taken out of a recurrence before it is cut into chunks.
#pragma once

#include <optional>

#include "ir/assumptions.h"
#include "passes/support/graph.h"

namespace abreast::passes {

/// Whether some state depends on itself by more than accumulating.
bool has_recurrence(const op::Loop& loop);

/// The loop's results from several loops, in none of which an accumulation that is read depends on another kind of
/// state, or a large buffer is filled. Nothing if the loop is like that already. Each state keeps its arithmetic.
std::optional<Values> cut_at_accumulations(const Node& node, ir::Assumptions& sizes);

/// For such a loop, one with the same results in which the accumulations that are read are prefix scans, made before
/// it. Null if one of them has no such form.
NodePtr with_accumulations_ahead(const NodePtr& node);

}  // namespace abreast::passes
