// Long recurrences, run in chunks from guesses, beside their plain loops.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <vector>

#include "frontend/function/state.h"
#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast {
namespace {

using support::Holds;
using support::random_values;
using support::values_of;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;
using Exprs = std::vector<Expr>;

constexpr std::int64_t steps = 100'003;

class Speculation : public support::BackendTest {
 protected:
  /// Expects the plain loop's results, and gives the number of chunks that were run again.
  std::int64_t compare(const Exprs& outputs, const std::vector<double>& data, double tolerance = 1e-13) {
    const support::Compiled f = compile({xs}, outputs);
    const std::vector<Tensor> actual = f(Tensor::from(data));
    const Device plain = compiles_only() ? Device::cpu() : device();
    const std::vector<Tensor> expected =
        function({xs}, outputs, {.device = plain, .disabled_passes = {"speculate"}})(Tensor::from(data));
    for (std::size_t k = 0; k < actual.size(); ++k)
      EXPECT_THAT(actual[k], Holds(values_of(expected[k]), tolerance).shaped(expected[k].shape())) << "result " << k;
    EXPECT_THAT(f.function().explain(), HasSubstr("speculated:"));
    return f.stats().repeated_chunks;
  }

  template <class Step>
  auto over_xs(Step step, std::vector<Tapped> initial) const {
    return scan(step, {.sequences = {xs}, .outputs_info = std::move(initial)});
  }

  const Expr xs = vector("xs");
  std::vector<double> noise = random_values(steps);
};
ON_COMPILED_BACKENDS(Speculation);

Expr forgetful(const Expr& x, const Expr& h) { return tanh(0.5 * h + x); }

TEST_P(Speculation, RunsALoopThatForgetsOnceAtEveryLength) {
  const support::Compiled f = compile({xs}, {over_xs(forgetful, {0.3})});
  for (const std::int64_t length : {70'000, 131'072, 131'073}) {
    const std::vector<double> data = random_values(length);
    std::vector<double> expected;
    for (double h = 0.3; const double x : data) expected.push_back(h = std::tanh(0.5 * h + x));
    EXPECT_THAT(f(Tensor::from(data))[0], Holds(expected, 1e-14).shaped({length}));
  }
  EXPECT_THAT(f.function().explain(), HasSubstr("speculated:"));
  EXPECT_EQ(f.stats().repeated_chunks, 0);
  f(Tensor::from(random_values(1000)));
  EXPECT_THAT(f.function().explain(), Not(HasSubstr("speculated:")));
}

TEST_P(Speculation, LeavesChaosToThePlainLoop) {
  EXPECT_GT(compare({over_xs([](Expr x, Expr h) { return (3.9 + 0.01 * x) * h * (1 - h); }, {0.3})}, noise, 0), 0);
}

TEST_P(Speculation, KeepsATimeThatDrivesChaosAsTheLoopRoundsIt) {
  const auto step = [](Expr /*x*/, Expr t, Expr h) { return Exprs{t + 0.1, (3.9 + 0.01 * sin(t)) * h * (1 - h)}; };
  EXPECT_GT(compare({over_xs(step, {0.0, 0.3})[1][-1]}, noise, 0), 0);
}

TEST_P(Speculation, SeesASmallElementThatNeverForgetsBesideALargeOne) {
  const auto step = [](Expr x, Expr h) {
    return stack({1e10 * tanh(5e-11 * h[0] + x) + h[1], abs(h[1] + x * 0x1p-100)});
  };
  EXPECT_GT(compare({over_xs(step, {zeros(2)})[-1][1] * 0x1p100}, noise), 0);
}

TEST_P(Speculation, SeesAStateThatCreepsByLessThanAJoinAllows) {
  const auto step = [](Expr x, Expr h) { return where(x > 0.98, minimum(abs(h) + 0x1p-23, 2), h); };
  EXPECT_GT(compare({over_xs(step, {constant(1, f32)})[-1]}, noise, 0), 0);
}

TEST_P(Speculation, CarriesANanToTheEnd) {
  noise[steps / 2] = support::not_a_number;
  EXPECT_GT(compare({over_xs(forgetful, {0.3})}, noise), 0);
}

TEST_P(Speculation, WarmsUpAgainAcrossASpellThatHoldsTheState) {
  std::fill_n(noise.begin() + 50'000, 2'000, support::not_a_number);
  EXPECT_GT(compare({over_xs([](Expr x, Expr h) { return where(isnan(x), h, forgetful(x, h)); }, {0.3})}, noise), 0);
}

TEST_P(Speculation, AllowsASmallElementTheRoundingThatItGotFromALargeOne) {
  // A tracker of position and velocity. Its rounding never dies out, and most observations are missing.
  const auto step = [](Expr x, Expr position, Expr velocity) {
    const Expr surprise = where(x > 0.4, 1000 + x - position, 0);
    return Exprs{position + 0.1 * velocity + tanh(0.5 * surprise / 1e4) * 1e4, velocity + 0.3 * surprise};
  };
  const std::vector<double> data = random_values(1'000'000);
  // A CPU probes for its warm-up. A GPU's first is fixed, and it may take one longer attempt.
  constexpr std::int64_t chunks_of_an_attempt = 1'000'000 / 64;
  EXPECT_LE(compare({over_xs(step, {0.0, 0.0})[1][-1]}, data, 1e-11), on_cuda() ? chunks_of_an_attempt : 0);
}

TEST_P(Speculation, RaisesOnlyWhatThePlainLoopRaises) {
  // The first step makes the state small for good. A guess is the initial state, which is out of range.
  const Expr table = constant(Tensor::from({0.1, 0.2, 0.3}));
  const auto step = [&](Expr x, Expr h) {
    const Expr looked_up = check(table[cast(h, i64)], h < 3, "the state is small");
    return cond(x > 5, constant(0.5, f64), abs(x) + looked_up);
  };
  noise[0] = 6;
  const Expr states = over_xs(step, {1e6});
  EXPECT_EQ(compare({states}, noise), 0);
  noise[steps / 3] = -77;
  EXPECT_THAT([&] { compile({xs}, {states})(Tensor::from(noise)); }, ThrowsMessage<IndexError>(HasSubstr("77")));
}

TEST_P(Speculation, CutsShortAnInnerLoopThatAGuessWouldHang) {
  const auto step = [&](Expr x, Expr h) {
    const auto count_down = [](Expr left) { return until(left < 1, left - 1); };
    const Expr rest = reduce(count_down, {.outputs_info = {h}, .n_steps = std::int64_t{1} << 60});
    return cond(x > 5, constant(0.5, f64), 3 + x + 0.1 * sin(minimum(rest, 1)));
  };
  noise[0] = 6;
  const Expr last = over_xs(step, {1e300})[-1];
  EXPECT_EQ(compare({last}, noise), 0);
  noise[steps - 2] = -1000;  // and one that the plain loop does run for long
  EXPECT_GT(compare({over_xs([&](Expr x, Expr h) { return step(x, abs(h)); }, {1e300})[-1]}, noise), 0);
}

TEST_P(Speculation, SplitsOffWhatAccumulates) {
  const auto step = [](Expr x, Expr count, Expr h, Expr level, Expr worst, Expr bins) {
    h = forgetful(x + 1.0 / count, h);
    return Exprs{count + (x > 0), h, level + h, minimum(worst, level), inc_subtensor(bins[cast(50 * x + 50, i64)], h)};
  };
  const Exprs all = over_xs(step, {1, 0.0, 0.0, 0.0, zeros(100)});
  EXPECT_EQ(compare({all[0][-1], all[2], all[3][-1], all[4][-1]}, noise, 1e-10), 0);
}

TEST_P(Speculation, TakesTapsDrawsAndStepsBackwards) {
  const auto step = [](Expr x, Expr old, Expr h) { return sin(0.1 * old + 0.2 * h + x + RandomStream(3).normal()); };
  EXPECT_EQ(
      compare({scan(step, {.sequences = {xs}, .outputs_info = {{ones(3), {-3, -1}}}, .go_backwards = true})}, noise),
      0);
}

TEST_P(Speculation, TakesTheGradientsOfAFewSeries) {
  // With more, two cores of AVX2 do better to run the series side by side.
  const Expr rates = stack({xs[0], xs[1]}) / 4;
  const auto likelihood = [&](Expr rate) {
    const Expr W = rate * eye(5) + mean(xs) * ones({5, 5});
    const auto step = [&](Expr x, Expr h, Expr total) { return Exprs{tanh(dot(W, h) + x), total + sum(h * h)}; };
    return foldl(step, {.sequences = {xs * rate}, .outputs_info = {zeros(5) + rate, 0.0}})[1];
  };
  const Expr cost = sum(map(likelihood, {.sequences = {rates}}));
  EXPECT_EQ(compare({cost, grad(cost, rates)}, noise, 1e-10), 0);
}

TEST_P(Speculation, RunsWithinAnotherLoop) {
  const auto refit = [&](Expr rate) {
    return mean(square(over_xs([&](Expr x, Expr h) { return tanh(rate * h + x); }, {0.0})));
  };
  EXPECT_EQ(compare({scan(refit, {.outputs_info = {0.1}, .n_steps = 3})}, noise), 0);
}

TEST_P(Speculation, IsNotWhatMustBeParallelAsksFor) {
  const Expr states = scan(forgetful, {.sequences = {xs}, .outputs_info = {0.3}, .must_be_parallel = true});
  EXPECT_THAT([&] { compile({xs}, {states}); }, ThrowsMessage<Error>(HasSubstr("it must be parallel")));
}

/// So much work for each input that a GPU repays the transfer.
Expr heavy_filter(const Expr& xs, double gain) {
  const Expr k = cast(arange(6), f64), W = gain * sin(outer(k + 1, k + 2));
  const auto step = [&](Expr x, Expr H) { return tanh(dot(W, dot(H, W)) + 0.01 * x); };
  return foldl(step, {.sequences = {xs}, .outputs_info = {eye(6)}});
}

TEST(PlacementOfALongLoop, CountsOnForgettingUnlessThePassIsOff) {
  const Expr xs = vector("xs");
  const Function f = function({xs}, {heavy_filter(xs, 0.1)}, {.device = Device::cpu()});
  const frontend::Engine& engine = *frontend::FunctionState::of(f).engine();
  const auto estimate = [&](std::int64_t length, bool speculates) {
    const frontend::Placement placement(engine.program(), engine.layout(), 1, 0, 2, speculates);
    return placement.estimate(std::array<std::int64_t, 3>{length, 1, 0});
  };
  EXPECT_TRUE(estimate(1'000'000, true).favours_gpu());
  EXPECT_TRUE(estimate(1'000'000, true).rests_on_forgetting);
  EXPECT_FALSE(estimate(1'000'000, false).favours_gpu());
  EXPECT_FALSE(estimate(1'000, true).favours_gpu());
}

TEST(PlacementOfALongLoop, LeavesTheGpuIfItNeverForgets) {
  if (!Device::cuda().available() || !Device::cpu().available()) GTEST_SKIP() << "needs both devices";
  const Expr xs = vector("xs");
  const Tensor data = Tensor::from(random_values(1'000'000));
  const Function forgets = function({xs}, {heavy_filter(xs, 0.1)}, {.threads = 2});
  EXPECT_EQ(forgets(data)[0].device(), Device::cuda());
  const Expr held = foldl([](Expr x, Expr h) { return h + x + 1e-3 * sum(sin(h + arange(100))); },
                          {.sequences = {xs}, .outputs_info = {0.0}});
  const Function never = function({xs}, {held}, {.threads = 2});
  EXPECT_THAT(never(data)[0], Holds(values_of(function({xs}, {held}, {.device = Device::cpu()})(data)[0])));
  EXPECT_THAT(never.explain(), HasSubstr("cpu, since a long loop did not soon forget"));
}

}  // namespace
}  // namespace abreast
