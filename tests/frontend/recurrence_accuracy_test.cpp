// A recurrence that runs as a prefix scan is as accurate as the plain loop.
#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast::support {
namespace {

using testing::HasSubstr;

/// Each state of a plain loop in C++.
template <class Real, class Step>
std::vector<double> plain_loop(const std::vector<double>& sequence, double initial, const Step& step) {
  std::vector<double> states;
  auto h = static_cast<Real>(initial);
  for (const double x : sequence) states.push_back(static_cast<double>(h = step(static_cast<Real>(x), h)));
  return states;
}

double greatest_error(const std::vector<double>& values, const std::vector<double>& exact) {
  double error = 0;
  for (std::size_t k = 0; k < exact.size(); ++k) {
    if (!(std::abs(values[k] - exact[k]) <= error)) error = std::abs(values[k] - exact[k]);
  }
  return error;
}

Tensor singles(const std::vector<double>& values) {
  return Tensor::from(std::vector<float>(values.begin(), values.end()));
}

class RecurrenceAccuracy : public BackendTest {
 protected:
  /// One length for a scan within a kernel, and one for a scan of several.
  /// A scan on one lane is the plain loop itself.
  const FunctionOptions composing = {.schedule = Schedule::warp};
  static constexpr std::array<std::size_t, 2> lengths = {10'000, 300'000};

  const Expr x = vector("x");
  const Expr h0 = scalar("h0");
  const Expr x32 = vector("x", f32);
  const Expr h32 = scalar("h0", f32);
};
ON_COMPILED_BACKENDS(RecurrenceAccuracy);

TEST_P(RecurrenceAccuracy, ASlowAverageOfAConstantIsThatConstant) {
  const Expr a = scalar("a", f32);
  const auto averages = [&](const auto& step) { return scan(step, {.sequences = {x32}, .outputs_info = {h32}}); };
  const Compiled f = compile({x32, h32, a}, {averages([&](Expr v, Expr h) { return h + a * (v - h); }),
                                             averages([&](Expr v, Expr h) { return (1 - a) * h + a * v; })});
  for (const std::size_t steps : {10'000, 5'000'000}) {
    const std::vector<double> constant(steps, 100);
    EXPECT_THAT(f(singles(constant), 100.0F, 1e-6F), testing::Each(Holds(constant)));
  }
  EXPECT_THAT(f.function().explain(), HasSubstr("prefix scan over composed maps"));
}

TEST_P(RecurrenceAccuracy, RoundingsDoNotAddUpWhereEachStepNegatesTheState) {
  constexpr double rate = -1 + 0x1p-23;
  const auto step = [](auto v, auto h) { return (static_cast<float>(rate) * h) + v; };
  const Compiled f = compile({x32}, {scan([&](Expr v, Expr h) { return step(v, h); },
                                          {.sequences = {x32}, .outputs_info = {constant(0.385F, f32)}})});
  for (const std::size_t steps : lengths) {
    std::vector<double> data(steps);
    for (std::size_t t = 0; t < steps; ++t) data[t] = static_cast<float>(0.77 + (4e-5 * std::sin(t * t)));
    const std::vector<double> exact = plain_loop<long double>(data, 0.385F, step);
    const std::vector<float> results = f(singles(data))[0].to_vector<float>();
    EXPECT_LE(greatest_error({results.begin(), results.end()}, exact),
              4 * greatest_error(plain_loop<float>(data, 0.385F, step), exact));
  }
}

TEST_P(RecurrenceAccuracy, EachRowHoldsItsStateUntilItsDataChange) {
  const Expr rows = matrix("rows", f32);
  const Expr last =
      scan([](Expr v, Expr h) { return 0.999 * h + 0.001 * v; }, {.sequences = {rows}, .outputs_info = {rows[0]}});
  constexpr std::int64_t steps = 20'000;
  std::vector<float> data;
  for (std::int64_t t = 0; t < steps; ++t)
    data.insert(data.end(), {128, t < 2 ? 1.0F : 0.0F, t < steps - 1 ? 64.0F : 1064.0F});
  EXPECT_THAT(compile({rows}, {last[-1]})(Tensor::from(data, {steps, 3}))[0], Holds({128, 0, 65}, 1e-6));
}

TEST_P(RecurrenceAccuracy, AnUnstableFixedPointHolds) {
  const auto step = [](Expr keeps, Expr h) { return keeps * (h * (1 + 1.0 / 128) - 1) + (1 - keeps) * 128; };
  const Compiled f = compile({x, h0}, {scan(step, {.sequences = {x}, .outputs_info = {h0}})});
  for (const std::size_t steps : {std::size_t{1500}, lengths[0], lengths[1]}) {
    std::vector<double> keeps(steps, 1);
    EXPECT_THAT(f(Tensor::from(keeps), 128)[0], Holds(std::vector<double>(steps, 128)));
    // The first step now leads to it.
    keeps[0] = 0;
    EXPECT_THAT(f(Tensor::from(keeps), 5)[0], Holds(std::vector<double>(steps, 128)));
  }
}

TEST_P(RecurrenceAccuracy, AnExactOrbitOfAnUnstableLoopHolds) {
  const auto step = [](Expr v, Expr h) { return h * (1 + 1.0 / 128) + v; };
  const Compiled f = compile({x, h0}, {scan(step, {.sequences = {x}, .outputs_info = {h0}})});
  for (const std::size_t steps : lengths) {
    std::vector<double> pushes, orbit;
    for (std::size_t t = 0; t < steps; ++t) {
      orbit.push_back(static_cast<double>(100 + (t * t % 7)));
      pushes.push_back(orbit[t] - ((t == 0 ? 3 : orbit[t - 1]) * (1 + 1.0 / 128)));
    }
    EXPECT_THAT(f(Tensor::from(pushes), 3)[0], Holds(orbit));
  }
}

TEST_P(RecurrenceAccuracy, ALongMemoryErrsNoMoreThanInThePlainLoop) {
  const auto check = [&]<class Real>(const Expr& data, const Expr& start, Real rate) {
    const Real keep = 1 - rate;
    const auto check_step = [&](const auto& step) {
      const Compiled f = compile({data, start},
                                 {scan([&](Expr v, Expr h) { return step(v, h); },
                                       {.sequences = {data}, .outputs_info = {start}, .must_be_parallel = true})},
                                 composing);
      for (const std::size_t steps : lengths) {
        std::vector<Real> noise;
        for (const double value : random_values(static_cast<int>(steps)))
          noise.push_back(static_cast<Real>(100 + (1e4 * value)));
        const std::vector<double> values(noise.begin(), noise.end());
        const std::vector<double> exact = plain_loop<long double>(values, 100, step);
        const std::vector<Real> results = f(Tensor::from(noise), Real{100})[0].template to_vector<Real>();
        EXPECT_LE(greatest_error({results.begin(), results.end()}, exact),
                  greatest_error(plain_loop<Real>(values, 100, step), exact));
      }
    };
    check_step([&](auto v, auto h) { return h + (rate * (v - h)); });
    check_step([&](auto v, auto h) { return (keep * h) + (rate * v); });
    check_step([&](auto v, auto h) { return (h + (rate * v)) / (2 - keep); });
  };
  check(x32, h32, 1e-6F);
  check(x, h0, 1e-6);
}

TEST_P(RecurrenceAccuracy, AnOscillatorKeepsItsPhase) {
  const Expr n = scalar("n", i64);
  constexpr float dt = 0.01F;
  const auto step = [](Expr p, Expr q) {
    const Expr next = p - dt * q;
    return std::vector{next, q + dt * next};
  };
  const Compiled f = compile(
      {h32, n}, {scan(step, {.outputs_info = {h32, h32}, .n_steps = n, .must_be_parallel = true})[1]}, composing);
  const auto by_hand = [&]<class Real>(std::size_t steps, Real p) {
    return plain_loop<Real>(std::vector<double>(steps), 1, [&](Real, Real q) { return q + (dt * (p -= dt * q)); });
  };
  for (const std::size_t steps : lengths) {
    const std::vector<float> results = f(1.0F, static_cast<std::int64_t>(steps))[0].to_vector<float>();
    const std::vector<double> exact = by_hand(steps, 1.0L);
    EXPECT_LE(greatest_error({results.begin(), results.end()}, exact), greatest_error(by_hand(steps, 1.0F), exact));
  }
}

TEST_P(RecurrenceAccuracy, ARampFromTwoTapsIsExact) {
  const Expr n = scalar("n", i64);
  const Expr ramp =
      scan([](Expr older, Expr old) { return 2 * old - older; }, {.outputs_info = {{x, {-2, -1}}}, .n_steps = n});
  const Compiled f = compile({x, n}, {ramp});
  for (const std::size_t steps : lengths) {
    std::vector<double> expected(steps);
    for (std::size_t t = 0; t < steps; ++t) expected[t] = 1e12 + 1 + (3 * static_cast<double>(t + 2));
    EXPECT_THAT(f(Tensor::from({1e12 + 1, 1e12 + 4}), static_cast<std::int64_t>(steps))[0], Holds(expected));
  }
}

TEST_P(RecurrenceAccuracy, AnInfiniteStateStaysInfinite) {
  const Compiled f =
      compile({x, h0}, {scan([](Expr v, Expr h) { return h + v * h; }, {.sequences = {x}, .outputs_info = {h0}})[-1]});
  for (const std::size_t steps : lengths)
    EXPECT_THAT(f(Tensor::from(std::vector(steps, 0.1)), 1)[0], Holds({std::numeric_limits<double>::infinity()}));
}

}  // namespace
}  // namespace abreast::support
