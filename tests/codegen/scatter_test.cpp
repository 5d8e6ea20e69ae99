// Long scatters whose elements meet, against the interpreter.
#include <algorithm>
#include <cmath>

#include "tests/codegen/checked.h"
#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

using testing::HasSubstr;

class LongScatters : public CheckedTest {
 protected:
  /// In [-bound, bound), so that sums of them are exact in any order.
  static Tensor whole_numbers(const Extents& shape, std::int64_t bound, DType dtype) {
    std::vector<double> values = values_of(random_tensor(shape));
    for (double& value : values) value = std::floor(value * static_cast<double>(bound));
    return tensor_of(dtype, shape, values);
  }

  const char* const tables = "a table for each chunk";
};
ON_COMPILED_BACKENDS(LongScatters);

TEST_P(LongScatters, AddIntoFewBinsThroughTables) {
  for (const DType dtype : {i32, i64, f32, f64}) {
    const Expr z = vector("z", dtype), i = vector("i", i64), w = vector("w", dtype);
    for (const std::int64_t bins : {1, 200}) {
      const Compiled f = checked(
          {z, i, w}, {inc_subtensor(z[i], w)},
          {whole_numbers({bins}, 9, dtype), whole_numbers({70001}, bins, i64), whole_numbers({70001}, 9, dtype)}, {},
          0);
      EXPECT_THAT(f.function().explain(), HasSubstr(tables));
    }
  }
}

TEST_P(LongScatters, AddRows) {
  const Expr z = matrix("z", f32), i = vector("i", i32), w = matrix("w", f32);
  for (const auto& [bins, count, width] : {std::array{7, 30001, 3}, {5, 4001, 70}, {2000, 3001, 70}}) {
    checked({z, i, w}, {inc_subtensor(z[i], w), transpose(inc_subtensor(z[i], w * 2))},
            {whole_numbers({bins, width}, 9, f32), whole_numbers({count}, bins, i32),
             whole_numbers({count, width}, 9, f32)},
            {}, 0);
  }
}

TEST_P(LongScatters, AddRunsOfEqualIndices) {
  const Expr z = matrix("z"), i = vector("i", i64), w = matrix("w");
  for (const auto& [bins, count, width] :
       {std::array{30000, 70001, 1}, {400, 20001, 3}, {3000, 9001, 20}, {1100, 400001, 1}}) {
    std::vector<double> sorted = values_of(whole_numbers({count}, bins, i64));
    std::ranges::sort(sorted);
    checked(
        {z, i, w}, {inc_subtensor(z[i], w)},
        {whole_numbers({bins, width}, 9, f64), tensor_of(i64, {count}, sorted), whole_numbers({count, width}, 9, f64)},
        {}, 0);
  }
}

TEST_P(LongScatters, InAStepShareTheirElementsAmongItsLanes) {
  const Expr i = matrix("i", i64), w = tensor("w", f32, {symbolic, symbolic, 2});
  const auto histogram = [](Expr places, Expr weights) { return inc_subtensor(zeros({20, 2}, f32)[places], weights); };
  const Expr histograms = scan(histogram, {.sequences = {i, w}});
  const std::vector<Tensor> arguments = {whole_numbers({13, 301}, 20, i64), whole_numbers({13, 301, 2}, 9, f32)};
  for (const Schedule schedule : {Schedule::thread, Schedule::subwarp, Schedule::warp, Schedule::block})
    checked({i, w}, {histograms}, arguments, {.schedule = schedule}, 0);
}

TEST_F(GpuPlan, AScatterInAStepIsMadeOnceAndNotForEachElementOfItsResult) {
  const Expr i = matrix("i", i64);
  const auto seconds = [&](int bins) {
    const Expr counts = each(i, [&](Expr places) { return inc_subtensor(zeros({bins}, f32)[places], 1); });
    return plan({{i, {4000, 5000}}}, {counts}).seconds;
  };
  EXPECT_LT(seconds(1000), 4 * seconds(10));
}

TEST_P(LongScatters, TakeIndicesOfSeveralAxes) {
  const Expr z = vector("z"), i = matrix("i", i64), w = matrix("w");
  for (const Extents& shape : {Extents{3, 30001}, {30001, 3}}) {
    checked({z, i, w}, {inc_subtensor(z[i], w)},
            {whole_numbers({50}, 9, f64), whole_numbers(shape, 50, i64), whole_numbers(shape, 9, f64)}, {}, 0);
  }
}

TEST_P(LongScatters, SetWhatComesLast) {
  const Expr z = matrix("z"), i = vector("i", i64), w = matrix("w");
  for (const auto& [bins, count, width] : {std::array{30, 70001, 1}, {300, 3001, 40}}) {
    checked({z, i, w}, {set_subtensor(z[i], w)},
            {random_tensor({bins, width}), whole_numbers({count}, bins, i64), random_tensor({count, width})}, {}, 0);
  }
}

TEST_P(LongScatters, SetWhatComesLastByRowsOfTheIndices) {
  const Expr z = vector("z"), i = tensor("i", i64, {3, 30001}), w = tensor("w", f64, {3, 30001});
  checked({z, i, w}, {set_subtensor(z[i], w)},
          {random_tensor({5000}), whole_numbers({3, 30001}, 5000, i64), random_tensor({3, 30001})}, {}, 0);
}

TEST_P(LongScatters, LeaveUntouchedBinsAsTheyAre) {
  const Expr z = vector("z", f32), i = vector("i", i64), w = vector("w", f32);
  const std::vector<double> bins = values_of(compile({z, i, w}, {inc_subtensor(z[i], w)})(
      tensor_of(f32, {3}, {0, -0.0, 0x1p-140}), whole_numbers({70001}, 0, i64),
      tensor_of(f32, {70001}, std::vector<double>(70001, 0x1p-149)))[0]);
  EXPECT_EQ(bins, (std::vector<double>{70001 * 0x1p-149, 0, 0x1p-140}));
  EXPECT_TRUE(std::signbit(bins[1]));
}

TEST_P(LongScatters, ReportAnIndexOutOfRange) {
  const Expr z = vector("z"), i = vector("i", i64);
  const Compiled f = compile({z, i}, {inc_subtensor(z[i], 1.0)});
  EXPECT_THROW(f(random_tensor({20}), whole_numbers({70001}, 21, i64)), IndexError);
}

TEST_P(LongScatters, GiveTheSameBitsOnAnyNumberOfCores) {
  if (on_cuda()) GTEST_SKIP() << "a GPU adds floats in any order";
  const Expr z = vector("z", f32), i = vector("i", i64), w = vector("w", f32);
  const std::vector<Tensor> arguments = {random_tensor({100}, f32), whole_numbers({300000}, 100, i64),
                                         random_tensor({300000}, f32)};
  const auto sums = [&](int threads) {
    return values_of(compile({z, i, w}, {inc_subtensor(z[i], w)}, {.threads = threads})(arguments)[0]);
  };
  EXPECT_EQ(sums(1), sums(4));
}

}  // namespace
}  // namespace abreast::support
