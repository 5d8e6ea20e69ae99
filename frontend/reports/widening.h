// Where promotion turned f32 into f64, which is easy to miss and can halve a loop's speed.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace abreast::frontend {

/// x as f64, by a cast whose name says that `op` made it for the sake of another operand.
ir::Value widened(std::string_view op, const ir::Value& x, const ir::Value& cause);

/// For explain(): those of such casts that follow from no other. Empty if there are none.
std::string explain_widening(const ir::Values& outputs);

}  // namespace abreast::frontend
