#pragma once

#include <string>

#include "abreast/expr.h"

namespace abreast {

/// x, but a call that needs it writes it to the standard error, wherever the scalar `when` is true or left out. Inside
/// a loop that is a line for each step, in order. A call writes at most 1,000 lines, with 32 elements in each.
Expr debug_print(const Expr& x, const std::string& label = {}, const Expr& when = {});

}  // namespace abreast
