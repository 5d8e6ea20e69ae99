// For ops whose work on one element, or one matrix, holds loops and branches of its own.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "abreast/expr.h"
#include "ir/graph.h"

namespace abreast::frontend {

/// It is given the item's place in row-major order, as an i64 scalar, and the item of each operand.
using ItemFunction = std::function<Expr(const Expr& place, const std::vector<Expr>& items)>;

/// A map over the leading axes `batch` of the operands, which leads the result's shape too. A scalar operand is the
/// same for every item.
Expr map_items(const ir::Shape& batch, const std::vector<Expr>& operands, const ItemFunction& function,
               std::string name);

}  // namespace abreast::frontend
