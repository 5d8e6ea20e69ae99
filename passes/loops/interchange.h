// Turns a loop over large states, whose rows never mix, into a map over those rows around a loop over one.
#pragma once

#include <optional>

#include "ir/assumptions.h"
#include "ir/target.h"
#include "passes/support/graph.h"

namespace abreast::passes {

struct Interchange {
  /// What stands for the loop's results.
  Values results;
  /// The trips of the new map.
  Size rows;
};

/// For a sequential loop with no `until`. The rows lie along the first axis of each state, or else along the last.
std::optional<Interchange> interchange(const Node& loop, const ir::Target& target, ir::Assumptions& sizes);

}  // namespace abreast::passes
