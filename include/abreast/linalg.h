// Products and dense linear algebra. Matrices are the last two axes; leading axes are a batch, and broadcast.
// An exactly singular matrix, or one that Cholesky cannot factor, gives NaN for that item alone.
#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "abreast/expr.h"

namespace abreast {

/// NumPy's: sums over the last axis of a and the last but one (or the only one) of b.
Expr dot(const Expr& a, const Expr& b);
Expr matmul(const Expr& a, const Expr& b);
/// Of the last axes: (..., m) and (..., n) give (..., m, n).
Expr outer(const Expr& a, const Expr& b);
/// Sums over the last `axes` axes of a and the first of b.
Expr tensordot(const Expr& a, const Expr& b, int axes = 2);
Expr tensordot(const Expr& a, const Expr& b, const Axes& axes_of_a, const Axes& axes_of_b);
/// NumPy's notation, "..." and implicit outputs included. It chooses the order of the products.
Expr einsum(std::string_view subscripts, const std::vector<Expr>& operands);
/// Swaps the last two axes.
Expr matrix_transpose(const Expr& x);

/// NumPy's: a vector norm over one axis, a matrix norm over two. With no order, the root of the sum of squares.
Expr norm(const Expr& x, std::optional<double> order = std::nullopt, const Axes& axes = {}, bool keepdims = false);

Expr matrix_inverse(const Expr& a);
/// In every solver, b is a vector if it has one axis, and otherwise matrices.
Expr solve(const Expr& a, const Expr& b);

struct TriangularOptions {
  /// The triangle that is read.
  bool lower = false;
  /// Solves with the transpose of a.
  bool trans = false;
  /// Takes the diagonal to be ones, without reading it.
  bool unit_diagonal = false;
};
Expr solve_triangular(const Expr& a, const Expr& b, const TriangularOptions& options = {});

/// Reads, and gives, the lower triangle or the upper.
Expr cholesky(const Expr& a, bool lower = true);
/// Solves a x = b, given `cholesky(a, lower)`.
Expr cho_solve(const Expr& factor, const Expr& b, bool lower = true);
Expr det(const Expr& a);
/// The determinant's sign, and the logarithm of its magnitude.
std::pair<Expr, Expr> slogdet(const Expr& a);
/// The reduced Q and R.
std::pair<Expr, Expr> qr(const Expr& a);
/// The shortest x that minimises |a x - b|, for a of any rank.
Expr lstsq(const Expr& a, const Expr& b);
/// Ascending eigenvalues, and eigenvectors as columns, of the symmetric matrix that one triangle of a describes.
std::pair<Expr, Expr> eigh(const Expr& a, bool lower = true);

}  // namespace abreast
