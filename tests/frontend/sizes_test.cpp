// The arithmetic of sizes at its limits: integers at the ends of i64, and slices of slices of slices.
#include <algorithm>
#include <array>
#include <numeric>

#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast {
namespace {

using support::values_of;
using testing::Each;
using testing::ElementsAre;
using Reals = std::vector<double>;
using Integers = std::vector<std::int64_t>;

using FarIntegers = support::BackendTest;
ON_EVERY_BACKEND(FarIntegers);
using RepeatedSlices = support::BackendTest;
ON_EVERY_BACKEND(RepeatedSlices);

constexpr std::array<std::int64_t, 8> ends = {INT64_MIN, INT64_MIN + 1, -7, -1, 0, 2, INT64_MAX - 2, INT64_MAX};

Reals counting(std::size_t count) {
  Reals values(count);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

/// Python's x[start:stop:step].
Reals sliced(const Reals& x, std::int64_t start, std::int64_t stop, std::int64_t step = 1) {
  const std::int64_t length = std::ssize(x), least = step > 0 ? 0 : -1;
  const auto place = [&](std::int64_t k) { return std::clamp(k < 0 ? k + length : k, least, length + least); };
  Reals part;
  for (std::int64_t k = place(start); step > 0 ? k < place(stop) : k > place(stop); k += step) part.push_back(x[k]);
  return part;
}

double total(const Reals& x) { return std::accumulate(x.begin(), x.end(), 0.0); }

Reals joined(Reals first, const Reals& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

TEST_P(FarIntegers, ClampAsBoundsOfASlice) {
  const Expr X = matrix("X", f64, symbolic, 3), a = scalar("a", i64), b = scalar("b", i64);
  const Tensor rows = Tensor::from(counting(15), {5, 3});
  const Reals column = {1, 4, 7, 10, 13};
  const auto f = compile({X, a, b}, {X[Slice(a, b)](Slice(), 0), X[Slice(a, b, -2)](Slice(), 0)});
  for (const std::int64_t start : ends) {
    for (const std::int64_t stop : ends) {
      const std::vector<Tensor> out = f(rows, start, stop);
      EXPECT_EQ(values_of(out[0]), sliced(column, start, stop)) << start << ":" << stop;
      EXPECT_EQ(values_of(out[1]), sliced(column, start, stop, -2)) << start << ":" << stop;
    }
  }
}

TEST_P(FarIntegers, ClampWithinAKernel) {
  const Expr x = vector("x"), a = vector("a", i64), b = vector("b", i64);
  const auto step = [&](const Expr& start, const Expr& stop) {
    return std::vector{sum(x[Slice(start, stop)]), sum(x[Slice(start, stop, -1)]), sum(x[Slice(start, start + 2)]),
                       roll(x, start, 0)[0]};
  };
  const Reals data = counting(5);
  Integers starts, stops;
  std::array<Reals, 4> wanted;
  for (const std::int64_t start : ends) {
    for (const std::int64_t stop : ends) {
      starts.push_back(start);
      stops.push_back(stop);
      wanted[0].push_back(total(sliced(data, start, stop)));
      wanted[1].push_back(total(sliced(data, start, stop, -1)));
      wanted[2].push_back(start > 5 ? 0 : total(sliced(data, start, start + 2)));
      wanted[3].push_back(data[(5 - start % 5) % 5]);
    }
  }
  const auto out = compile({x, a, b}, map(step, {.sequences = {a, b}}))(Tensor::from(data), Tensor::from(starts),
                                                                        Tensor::from(stops));
  for (std::size_t k = 0; k < wanted.size(); ++k) EXPECT_EQ(values_of(out[k]), wanted[k]) << k;
}

TEST_P(FarIntegers, ServeAsConstants) {
  const Expr x = vector("x");
  const Tensor data = Tensor::from(counting(5));
  const Slice first({}, {}, INT64_MAX);
  const auto out = compile({x}, {x[Slice(INT64_MAX, -7)], x[first][first], roll(x, INT64_MAX, 0)})(data);
  EXPECT_THAT(values_of(out[0]), ElementsAre());
  EXPECT_THAT(values_of(out[1]), ElementsAre(1));
  EXPECT_THAT(values_of(out[2]), ElementsAre(4, 5, 1, 2, 3));
  EXPECT_THROW(compile({x}, {x[INT64_MIN]})(data), IndexError);
}

TEST_P(FarIntegers, AreOutOfRangeAsIndices) {
  const Expr x = vector("x"), i = scalar("i", i64);
  const auto f = compile({x, i}, {x[i]});
  for (const std::int64_t index : {INT64_MIN, INT64_MAX}) EXPECT_THROW(f(Tensor::from(counting(5)), index), IndexError);
}

TEST_P(FarIntegers, CompareExactlyAndWrapInConditions) {
  const Expr a = scalar("a", i64), b = scalar("b", i64);
  const auto branch = [](const Expr& test) { return cond(test, ones(1), zeros(1)); };
  const auto f = compile({a, b}, {concatenate({branch(a < b), branch(a + b < 0), branch(a >= INT64_MIN)})});
  for (const std::int64_t x : ends) {
    for (const std::int64_t y : ends) {
      const auto wrapped = static_cast<std::int64_t>(static_cast<std::uint64_t>(x) + static_cast<std::uint64_t>(y));
      EXPECT_THAT(values_of(f(x, y)[0]), ElementsAre(x < y, wrapped < 0, 1)) << x << ", " << y;
    }
  }
}

TEST_P(FarIntegers, BoundADraw) {
  const Expr low = scalar("low", i64), high = scalar("high", i64);
  const auto f = compile({low, high}, {RandomStream(1).integers(low, high, 200)});
  const Integers dice = f(1, 7)[0].to_vector<std::int64_t>();
  EXPECT_EQ(std::ranges::min(dice), 1);
  EXPECT_EQ(std::ranges::max(dice), 6);
  EXPECT_THAT(f(INT64_MAX - 1, INT64_MAX)[0].to_vector<std::int64_t>(), Each(INT64_MAX - 1));
  EXPECT_LT(std::ranges::min(f(INT64_MIN, INT64_MAX)[0].to_vector<std::int64_t>()), INT64_MIN / 2);
  EXPECT_THROW(f(INT64_MAX, INT64_MIN), ShapeError);
  EXPECT_THROW(compile({low, high}, {RandomStream(1).integers(low, high, 3, i8)})(0, 129), ShapeError);
}

Expr smoothed(const Expr& x) {
  return concatenate({x[Slice({}, 1)], (x[Slice(2)] + x[Slice({}, -2)]) / 2, x[Slice(-1)]});
}

Reals smoothed(const Reals& x) {
  Reals inner;
  for (std::size_t k = 2; k < x.size(); ++k) inner.push_back((x[k] + x[k - 2]) / 2);
  return joined(joined(sliced(x, 0, 1), inner), sliced(x, -1, INT64_MAX));
}

template <class T>
T smoothed(T x, int rounds) {
  while (rounds-- > 0) x = smoothed(x);
  return x;
}

TEST_P(RepeatedSlices, SmoothAnyNumberOfTimes) {
  const Expr x = vector("x");
  for (const auto& [rounds, length] : {std::pair(100, 40), {100, 0}, {100, 1}, {4, 0}, {4, 1}}) {
    const Reals data = support::random_values(length);
    EXPECT_THAT(values_of(compile({x}, {smoothed(x, rounds)})(Tensor::from(data))[0]),
                testing::Pointwise(testing::DoubleNear(1e-14), smoothed(data, rounds)));
  }
}

TEST_P(RepeatedSlices, SmoothWhatOnlyTheDataMeasures) {
  const Expr x = vector("x");
  const Expr tails = map([&](const Expr& i) { return sum(smoothed(x[Slice(i)], 6)); }, {.sequences = {arange(3)}});
  const Reals data = {-1, 8, 2, 64, 4, 16};
  const auto out = compile({x}, {smoothed(x[x > 0], 10), tails})(Tensor::from(data));
  EXPECT_EQ(values_of(out[0]), smoothed(sliced(data, 1, 6), 10));
  for (int i = 0; i < 3; ++i) EXPECT_EQ(values_of(out[1])[i], total(smoothed(sliced(data, i, 6), 6)));
}

TEST_P(RepeatedSlices, LoadAsTheyWereSaved) {
  const Expr x = vector("x"), k = scalar("k", i64);
  Expr turned = x, shuffled = x;
  Reals wanted = counting(7);
  for (int round = 0; round < 30; ++round) turned = concatenate({turned[Slice(k)], turned[Slice({}, k)]});
  for (int round = 0; round < 10; ++round) {
    shuffled = concatenate({shuffled[Slice({}, {}, 2)], shuffled[Slice(1, {}, 2)]});
    wanted = joined(sliced(wanted, 0, 7, 2), sliced(wanted, 1, 7, 2));
  }
  const std::string text = to_text(function({x, k}, {turned, shuffled}));
  EXPECT_LT(text.size(), 100'000);
  const Function loaded = from_text(text);
  const auto f = compile(loaded.inputs(), loaded.outputs());
  const Tensor data = Tensor::from(counting(7));
  EXPECT_THAT(values_of(f(data, 1)[0]), ElementsAre(3, 4, 5, 6, 7, 1, 2));
  EXPECT_THAT(values_of(f(data, -1)[0]), ElementsAre(6, 7, 1, 2, 3, 4, 5));
  EXPECT_EQ(values_of(f(data, 1)[1]), wanted);
}

}  // namespace
}  // namespace abreast
