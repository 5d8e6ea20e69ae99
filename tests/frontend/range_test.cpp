// Results that are in range, or well defined, though the plain way to them overflows, underflows or cancels.
#include <numeric>

#include "ir/literal.h"
#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast::support {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<double>;

using Range = BackendTest;
ON_EVERY_BACKEND(Range);
using LongRange = BackendTest;
ON_COMPILED_BACKENDS(LongRange);

/// The value of a scalar in units of `unit`, since Holds is absolute below 1.
double in_units(const Tensor& scalar, double unit) { return values_of(scalar)[0] / unit; }

/// The diagonal goes on with ones.
Tensor diagonal_matrix(DType dtype, std::int64_t order, const Numbers& leading) {
  Numbers entries(order * order);
  for (std::int64_t k = 0; k < order; ++k) entries[k * (order + 1)] = k < std::ssize(leading) ? leading[k] : 1;
  return tensor_of(dtype, {order, order}, entries);
}

struct Route {
  std::int64_t order;
  Schedule schedule;
};

/// In registers, in memory that lanes share, and by the libraries.
std::vector<Route> routes() {
  if (BackendTest::device() == Device::interpreter()) return {{4, Schedule::automatic}};
  return {{4, Schedule::thread}, {12, Schedule::warp}, {12, Schedule::device}, {140, Schedule::automatic}};
}

TEST_P(Range, ASubnormalPivotIsDividedBy) {
  for (const DType dtype : {f32, f64}) {
    const double tiny = dtype == f32 ? 0x1p-130 : 0x1p-1030;
    const Expr A = tensor("A", dtype, {symbolic, symbolic, symbolic});
    for (const auto [n, schedule] : routes()) {
      const Compiled f = compile({A},
                                 {det(A), slogdet(A).second, solve(A, A(Slice(), Slice(), Slice(0, 1))),
                                  solve(A, A(Slice(), Slice(), Slice(0, 2)))},
                                 {.schedule = schedule});
      Numbers item = values_of(diagonal_matrix(dtype, n, {tiny}));
      item[n] = tiny / 2;
      for (const std::int64_t batch : {1, 2}) {
        SCOPED_TRACE(testing::Message() << batch << " of order " << n << " in " << ir::name_of(dtype));
        Numbers items, one_column(batch * n), two_columns(batch * n * 2);
        for (std::int64_t k = 0; k < batch; ++k) {
          items.insert(items.end(), item.begin(), item.end());
          one_column[k * n] = two_columns[k * n * 2] = two_columns[(k * n * 2) + 3] = 1;
        }
        const std::vector<Tensor> out = f(tensor_of(dtype, {batch, n, n}, items));
        EXPECT_THAT(out, ElementsAre(Holds(Numbers(batch, tiny)), Holds(Numbers(batch, std::log(tiny)), 1e-6),
                                     Holds(one_column), Holds(two_columns)));
      }
    }
  }
}

TEST_P(Range, ADeterminantOutlivesItsPartialProducts) {
  for (const DType dtype : {f32, f64}) {
    const double huge = dtype == f32 ? 0x1p83 : 0x1p700;
    const Expr A = matrix("A", dtype);
    for (const auto [n, schedule] : routes()) {
      const Compiled f = compile({A}, {det(A)}, {.schedule = schedule});
      const auto expect = [&, order = n](const Numbers& diagonal, double value) {
        EXPECT_THAT(f(diagonal_matrix(dtype, order, diagonal))[0], Holds({value}, value == 0 ? 0 : 1e-6)) << order;
      };
      expect({huge, 3 * huge, 1 / huge, 1 / huge}, 3);
      expect({-1 / huge, 1 / huge, huge, 5 * huge}, -5);
      expect({huge, huge, -huge}, -infinity);
      expect({1 / huge, 1 / huge, 1 / huge}, 0);
      expect({huge, huge, 0}, 0);
      expect({1, not_a_number}, not_a_number);
    }
  }
}

TEST_P(LongRange, ADeterminantOfManyPivotsIsAccurate) {
  const Numbers pivots(300, 0.984375);
  const Expr A = matrix("A", f32);
  const Tensor result = compile({A}, {det(A)})(diagonal_matrix(f32, 300, pivots))[0];
  EXPECT_NEAR(in_units(result, std::pow(pivots[0], 300)), 1, 1e-6);
}

TEST_P(Range, NormsHoldAtEveryScale) {
  for (const DType dtype : {f32, f64}) {
    const Expr x = vector("x", dtype);
    const Compiled f = compile({x}, {norm(x), norm(x, 2), norm(x, 3), norm(x, -2), norm(diag(x), 2)});
    const double far = dtype == f32 ? 1e25 : 1e200;
    for (const double unit : {1.0, far, 1 / far, dtype == f32 ? 0x1p-128 : 0x1p-1024, dtype == f32 ? 6e37 : 3e307}) {
      const std::vector<Tensor> out = f(tensor_of(dtype, {2}, {3 * unit, -4 * unit}));
      const Numbers expected = {5, 5, std::cbrt(91), 2.4, 4};
      for (std::size_t k = 0; k < out.size(); ++k) EXPECT_NEAR(in_units(out[k], unit), expected[k], 2e-6) << unit;
    }
    EXPECT_THAT(f(tensor_of(dtype, {2}, {0, 0})), testing::Each(Holds({0})));
    EXPECT_THAT(f(tensor_of(dtype, {2}, {1, -infinity}))[0], Holds({infinity}));
    EXPECT_THAT(f(tensor_of(dtype, {2}, {not_a_number, far}))[0], Holds({not_a_number}));
    EXPECT_NEAR(in_units(f(tensor_of(dtype, {3}, {1 / far, far, 1}))[0], far), 1, 1e-6);
  }
}

double variance_of(const Numbers& values) {
  const auto count = static_cast<long double>(values.size());
  const long double mean = std::accumulate(values.begin(), values.end(), 0.0L) / count;
  long double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return static_cast<double>(squares / count);
}

TEST_P(LongRange, VarianceKeepsItsDigitsFarFromZero) {
  const Expr x = vector("x", f32);
  const Compiled f = compile({x}, {var(x)});
  for (const std::int64_t count : {3, 10, 1000, 3'000'000}) {
    for (const double trend : {0.0, 4.0}) {
      Numbers values = random_values(count);
      for (std::int64_t k = 0; k < count; ++k)
        values[k] += 2e5 + (trend * static_cast<double>(k) / static_cast<double>(count));
      const Tensor samples = tensor_of(f32, {count}, values);
      EXPECT_NEAR(in_units(f(samples)[0], variance_of(values_of(samples))), 1, 1e-5) << count << ", " << trend;
    }
  }
}

TEST_P(LongRange, AFunctionOverflowsBeforeItsResultIsUsed) {
  for (const DType dtype : {f32, f64}) {
    const Expr x = vector("x", dtype);
    const Expr big = vector("big", dtype);
    const double edge = dtype == f32 ? 90 : 711;
    // Each stands alone, since a product with two uses is not fused.
    for (const Expr& grown : {exp(x), expm1(x), sinh(x), cosh(x), erfcx(-x), gamma(x), power(x, x)}) {
      const Compiled f = compile({x, big}, {big - grown});
      EXPECT_THAT(
          f(tensor_of(dtype, {3}, {infinity, edge, edge}), tensor_of(dtype, {3}, {infinity, infinity, 3e38}))[0],
          Holds({not_a_number, not_a_number, -infinity}));
    }
  }
}

TEST_P(Range, ArangeCrossesTheEndOfI64) {
  using Words = std::vector<std::uint64_t>;
  constexpr std::uint64_t middle = std::uint64_t{1} << 63;
  const Expr start = scalar("start", u64);
  const Expr stop = scalar("stop", u64);
  const Expr step = scalar("step", i64);
  const Compiled f = compile({start, stop, step}, {arange(start, stop, step)});
  const auto range = [&](std::uint64_t from, std::uint64_t to, std::int64_t by) {
    return f(from, to, by)[0].to_vector<std::uint64_t>();
  };
  EXPECT_EQ(range(middle - 2, middle + 2, 1), (Words{middle - 2, middle - 1, middle, middle + 1}));
  EXPECT_EQ(range(middle + 1, middle - 3, -3), (Words{middle + 1, middle - 2}));
  EXPECT_EQ(range(0, UINT64_MAX, INT64_MAX), (Words{0, middle - 1, UINT64_MAX - 1}));
  EXPECT_EQ(range(middle + 2, middle - 2, 1), Words{});
  EXPECT_ERROR(range(1, 5, 0), Error, "step cannot be zero");
  EXPECT_EQ(compile({}, {arange(middle - 1, middle + 1)})()[0].to_vector<std::uint64_t>(), (Words{middle - 1, middle}));
  EXPECT_THAT(compile({}, {arange(INT64_MIN, INT64_MAX, INT64_C(1) << 62), arange(INT64_MAX, -7)})(),
              ElementsAre(Holds({-0x1p63, -0x1p62, 0, 0x1p62}), Holds(Numbers{})));

  const Compiled counting = compile({stop}, {arange(stop), arange(-1, stop)});
  EXPECT_EQ(counting(std::uint64_t{2})[0].to_vector<std::int64_t>(), (std::vector<std::int64_t>{0, 1}));
  EXPECT_THAT(counting(std::uint64_t{2})[1], Holds({-1, 0, 1}));
  EXPECT_ERROR(compile({stop}, {arange(-1, stop, INT64_MAX)})(UINT64_MAX), Error, "beyond i64");
}

TEST_P(Range, ArangeKeepsItsStartHoweverLongTheStep) {
  const Expr stop = scalar("stop");
  const Expr step = scalar("step");
  const Compiled f = compile({stop, step}, {arange(0.0, stop, step)});
  EXPECT_THAT(f(1.0, infinity)[0], Holds({0}));
  EXPECT_THAT(f(-1.0, -infinity)[0], Holds({0}));
  EXPECT_THAT(f(1e-300, 1e300)[0], Holds({0}));
  EXPECT_THAT(f(-1.0, infinity)[0], Holds(Numbers{}));
  EXPECT_THAT(f(0.0, infinity)[0], Holds(Numbers{}));
  EXPECT_THAT(compile({}, {arange(0.5, 1, infinity)})()[0], Holds({0.5}));
}

}  // namespace
}  // namespace abreast::support
