// Whether a chunk began where the one before it ended.
#pragma once

#include <functional>
#include <vector>

#include "passes/speculation/harmless_step.h"

namespace abreast::passes {

/// How far before a join its rounding is traced from: `last_steps`, or further in two degrees.
enum Reach : std::uint8_t { LastSteps, Recent, Distant };

struct Join {
  /// The states of the chunks after it and before it, and the number of steps before it.
  Values begun, ended;
  Size step;
  /// The states that must agree.
  std::vector<int> checked;
  /// So many steps take each state's rounding to all the others.
  std::int64_t last_steps = 0;

  struct Earlier {
    Size step;
    Values states;
  };
  /// For a Reach, as an i64 scalar. Only the chunks before the join are trusted for it.
  std::function<Earlier(const Value& reach)> earlier;
  /// The furthest that is worth trying.
  Size most_reach;
};

/// A bool scalar: whether any element differs by more than its rounding.
Value is_apart(const Join& join, const HarmlessStep& step);

}  // namespace abreast::passes
