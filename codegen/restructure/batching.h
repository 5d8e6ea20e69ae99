// Turns a map into ops on the stacked values of all its steps.
#pragma once

#include <optional>
#include <vector>

#include "codegen/lower/storage.h"
#include "codegen/size_facts.h"

namespace abreast::codegen {

/// Whether the map's steps may take different paths through the node. It is then batched as a map of its own.
bool diverges(const ir::Node& node, const ir::op::Loop& map);

/// The nodes of the map's step that work on whole tensors, if all can be batched.
std::optional<std::vector<ir::NodePtr>> nodes_to_batch(StoragePlanner& storage, const ir::Scope& body,
                                                       const ir::op::Loop& map);

/// The position of the matrix, if the node is a product of that with something of a step's own.
std::optional<std::size_t> shared_factor(const ir::Node& node, const ir::op::Loop& map);

/// Whether a node within the regions of `node` multiplies by such a matrix, and one that outgrows registers.
bool shares_large_matrix(const ir::Scope& scope, const ir::Node& node, const ir::op::Loop& map, SizeFacts& facts);

enum class Depth : std::uint8_t {
  Loops,      // each inner loop gets a map of its own around it
  Outermost,  // the step of an inner loop becomes a map
  All,        // which is batched in turn
};

/// The results of a map that is known to run. Steps that multiply by one matrix become the rows of one product.
ir::Values batched(const ir::NodePtr& map, Depth depth, SizeFacts& facts);

/// The steps of a map from `first` on, as a map of `count`. Those past its end repeat the last.
ir::Values some_steps(const ir::op::Loop& map, const Size& first, std::int64_t count);
/// The rows of a map's result, given those of `some_steps` stacked for each `count` of its steps.
ir::Value joined_steps(const ir::Value& stacks, const Size& trips);

}  // namespace abreast::codegen
