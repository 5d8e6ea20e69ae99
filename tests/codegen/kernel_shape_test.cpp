// The choices within a kernel that change only its speed, as its source shows them.
#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

using testing::HasSubstr;

const PlanOptions by_warps = {.schedule = codegen::Schedule::Warp};

Expr filtered(const Expr& X) {
  return foldl([](Expr v, Expr h) { return sin(h + v); }, {.sequences = {X}, .outputs_info = {X[0]}});
}

Expr squashed_squares(const Expr& matrices) {
  return each(matrices, [](Expr A) { return tanh(dot(A, A)); });
}

TEST_F(GpuPlan, SmallTensorsAndShortSumsNeedNoLoop) {
  EXPECT_EQ(plan({{stacked, {1000, 4, 4}}}, {matrix_inverse(stacked)}).count("for ("), 0);
  EXPECT_EQ(plan({{X, {1000, 3}}}, {each(X, [](Expr row) { return sum(row * row); })}).count("for ("), 0);
}

TEST_F(GpuPlan, ASumTakesRunsOfTermsInWideLoads) {
  const Planned planned = plan({{X, {1000, 10000}}}, {sum(sin(X), 1)});
  EXPECT_EQ(planned.count("sin("), 16 + 4 + 1);
  EXPECT_EQ(planned.count("*(const double2*)(b0"), 8 + 2);
}

TEST_F(GpuPlan, APrefixScanTakesRunsOfElements) {
  EXPECT_EQ(plan({{X, {1000, 10000}}}, {cumsum(X, 1)}).count("*(const double2*)(b0"), 4);
}

TEST_F(GpuPlan, ALightLoopIsUnrolled) {
  EXPECT_THAT(plan({{X, {100, 1000000}}}, {sum(X, 0)}).source, HasSubstr("#pragma unroll 2"));
}

TEST_F(GpuPlan, ALightRecurrenceTakesSeveralStepsATrip) {
  EXPECT_EQ(plan({{X, {1000, 100000}}}, {filtered(X)}).count("sin("), 16 + 1);
}

TEST_F(GpuPlan, AHeavyRecurrenceAsksForItsSequenceAhead) {
  const auto run = [&](Expr series) {
    return foldl([&](Expr v, Expr h) { return tanh(dot(W, h) + v); },
                 {.sequences = {series}, .outputs_info = {series[0]}});
  };
  EXPECT_THAT(plan({{stacked, {1000, 100, 8}}, {W, {8, 8}}}, {each(stacked, run)}).source, HasSubstr("prefetch"));
}

TEST_F(GpuPlan, LoadsAreIssuedBeforeSlowFunctions) {
  const Expr last =
      foldl([](Expr v, Expr w, Expr h) { return log(h + v) / w; }, {.sequences = {X, W}, .outputs_info = {X[0]}});
  const std::string source = plan({{X, {1000, 100000}}, {W, {1000, 100000}}}, {last}).source;
  EXPECT_EQ(occurrences(source.substr(0, source.find("log(")), "*(b1 + "), 16);
}

TEST_F(GpuPlan, ALongRowIsComputedTwiceRatherThanKept) {
  const auto normalise = [](Expr row) { return exp(row) / sum(exp(row)); };
  // Two runs and a remainder, for the sum and again for the result.
  EXPECT_EQ(plan({{X, {1000, 10000}}}, {each(X, normalise)}).count("exp("), 2 * (16 + 4 + 1));
}

TEST_F(GpuPlan, RecordsAreStagedInRunsOfWideLoads) {
  const Planned planned = plan({{stacked, {100000, 4, 4}}}, {matrix_inverse(stacked)});
  EXPECT_THAT(planned.source, HasSubstr("__shared__"));
  EXPECT_EQ(planned.count("*(const double2*)(b0"), 8 + 2);
}

TEST_F(GpuPlan, LanesShareEachOfAStepsLongRows) {
  const auto scaled_sums = [](Expr A) { return sum(A, 1) * max(sum(A, 1)); };
  const auto shuffles = [&](std::int64_t length) {
    return plan({{stacked, {1000, 100, length}}}, {each(stacked, scaled_sums)}, by_warps).count("__shfl");
  };
  EXPECT_EQ(shuffles(2000), 2 * shuffles(20));
}

TEST_F(GpuPlan, AnInverseKeepsARowInEachLane) {
  // In shared memory, the search, the exchange and the elimination would each be a loop with its own barrier.
  EXPECT_LE(plan({{stacked, {100000, 30, 30}}}, {matrix_inverse(stacked)}).count("__syncwarp"), 6);
}

TEST_F(GpuPlan, EveryLaneRepeatsATinyFactorisation) {
  const auto step = [&](Expr A) { return tanh(dot(tanh(dot(W, cholesky(A))), transpose(W))); };
  EXPECT_EQ(plan({{stacked, {1000, 5, 5}}, {W, {20, 5}}}, {each(stacked, step)}, by_warps).count("sqrt("), 5);
}

TEST_F(GpuPlan, EachLaneSolvesAColumnInRegisters) {
  const auto step = [](Expr A) { return solve_triangular(A, exp(A)); };
  EXPECT_EQ(plan({{stacked, {1000, 10, 10}}}, {each(stacked, step)}, by_warps).count("exp("), 10);
}

TEST_F(GpuPlan, AProductIsComputedInBlocksIntoATile) {
  const Planned planned = plan({{stacked, {10000, 16, 16}}}, {squashed_squares(stacked)});
  EXPECT_THAT(planned.source, HasSubstr("__shared__"));
  // With a block for each lane, only the tile's copy is a loop.
  EXPECT_EQ(planned.count("for ("), 1);
}

TEST_F(CpuPlan, AProductsBlocksTakeSeveralRowsAndAreUnrolled) {
  const Planned planned = plan({{stacked, {10000, 16, 16}}}, {squashed_squares(stacked)});
  EXPECT_EQ(planned.count("masked.gather"), 0);
  EXPECT_GT(planned.count("fmul"), 8 * 16);
}

TEST_F(CpuPlan, LanesKeepToARowRatherThanDivide) {
  EXPECT_EQ(plan({{X, {1000, 100000}}}, {softmax(X, 1)}).count("masked.gather"), 0);
}

TEST_F(CpuPlan, SlidingWindowsAreAddedOneColumnAfterAnother) {
  const Expr starts = vector("starts", i64);
  const auto loops = [&](int width) {
    const Expr total = sum(each(starts, [&](Expr i) { return sum(sin(slice(X, 1, i, width))); }));
    return plan({{X, {200, 50000}}, {starts, {45000}}}, {grad(total, X)}).count("\nloop");
  };
  EXPECT_GT(loops(3), loops(1));
}

TEST_F(CpuPlan, ATaskHasMoreBlocksTheLighterTheyAre) {
  const auto grain = [&](const Expr& output) {
    for (const runtime::Command& command : plan({{stacked, {100000, 4, 4}}}, {output}).plan.commands) {
      if (const auto* launch = std::get_if<runtime::command::Launch>(&command.action)) return launch->grain.offset();
    }
    return std::int64_t{0};
  };
  EXPECT_GT(grain(stacked + 1), grain(matrix_inverse(stacked)));
}

}  // namespace
}  // namespace abreast::support
