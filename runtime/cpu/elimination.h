// LU, triangular solves and inversion, for matrices that lie by rows.
//
// Each halves its problem until a narrow panel is left, so that nearly all the work is in BLAS's products. On a whole
// matrix of an order in the hundreds, OpenBLAS's getrf, trsm and getri take about twice as long.
#pragma once

#include <cstdint>
#include <span>

namespace abreast::runtime::cpu {

struct Triangle {
  bool lower, unit;
};

/// With partial pivoting, in place. Row i of L U is row `rows[i]` of the matrix. Returns the sign of that permutation.
template <class T>
T factor_lu(T* matrix, std::span<std::int64_t> rows);

/// Overwrites `x`, which is `n` by `columns`, with the solution.
template <class T>
void solve_triangular(Triangle triangle, const T* matrix, int n, T* x, int columns);

/// From what `factor_lu` gave.
template <class T>
void invert_factored(const T* factors, std::span<const std::int64_t> rows, T* inverse);

}  // namespace abreast::runtime::cpu
