// How many lanes serve a step, and why.
#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

using testing::HasSubstr;

Expr sum_of_sines(Expr row) { return sum(sin(row)); }
Expr inverse(Expr A) { return matrix_inverse(A); }
Expr triangle(Expr A) { return cholesky(A); }

Expr iterated_square(Expr A) {
  return foldl([](Expr h) { return tanh(dot(h, h)); }, {.outputs_info = {A}, .n_steps = 100});
}

Expr iterated_sine(Expr v) {
  return foldl([](Expr h) { return sin(h); }, {.outputs_info = {v}, .n_steps = 100});
}

TEST_F(GpuPlan, LanesFollowTheLengthAndNumberOfRows) {
  const auto remarks = [&](std::int64_t rows, std::int64_t length) {
    return plan({{X, {rows, length}}}, {each(X, sum_of_sines)}).remarks;
  };
  EXPECT_THAT(remarks(1000000, 8), HasSubstr("a thread a step: a step has little work to share"));
  EXPECT_THAT(remarks(1000000, 60), HasSubstr("8 lanes of a warp a step: each step reads long rows"));
  EXPECT_THAT(remarks(1000000, 1000), HasSubstr("a warp a step: each step reads long rows"));
  EXPECT_THAT(remarks(100000, 4000), HasSubstr("a block of 256 threads a step: each step reads long rows"));
  EXPECT_THAT(remarks(100, 60), HasSubstr("a warp a step: there are few steps"));
  EXPECT_THAT(remarks(100, 10000), HasSubstr("a block of 1024 threads a step: there are few steps"));
}

TEST_F(GpuPlan, ManyStepsThatReadColumnsHaveAThreadEach) {
  EXPECT_THAT(plan({{X, {1000, 1000000}}}, {each(transpose(X), sum_of_sines)}).remarks,
              HasSubstr("a thread a step: there are enough steps to fill the device"));
}

TEST_F(GpuPlan, LanesFollowTheOrderOfMatrices) {
  const auto remarks = [&](Expr (*step)(Expr), std::int64_t count, std::int64_t order) {
    return plan({{stacked, {count, order, order}}}, {each(stacked, step)}).remarks;
  };
  EXPECT_THAT(remarks(inverse, 100000, 4), HasSubstr("a thread a step"));
  EXPECT_THAT(remarks(inverse, 100000, 12), HasSubstr("16 lanes of a warp a step: its matrices outgrow"));
  EXPECT_THAT(remarks(inverse, 100000, 30), HasSubstr("a warp a step: its matrices outgrow"));
  EXPECT_THAT(remarks(inverse, 100000, 50), HasSubstr("a block of 64 threads a step: its matrices outgrow"));
  EXPECT_THAT(remarks(triangle, 100000, 12), HasSubstr("8 lanes of a warp a step: its matrices outgrow"));
  EXPECT_THAT(remarks(triangle, 1000, 12), HasSubstr("16 lanes of a warp a step: its matrices outgrow"));
  EXPECT_THAT(remarks(inverse, 1000, 200), HasSubstr("library call: inverse"));
}

TEST_F(GpuPlan, LanesFollowTheSizeOfStates) {
  const auto remarks = [&](std::int64_t count, std::int64_t order) {
    return plan({{stacked, {count, order, order}}}, {each(stacked, iterated_square)}).remarks;
  };
  EXPECT_THAT(remarks(100000, 6), HasSubstr("a thread a step"));
  EXPECT_THAT(remarks(1000, 6), HasSubstr("8 lanes of a warp a step: there are few steps, and each is a long loop"));
  EXPECT_THAT(remarks(100000, 10), HasSubstr("16 lanes of a warp a step: its tensors outgrow"));
  EXPECT_THAT(remarks(1000, 10), HasSubstr("a warp a step: its tensors outgrow"));
  EXPECT_THAT(remarks(100000, 30), HasSubstr("a block of 128 threads a step: its tensors outgrow"));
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
  EXPECT_THAT(remarks(Subwarp), HasSubstr("8 lanes of a warp a step: the schedule was forced"));
  EXPECT_THAT(remarks(Warp), HasSubstr(", a warp a step: the schedule was forced"));
  EXPECT_THAT(remarks(Block), HasSubstr("a block of 64 threads a step: the schedule was forced"));
}

TEST_F(CpuPlan, LanesShareOnlyLongRowsOrFewSteps) {
  const auto remarks = [&](const Expr& rows, std::int64_t height, std::int64_t width) {
    return plan({{X, {height, width}}}, {each(rows, sum_of_sines)}).remarks;
  };
  EXPECT_THAT(remarks(X, 100000, 8), HasSubstr("a SIMD lane a step, 16 abreast"));
  EXPECT_THAT(remarks(X, 100000, 200), HasSubstr("8 SIMD lanes a step: each step reads long rows"));
  EXPECT_THAT(remarks(X, 100000, 5000), HasSubstr("16 SIMD lanes a step: each step reads long rows"));
  EXPECT_THAT(remarks(X, 1, 200), HasSubstr("8 SIMD lanes a step: there are few steps"));
  EXPECT_THAT(remarks(transpose(X), 200, 100000), HasSubstr("a SIMD lane a step"));
}

TEST_F(CpuPlan, ManyLightStepsFillSeveralRegisters) {
  EXPECT_THAT(plan({{x, {100000}}}, {each(x, iterated_sine)}).remarks, HasSubstr("a SIMD lane a step, 32 abreast"));
  EXPECT_THAT(plan({{x, {100}}}, {each(x, iterated_sine)}).remarks, HasSubstr("a SIMD lane a step, 8 abreast"));
  EXPECT_THAT(plan({{stacked, {100000, 4, 4}}}, {each(stacked, inverse)}).remarks,
              HasSubstr("a SIMD lane a step, 8 abreast"));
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
