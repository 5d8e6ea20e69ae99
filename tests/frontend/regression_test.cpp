// Faults that random programs found, each cut down to its cause.
#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast {
namespace {

using support::Holds;
using support::infinity;
using support::not_a_number;

using Regression = support::BackendTest;
ON_EVERY_BACKEND(Regression);

TEST_P(Regression, VarianceOfAnInfiniteSampleIsNaN) {
  const Expr x = vector("x");
  const auto f = compile({x}, {var(x)});
  for (const std::vector<double>& values : {std::vector{infinity}, {1.0, -infinity}, {not_a_number}}) {
    EXPECT_THAT(f(Tensor::from(values))[0], Holds({not_a_number}));
  }
}

TEST_P(Regression, AStateMayBeALengthInALoopThatTheHostRuns) {
  const Expr n = scalar("n", i64);
  const auto step = [](const Expr& k, const Expr& total) {
    return std::vector{k + 1 + (total > 0), total + sum(cumsum(ones({k})))};
  };
  const auto f = compile({n}, foldl(step, {.outputs_info = {n, 0.0}, .n_steps = 3}));
  EXPECT_THAT(f(4), testing::ElementsAre(Holds({9}), Holds({10 + 15 + 28})));
}

TEST_P(Regression, AStepThatHasAWholeBlockStoresAWindowOfItsOwnLength) {
  const Expr x = vector("x");
  const Expr y =
      map([&](const Expr& i) { return sum(cumsum(x[Slice({}, i + 1)])); }, {.sequences = {arange(x.shape(0))}});
  for (const Schedule schedule : {Schedule::automatic, Schedule::warp, Schedule::block}) {
    SCOPED_TRACE(static_cast<int>(schedule));
    EXPECT_THAT(compile({x}, {y}, {.schedule = schedule})(Tensor::from({1.0, 2.0, 3.0}))[0], Holds({1, 4, 10}));
  }
}

TEST_P(Regression, ACheckedIntegerServesAsASize) {
  const Expr x = vector("x");
  const Expr length = check(x.shape(0), x.shape(0) > 1, "too short");
  const Expr count = check(sum(x > 0), x[0] < 5, "too large");
  const Expr steps = scan([](const Expr& h) { return sin(h); }, {.outputs_info = {x[1]}, .n_steps = count});
  const auto f = compile({x}, {ones(length), arange(count), count, steps});
  const std::vector<Tensor> results = f(Tensor::from({1.0, 0.0, 3.0}));
  EXPECT_THAT(results[0], Holds({1, 1, 1}));
  EXPECT_THAT(results[1], Holds({0, 1}));
  EXPECT_THAT(results[2], Holds({2}));
  EXPECT_THAT(results[3], Holds({0, 0}));
  EXPECT_THROW(f(Tensor::from({9.0, 0.0}))[1].wait(), AssertionError);
}

TEST_P(Regression, TheBoundsOfAWindowMayOutgrow32Bits) {
  const Expr x = vector("x");
  const auto rest = [&](const Expr& i) { return sum(x[Slice(i * (1 << 30))]); };
  const auto f = compile({x}, {map(rest, {.sequences = {arange(x.shape(0))}})});
  EXPECT_THAT(f(Tensor::from({1.0, 2.0, 3.0, 4.0, 5.0}))[0], Holds({15, 0, 0, 0, 0}));
}

TEST_P(Regression, TheBoundsOfAWindowMayBeAtTheEndsOfI64) {
  const Expr x = vector("x");
  const Expr starts = vector("starts", i64);
  const auto backwards = [&](const Expr& i) { return sum(x[Slice(i, {}, -1)]); };
  const auto f = compile({x, starts}, {map(backwards, {.sequences = {starts}})});
  const std::vector<std::int64_t> ends = {INT64_MIN, INT64_MIN + 1, -2, 0, 5, INT64_MAX};
  EXPECT_THAT(f(Tensor::from({1.0, 2.0, 4.0}), Tensor::from(ends))[0], Holds({0, 0, 3, 1, 7, 7}));
}

TEST_P(Regression, RowsDoNotEachCarryALargeStateBesideThem) {
  constexpr std::int64_t length = 100'000;
  const auto step = [](const Expr& rows, const Expr& table) {
    const Expr reversed = table[Slice({}, {}, -1)];
    return std::vector{rows * rows, set_subtensor(reversed[0], reversed[0] + table[0])[Slice({}, {}, -1)]};
  };
  const Expr x = scalar("x");
  const auto last = foldl(step, {.outputs_info = {x * ones({1, length}), x * ones({length, 3})}, .n_steps = 3});
  EXPECT_THAT(compile({x}, {sum(last[0]), sum(last[1])})(2.0),
              testing::ElementsAre(Holds({256.0 * length}), Holds({(6.0 * length) + 18})));
}

TEST_P(Regression, MaximaOfNeighboursAreRightInNestedBranches) {
  const Expr x = vector("x", f32);
  Expr y = x;
  for (int round = 0; round < 11; ++round)
    y = concatenate({y[Slice({}, 1)], maximum(y[Slice(2)], y[Slice({}, -2)]), y[Slice(-1)]});
  EXPECT_THAT(compile({x}, {y})(Tensor::from({1.0F, 2.0F, -3.0F, 4.0F, -5.0F, 6.0F}))[0], Holds({1, 6, 6, 6, 6, 6}));
}

TEST_P(Regression, ALoopThatMayEndEarlyNeverRunsPastItsLength) {
  const Expr x = vector("x");
  // Bodies of several sizes, since the size decides how far a loop is unrolled.
  for (const int doublings : {4, 8, 12, 16, 24, 32}) {
    SCOPED_TRACE(doublings);
    const auto step = [&](const Expr& term, const Expr& total) {
      Expr same = term;
      for (int k = 0; k < doublings; ++k) same = maximum(2 * same - term, 0);
      return until(term > 99, total + same);
    };
    const auto total = [&](const Expr& i) {
      return scan(step, {.sequences = {x[Slice({}, i + 1)]}, .outputs_info = {0.0}})[-1];
    };
    const auto f = compile({x}, {map(total, {.sequences = {arange(x.shape(0))}})});
    EXPECT_THAT(f(Tensor::from({1.0, 2.0, 3.0, 4.0, 100.0, 6.0}))[0], Holds({1, 3, 6, 10, 110, 110}));
  }
}

}  // namespace
}  // namespace abreast
