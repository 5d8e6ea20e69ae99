// The passes that reshape what the host runs. Each is a rule for one node of such a scope, which decides from the
// survey and gives the means to replace the node, or nothing to keep it.
#pragma once

#include "codegen/restructure/survey.h"

namespace abreast::codegen {

/// Turns what only amounts to a write to a loop's state, such as a choice between the state and its update, into a
/// plain one, which can be made in place. It needs no survey, and runs once, before the others.
ir::Program expose_writes(const ir::Program& program);

/// A map of long steps within another map becomes one over the steps of both.
std::optional<Rewrite> flatten_maps(Survey& survey, const ir::Scope& scope, const ir::Node& node);

/// Where a map's step passes sequences to or from a loop that multiplies by a shared matrix, the loop gets a map to
/// itself, which can be tiled, and each other op runs for all steps at once.
std::optional<Rewrite> part_maps(Survey& survey, const ir::Scope& scope, const ir::Node& node);

/// A map whose steps multiply by the same matrices becomes a map over tiles of steps, which are the rows of products.
std::optional<Rewrite> tile_maps(Survey& survey, const ir::Scope& scope, const ir::Node& node);
/// Whether such a map, if it has no tiles, is estimated to gain from distribution.
bool is_faster_op_by_op(Routing& routing, const ir::Scope& scope, const ir::Node& map);

/// A map whose steps hold large work becomes one batched op after another, a chunk of steps at a time.
std::optional<Rewrite> distribute_maps(Survey& survey, const ir::Scope& scope, const ir::Node& node);

/// A loop over long vectors whose elements depend only on their neighbours runs many steps for each launch.
std::optional<Rewrite> tile_stencils(Survey& survey, const ir::Scope& scope, const ir::Node& node);

/// Products and sums over one long axis become a map over chunks of it, which also computes what they alone read. So
/// `X @ w` and `X.T @ f(X @ w)` take one pass over X.
std::optional<Rewrite> sweep_rows(Survey& survey, const ir::Scope& scope, const ir::Node& node);

/// A tall product becomes a map over chunks of its rows, with what gives them and what is computed from them.
std::optional<Rewrite> tile_products(Survey& survey, const ir::Scope& scope, const ir::Node& node);

/// A product with few entries and long sums becomes a map over chunks, and a Reduce of that. Any other long product
/// with a vector becomes a Reduce, for the next two passes.
std::optional<Rewrite> split_products(Survey& survey, const ir::Scope& scope, const ir::Node& node);

/// A Reduce over several axes walks them in the order of memory.
std::optional<Rewrite> order_reductions(Survey& survey, const ir::Scope& scope, const ir::Node& node);

/// A long Reduce with few results becomes two: one over each chunk or row, and one over their results.
std::optional<Rewrite> split_reductions(Survey& survey, const ir::Scope& scope, const ir::Node& node);

/// A GPU's threads write in no order, so a Scatter that sets one place twice first finds the last writer.
std::optional<Rewrite> order_scatters(Survey& survey, const ir::Scope& scope, const ir::Node& node);

}  // namespace abreast::codegen
