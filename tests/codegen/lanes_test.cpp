// How many lanes serve a step, and why.
#include <regex>

#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

using testing::AllOf;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;

Expr sum_of_sines(Expr row) { return sum(sin(row)); }
Expr inverse(Expr A) { return matrix_inverse(A); }
Expr triangle(Expr A) { return cholesky(A); }

Expr iterated_square(Expr A) {
  return foldl([](Expr h) { return tanh(dot(h, h)); }, {.outputs_info = {A}, .n_steps = 100});
}

Expr iterated_sine(Expr v) {
  return foldl([](Expr h) { return sin(h); }, {.outputs_info = {v}, .n_steps = 100});
}

/// Of the first loop that runs as a kernel of its own.
int lanes_of(const Planned& planned) {
  const std::regex schedule(R"(runs as kernel \d+, (a thread|a warp|(?:a block of )?(\d+)))");
  std::smatch match;
  if (!std::regex_search(planned.remarks, match, schedule)) return 0;
  return match[2].matched ? std::stoi(match[2]) : match[1] == "a warp" ? 32 : 1;
}

TEST_F(GpuPlan, FewerStepsHaveMoreLanes) {
  const auto lanes = [&](std::int64_t rows, std::int64_t length) {
    return lanes_of(plan({{X, {rows, length}}}, {each(X, sum_of_sines)}));
  };
  EXPECT_EQ(lanes(1000000, 8), 1);
  EXPECT_LE(lanes(1000000, 1000), 32);
  EXPECT_GE(lanes(100, 60), 16);
  EXPECT_GE(lanes(100, 10000), 256);
}

TEST_F(GpuPlan, LongRowsOfFunctionsThatBranchHaveABlockEach) {
  const Expr totals = each(X, [](Expr row) { return sum(softplus(row)); });
  EXPECT_GE(lanes_of(plan({{X, {1024, 100000}}}, {totals})), 128);
}

TEST_F(GpuPlan, UnrollingALoopOfUnknownLengthIsNoReasonForMoreLanes) {
  const Expr rows = tensor("rows", f64, {symbolic, 6}), moves = tensor("moves", f64, {6, 6});
  const auto step = [&](Expr row, Expr p) { return dot(p, moves) * row / sum(dot(p, moves) * row); };
  const Expr last = foldl(step, {.sequences = {rows}, .outputs_info = {moves[0]}});
  const Planned planned = plan({{rows, {1 << 20, 6}}, {moves, {6, 6}}}, {last});
  EXPECT_THAT(planned.remarks, HasSubstr("speculated"));
  EXPECT_EQ(planned.count("lanes of a warp"), 0);
}

TEST_F(GpuPlan, ManyStepsThatReadColumnsHaveAThreadEach) {
  EXPECT_THAT(plan({{X, {1000, 1000000}}}, {each(transpose(X), sum_of_sines)}).remarks,
              HasSubstr("a thread a step: that is estimated to be the fastest"));
}

TEST_F(GpuPlan, RowsThatAreReadAgainHaveLanesEnoughToStayInTheCache) {
  const Expr rows = matrix("rows", f32);
  const Expr shares = each(rows, [](Expr row) { return softmax(row); });
  EXPECT_EQ(lanes_of(plan({{rows, {16384, 4096}}}, {shares})), 256);
  for (const std::int64_t count : {32768, 100000}) {
    for (const std::int64_t length : {4096, 4100, 8192})
      EXPECT_EQ(lanes_of(plan({{rows, {count, length}}}, {shares})), 256) << count << " rows of " << length;
  }
  EXPECT_THAT(lanes_of(plan({{rows, {65536, 1024}}}, {shares})), AllOf(Ge(32), Le(64)));
}

TEST_F(GpuPlan, RowsThatOnlyStreamHaveABlockEach) {
  const Expr rows = matrix("rows", f32);
  EXPECT_GE(lanes_of(plan({{rows, {4096, 30000}}}, {each(rows, [](Expr row) { return max(row); })})), 256);
}

TEST_F(GpuPlan, RaggedRowsAreTakenToShareOutTheirTensor) {
  const Expr starts = vector("starts", i64);
  const Expr sums =
      map([&](Expr from, Expr to) { return sum(x[Slice(from, to)]); }, {.sequences = {starts, starts[Slice(1)]}});
  EXPECT_LE(lanes_of(plan({{x, {4000000}}, {starts, {1000000}}}, {sums})), 4);
  EXPECT_GE(lanes_of(plan({{x, {4000000}}, {starts, {1000}}}, {sums})), 32);
}

TEST_F(GpuPlan, LanesFollowTheOrderOfMatrices) {
  const auto planned = [&](Expr (*step)(Expr), std::int64_t count, std::int64_t order) {
    return plan({{stacked, {count, order, order}}}, {each(stacked, step)});
  };
  EXPECT_EQ(lanes_of(planned(inverse, 100000, 4)), 1);
  EXPECT_EQ(lanes_of(planned(inverse, 100000, 12)), 16);
  EXPECT_EQ(lanes_of(planned(inverse, 100000, 30)), 32);
  EXPECT_EQ(lanes_of(planned(inverse, 100000, 50)), 64);
  EXPECT_EQ(lanes_of(planned(triangle, 100000, 12)), 8);
  EXPECT_THAT(planned(inverse, 1000, 200).remarks, HasSubstr("library call: inverse"));
}

TEST_F(GpuPlan, LanesFollowTheSizeOfStates) {
  const auto lanes = [&](std::int64_t count, std::int64_t order) {
    return lanes_of(plan({{stacked, {count, order, order}}}, {each(stacked, iterated_square)}));
  };
  EXPECT_EQ(lanes(100000, 6), 1);
  EXPECT_GE(lanes(1000, 6), 4);
  EXPECT_THAT(lanes(100000, 10), AllOf(Ge(4), Le(32)));
  EXPECT_GE(lanes(100000, 30), 64);
}

TEST_F(GpuPlan, AMapOfLoopsKeepsItsLanesUnderASum) {
  const Expr filtered = each(X, [](Expr row) {
    return foldl([](Expr v, Expr h) { return sin(h + v); }, {.sequences = {row}, .outputs_info = {0.0}});
  });
  const Planned summed = plan({{X, {4096, 1000}}}, {sum(filtered)});
  EXPECT_EQ(lanes_of(summed), 1);
  EXPECT_LT(summed.seconds, 1.2 * plan({{X, {4096, 1000}}}, {filtered}).seconds);
}

TEST_F(GpuPlan, AThreadThatOnlyStreamsTakesSixteenBytes) {
  const Expr narrow = vector("narrow", f32);
  const Planned floats = plan({{narrow, {1000000}}}, {narrow + 1});
  EXPECT_THAT(floats.remarks, HasSubstr("4 steps a thread"));
  EXPECT_THAT(floats.source, HasSubstr("*(const float4*)"));
  EXPECT_THAT(plan({{x, {1000000}}}, {x + 1}).remarks, HasSubstr("2 steps a thread"));
  EXPECT_THAT(plan({{x, {1000}}}, {x + 1}).remarks, HasSubstr("a thread a step"));
}

TEST_F(GpuPlan, AForcedScheduleIsObeyed) {
  using enum codegen::Schedule;
  const auto remarks = [&](codegen::Schedule schedule) {
    return plan({{X, {1000, 100}}}, {each(X, sum_of_sines)}, {.schedule = schedule}).remarks;
  };
  EXPECT_THAT(remarks(Thread), HasSubstr("a thread a step: the schedule was forced"));
  EXPECT_THAT(remarks(Subwarp), HasSubstr(" lanes of a warp a step: the schedule was forced"));
  EXPECT_THAT(remarks(Warp), HasSubstr(", a warp a step: the schedule was forced"));
  EXPECT_THAT(remarks(Block), HasSubstr(" threads a step: the schedule was forced"));
}

TEST_F(CpuPlan, LanesShareOnlyLongRowsOrFewSteps) {
  const auto remarks = [&](const Expr& rows, std::int64_t height, std::int64_t width) {
    return plan({{X, {height, width}}}, {each(rows, sum_of_sines)}).remarks;
  };
  EXPECT_THAT(remarks(X, 100000, 8), HasSubstr("a SIMD lane a step"));
  EXPECT_THAT(remarks(X, 100000, 200), HasSubstr("SIMD lanes a step: that is estimated to be the fastest"));
  EXPECT_THAT(remarks(X, 100000, 5000), HasSubstr("32 SIMD lanes a step"));
  EXPECT_THAT(remarks(X, 1, 200), HasSubstr("SIMD lanes a step"));
  EXPECT_THAT(remarks(transpose(X), 200, 100000), HasSubstr("a SIMD lane a step"));
}

TEST_F(CpuPlan, ManyLightStepsFillSeveralRegisters) {
  EXPECT_THAT(plan({{x, {100000}}}, {each(x, iterated_sine)}).remarks, HasSubstr("a SIMD lane a step, 32 abreast"));
  EXPECT_THAT(plan({{x, {16}}}, {each(x, iterated_sine)}).remarks, HasSubstr("a SIMD lane a step, 8 abreast"));
  EXPECT_THAT(plan({{stacked, {100000, 4, 4}}}, {each(stacked, inverse)}).remarks,
              HasSubstr("a SIMD lane a step, 8 abreast"));
}

Expr averages(const Expr& rows) {
  return each(rows, [](Expr row) {
    return scan([](Expr v, Expr h) { return h + 0.1 * (v - h); }, {.sequences = {row}, .outputs_info = {0.0}});
  });
}

TEST_F(GpuPlan, RecurrencesAreScannedUntilTheyFillTheDevice) {
  EXPECT_THAT(plan({{X, {2000, 30000}}}, {averages(X)}).remarks, HasSubstr("prefix scan"));
  EXPECT_THAT(plan({{X, {20000, 3000}}}, {averages(X)}).remarks, HasSubstr("already fills the device"));
}

TEST_F(CpuPlan, RecurrencesAreScannedUntilTheyFillTheDevice) {
  EXPECT_THAT(plan({{X, {4, 30000}}}, {averages(X)}).remarks, HasSubstr("prefix scan"));
  EXPECT_THAT(plan({{X, {100, 30000}}}, {averages(X)}).remarks, HasSubstr("already fills the device"));
}

TEST_F(CpuPlan, FewMatricesGoToTheLibrarySooner) {
  const auto remarks = [&](std::int64_t count, std::int64_t order) {
    return plan({{stacked, {count, order, order}}}, {matrix_inverse(stacked)}).remarks;
  };
  EXPECT_THAT(remarks(1000, 20), HasSubstr("a SIMD lane a step"));
  EXPECT_THAT(remarks(2, 20), HasSubstr("library call: inverse"));
  EXPECT_THAT(remarks(1000, 100), HasSubstr("library call: inverse"));
}

}  // namespace
}  // namespace abreast::support
