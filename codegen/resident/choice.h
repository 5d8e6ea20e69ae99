// Whether a sequential loop runs as one resident kernel, and in which layout.
#pragma once

#include <memory>

#include "codegen/resident/step.h"
#include "cost/resident.h"

namespace abreast::codegen::resident {

struct Choice {
  Step step;
  cost::ResidentLayout layout;
  /// For each of the step's tensors, the most columns that a band has in the calls that the plan serves.
  std::vector<std::int64_t> periods;
  /// Over the loop's other form.
  double saved_seconds = 0;
};

/// What the loop would otherwise be.
enum class Rival : std::uint8_t { HostLoop, OneBlock };

/// Null, unless a resident kernel is estimated to be faster. `work` is that of the ops in one step.
std::shared_ptr<Choice> choose(const ir::Scope& scope, const ir::Node& loop, Rival rival, double work,
                               const ir::Target& target, SizeFacts& facts);

}  // namespace abreast::codegen::resident
