// Factorisations of matrices that outgrow one thread's registers, under each schedule.
#include <cmath>
#include <functional>

#include "tests/codegen/checked.h"
#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

using Entry = std::function<double(int, int)>;

class Factorisations : public CheckedTest {
 protected:
  /// Each takes the lower triangle of its entries.
  static Tensor symmetric_matrices(DType dtype, int n, const std::vector<Entry>& entries) {
    std::vector<double> values;
    for (const Entry& entry : entries) {
      for (int k = 0; k < n * n; ++k) values.push_back(entry(std::max(k / n, k % n), std::min(k / n, k % n)));
    }
    return tensor_of(dtype, {std::ssize(entries), n, n}, values);
  }

  static double noise(int i, int j) { return std::sin((i * i * 7) + (j * 13) + (i * j)); }

  static std::vector<Entry> awkward_spectra(int n, double huge) {
    return {
        noise,
        [](int, int) { return 0; },
        [](int, int) { return 1; },
        [](int i, int j) { return (i + 1) * (j + 1); },
        [](int i, int j) { return i == j ? i % 3 : 0; },
        [](int i, int j) { return 1.0 / (i + j + 1); },
        [](int i, int j) { return std::ldexp(noise(i, j), -3 * (i + j)); },
        [=](int i, int j) { return std::ldexp(noise(i, j), -3 * ((2 * n) - 2 - i - j)); },
        [=](int i, int j) { return i == j ? std::abs(i - (n / 2)) : i == j + 1; },
        [=](int i, int j) { return noise(i, j) * huge; },
        [=](int i, int j) { return noise(i, j) / huge; },
    };
  }

  /// How far the pairs are from solving the problem, from being orthonormal, and from ascending.
  static double worst_residual(const double* a, const double* values, const double* vectors, int n) {
    const double scale = std::max({std::abs(values[0]), std::abs(values[n - 1]), 0x1p-1022});
    double worst = 0;
    const auto note = [&](double error) { worst = std::isnan(error) ? infinity : std::max(worst, error); };
    for (int i = 0; i < n; ++i) {
      if (i > 0 && values[i] < values[i - 1]) note(infinity);
      for (int j = 0; j < n; ++j) {
        double image = 0, overlap = 0;
        for (int k = 0; k < n; ++k) {
          image += a[(i * n) + k] * vectors[(k * n) + j];
          overlap += vectors[(k * n) + i] * vectors[(k * n) + j];
        }
        note(std::abs(image - (values[j] * vectors[(i * n) + j])) / scale);
        note(std::abs(overlap - (i == j ? 1 : 0)));
      }
    }
    return worst;
  }

  static std::vector<Schedule> kernel_schedules() {
    std::vector<Schedule> all = schedules();
    std::erase(all, Schedule::device);
    return all;
  }
};
ON_COMPILED_BACKENDS(Factorisations);

TEST_P(Factorisations, EighSolvesAwkwardSpectra) {
  for (const auto& [dtype, n] : {std::pair(f64, 5), {f32, 12}, {f64, 37}}) {
    const Expr A = tensor("A", dtype, {{}, n, n});
    const auto [values, vectors] = eigh(A);
    const Tensor matrices = symmetric_matrices(dtype, n, awkward_spectra(n, dtype == f32 ? 1e36 : 1e300));
    const std::vector<double> a = values_of(matrices);
    for (const Schedule schedule : kernel_schedules()) {
      const std::vector<Tensor> pairs = compile({A}, {values, vectors}, {.schedule = schedule})(matrices);
      const std::vector<double> w = values_of(pairs[0]), v = values_of(pairs[1]);
      for (std::int64_t k = 0; k < matrices.shape()[0]; ++k) {
        EXPECT_LT(worst_residual(&a[k * n * n], &w[k * n], &v[k * n * n], n),
                  4 * n * (dtype == f32 ? 0x1p-23 : 0x1p-52))
            << "matrix " << k << " of order " << n;
      }
    }
  }
}

TEST_P(Factorisations, EighGivesValuesAlone) {
  const Expr A = tensor("A", f64, {{}, 12, 12});
  const auto [values, vectors] = eigh(A);
  for (const Schedule schedule : kernel_schedules())
    checked({A}, {values}, {random_tensor({70, 12, 12})}, {.schedule = schedule});
}

TEST_P(Factorisations, EighKeepsANanToItsOwnMatrix) {
  constexpr int n = 9;
  const Expr A = tensor("A", f64, {{}, n, n});
  const auto [values, vectors] = eigh(A);
  std::vector<Entry> entries(10, [](int i, int j) { return i == j ? i : 0; });
  entries[1] = [](int i, int j) { return i == 5 && j == 2 ? not_a_number : noise(i, j); };
  std::vector<double> expected(entries.size() * n);
  for (std::size_t k = 0; k < expected.size(); ++k)
    expected[k] = k / n == 1 ? not_a_number : static_cast<double>(k % n);
  EXPECT_THAT(compile({A}, {values})(symmetric_matrices(f64, n, entries))[0], Holds(expected));
}

TEST_P(Factorisations, SolvesAndDeterminantsPivot) {
  for (const std::int64_t n : {9, 16, 24, 33, 70}) {
    const Expr A = tensor("A", f64, {{}, n, n}), B = tensor("B", f64, {{}, n, 2});
    const auto step = [](Expr a, Expr b) {
      return std::vector{solve(a, b), solve(transpose(a), transpose(b)[0]), det(a)};
    };
    checked({A, B}, map(step, {.sequences = {A, B}}), {random_tensor({21, n, n}), random_tensor({21, n, 2})}, {}, 1e-8);
  }
}

TEST_P(Factorisations, TriangularSolvesTakeAnyNumberOfColumns) {
  constexpr int n = 37;
  std::vector<Entry> entries(9, [](int i, int j) { return i == j ? 9 + i : noise(i, j); });
  entries[4] = [](int i, int j) { return i == 35 && j == 35 ? 0 : 1; };
  for (const std::int64_t columns : {1, 3, 41}) {
    const Expr A = tensor("A", f64, {{}, n, n}), B = tensor("B", f64, {n, columns});
    const auto step = [&](Expr a) {
      return std::vector{solve_triangular(a, B, {.lower = true}), solve_triangular(a, B, {.lower = false})};
    };
    for (const Schedule schedule : kernel_schedules()) {
      checked({A, B}, map(step, {.sequences = {A}}), {symmetric_matrices(f64, n, entries), random_tensor({n, columns})},
              {.schedule = schedule});
    }
  }
}

TEST_P(Factorisations, ASingularMatrixSpoilsOnlyItsOwnSolution) {
  constexpr int n = 12;
  const Expr A = tensor("A", f64, {{}, n, n}), b = vector("b");
  const auto step = [&](Expr a) { return std::vector{solve(a, b), det(a)}; };
  std::vector<Entry> entries(10, [](int i, int j) { return i + j == n - 1 ? 2 : 0; });
  entries[3] = [](int i, int j) { return i == 4 || j == 4 ? 0 : noise(i, j); };
  checked({A, b}, map(step, {.sequences = {A}}), {symmetric_matrices(f64, n, entries), random_tensor({n})});
}

using ManyRightSides = CheckedTest;
ON_COMPILED_BACKENDS(ManyRightSides);

TEST_P(ManyRightSides, AreSolvedSideBySide) {
  const Expr A = tensor("A", f64, {{}, {}, {}}), B = tensor("B", f64, {{}, {}, {}});
  const Expr dominant = A + 40 * eye(A.shape(1));
  const Expr first = dominant[0], rows = transpose(B[0]);
  for (const std::int64_t order : {3, 20, 40}) {
    checked({A, B},
            {solve(dominant, B), dot(rows, matrix_inverse(first)), solve_triangular(first, B[1], {.lower = true})},
            {random_tensor({2, order, order}), random_tensor({2, order, 4099})});
  }
}

TEST_F(GpuPlan, ManyRightSidesTakeMoreThanOneBlock) {
  for (const std::int64_t order : {4, 60}) {
    const double few = plan({{W, {order, order}}, {X, {order, 2'000}}}, {solve(W, X)}).seconds;
    EXPECT_LT(plan({{W, {order, order}}, {X, {order, 500'000}}}, {solve(W, X)}).seconds, 10 * few) << order;
  }
}

}  // namespace
}  // namespace abreast::support
