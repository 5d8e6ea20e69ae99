// Linear algebra under every schedule, against exact answers and LAPACK.
#include <lapacke.h>

#include <numeric>

#include "frontend/reports/inspect.h"
#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast::support {
namespace {

using testing::ElementsAre;
using Matrix = std::vector<double>;  // by rows

constexpr double no = not_a_number;
constexpr double epsilon = std::numeric_limits<double>::epsilon();

Matrix identity(int n, double scale = 1) {
  Matrix a(n * n);
  for (int i = 0; i < n; ++i) a[i * n + i] = scale;
  return a;
}

Matrix transposed(const Matrix& a, int rows) {
  const int columns = static_cast<int>(a.size()) / rows;
  Matrix t(a.size());
  for (int i = 0; i < std::ssize(a); ++i) t[i % columns * rows + i / columns] = a[i];
  return t;
}

Matrix product(const Matrix& a, const Matrix& b, int inner) {
  const int columns = static_cast<int>(b.size()) / inner;
  Matrix c(a.size() / inner * columns);
  for (int i = 0; i < std::ssize(c); ++i) {
    long double total = 0;
    for (int k = 0; k < inner; ++k)
      total += static_cast<long double>(a[i / columns * inner + k]) * b[k * columns + i % columns];
    c[i] = static_cast<double>(total);
  }
  return c;
}

Matrix joined(const std::vector<Matrix>& parts) {
  Matrix all;
  for (const Matrix& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

Matrix lapack_solve(Matrix a, Matrix b, int n) {
  std::vector<lapack_int> pivots(n);
  const int columns = static_cast<int>(b.size()) / n;
  EXPECT_EQ(LAPACKE_dgesv(LAPACK_ROW_MAJOR, n, columns, a.data(), n, pivots.data(), b.data(), columns), 0);
  return b;
}

class Linalg : public BackendTest {
 protected:
  /// Calls `check` with the function compiled under each schedule.
  template <class Check>
  static void under_each_schedule(const std::vector<Expr>& inputs, const std::vector<Expr>& outputs,
                                  const Check& check) {
    for (const Schedule schedule : schedules()) {
      SCOPED_TRACE(testing::Message() << "schedule " << static_cast<int>(schedule));
      check(compile(inputs, outputs, {.schedule = schedule}));
    }
  }
  static Expr batch_of(const char* name, DType dtype = f64) {
    return tensor(name, dtype, {symbolic, symbolic, symbolic});
  }
};
ON_EVERY_BACKEND(Linalg);
using GramLoop = BackendTest;
ON_COMPILED_BACKENDS(GramLoop);

TEST_P(Linalg, InversesPivotAndASingularItemSpoilsOnlyItself) {
  const Expr A = batch_of("A");
  under_each_schedule({A}, {matrix_inverse(A), det(A)}, [](const Compiled& f) {
    EXPECT_THAT(f(tensor_of(f64, {1, 3, 3}, {1, 2, 3, 0, 1, 4, 5, 6, 0})),
                ElementsAre(Holds({-24, 18, 5, 20, -15, -4, -5, 4, 1}, 1e-13), Holds({1}, 1e-13)));
    const Matrix batch = joined({{0, 1, 1, 1}, identity(2), {1, 2, 2, 4}, identity(2, 2), {0, 0, 0, 0}});
    const Matrix spoilt = {no, no, no, no};
    EXPECT_THAT(f(tensor_of(f64, {5, 2, 2}, batch)),
                ElementsAre(Holds(joined({{-1, 1, 1, 0}, identity(2), spoilt, identity(2, 0.5), spoilt})),
                            Holds({-1, 1, 0, 4, 0})));
    EXPECT_THAT(f(tensor_of(f64, {2, 2, 2}, joined({spoilt, identity(2)})))[0], Holds(joined({spoilt, identity(2)})));
  });
}

TEST_P(Linalg, ADeterminantOutOfRangeDoesNotHarmTheInverse) {
  const Expr A = batch_of("A", f32);
  under_each_schedule({A}, {matrix_inverse(A) * A, slogdet(A).second}, [](const Compiled& f) {
    EXPECT_THAT(
        f(tensor_of(f32, {2, 3, 3}, joined({identity(3, 1e-16), identity(3, 1e16)}))),
        ElementsAre(Holds(joined({identity(3), identity(3)}), 1e-6), Holds({std::log(1e-48), std::log(1e48)}, 1e-6)));
  });
}

TEST_P(Linalg, CholeskyGivesNaNForWhatItCannotFactor) {
  const Expr A = batch_of("A");
  under_each_schedule({A}, {cholesky(A)}, [](const Compiled& f) {
    const Matrix spoilt = {no, no, no, no};
    EXPECT_THAT(
        f(tensor_of(f64, {5, 2, 2}, joined({{4, 2, 2, 5}, {1, 1, 1, 1}, spoilt, {-1, 0, 0, 1}, {4, no, 2, 5}})))[0],
        Holds(joined({{2, 0, 1, 2}, spoilt, spoilt, spoilt, {2, 0, 1, 2}})));
  });
}

TEST_P(Linalg, AMapServesAnyNumberOfSteps) {
  const Expr B = matrix("B", f64, 3, 3);
  const Expr factors = vector("factors");
  const Matrix b = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  const Expr products = map([&](Expr i) { return dot(i * eye(3), B); }, {.sequences = {factors}});
  under_each_schedule({factors, B}, {products}, [&](const Compiled& f) {
    for (const int steps : {1, 5, 6, 33, 1000}) {
      Matrix numbers(steps);
      std::iota(numbers.begin(), numbers.end(), 0);
      EXPECT_THAT(f(Tensor::from(numbers), tensor_of(f64, {3, 3}, b))[0], Holds(product(numbers, b, 1))) << steps;
    }
  });
}

// Residuals.

double greatest(const Matrix& a) {
  double top = 0;
  for (const double value : a) top = std::isnan(value) ? infinity : std::max(top, std::abs(value));
  return top;
}

/// |a x - b| relative to |a| |x|, for square a.
double residual(const Matrix& a, const Matrix& x, const Matrix& b, int n) {
  Matrix error = product(a, x, n);
  for (std::size_t i = 0; i < error.size(); ++i) error[i] -= b[i];
  return greatest(error) / (greatest(a) * greatest(x));
}

std::pair<Matrix, Matrix> lapack_qr(Matrix a, int n) {
  Matrix scales(n);
  LAPACKE_dgeqrf(LAPACK_ROW_MAJOR, n, n, a.data(), n, scales.data());
  Matrix r = a;
  for (int i = 0; i < n * n; ++i) r[i] = i % n < i / n ? 0 : r[i];
  LAPACKE_dorgqr(LAPACK_ROW_MAJOR, n, n, n, a.data(), n, scales.data());
  return {a, r};
}

/// Random, badly scaled, nearly a permutation, and ill-conditioned.
std::vector<Matrix> hard_matrices(int n) {
  const Matrix plain = random_values(n * n, n);
  Matrix scaled = plain;
  Matrix permuted = plain;
  Matrix spectrum = identity(n);
  for (int i = 0; i < n * n; ++i) {
    scaled[i] *= std::pow(10.0, i / n % 5 * 3 - 6);
    permuted[i] = i % n == (i / n + 1) % n ? 1 : i % n == i / n ? 0 : plain[i] * 1e-9;
    spectrum[i] *= std::pow(1e-6, 1.0 * (i % n) / std::max(n - 1, 1));
  }
  const Matrix left = lapack_qr(random_values(n * n, 100), n).first;
  const Matrix right = lapack_qr(random_values(n * n, 200), n).first;
  return {plain, scaled, permuted, product(product(left, spectrum, n), right, n)};
}

/// Residuals of an inverse, a solve, Cholesky, QR and eigh, in that order.
struct Factors {
  Matrix inverse, solution, lower, q, r, values, vectors;

  std::vector<double> residuals(const Matrix& a, const Matrix& gram, const Matrix& b, int n) const {
    Matrix stretched = vectors;
    for (int i = 0; i < n * n; ++i) stretched[i] *= values[i % n];
    // An inverse has a small residual on one side or the other, according to how it was found.
    const double inverse_residual =
        std::min(residual(a, inverse, identity(n), n), residual(inverse, a, identity(n), n));
    const auto orthogonality = [&](const Matrix& m) { return residual(transposed(m, n), m, identity(n), n); };
    return {inverse_residual, residual(a, solution, b, n), residual(lower, transposed(lower, n), gram, n),
            std::max(residual(q, r, a, n), orthogonality(q)),
            std::max(residual(gram, vectors, stretched, n), orthogonality(vectors))};
  }
};

Factors lapack_factors(const Matrix& a, const Matrix& gram, const Matrix& b, int n) {
  const auto [q, r] = lapack_qr(a, n);
  Factors factors = {lapack_solve(a, identity(n), n), lapack_solve(a, b, n), gram, q, r, Matrix(n), gram};
  EXPECT_EQ(LAPACKE_dpotrf(LAPACK_ROW_MAJOR, 'L', n, factors.lower.data(), n), 0);
  for (int i = 0; i < n * n; ++i) factors.lower[i] = i % n > i / n ? 0 : factors.lower[i];
  EXPECT_EQ(LAPACKE_dsyev(LAPACK_ROW_MAJOR, 'V', 'L', n, factors.vectors.data(), n, factors.values.data()), 0);
  return factors;
}

void expect_small_residuals(const Compiled& f, int n) {
  const std::vector<Matrix> matrices = hard_matrices(n);
  const auto count = std::ssize(matrices);
  std::vector<Matrix> grams(count);
  for (int k = 0; k < count; ++k) grams[k] = product(matrices[k], transposed(matrices[k], n), n);
  const Matrix b = random_values(n, 300);
  const std::vector<Tensor> out =
      f(tensor_of(f64, {count, n, n}, joined(matrices)), tensor_of(f64, {count, n, n}, joined(grams)), Tensor::from(b));
  for (int k = 0; k < count; ++k) {
    const auto item = [&](int output) {
      const Matrix all = values_of(out[output]);
      return Matrix(all.begin() + k * std::ssize(all) / count, all.begin() + (k + 1) * std::ssize(all) / count);
    };
    const Factors factors = {item(0), item(1), item(2), item(3), item(4), item(5), item(6)};
    const std::vector<double> ours = factors.residuals(matrices[k], grams[k], b, n);
    const std::vector<double> lapack =
        lapack_factors(matrices[k], grams[k], b, n).residuals(matrices[k], grams[k], b, n);
    for (std::size_t op = 0; op < ours.size(); ++op) {
      EXPECT_LE(ours[op], 10 * std::max(lapack[op], epsilon)) << "order " << n << ", matrix " << k << ", op " << op;
    }
  }
}

TEST_P(Linalg, ResidualsAreWithinASmallMultipleOfLapacks) {
  const Expr A = batch_of("A");
  const Expr G = batch_of("G");
  const Expr b = vector("b");
  const auto step = [&](Expr a, Expr gram) {
    const auto [q, r] = qr(a);
    const auto [values, vectors] = eigh(gram);
    return std::vector{matrix_inverse(a), solve(a, b), cholesky(gram), q, r, values, vectors};
  };
  under_each_schedule({A, G, b}, map(step, {.sequences = {A, G}}), [](const Compiled& f) {
    for (const int n : {1, 4, 13, 40}) expect_small_residuals(f, n);
  });
}

// For each start, the sum of the inverse of Y^T Y, where Y is a window of columns.

struct GramForm {
  int width = 3;
  bool with_take = false, transposed = false;
};

Expr gram_loop(const Expr& X, const Expr& starts, const GramForm& form) {
  const int axis = form.transposed ? 0 : 1;
  const auto step = [&](Expr i) {
    std::vector<Expr> columns(form.width);
    for (int k = 0; k < form.width; ++k) columns[k] = i + k;
    const Expr window = form.with_take ? take(X, stack(columns), axis) : slice(X, axis, i, form.width);
    const Expr Y = form.transposed ? transpose(window) : window;
    return sum(matrix_inverse(dot(transpose(Y), Y)));
  };
  return scan(step, {.sequences = {starts}});
}

void expect_one_lean_kernel(const GramForm& form) {
  SCOPED_TRACE(testing::Message() << "width " << form.width << (form.with_take ? ", take" : ", slice")
                                  << (form.transposed ? ", transposed" : ""));
  constexpr int rows = 100;
  constexpr int columns = 500;
  const Matrix by_columns = random_values(rows * columns);
  const Expr X = matrix("X");
  const Expr starts = vector("starts", i64);
  const Compiled f = BackendTest::compile({X, starts}, {gram_loop(X, starts, form)});
  const Tensor data = form.transposed ? tensor_of(f64, {columns, rows}, by_columns)
                                      : tensor_of(f64, {rows, columns}, transposed(by_columns, columns));
  // Consecutive starts, then scattered ones.
  for (const int stride : {1, 191}) {
    std::vector<std::int64_t> indices;
    std::vector<double> expected;
    for (int step = 0; step < 101; ++step) {
      const int start = step * stride % (columns - form.width + 1);
      const Matrix window(by_columns.begin() + start * rows, by_columns.begin() + (start + form.width) * rows);
      const Matrix gram = product(window, transposed(window, form.width), rows);
      const Matrix inverse = lapack_solve(gram, identity(form.width), form.width);
      indices.push_back(start);
      expected.push_back(std::accumulate(inverse.begin(), inverse.end(), 0.0));
    }
    EXPECT_THAT(f(data, Tensor::from(indices))[0], Holds(expected, 1e-14));
  }
  EXPECT_EQ(f.stats().launches, f.stats().calls);
  EXPECT_EQ(f.stats().temporary_bytes, 0);
  if (!BackendTest::on_cuda()) return;
  EXPECT_THAT(frontend::kernel_usage(f.function()),
              ElementsAre(testing::Field(&runtime::cuda::Resources::local_bytes, 0)));
}

TEST_P(GramLoop, IsOneLaunchWithNoTemporaries) {
  for (const int width : {2, 3, 4, 5}) {
    for (const bool with_take : {false, true}) {
      expect_one_lean_kernel({width, with_take, false});
      expect_one_lean_kernel({width, with_take, true});
    }
  }
}

}  // namespace
}  // namespace abreast::support
