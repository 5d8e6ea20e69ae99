// Linear algebra on complex matrices, by way of real ones of twice the order.
//
// The entry a + ib becomes the block [[a, -b], [b, a]], which keeps sums, products and inverses, and turns the
// conjugate transpose into the transpose. So the real solvers serve, for twice the arithmetic of complex ones.
#pragma once

#include <functional>
#include <string_view>
#include <utility>

#include "abreast/linalg.h"
#include "frontend/complex/parts.h"

namespace abreast::frontend::on_complex {

/// Checks a complex matrix, since the errors of the real ops would speak of shapes that the user never saw.
Expr squares_of(std::string_view op, const Expr& a);

/// For a function of a matrix that the blocks keep, as they do the inverse and the exponential.
Expr of_blocks(std::string_view op, const Expr& a, const std::function<Expr(const Expr&)>& f);
/// For a solver of a x = b. Either may be real.
Expr solve_by(std::string_view op, const Expr& a, const Expr& b,
              const std::function<Expr(const Expr&, const Expr&)>& solver);

Expr solve_triangular(const Expr& a, const Expr& b, const TriangularOptions& options);
Expr cholesky(const Expr& a, bool lower);
Expr cho_solve(const Expr& factor, const Expr& b, bool lower);
/// By elimination in a loop, since the blocks lose the determinant's phase.
std::pair<Expr, Expr> slogdet(const Expr& a);
Expr det(const Expr& a);
Expr norm(const Expr& x, std::optional<double> order, const Axes& axes, bool keepdims);

}  // namespace abreast::frontend::on_complex
