// Maps within maps, and sums over maps, keep their parallelism and store little.
#include "tests/codegen/checked.h"
#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

using testing::Contains;
using testing::Not;

Expr filtered(const Expr& series, const Expr& rate) {
  return foldl([&](Expr v, Expr h) { return rate * sin(h + v); }, {.sequences = {series}, .outputs_info = {0.0}});
}

/// Each panel's series share a rate that is worked out from them all, and their results are combined again.
Expr panel_shares(const Expr& panels) {
  return each(panels, [](Expr panel) {
    const Expr rate = tanh(mean(panel * panel));
    return rate * softmax(each(panel, [&](Expr series) { return filtered(series, rate); }));
  });
}

Expr density_gradient(const Expr& points) {
  const Expr densities = each(points, [&](Expr p) { return mean(exp(-sum(square(points - p), {1}))); });
  return grad(sum(square(densities)), points);
}

TEST_F(GpuPlan, AFewLongInnerStepsRunSideBySide) {
  const auto seconds = [&](std::int64_t series) {
    const Expr panels = tensor("panels", f64, {symbolic, series, symbolic});
    const auto of_panel = [](Expr panel) { return each(panel, [](Expr y) { return filtered(y, 0.9); }); };
    return plan({{panels, {4, series, 3000}}}, {each(panels, of_panel)}).seconds;
  };
  EXPECT_LT(seconds(12), 1.5 * seconds(2));
}

TEST_F(GpuPlan, OnlyInnerMapsOfLongStepsAreFlattened) {
  const auto passes = [&](std::int64_t length) {
    return plan({{stacked, {300, 6, length}}}, {panel_shares(stacked)}).passes;
  };
  EXPECT_THAT(passes(1000), Contains("flatten_maps"));
  EXPECT_THAT(passes(4), Not(Contains("flatten_maps")));
}

using NestedMaps = CheckedTest;
ON_COMPILED_BACKENDS(NestedMaps);

TEST_P(NestedMaps, FlattenedOnesKeepTheirResults) {
  const Expr panels = tensor("panels", f64, {symbolic, symbolic, symbolic});
  for (const std::int64_t count : {0, 1, 3})
    checked({panels}, {panel_shares(panels)}, {random_tensor({count, 5, 1100})});
  checked({panels}, {grad(sum(square(panel_shares(panels))), panels)}, {random_tensor({2, 3, 300})}, {}, 1e-9);
}

TEST_P(NestedMaps, TheGradientOfASharedTensorIsNotStoredForEachStep) {
  constexpr std::int64_t count = 100, axes = 24;
  const Expr points = matrix("points");
  const Compiled f = checked({points}, {density_gradient(0.1 * points)}, {random_tensor({count, axes})});
  EXPECT_LT(f.stats().temporary_bytes, count * count * axes * sizeof(double) / 2);
}

TEST_P(NestedMaps, DeferredTermsMayReadRowsWindowsAndInvariants) {
  const Expr X = matrix("X"), x = vector("x"), starts = vector("starts", i64);
  const auto terms = [&](Expr row, Expr start) {
    const Expr window = slice(x, 0, start, 70);
    return outer(softmax(row), window) * sum(row) + expand_dims(row, 1) * x[Slice(0, 70)];
  };
  const Expr stacks = map(terms, {.sequences = {X, starts}});
  const Tensor positions = Tensor::from(std::vector<std::int64_t>{3, 0, 9, 9, 1});
  checked({X, x, starts}, {sum(stacks, {0}), max(stacks, {0, 2})},
          {random_tensor({5, 7}), random_tensor({80}), positions});
}

}  // namespace
}  // namespace abreast::support
