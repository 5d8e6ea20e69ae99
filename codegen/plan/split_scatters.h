#pragma once

#include "codegen/plan/routing.h"
#include "cost/scatters.h"

namespace abreast::codegen {

/// How a patch is shared among processors, if not simply by giving each of its elements a thread.
cost::ScatterSplit scatter_split(Routing& routing, const ir::Node& patched);
/// Whether to store the patch for the sake of tables, though the steps that compute it could add it themselves.
bool is_better_through_tables(Routing& routing, const ir::Node& scatter);

}  // namespace abreast::codegen
