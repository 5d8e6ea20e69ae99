// Sorts by networks and by digits, against the interpreter.
#include <cmath>
#include <limits>

#include "tests/codegen/checked.h"

namespace abreast::support {
namespace {

using testing::HasSubstr;
using testing::Not;

class Sorts : public CheckedTest {
 protected:
  /// Every bit varies, and most values come several times.
  static Tensor keys(DType dtype, const Extents& shape) {
    const std::vector<double> noise = values_of(random_tensor(shape));
    return with_element_type(dtype, [&]<class T>(T) {
      using Limits = std::numeric_limits<T>;
      std::vector<T> values = {Limits::max(), Limits::lowest(), Limits::min(), T{0}, Limits::max()};
      if constexpr (std::is_floating_point_v<T>) {
        values.insert(values.end(), {Limits::quiet_NaN(), -Limits::quiet_NaN(), Limits::infinity(), -Limits::infinity(),
                                     T{-0.0}, Limits::denorm_min(), -Limits::denorm_min()});
      }
      for (std::size_t k = values.size(); k < noise.size(); ++k) {
        if (k % 3 == 0) {
          values.push_back(values[static_cast<std::size_t>(std::abs(noise[k]) * static_cast<double>(k % 100))]);
        } else if constexpr (std::is_floating_point_v<T>) {
          values.push_back(static_cast<T>(std::ldexp(noise[k], static_cast<int>(k % 61) - 30)));
        } else {
          const auto bits = static_cast<std::uint64_t>(std::abs(noise[k]) * 0x1p52) * 0x9e3779b97f4a7c15U;
          values.push_back(static_cast<T>(std::is_same_v<T, bool> ? bits >> 63U : bits));
        }
      }
      return Tensor::from(values, shape);
    });
  }

  static std::string explain_checked(const Expr& x, const Expr& result, const Tensor& argument) {
    return checked({x}, {result}, {argument}, {}, 0).function().explain();
  }

  const char* const by_digits = "a move by one digit";
};
ON_COMPILED_BACKENDS(Sorts);

TEST_P(Sorts, AreStableInEveryType) {
  for (const DType dtype : {boolean, i8, u8, i16, u16, i32, u32, i64, u64, f32, f64}) {
    const Expr x = vector("x", dtype);
    EXPECT_THAT(explain_checked(x, argsort(x), keys(dtype, {17001})), HasSubstr(by_digits));
    const Expr rows = matrix("rows", dtype);
    for (const std::int64_t length : {13, 50})
      EXPECT_THAT(explain_checked(rows, argsort(rows), keys(dtype, {16, length})), Not(HasSubstr(by_digits)));
  }
}

TEST_P(Sorts, TakeOneKernelForRowsOfAnyLengthThatFits) {
  for (const DType dtype : {f32, f64}) {
    const Expr x = matrix("x", dtype);
    for (const std::int64_t length : {1, 2, 3, 16, 17, 32, 33, 64, 255, 256, 257, 1000, 2049}) {
      const Compiled f = checked({x}, {argsort(x), sort(x)}, {keys(dtype, {19, length})}, {}, 0);
      // Few long rows are then gathered by more threads than sorted them.
      EXPECT_LE(f.stats().launches, length < 1000 ? 1 : 2) << length;
    }
    explain_checked(x, argsort(x), tensor_of(dtype, {4, 0}, {}));
  }
}

TEST_P(Sorts, RunWithinAStepUnderEverySchedule) {
  const Expr x = tensor("x", f32, {symbolic, symbolic, symbolic});
  const Expr sorted = scan([](Expr m) { return sort(m * 2, 0) + cumsum(sort(m[0]), 0); }, {.sequences = {x}});
  const Tensor argument = random_tensor({11, 5, 70}, f32);
  for (const Schedule schedule : {Schedule::thread, Schedule::subwarp, Schedule::warp, Schedule::block})
    checked({x}, {sorted}, {argument}, {.schedule = schedule}, 1e-5);
}

TEST_P(Sorts, GiveRollingMediansInOneKernel) {
  const Expr x = vector("x", f32);
  const Expr medians = scan([&](Expr i) { return sort(slice(x, 0, i, 21))[10]; }, {.sequences = {arange(200)}});
  EXPECT_EQ(checked({x}, {medians}, {keys(f32, {220})}, {}, 0).stats().launches, 1);
}

TEST_P(Sorts, EndAnywhereInAChunk) {
  const Expr x = vector("x", f32);
  for (const std::int64_t length : {8193, 12288, 12289, 16384, 16385, 300001}) {
    EXPECT_THAT(explain_checked(x, argsort(x), keys(f32, {length})), HasSubstr(by_digits)) << length;
  }
}

TEST_P(Sorts, TakeWhatAMaskSelects) {
  const Expr x = vector("x", f32), least = scalar("least", f32);
  for (const std::int64_t length : {20, 300, 9000, 40000}) {
    for (const double limit : {-0.5, 2.0}) {
      const Compiled f =
          checked({x, least}, {sort(x[x > least])}, {random_tensor({length}, f32), tensor_of(f32, {}, {limit})}, {}, 0);
      EXPECT_THAT(f.function().ir(), HasSubstr("argsort"));
    }
  }
}

TEST_P(Sorts, KeepEqualKeysInPlace) {
  const Expr x = vector("x", f32);
  for (const double key : {0.0, not_a_number}) {
    explain_checked(x, argsort(x), tensor_of(f32, {17001}, std::vector<double>(17001, key)));
  }
}

TEST_P(Sorts, TakeRowsAndColumns) {
  const Expr x = matrix("x", f32);
  explain_checked(x, argsort(x), keys(f32, {3, 17001}));
  explain_checked(x, sort(x * 2), keys(f32, {40, 300}));
  explain_checked(x, argsort(x, 0), keys(f32, {300, 5}));
  explain_checked(x, argsort(x), tensor_of(f32, {0, 300}, {}));
}

TEST_P(Sorts, InAMapRunForAllStepsAtOnce) {
  const Expr x = matrix("x");
  const Expr medians = scan([](Expr row) { return sort(row)[4500]; }, {.sequences = {x}});
  const Compiled f = checked({x}, {medians}, {random_tensor({10, 9000})});
  EXPECT_THAT(f.function().explain(), HasSubstr(by_digits));
  EXPECT_LT(f.stats().launches, 30);
}

TEST_P(Sorts, InALoopGoByDigitsOnlyIfTheyOutlastTheirLaunches) {
  const Expr x = vector("x", f32);
  const Expr drive = constant(tensor_of(f32, {2}, {-1, 2}));
  const Expr last =
      scan([](Expr scale, Expr v) { return sort(v * scale); }, {.sequences = {drive}, .outputs_info = {x}});
  EXPECT_THAT(explain_checked(x, last[-1], random_tensor({100}, f32)), Not(HasSubstr(by_digits)));
  EXPECT_THAT(explain_checked(x, last[-1], random_tensor({70000}, f32)), HasSubstr(by_digits));
}

TEST_P(Sorts, ThatCannotLeaveABranchKeepItsMapInOneKernel) {
  const Expr x = matrix("x", f32), picks = vector("picks", i64);
  const Expr picked = scan([&](Expr i) { return cond(i > 0, argsort(x[picks[0]])[i], i); }, {.sequences = {picks}});
  const Compiled f = checked({x, picks}, {picked}, {random_tensor({2, 300}, f32), tensor_of(i64, {3}, {1, 0, 299})});
  EXPECT_THAT(f.function().explain(), Not(HasSubstr(by_digits)));
}

}  // namespace
}  // namespace abreast::support
