#include "runtime/cpu/elimination.h"

#include <cblas.h>
#include <lapacke.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>
#include <vector>

#include "runtime/cpu/blas.h"

namespace abreast::runtime::cpu {
namespace {

using std::int64_t;

constexpr int panel_width = 8;
constexpr Triangle unit_lower = {.lower = true, .unit = true};

struct Range {
  int first, count;

  int end() const { return first + count; }
  /// The first half is made of whole panels.
  std::pair<Range, Range> halves() const {
    const int half = (count + panel_width) / (2 * panel_width) * panel_width;
    return {{first, half}, {first + half, count - half}};
  }
};

template <class T>
struct Matrix {
  T* data;
  int width;

  T* at(int64_t row, int column) const { return data + (row * width) + column; }
};

/// x[rows, columns] -= a[rows, inner] x[inner, columns]
template <class T>
void subtract_product(Matrix<const T> a, Matrix<T> x, Range rows, Range inner, Range columns) {
  const T *left = a.at(rows.first, inner.first), *right = x.at(inner.first, columns.first);
  T* result = x.at(rows.first, columns.first);
  if (rows.count == 1) {
    routine<T>(cblas_sgemv, cblas_dgemv)(CblasRowMajor, CblasTrans, inner.count, columns.count, -1, right, x.width,
                                         left, 1, 1, result, 1);
  } else {
    routine<T>(cblas_sgemm, cblas_dgemm)(CblasRowMajor, CblasNoTrans, CblasNoTrans, rows.count, columns.count,
                                         inner.count, -1, left, a.width, right, x.width, 1, result, x.width);
  }
}

/// BLAS's scal is no use here: given a zero factor, it turns NaN into 0.
template <class T>
void divide(T* values, int count, T divisor) {
  if (const T scale = 1 / divisor; std::isnormal(scale)) {
    std::transform(values, values + count, values, [scale](T value) { return value * scale; });
  } else {
    std::transform(values, values + count, values, [divisor](T value) { return value / divisor; });
  }
}

/// Solves with a[rows, rows] for x[rows, columns].
template <class T>
void substitute(Triangle triangle, Matrix<const T> a, Matrix<T> x, Range rows, Range columns) {
  if (rows.count > panel_width) {
    auto [early, late] = rows.halves();
    if (!triangle.lower) std::swap(early, late);
    substitute(triangle, a, x, early, columns);
    subtract_product(a, x, late, early, columns);
    return substitute(triangle, a, x, late, columns);
  }
  for (int done = 0; done < rows.count; ++done) {
    const int row = triangle.lower ? rows.first + done : rows.end() - 1 - done;
    subtract_product(a, x, {row, 1}, {triangle.lower ? rows.first : row + 1, done}, columns);
    if (!triangle.unit) divide(x.at(row, columns.first), columns.count, *a.at(row, row));
  }
}

template <class T>
class Lu {
 public:
  Lu(T* matrix, std::span<int64_t> rows)
      : n_(static_cast<int>(rows.size())), a_{matrix, n_}, rows_(rows), panel_(rows.size() * panel_width) {
    std::iota(rows.begin(), rows.end(), 0);
    factor({0, n_});
  }

  T sign() const { return sign_; }

 private:
  void factor(Range columns) {
    if (columns.count <= panel_width) return factor_panel(columns);
    const auto [left, right] = columns.halves();
    factor(left);
    substitute<T>(unit_lower, {a_.data, n_}, a_, left, right);
    subtract_product<T>({a_.data, n_}, a_, {left.end(), n_ - left.end()}, left, right);
    factor(right);
  }

  /// By LAPACK, on a copy that lies by columns.
  void factor_panel(Range columns) {
    const int top = columns.first, height = n_ - top;
    const Matrix<T> panel = {panel_.data(), height};
    std::array<int, panel_width> pivots{};
    const auto factor_copy = [&](auto getrf) {
      for (int row = 0; row < height; ++row) {
        for (int j = 0; j < columns.count; ++j) *panel.at(j, row) = *a_.at(top + row, top + j);
      }
      getrf(LAPACK_COL_MAJOR, height, columns.count, panel.data, height, pivots.data());
    };
    factor_copy(routine<T>(LAPACKE_sgetrf_work, LAPACKE_dgetrf_work));
    // OpenBLAS's takes the reciprocal even of a subnormal pivot. The reference routine is slower, but divides.
    const auto is_subnormal = [&](int j) { return std::fpclassify(*panel.at(j, j)) == FP_SUBNORMAL; };
    if (std::ranges::any_of(std::views::iota(0, columns.count), is_subnormal)) {
      factor_copy(routine<T>(LAPACKE_sgetrf2_work, LAPACKE_dgetrf2_work));
    }

    for (int j = 0; j < columns.count; ++j) {
      if (const int pivot = pivots[j] - 1; pivot != j) exchange_rows(top + j, top + pivot);
    }
    for (int row = 0; row < height; ++row) {
      for (int j = 0; j < columns.count; ++j) *a_.at(top + row, top + j) = *panel.at(j, row);
    }
  }

  void exchange_rows(int one, int other) {
    routine<T>(cblas_sswap, cblas_dswap)(n_, a_.at(one, 0), 1, a_.at(other, 0), 1);
    std::swap(rows_[one], rows_[other]);
    sign_ = -sign_;
  }

  int n_;
  Matrix<T> a_;
  std::span<int64_t> rows_;
  std::vector<T> panel_;
  T sign_ = 1;
};

/// Turns x[range, range] from the identity into L's inverse there, skipping most of the zeros above its diagonal.
template <class T>
void invert_lower(Matrix<const T> factors, Matrix<T> x, Range range) {
  if (range.count <= 8 * panel_width) return substitute(unit_lower, factors, x, range, range);
  const auto [early, late] = range.halves();
  invert_lower(factors, x, early);
  invert_lower(factors, x, late);
  subtract_product(factors, x, late, early, early);
  substitute(unit_lower, factors, x, late, early);
}

}  // namespace

template <class T>
T factor_lu(T* matrix, std::span<int64_t> rows) {
  return Lu(matrix, rows).sign();
}

template <class T>
void solve_triangular(Triangle triangle, const T* matrix, int n, T* x, int columns) {
  if (columns != 1) return substitute<T>(triangle, {matrix, n}, {x, columns}, {0, n}, {0, columns});
  routine<T>(cblas_strsv, cblas_dtrsv)(CblasRowMajor, triangle.lower ? CblasLower : CblasUpper, CblasNoTrans,
                                       triangle.unit ? CblasUnit : CblasNonUnit, n, matrix, n, x, 1);
}

// Solves for the identity. Blocked Gauss-Jordan is faster, but its residual grows as the condition number squared.
template <class T>
void invert_factored(const T* factors, std::span<const int64_t> rows, T* inverse) {
  const int n = static_cast<int>(rows.size());
  const Matrix<T> x = {inverse, n};
  std::fill(x.at(0, 0), x.at(n, 0), T{0});
  for (int i = 0; i < n; ++i) *x.at(i, i) = 1;
  invert_lower<T>({factors, n}, x, {0, n});
  solve_triangular({.lower = false, .unit = false}, factors, n, inverse, n);
  std::vector<T> unordered(rows.size());
  for (int i = 0; i < n; ++i) {
    T* row = x.at(i, 0);
    std::copy_n(row, n, unordered.begin());
    for (int j = 0; j < n; ++j) row[rows[j]] = unordered[j];
  }
}

template float factor_lu(float*, std::span<int64_t>);
template double factor_lu(double*, std::span<int64_t>);
template void solve_triangular(Triangle, const float*, int, float*, int);
template void solve_triangular(Triangle, const double*, int, double*, int);
template void invert_factored(const float*, std::span<const int64_t>, float*);
template void invert_factored(const double*, std::span<const int64_t>, double*);

}  // namespace abreast::runtime::cpu
