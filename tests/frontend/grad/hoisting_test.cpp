// What a backward loop reads of the forward one is computed once, though it can fail and only some steps read it.
#include "tests/frontend/grad/modes.h"

namespace abreast::support {
namespace {

using E = const Expr&;

using GradientsWithChecks = BackendTest;
ON_COMPILED_BACKENDS(GradientsWithChecks);

// Otherwise each of these would take 10^12 steps.
constexpr std::int64_t steps = 1'000'000;

TEST_P(GradientsWithChecks, ComputeACotangentOnceForAllBranches) {
  const Expr x = vector("x");
  const Expr places = vector("places", i64);
  const Expr y = map([&](E i) { return cond(i >= 0, x[i], 0); }, {.sequences = {places}});
  EXPECT_THAT(compile({x, places}, {grad(square(sum(y)), x)})(Tensor::from({1.0}), Tensor::from(Extents(steps)))[0],
              Holds({2.0 * steps * steps}));
}

TEST_P(GradientsWithChecks, PassOnceOverASequenceThatOnlyABranchReads) {
  const Expr X = matrix("X");
  const auto total = [](E series) {
    const auto step = [](E v, E h) { return cond(v > 1, h + v, abs(h)); };
    return foldl(step, {.sequences = {series}, .outputs_info = {0.0}});
  };
  const Expr of_rows = sum(map(total, {.sequences = {X}}));
  const Expr of_roots = sum(map([&](E row) { return total(sqrt(row)); }, {.sequences = {X}}));
  std::vector<double> values(steps, 4.0);
  // The root of 0 has an infinite slope, but its branch is not taken.
  values[0] = 0;
  const Compiled f = compile({X}, {sum(grad(of_rows, X)), sum(grad(of_roots, X)), sum(grad(total(sqrt(X[0])), X))});
  EXPECT_THAT(f(Tensor::from(values, {1, steps})),
              testing::ElementsAre(Holds({steps - 1.0}), Holds({(steps - 1.0) / 4}), Holds({(steps - 1.0) / 4})));
}

TEST_P(GradientsWithChecks, LeakNoNaNFromRowsThatOnlyAnUntakenBranchReads) {
  const Expr A = tensor("A", f64, {2, 2}), W = tensor("W", f64, {2, 2}), flags = tensor("flags", f64, {2});
  const auto total = [&](E rows) {
    const auto step = [](E row, E flag, E h) { return cond(flag > 0, h + sum(row), abs(h)); };
    return foldl(step, {.sequences = {rows, flags}, .outputs_info = {1.0}});
  };
  const Compiled f = compile(
      {A, W, flags}, {grad(total(dot(A, W)), W), grad(total(cholesky(A)), A), grad(total(matrix_inverse(A)), A)});
  const Tensor spoilt = Tensor::from(std::vector{1.0, 2.0, std::nan(""), 1.0}, {2, 2});
  const Tensor weights = Tensor::zeros(f64, {2, 2});
  EXPECT_THAT(f(spoilt, weights, Tensor::from({0.0, 0.0})), testing::Each(Holds({0, 0, 0, 0}).shaped({2, 2})));
  EXPECT_THAT(f(spoilt, weights, Tensor::from({1.0, 0.0}))[0], Holds({1, 1, 2, 2}).shaped({2, 2}));
}

TEST_P(GradientsWithChecks, ReplayTheStatesOnce) {
  const Expr x = vector("x");
  const Expr places = vector("places", i64);
  const ScanOptions options{.sequences = {places}, .outputs_info = {1.0}};
  const Expr in_a_branch = foldl([&](E i, E h) { return cond(i >= 0, abs(h) * x[i], h); }, options);
  const Expr stopping = foldl([&](E i, E h) { return until(h > 2, abs(h) * x[i]); }, options);
  const Compiled f = compile({x, places}, {grad(in_a_branch, x), grad(stopping, x)});
  EXPECT_THAT(f(Tensor::from({1.0}), Tensor::from(Extents(steps))), testing::Each(Holds({steps})));
}

}  // namespace
}  // namespace abreast::support
