// For ops that take several kernels or a library call, and so cannot stay within the kernel of a loop around them.
#pragma once

#include <functional>
#include <span>
#include <unordered_set>

#include "ir/assumptions.h"
#include "ir/graph.h"

namespace abreast::passes {

/// Whether it is a map whose steps are so alike that codegen can run each of its ops for all of them at once.
bool can_be_batched(const ir::Node& node, ir::Assumptions& sizes);

/// Is given the loops around the node, outermost first.
using TestInLoops = std::function<bool(const ir::Node& node, std::span<const ir::Node* const> loops)>;
/// The nodes that pass the test in some place where they are evaluated.
std::unordered_set<const ir::Node*> nodes_found_in_loops(const ir::Program& program, ir::Assumptions& sizes,
                                                         const TestInLoops& test);

}  // namespace abreast::passes
