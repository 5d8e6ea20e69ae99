#pragma once

#include "codegen/plan/routing.h"
#include "cost/recurrences.h"

namespace abreast::codegen {

/// How a Prefix node that the host runs is cut into chunks, if it is. A map may have a copy in each step.
cost::PrefixSplit split_of_prefix(Routing& routing, const ir::Node& prefix, double copies = 1);

}  // namespace abreast::codegen
