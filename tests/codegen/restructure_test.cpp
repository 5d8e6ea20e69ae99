// Each restructuring pass applies where it should, can be switched off, and keeps the interpreter's answers.
#include "ir/text.h"
#include "tests/codegen/checked.h"
#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

Expr diffused(const Expr& v, std::int64_t steps) {
  return foldl([](Expr u) { return 0.5 * (roll(u, 1) + roll(u, -1)); }, {.outputs_info = {v}, .n_steps = steps});
}

Expr traces_of_squares(const Expr& matrices) {
  return map([](Expr A) { return sum(sin(dot(A, A))); }, {.sequences = {matrices}});
}

TEST_F(GpuPlan, EachRestructuringPassIsReportedUnlessSwitchedOff) {
  const auto expect_pass = [&](const std::string& pass, const Sized& argument, const Expr& output) {
    const Planned with = plan({argument}, {output}), without = plan({argument}, {output}, {.disabled = pass});
    EXPECT_THAT(with.passes, Contains(pass));
    EXPECT_THAT(without.passes, Not(Contains(pass)));
    EXPECT_NE(with.source, without.source) << pass;
    const std::string text = ir::print(with.program);
    EXPECT_EQ(ir::print(ir::parse(text)), text) << pass;
  };
  expect_pass("distribute_maps", {stacked, {50, 300, 300}}, traces_of_squares(stacked));
  const auto halve_if_large = [](Expr i, Expr s) { return where(s[i - 1] > 1, set_subtensor(s[i], s[i - 1] / 2), s); };
  expect_pass("expose_writes", {x, {1000}}, foldl(halve_if_large, {.sequences = {arange(100)}, .outputs_info = {x}}));
  expect_pass("tile_stencils", {x, {1000000}}, diffused(x, 100));
  expect_pass("split_products", {X, {100000, 5}}, dot(transpose(X), X));
  expect_pass("order_reductions", {X, {100, 100}}, sum(transpose(X)));
  expect_pass("split_reductions", {x, {1000000}}, sum(x));
}

TEST_F(GpuPlan, ScattersAreOrderedWhateverIsSwitchedOff) {
  const Expr indices = vector("indices", i64), values = vector("values");
  const Planned planned = plan({{x, {100}}, {indices, {500}}, {values, {500}}}, {set_subtensor(x[indices], values)},
                               {.disabled = "order_scatters"});
  EXPECT_THAT(planned.passes, Contains("order_scatters"));
  EXPECT_THAT(pass_names(), Not(Contains("order_scatters")));
}

TEST_F(GpuPlan, AHugeMapIsDistributedAChunkAtATime) {
  const auto graph = [&](std::int64_t steps) {
    return ir::print(plan({{stacked, {steps, 300, 300}}}, {traces_of_squares(stacked)}).program);
  };
  EXPECT_THAT(graph(50), Not(HasSubstr("= loop")));
  EXPECT_THAT(graph(5000), HasSubstr("= loop"));
}

TEST_F(GpuPlan, StepsThatShareALargeFactorCountAsOneProduct) {
  const auto passes = [&](std::int64_t order) {
    const Expr layer = each(stacked, [&](Expr A) { return tanh(dot(A, W)); });
    return plan({{stacked, {1000, 8, order}}, {W, {order, order}}}, {layer}, {.disabled = "join_products"}).passes;
  };
  EXPECT_THAT(passes(1024), Contains("distribute_maps"));
  EXPECT_THAT(passes(64), Contains("tile_maps"));
  EXPECT_THAT(passes(16), Not(testing::AnyOf(Contains("distribute_maps"), Contains("tile_maps"))));
}

TEST_F(GpuPlan, HugeStepsThatCannotBeDistributedRunOneAfterAnother) {
  const Expr squares = each(stacked, [](Expr A) { return cond(A[0][0] > 0, dot(A, A), A); });
  EXPECT_THAT(plan({{stacked, {3, 1000, 1000}}}, {squares}).remarks, HasSubstr("library call: matmul"));
}

TEST_F(GpuPlan, ALongProductWithAVectorIsSplitAsAReduction) {
  EXPECT_THAT(plan({{X, {100000, 50}}, {x, {100000}}}, {dot(x, X)}).passes,
              IsSupersetOf({"split_products", "split_reductions"}));
}

TEST_F(GpuPlan, OnlyReductionsThatLeaveTheDeviceIdleAreSplit) {
  EXPECT_EQ(plan({{X, {3, 1000000}}}, {sum(X, 1)}).plan.kernels.size(), 2);
  EXPECT_EQ(plan({{X, {100000, 100}}}, {sum(X, 0)}).plan.kernels.size(), 2);
  EXPECT_EQ(plan({{X, {5000, 100000}}}, {sum(X, 1)}).plan.kernels.size(), 1);
  EXPECT_EQ(plan({{X, {100, 1000000}}}, {sum(X, 0)}).plan.kernels.size(), 1);
  EXPECT_EQ(plan({{x, {1000}}}, {sum(x)}).plan.kernels.size(), 1);
}

TEST_F(CpuPlan, SeveralAxesAreReducedRowByRow) {
  const std::string graph = ir::print(plan({{X, {50, 1000}}}, {sum(X)}).program);
  EXPECT_EQ(occurrences(graph, "reduce("), 2);
  EXPECT_THAT(graph, Not(HasSubstr("role chunks")));
}

TEST_F(CpuPlan, ColumnsAreReducedInBands) {
  EXPECT_THAT(ir::print(plan({{X, {1000, 1000}}}, {sum(X, 0)}).program), HasSubstr("role chunks"));
}

TEST_F(GpuPlan, ALoopsNameDoesNotChangeItsPlan) {
  for (const char* name : {"chunks of a reduction", "tiles of a stencil"}) {
    const Expr squares = map([](Expr A) { return dot(A, A); }, {.sequences = {stacked}, .name = name});
    EXPECT_THAT(plan({{stacked, {50, 300, 300}}}, {squares}).passes, Contains("distribute_maps"));
  }
}

using Restructuring = CheckedTest;
ON_COMPILED_BACKENDS(Restructuring);

TEST_P(Restructuring, ResultsAreRightWithAPassSwitchedOff) {
  const Expr X = matrix("X"), x = vector("x"), stacked = tensor("stacked", f64, {symbolic, symbolic, symbolic});
  checked({stacked}, {traces_of_squares(stacked)}, {random_tensor({3, 7, 7})},
          {.disabled_passes = {"distribute_maps"}, .schedule = Schedule::device});
  checked({x}, {diffused(x, 17)}, {random_tensor({70000})}, {.disabled_passes = {"tile_stencils"}});
  for (const char* pass : {"split_products", "order_reductions", "split_reductions"}) {
    checked({X}, {dot(transpose(X), X), argmax(transpose(X)), var(transpose(X))}, {random_tensor({20001, 3})},
            {.disabled_passes = {pass}});
  }
}

TEST_P(Restructuring, ARetiredPassMayStillBeSwitchedOff) {
  const Expr X = matrix("X"), W = matrix("W");
  const Expr forms = map([&](Expr v) { return dot(v, dot(W, v)); }, {.sequences = {X}});
  checked({X, W}, {forms}, {random_tensor({300, 5}), random_tensor({5, 5})},
          {.disabled_passes = {"fold_quadratic_forms"}});
  EXPECT_THAT(pass_names(), Not(Contains("fold_quadratic_forms")));
}

TEST_F(GpuPlan, AGradientSharesTheProductThatIsTakenOutOfItsLoop) {
  const auto step = [&](Expr rows, Expr h) { return sin(dot(rows, W) + h); };
  const Expr states = scan(step, {.sequences = {stacked}, .outputs_info = {X}});
  const Planned planned =
      plan({{stacked, {100, 256, 512}}, {W, {512, 512}}, {X, {256, 512}}}, {grad(sum(states * states), W)});
  // That, and the one that adds up the gradient.
  EXPECT_EQ(occurrences(ir::print(planned.program), "matmul("), 2);
}

TEST_F(GpuPlan, AGradientSharesTheStatesOfALoopThatUsesAnInverseTwice) {
  const Expr start = tensor("start", f64, {2, 2});
  const auto step = [&](Expr v, Expr P, Expr total) {
    const Expr precision = matrix_inverse(P + start);
    return Exprs{dot(P, precision) * v, total + sum(precision)};
  };
  const Expr total = foldl(step, {.sequences = {x}, .outputs_info = {start, 0.0}})[1];
  const Planned planned = plan({{x, {100}}, {start, {2, 2}}}, {total, grad(total, start)});
  EXPECT_THAT(planned.remarks, HasSubstr("merged with"));
  EXPECT_EQ(occurrences(ir::print(planned.program), "solve"), 0);
}

TEST_F(GpuPlan, TwoSweepsOfRowsFitAProcessor) {
  const Expr rows = tensor("rows", f32, {symbolic, 20});
  const Expr w = tensor("w", f32, {20}), fits = sigmoid(dot(rows, w));
  const Planned planned =
      plan({{rows, {1 << 20, 20}}, {w, {20}}}, {dot(transpose(rows) * fits, rows), dot(transpose(rows), fits)});
  EXPECT_EQ(planned.count("__launch_bounds__(256, 2)"), 1);
}

}  // namespace
}  // namespace abreast::support
