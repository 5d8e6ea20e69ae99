// The gradient of a map whose steps read slices of different lengths, such as the rows of a sparse matrix.
#include "tests/frontend/grad/modes.h"

namespace abreast::support {
namespace {

using E = const Expr&;

class RaggedGradients : public BothModesTest {
 protected:
  using Row = std::function<Expr(const Slice& entries, E length)>;
  static constexpr std::int64_t width = 11;

  const Expr starts = vector("starts", i64);
  const Expr columns = vector("columns", i64);
  const Expr values = vector("values");
  const Expr u = vector("u");
  const std::vector<Expr> inputs = {starts, columns, values, u};

  Expr cost_of(const Row& row) const {
    return weighted(map([&](E a, E b) { return row(Slice(a, b), b - a); }, {.sequences = {{starts, {0, 1}}}}));
  }
  Expr product(const Slice& entries) const { return dot(values[entries], u[columns[entries]]); }

  static std::vector<Tensor> call(const Extents& lengths) {
    Extents ends = {0};
    for (const std::int64_t length : lengths) ends.push_back(ends.back() + length);
    std::vector<double> places = random_values(ends.back(), 3);
    for (double& place : places) place = std::floor(place * width);
    return {Tensor::from(ends), tensor_of(i64, {ends.back()}, places), noise({ends.back()}), noise({width}, 2)};
  }
  static Extents uneven(std::int64_t rows) {
    Extents lengths;
    for (std::int64_t k = 0; k < rows; ++k) lengths.push_back(k == 5 ? 90 : k * k % 7);
    return lengths;
  }

  void check(const Row& row) const {
    expect_modes_agree(cost_of(row), inputs, {call(uneven(40)), call(Extents(40, 0))});
  }
};
ON_EVERY_BACKEND(RaggedGradients);

TEST_P(RaggedGradients, AreFoundAPositionAtATime) {
  check([&](const Slice& entries, E) { return product(entries); });
  check([&](const Slice& entries, E) { return tanh(product(entries)); });
  check([&](const Slice& entries, E) { return log(1 + sum(exp(flip(values[entries], 0)))); });
}

TEST_P(RaggedGradients, ArePaddedWherePositionsMix) {
  check([&](const Slice& entries, E) { return sum(sin(cumsum(values[entries] * u[columns[entries]]))); });
}

TEST_P(RaggedGradients, LeaveOutABranchNotTaken) {
  check([&](const Slice& entries, E length) {
    return cond(length > 2, values[entries][2] * sum(u[columns[entries] + 1000 * (length <= 2)]), 0);
  });
  check([&](const Slice& entries, E length) { return cond(length % 2 == 0, sum(sin(cumsum(values[entries]))), 0); });
}

TEST_P(RaggedGradients, AddUpWindowsThatOverlap) {
  const Expr x = matrix("x");
  const auto cost = [&](const std::function<Expr(E)>& step) {
    return weighted(map(step, {.sequences = {arange(x.shape(1))}}));
  };
  for (const Expr& total : {cost([&](E t) { return sum(sin(t * x(Slice(), Slice({}, t)))); }),
                            cost([&](E t) { return sum(sin(t * x(Slice({}, t), Slice({}, t)))); })})
    expect_modes_agree(total, {x}, {{noise({3, 20})}, {noise({90, 90})}, {noise({0, 20})}});
}

TEST_P(RaggedGradients, KeepTheChecksOfTheirRows) {
  const Compiled f = compile(inputs, {grad(cost_of([&](const Slice& entries, E) { return product(entries); }), u)});
  std::vector<Tensor> arguments = call(uneven(40));
  arguments[3] = noise({2});
  EXPECT_THROW(f(arguments), IndexError);
  arguments = call(uneven(40));
  arguments[2] = noise({30});
  EXPECT_THROW(f(arguments), ShapeError);
}

TEST_P(RaggedGradients, TakeFewLaunchesForManyRows) {
  if (interpreted()) GTEST_SKIP() << "the interpreter launches nothing";
  const Expr cost = cost_of([&](const Slice& entries, E) { return square(product(entries)); });
  const std::vector<Tensor> arguments = call(uneven(50'000));  // more than one batch on the CPU
  const Compiled f = compile(inputs, grad(cost, {u, values}));
  const std::vector<Tensor> actual = f(arguments);
  EXPECT_LT(f.stats().launches, 50);

  const Expr ends = zeros({values.size() + 1}, i64);
  const Expr rows = cumsum(inc_subtensor(ends[starts[Slice(1, {})]], 1))[Slice({}, -1)];
  const Expr sums = inc_subtensor(zeros({starts.size() - 1})[rows], values * u[columns]);
  const std::vector<Tensor> expected = compile(inputs, grad(weighted(square(sums)), {u, values}))(arguments);
  for (const int k : {0, 1}) EXPECT_THAT(actual[k], Holds(values_of(expected[k]), 1e-10));
}

}  // namespace
}  // namespace abreast::support
