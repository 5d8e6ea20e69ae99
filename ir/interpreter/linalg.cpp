// Dense linear algebra by the textbook methods, one matrix at a time, in extended precision.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "ir/interpreter/kernels.h"

namespace abreast::ir::interpreter {
namespace {

using Index = std::int64_t;
constexpr Real not_a_number = std::numeric_limits<Real>::quiet_NaN();

struct Matrix {
  Index rows, columns;
  std::vector<Real> entries;

  Matrix(Index rows, Index columns, Real fill = 0) : rows(rows), columns(columns), entries(rows * columns, fill) {}
  Real* operator[](Index row) { return entries.data() + row * columns; }
  const Real* operator[](Index row) const { return entries.data() + row * columns; }
};

Matrix scalar(Real value) { return {1, 1, value}; }

Matrix identity(Index rows, Index columns) {
  Matrix result(rows, columns);
  for (Index k = 0; k < std::min(rows, columns); ++k) result[k][k] = 1;
  return result;
}

void add_multiple(Real* target, Real factor, const Real* source, Index count) {
  for (Index k = 0; k < count; ++k) target[k] += factor * source[k];
}

struct Lu {
  Matrix factors;
  std::vector<Index> rows;
  Real sign = 1;
};

Lu factor(Matrix a) {
  std::vector<Index> rows(a.rows);
  std::iota(rows.begin(), rows.end(), 0);
  Real sign = 1;
  for (Index k = 0; k < a.rows; ++k) {
    Index pivot = k;
    for (Index i = k + 1; i < a.rows; ++i) {
      if (std::fabs(a[i][k]) > std::fabs(a[pivot][k])) pivot = i;
    }
    if (pivot != k) {
      std::swap_ranges(a[k], a[k] + a.columns, a[pivot]);
      std::swap(rows[k], rows[pivot]);
      sign = -sign;
    }
    for (Index i = k + 1; i < a.rows; ++i) {
      if (a[k][k] != 0) a[i][k] /= a[k][k];
      add_multiple(a[i] + k + 1, -a[i][k], a[k] + k + 1, a.columns - k - 1);
    }
  }
  return {std::move(a), std::move(rows), sign};
}

Matrix solve_triangular(const Matrix& a, Matrix b, bool lower, bool unit) {
  for (Index step = 0; step < a.rows; ++step) {
    const Index i = lower ? step : a.rows - 1 - step;
    for (Index k = lower ? 0 : i + 1; k < (lower ? i : a.rows); ++k) add_multiple(b[i], -a[i][k], b[k], b.columns);
    if (unit) continue;
    if (a[i][i] == 0) return {b.rows, b.columns, not_a_number};
    for (Index j = 0; j < b.columns; ++j) b[i][j] /= a[i][i];
  }
  return b;
}

Matrix solve(const Matrix& a, const Matrix& b) {
  const Lu lu = factor(a);
  Matrix permuted = b;
  for (Index i = 0; i < b.rows; ++i) std::copy_n(b[lu.rows[i]], b.columns, permuted[i]);
  const Matrix halfway = solve_triangular(lu.factors, permuted, /*lower=*/true, /*unit=*/true);
  return solve_triangular(lu.factors, halfway, /*lower=*/false, /*unit=*/false);
}

Matrix cholesky(const Matrix& a) {
  Matrix lower(a.rows, a.rows);
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j <= i; ++j) {
      const Real rest = a[i][j] - std::inner_product(lower[i], lower[i] + j, lower[j], Real{0});
      if (j == i && !(rest > 0)) return {a.rows, a.rows, not_a_number};
      lower[i][j] = j == i ? std::sqrt(rest) : rest / lower[j][j];
    }
  }
  return lower;
}

std::vector<Matrix> determinant(const Lu& lu) {
  Real product = lu.sign;
  long exponent = 0;
  for (Index k = 0; k < lu.factors.rows; ++k) {
    int more = 0;
    product = std::frexp(product * lu.factors[k][k], &more);
    exponent += more;
  }
  return {scalar(std::scalbln(product, exponent))};
}

std::vector<Matrix> log_determinant(const Lu& lu) {
  Real sign = lu.sign;
  Real logarithm = 0;
  for (Index k = 0; k < lu.factors.rows; ++k) {
    const Real pivot = lu.factors[k][k];
    sign *= pivot > 0 ? 1 : pivot < 0 ? -1 : pivot;
    logarithm += std::log(std::fabs(pivot));
  }
  return {scalar(sign), scalar(logarithm)};
}

std::vector<Matrix> parts_of(const Lu& lu) {
  Matrix rows(1, lu.factors.rows);
  std::copy(lu.rows.begin(), lu.rows.end(), rows[0]);
  return {lu.factors, rows, scalar(lu.sign)};
}

/// Reflects the rows of x from `first` on, in the plane normal to v. An empty v changes nothing.
void reflect(Matrix& x, Index first, const std::vector<Real>& v) {
  const Real length_squared = std::inner_product(v.begin(), v.end(), v.begin(), Real{0});
  const auto length = static_cast<Index>(v.size());
  std::vector<Real> along(x.columns);
  for (Index i = 0; i < length; ++i) add_multiple(along.data(), v[i], x[first + i], x.columns);
  for (Index i = 0; i < length; ++i) add_multiple(x[first + i], -2 * v[i] / length_squared, along.data(), x.columns);
}

std::vector<Matrix> qr(Matrix a) {
  const Index rank = std::min(a.rows, a.columns);
  std::vector<std::vector<Real>> normals(rank);
  Matrix r(rank, a.columns);
  for (Index k = 0; k < rank; ++k) {
    Real below = 0;
    for (Index i = k + 1; i < a.rows; ++i) below += a[i][k] * a[i][k];
    if (below != 0) {  // LAPACK leaves alone a column that is triangular already.
      for (Index i = k; i < a.rows; ++i) normals[k].push_back(a[i][k]);
      normals[k][0] += std::copysign(std::sqrt(a[k][k] * a[k][k] + below), a[k][k]);
    }
    reflect(a, k, normals[k]);
    std::copy(a[k] + k, a[k] + a.columns, r[k] + k);
  }
  Matrix q = identity(a.rows, rank);
  for (Index k = rank - 1; k >= 0; --k) reflect(q, k, normals[k]);
  return {q, r};
}

/// One Jacobi rotation, which clears a[p][q]. The rows of `vectors` are the eigenvectors so far. False if the entry
/// is negligible already.
bool rotate(Matrix& a, Matrix& vectors, Index p, Index q) {
  const Real negligible = std::numeric_limits<Real>::epsilon() * std::sqrt(std::fabs(a[p][p] * a[q][q]));
  if (std::fabs(a[p][q]) <= negligible) return false;
  const Real ratio = (a[q][q] - a[p][p]) / (2 * a[p][q]);
  const Real tangent = std::copysign(Real{1}, ratio) / (std::fabs(ratio) + std::hypot(ratio, Real{1}));
  const Real cosine = 1 / std::hypot(tangent, Real{1});
  const auto turn = [&](Real& x, Real& y) {
    const Real old = x;
    x = cosine * (old - tangent * y);
    y = cosine * (y + tangent * old);
  };
  for (Index k = 0; k < a.rows; ++k) turn(a[k][p], a[k][q]);
  for (Index k = 0; k < a.rows; ++k) turn(a[p][k], a[q][k]);
  for (Index k = 0; k < a.rows; ++k) turn(vectors[p][k], vectors[q][k]);
  a[p][q] = a[q][p] = 0;
  return true;
}

constexpr int most_sweeps = 100;  // Convergence is quadratic, and takes about ten.

Real sign_of_greatest(const Real* vector, Index length) {
  // Entries that differ only in the extra precision count as a tie, which the first wins.
  const auto smaller = [](Real x, Real y) { return std::fabs(double(x)) < std::fabs(double(y)); };
  return std::copysign(Real{1}, *std::max_element(vector, vector + length, smaller));
}

std::vector<Matrix> eigh(Matrix a) {
  const Index n = a.rows;
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j <= i; ++j) {
      if (!std::isfinite(a[i][j])) return {Matrix(1, n, not_a_number), Matrix(n, n, not_a_number)};
      a[j][i] = a[i][j];
    }
  }
  Matrix vectors = identity(n, n);
  bool changed = true;
  for (int sweep = 0; changed && sweep < most_sweeps; ++sweep) {
    changed = false;
    for (Index p = 0; p < n; ++p) {
      for (Index q = p + 1; q < n; ++q) changed = rotate(a, vectors, p, q) || changed;
    }
  }

  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](Index i, Index j) { return a[i][i] < a[j][j]; });
  Matrix values(1, n);
  Matrix columns(n, n);
  for (Index j = 0; j < n; ++j) {
    const Real* vector = vectors[order[j]];
    const Real sign = sign_of_greatest(vector, n);
    values[0][j] = a[order[j]][order[j]];
    for (Index i = 0; i < n; ++i) columns[i][j] = sign * vector[i];
  }
  return {values, columns};
}

Real product_of_columns(const Matrix& a, Index p, Index q) {
  Real sum = 0;
  for (Index i = 0; i < a.rows; ++i) sum += a[i][p] * a[i][q];
  return sum;
}

/// Rotates two columns of a until they are orthogonal, and those rows of `vectors` alike. False if they are already.
bool orthogonalise(Matrix& a, Matrix& vectors, Index p, Index q) {
  constexpr Real epsilon = std::numeric_limits<Real>::epsilon();
  const Real pp = product_of_columns(a, p, p);
  const Real qq = product_of_columns(a, q, q);
  const Real pq = product_of_columns(a, p, q);
  if (std::fabs(pq) <= epsilon * (std::sqrt(a.rows * pp * qq) + epsilon * std::max(pp, qq))) return false;
  const Real angle = std::atan(2 * pq / (qq - pp)) / 2;
  const auto turn = [cosine = std::cos(angle), sine = std::sin(angle)](Real& x, Real& y) {
    y = sine * std::exchange(x, cosine * x - sine * y) + cosine * y;
  };
  for (Index k = 0; k < a.rows; ++k) turn(a[k][p], a[k][q]);
  for (Index k = 0; k < a.columns; ++k) turn(vectors[p][k], vectors[q][k]);
  return true;
}

std::vector<Matrix> svd(Matrix a) {
  const Index m = a.rows;
  const Index n = a.columns;
  if (m < n || !std::ranges::all_of(a.entries, [](Real x) { return std::isfinite(x); }))
    return {Matrix(1, n, not_a_number), Matrix(m, n, not_a_number), Matrix(n, n, not_a_number)};
  Matrix vectors = identity(n, n);
  bool changed = true;
  for (int sweep = 0; changed && sweep < most_sweeps; ++sweep) {
    changed = false;
    for (Index p = 0; p < n; ++p) {
      for (Index q = p + 1; q < n; ++q) changed = orthogonalise(a, vectors, p, q) || changed;
    }
  }

  const auto length = [&](Index j) { return std::sqrt(product_of_columns(a, j, j)); };
  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), length);
  Matrix values(1, n);
  Matrix images(m, n);
  Matrix right(n, n);
  for (Index j = 0; j < n; ++j) {
    const Real sign = sign_of_greatest(vectors[order[j]], n);
    values[0][j] = length(order[j]);
    for (Index i = 0; i < m; ++i) images[i][j] = sign * a[i][order[j]];
    for (Index i = 0; i < n; ++i) right[i][j] = sign * vectors[order[j]][i];
  }
  // Unlike a division by the lengths, this gives orthonormal columns at any rank.
  std::vector<Matrix> factors = qr(images);
  for (Index i = 0; i < m; ++i) {
    for (Index j = 0; j < n; ++j) factors[0][i][j] *= factors[1][j][j] < 0 ? -1 : 1;
  }
  return {values, factors[0], right};
}

std::vector<Matrix> compute(const op::Linalg& op, const std::vector<Matrix>& operands) {
  using Kind = op::Linalg::Kind;
  const Matrix& a = operands[0];
  switch (op.kind) {
    case Kind::Inverse: return {solve(a, identity(a.rows, a.rows))};
    case Kind::Solve: return {solve(a, operands[1])};
    case Kind::SolveTriangular: return {solve_triangular(a, operands[1], op.lower, op.unit)};
    case Kind::Cholesky: return {cholesky(a)};
    case Kind::Det: return determinant(factor(a));
    case Kind::LogDet: return log_determinant(factor(a));
    case Kind::Lu: return parts_of(factor(a));
    case Kind::Qr: return qr(a);
    case Kind::Eigh: return eigh(a);
    case Kind::Svd: return svd(a);
  }
  bug("unknown kind of linear algebra");
}

Matrix load_item(const Array& x, Index item) {
  Matrix matrix(x.shape[x.shape.size() - 2], x.shape.back());
  Index position = item * matrix.rows * matrix.columns;
  for (Real& entry : matrix.entries) entry = load<Real>(x, position++);
  return matrix;
}

}  // namespace

void run(const op::Linalg& op, Call& call) {
  const Array& first = *call.operands[0];
  for (Index item = 0, batch = count_in(first, 0, first.shape.size() - 2); item < batch; ++item) {
    std::vector<Matrix> operands;
    operands.reserve(call.operands.size());
    for (const Array* operand : call.operands) operands.push_back(load_item(*operand, item));
    const std::vector<Matrix> results = compute(op, operands);
    for (std::size_t k = 0; k < results.size(); ++k) {
      Index position = item * results[k].rows * results[k].columns;
      for (const Real entry : results[k].entries) store(call.results[k], position++, entry);
    }
  }
}

}  // namespace abreast::ir::interpreter
