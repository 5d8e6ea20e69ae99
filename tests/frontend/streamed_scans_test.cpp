// Scans over more data than the device holds. The host can stand in for a GPU, since streaming needs only a budget.
#include "frontend/function/state.h"
#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast::support {
namespace {

class StreamedScans : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (compiles_only()) GTEST_SKIP() << "no GPU";
  }

  std::optional<std::vector<Tensor>> streamed(const std::vector<Expr>& outputs) {
    const Function f = function({x, m}, outputs, {.device = device()});
    frontend::Streamer streamer(*frontend::FunctionState::of(f).engine());
    return streamer.run(arguments, device(), 60'000);
  }

  void expect_results_of_one_piece(const std::vector<Expr>& outputs) {
    const auto results = streamed(outputs);
    ASSERT_TRUE(results);
    const std::vector<Tensor> expected = function({x, m}, outputs, {.device = Device::interpreter()})(arguments);
    for (std::size_t k = 0; k < expected.size(); ++k)
      EXPECT_THAT((*results)[k], Holds(values_of(expected[k]), 1e-9).shaped(expected[k].shape())) << "output " << k;
  }

  static Expr filtered(const Expr& series) {
    return scan([](Expr v, Expr h) { return sin(h) + v; }, {.sequences = {series}, .outputs_info = {series[0]}});
  }

  const Expr x = vector("x"), m = matrix("m");
  const std::vector<Tensor> arguments = {Tensor::from(random_values(9001)),
                                         Tensor::from(random_values(9003), {3001, 3})};
};
ON_COMPILED_BACKENDS(StreamedScans);

TEST_P(StreamedScans, PrefixScansCarryTheirTotals) {
  expect_results_of_one_piece({cumsum(x), cumprod(1 + x / 100), cumsum(x)[-1]});
  expect_results_of_one_piece({cumsum(m, 0)});
}

TEST_P(StreamedScans, ChunksWhoseResultsDoNotFitAreCutAgain) {
  expect_results_of_one_piece({outer(filtered(x), cast(arange(40), f64))});
}

TEST_P(StreamedScans, EachCallHasItsOwnLength) {
  const Expr count = scalar("count", i64);
  const Function f = function({x, count}, {cumsum(slice(x, 0, 0, count))}, {.device = device()});
  frontend::Streamer streamer(*frontend::FunctionState::of(f).engine());
  for (const auto& [length, taken] : {std::pair{9001, 9001}, {9001, 9001}, {9001, 8000}, {12000, 8000}}) {
    const std::vector<Tensor> given = {Tensor::from(random_values(length)), Tensor::scalar(std::int64_t{taken})};
    const auto results = streamer.run(given, device(), 60'000);
    ASSERT_TRUE(results);
    EXPECT_THAT((*results)[0], Holds(values_of(f(given)[0]), 1e-9).shaped({taken}));
  }
}

TEST_P(StreamedScans, AFailureInALaterChunkIsRaised) {
  const Expr places = cast(cumsum(abs(x) + 1), i64);
  EXPECT_THROW(streamed({take(arange(5000), places, 0)}), IndexError);
}

TEST_P(StreamedScans, LoopsCarryTheirStates) {
  const auto step = [](Expr row, Expr h, Expr total) { return std::vector{tanh(h + row), total + sum(h * row)}; };
  const std::vector<Expr> all = scan(step, {.sequences = {m}, .outputs_info = {m[0], 0.0}});
  expect_results_of_one_piece({all[0], all[1][-1], all[0][1500]});
  expect_results_of_one_piece(foldl(step, {.sequences = {m}, .outputs_info = {m[0], 0.0}}));
}

TEST_P(StreamedScans, TapsDrawsAndDirectionsHoldAcrossChunks) {
  RandomStream noise(7);
  const auto step = [&](Expr before, Expr now, Expr older, Expr old) {
    return now - before + 0.5 * old - 0.2 * older + noise.normal(0, 1, {});
  };
  expect_results_of_one_piece(
      {scan(step, {.sequences = {{x, {-3, 0}}}, .outputs_info = {{x[Slice(0, 2)], {-2, -1}}}, .go_backwards = true})});
}

TEST_P(StreamedScans, FeedOtherOpsAndEachOther) {
  const Expr y = filtered(x), sums = cumsum(x);
  expect_results_of_one_piece({filtered(cumsum(y) / 100), mean(y)});
  expect_results_of_one_piece({y[Slice(1)] - y[Slice({}, -1)], sums[Slice(20)] - sums[Slice({}, -20)]});
  expect_results_of_one_piece({y[Slice(2, {}, 3)], filtered(x - mean(x))[-1]});
}

TEST_P(StreamedScans, WhatNeedsTheEndFirstIsRefused) {
  EXPECT_FALSE(streamed({flip(cumsum(x))}));
  const auto chase = [&](Expr at) { return cast(abs(x[at]) * 9000, i64); };
  EXPECT_FALSE(streamed({scan(chase, {.outputs_info = {constant(0, i64)}, .n_steps = 9001})}));
}

}  // namespace
}  // namespace abreast::support
