// For bindings to languages in which a program's own names can be seen.
#pragma once

#include <string>

#include "abreast/expr.h"

namespace abreast::detail {

/// x under a name for errors and explain(). Unlike `named` it makes no new node, so it is still x to `grad`.
Expr labelled(const Expr& x, std::string label);

}  // namespace abreast::detail
