// The singular value and LU decompositions, and functions of matrices. As in linalg.h, matrices are the last two axes,
// and leading axes are a batch.
#pragma once

#include <utility>

#include "abreast/expr.h"

namespace abreast {

/// a = u diag(s) vh, with s descending.
struct Svd {
  Expr u, s, vh;
};
/// With `full_matrices` u and vh are square. Otherwise they have only the vectors that belong to s.
Svd svd(const Expr& a, bool full_matrices = true);
Expr svdvals(const Expr& a);

/// Singular values of at most `rtol` times the greatest count as zero. By default it is the type's epsilon times the
/// longer side.
Expr pinv(const Expr& a, const Expr& rtol = {});
/// How many singular values exceed `tol`, which by default is the cutoff of `pinv`.
Expr matrix_rank(const Expr& a, const Expr& tol = {});
/// As the other `lstsq`, but singular values of at most `rcond` times the greatest count as zero.
Expr lstsq(const Expr& a, const Expr& b, const Expr& rcond);

/// a = p l u, for a permutation matrix, a lower triangle with ones on its diagonal, and an upper triangle.
struct Lu {
  Expr p, l, u;
};
Lu lu(const Expr& a);
/// Both triangles of a square matrix in one, and the row that each was swapped with in turn.
std::pair<Expr, Expr> lu_factor(const Expr& a);
/// Solves a x = b, or with `trans` its transpose, given `lu_factor(a)`.
Expr lu_solve(const std::pair<Expr, Expr>& factors, const Expr& b, bool trans = false);

Expr expm(const Expr& a);
/// n is an integer scalar. If it is negative, a power of the inverse.
Expr matrix_power(const Expr& a, const Expr& n);
/// The x of x = a x a^T + q. From order 10 on, it is NaN unless the eigenvalues of a lie within the unit circle.
Expr solve_discrete_lyapunov(const Expr& a, const Expr& q);

/// NumPy's: over all axes, not only the last two.
Expr kron(const Expr& a, const Expr& b);
/// Of vectors of length 3 along the axis.
Expr cross(const Expr& a, const Expr& b, int axis = -1);

}  // namespace abreast
