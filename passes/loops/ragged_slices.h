// Computing one position of tensors whose length varies from step to step, without the other positions.
#pragma once

#include <optional>

#include "passes/support/graph.h"

namespace abreast::passes {

struct RaggedSlices {
  /// The tensors, with a length of 1 for the one that varies.
  Values values;
  /// Values of fixed shapes that they use at every position, and that are too costly to compute at each.
  Values shared;
  /// Of the step's sizes. The values may be computed only where these hold.
  std::vector<op::Require> checks;
};

/// `position` is an i64 Param of the loop. Nothing if one position costs about as much as all, as in a prefix scan.
std::optional<RaggedSlices> slice_ragged(const Values& tensors, const Value& position, const op::Loop& loop);

}  // namespace abreast::passes
