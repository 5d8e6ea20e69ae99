// Finds what a loop's step reads of the tensors around it.
#pragma once

#include <functional>
#include <vector>

#include "ir/graph.h"

namespace abreast::frontend {

/// Reads of one outer tensor whose place along `axis` changes from step to step.
struct Window {
  ir::Value source;
  int axis = 0;
  /// The Views and Gathers that read it.
  std::vector<const ir::Node*> readers;
  /// Values of the step: all that it reads lies in [first, end).
  ir::Value first, end;
};

/// The step's next states, and then its outputs.
ir::Values step_results(const ir::op::Loop& loop);

/// Of the sources that `wanted` accepts. A read whose place cannot be worked out ahead of the step is left out.
std::vector<Window> find_windows(const ir::op::Loop& loop, const std::function<bool(const ir::Value&)>& wanted);

/// What a reader gives, when `part` holds the source from `start` on along the window's axis.
ir::Value read_from_part(const ir::Node& reader, const Window& window, const ir::Value& part, const ir::Size& start);

}  // namespace abreast::frontend
