// Elementwise ops and reductions, of which some operand is complex.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "frontend/complex/parts.h"

namespace abreast::frontend::on_complex {

Expr add(const Expr& a, const Expr& b);
Expr subtract(const Expr& a, const Expr& b);
Expr multiply(const Expr& a, const Expr& b);
Expr divide(const Expr& a, const Expr& b);
Expr equal(const Expr& a, const Expr& b);
/// From or to a complex type.
Expr cast(const Expr& x, DType dtype);

/// For an op that is linear in each operand alone, as a product is.
Expr multilinear(const std::vector<Expr>& operands, const std::function<Expr(const std::vector<Expr>&)>& op);

Expr prod(const Expr& z, const Axes& axes, bool keepdims);
Expr cumprod(const Expr& z, std::optional<int> axis);

// functions.cpp
Expr abs(const Expr& z);
/// The scalar op of this name, which is an error if it has no complex form.
Expr elementwise(std::string_view name, const std::vector<Expr>& operands);

}  // namespace abreast::frontend::on_complex
