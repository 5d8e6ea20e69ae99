// For bindings to other languages, in which a program's own names can be seen, and numbers have no width.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "abreast/expr.h"

namespace abreast::detail {

/// x under a name for errors and explain(). Unlike `named` it makes no new node, so it is still x to `grad`.
Expr labelled(const Expr& x, std::string label);

/// x, taking the type of what it meets, as a literal does.
Expr weakened(const Expr& x);

/// The value of an integer scalar, if it is known now.
std::optional<std::int64_t> known_integer(const Expr& x);

}  // namespace abreast::detail
