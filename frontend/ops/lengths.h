// What norms and standard deviations share. Both work along the last `axes` axes of x.
#pragma once

#include "ir/graph.h"

namespace abreast::frontend {

struct Euclidean {
  ir::Value length;
  /// x over its length, or zeros if that is 0.
  ir::Value direction;
};

/// In one pass, and with no square that overflows or underflows where the length does not.
Euclidean euclidean(const ir::Value& x, int axes);

/// `result`, which reduces x, with `slopes` for its derivatives by x in place of those of its formula.
ir::Value with_slopes(const ir::Value& result, const ir::Value& x, const ir::Value& slopes, int axes);

}  // namespace abreast::frontend
