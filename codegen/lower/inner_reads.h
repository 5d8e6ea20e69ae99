// Reads of a tensor within a loop or a branch that can be made before it.
//
// A read whose index is checked stays in the region that needs it, since the check may fail. But the read itself is
// harmless: made ahead with its checks silent, it frees the tensor to be overwritten, and the region still checks.
#pragma once

#include <optional>

#include "codegen/size_facts.h"
#include "ir/scope.h"

namespace abreast::codegen {

struct InnerReads {
  ir::Values views;
  /// The values outside the regions from which their places are computed.
  ir::Values needs;
};

/// All that the node's regions read of a tensor which they capture. Nothing, unless these are small views whose places
/// are known before the node runs.
std::optional<InnerReads> find_inner_reads(const ir::Scope& scope, const ir::Node& node, const ir::Value& tensor,
                                           SizeFacts& facts);

/// Whether copying the part is much cheaper than copying the whole. A part whose length comes from data may be.
bool is_small_part(const ir::Value& part, const ir::Value& whole, SizeFacts& facts);

}  // namespace abreast::codegen
