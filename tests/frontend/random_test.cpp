#include <numbers>
#include <set>

#include "frontend/draws/philox.h"
#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast::support {
namespace {

using Exprs = std::vector<Expr>;

std::size_t count_distinct(const std::vector<Tensor>& tensors) {
  std::set<double> seen;
  for (const Tensor& tensor : tensors) {
    for (const double value : values_of(tensor)) seen.insert(value);
  }
  return seen.size();
}

/// A draw, and the probability that it is at most a value.
struct Distribution {
  const char* name;
  Expr draw;
  double (*cumulative)(double);
};

/// The Kolmogorov-Smirnov distance, times the root of the count.
double misfit(std::vector<double> sample, double (*cumulative)(double), bool discrete) {
  std::ranges::sort(sample);
  const double count = static_cast<double>(sample.size());
  double worst = 0;
  for (std::size_t i = 0; i < sample.size(); ++i) {
    if (std::isnan(sample[i])) return infinity;
    if (discrete && i + 1 < sample.size() && sample[i + 1] == sample[i]) continue;
    worst = std::max(worst, std::abs(cumulative(sample[i]) - static_cast<double>(i + 1) / count));
  }
  return worst * std::sqrt(count);
}

class Random : public BackendTest {
 protected:
  void expect_fits(const std::vector<Distribution>& distributions, bool discrete = false) const {
    Exprs draws;
    for (const Distribution& each : distributions) draws.push_back(each.draw);
    const std::vector<Tensor> samples = compile({seed, n}, draws)(2024, interpreted() ? 600 : 100'000);
    for (std::size_t k = 0; k < samples.size(); ++k) {
      // A right sampler exceeds this once in 10,000 seeds.
      EXPECT_LT(misfit(values_of(samples[k]), distributions[k].cumulative, discrete), 2.23) << distributions[k].name;
    }
  }

  const Expr seed = scalar("seed", i64);
  const Expr n = scalar("n", i64);
  const RandomStream rng{seed};
};
ON_EVERY_BACKEND(Random);

TEST_P(Random, PhiloxGivesItsPublishedAnswers) {
  // The philox4x32 10 lines of Random123's kat_vectors: four words of counter and two of key.
  const Tensor cases =
      Tensor::from<std::uint32_t>({0, 0, 0, 0, 0, 0, 0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff,
                                   0xffffffff, 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0},
                                  {3, 6});
  const Expr words = matrix("words", u32);
  const auto column = [&](int k) { return words(Slice(), k); };
  const auto block = frontend::philox({column(0), column(1), column(2), column(3)}, {column(4), column(5)});
  EXPECT_THAT(compile({words}, {stack({block.begin(), block.end()}, 1)})(cases)[0],
              Holds({0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8, 0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd,
                     0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST_P(Random, LocationAndScaleFamilies) {
  const auto normal = [](double v) { return std::erfc((1 - v) / 2 / std::numbers::sqrt2) / 2; };
  const auto uniform = [](double v) { return (v + 1) / 4; };
  expect_fits({
      {"uniform", rng.uniform(-1, 3, n), uniform},
      {"uniform f32", rng.uniform(-1, 3, n, f32), uniform},
      {"normal", rng.normal(1, 2, n), normal},
      {"normal f32", rng.normal(1, 2, n, f32), normal},
      {"normal along steps", scan([&] { return rng.normal(1, 2); }, {.n_steps = n}), normal},
      {"sum of two normals", (rng.normal(0, 2, n) + rng.normal(0, 2, n)) / std::numbers::sqrt2 + 1, normal},
      {"exponential", rng.exponential(2, n), [](double v) { return -std::expm1(-v / 2); }},
      {"cauchy", rng.cauchy(1, 2, n), [](double v) { return 0.5 + std::atan((v - 1) / 2) / std::numbers::pi; }},
  });
}

TEST_P(Random, GammaFamilies) {
  expect_fits({
      {"gamma 3", rng.gamma(3, 2, n), [](double v) { return 1 - std::exp(-v / 2) * (1 + v / 2 + v * v / 8); }},
      {"gamma 1/2", rng.gamma(0.5, 1, n, f32), [](double v) { return std::erf(std::sqrt(v)); }},
      {"beta 2, 1", rng.beta(2, 1, n), [](double v) { return v * v; }},
      {"beta 1/20, 1", rng.beta(0.05, 1, n), [](double v) { return std::pow(v, 0.05); }},
      {"student 2", rng.student_t(2, 0, 1, n), [](double v) { return 0.5 + v / (2 * std::sqrt(2 + v * v)); }},
      {"student 1", rng.student_t(1, 0, 1, n), [](double v) { return 0.5 + std::atan(v) / std::numbers::pi; }},
  });
}

TEST_P(Random, DiscreteDistributions) {
  const Expr weights = constant(Tensor::from({1.0, 0.0, 3.0, 0.0}));
  const auto by_weight = [](double v) { return v == 0 ? 0.25 : v == 2 ? 1.0 : infinity; };
  expect_fits(
      {
          {"integers", rng.integers(-2, 5, n), [](double v) { return (v + 3) / 7; }},
          {"integers u8", rng.integers(0, 256, n, u8), [](double v) { return (v + 1) / 256; }},
          {"wide integers", rng.integers(0, std::uint64_t{3} << 62, n, u64) % 3, [](double v) { return (v + 1) / 3; }},
          {"bernoulli", rng.bernoulli(0.3, n), [](double v) { return v == 0 ? 0.7 : 1.0; }},
          {"categorical", rng.categorical(weights, n), by_weight},
          {"categorical by row", rng.categorical(broadcast_to(weights, {n, 4})), by_weight},
      },
      /*discrete=*/true);
}

TEST_P(Random, ACategoricalDrawIsWhereItsUniformFallsInTheRunningSum) {
  const Expr p = matrix("p");
  const Expr totals = cumsum(p, -1);
  const auto place = [](const Expr& sums, const Expr& uniform) {
    return sum(sums(ellipsis, Slice({}, -1)) <= expand_dims(uniform * sums(ellipsis, -1), -1), -1);
  };
  const auto stream = [&] { return RandomStream(seed); };
  const Sizes many = {n, p.shape(0)};
  const auto in_a_step = [&] { return stream().categorical(p[0]) - place(totals[0], stream().uniform()); };
  const Exprs gaps = {stream().categorical(p, many) - place(totals, stream().uniform(0, 1, many)),
                      stream().categorical(p[1], n) - place(totals[1], stream().uniform(0, 1, n)), in_a_step(),
                      scan(in_a_step, {.n_steps = n})};
  const Compiled f = compile({seed, n, p}, gaps);
  for (const std::int64_t length : {1, 64, 65, 301}) {
    std::vector<double> weights = random_values(2 * length);
    for (double& weight : weights) weight = std::max(std::floor(8 * weight), 0.0);
    for (const Tensor& gap : f(7, 200, tensor_of(f64, {2, length}, weights)))
      EXPECT_THAT(values_of(gap), testing::Each(0)) << length;
  }
}

TEST_P(Random, ManyCategoricalDrawsSearchALongVector) {
  if (interpreted()) GTEST_SKIP() << "too slow to interpret";
  constexpr std::int64_t count = 1'000'000;  // comparing every pair would take minutes
  const Expr draws = rng.categorical(arange(n) % 2, n);
  EXPECT_THAT(compile({seed, n}, {min(draws % 2), mean(draws) / n})(7, count),
              testing::ElementsAre(Holds({1}), Holds({0.5}, 0.002)));
}

TEST_P(Random, ParametersOutOfRangeGiveNaN) {
  const Expr bad = scalar("bad");
  EXPECT_THAT(compile({seed, bad}, {rng.normal(0, bad), rng.gamma(bad)})(1, -1), testing::Each(Holds({not_a_number})));
}

TEST_P(Random, ADrawVariesWithTheScansOpenWhenItWasMade) {
  const Expr outside = rng.uniform();
  const auto outer = [&] {
    const Expr between = rng.uniform();
    return scan([&] { return Exprs{outside, between, rng.uniform(), rng.uniform(0, 1, 2)}; }, {.n_steps = n});
  };
  const std::vector<Tensor> out = compile({seed, n}, scan(outer, {.n_steps = n}))(7, 5);
  EXPECT_EQ(count_distinct({out[0]}), 1);
  EXPECT_EQ(count_distinct({out[1]}), 5);
  EXPECT_EQ(count_distinct({out[2]}), 25);
  EXPECT_EQ(count_distinct({out[3]}), 50);
  EXPECT_EQ(count_distinct(out), 81);
}

TEST_P(Random, DrawsAreTheSameUnderEverySchedule) {
  const auto path = [&] {
    return foldl([&](Expr total) { return total + rng.integers(0, 1 << 30); }, {.outputs_info = {0}, .n_steps = 4});
  };
  const Expr totals = scan(path, {.n_steps = n});
  const Tensor expected = function({seed, n}, {totals}, {.device = Device::interpreter()})(7, 37)[0];
  for (const Schedule schedule : schedules()) {
    EXPECT_THAT(compile({seed, n}, {totals}, {.schedule = schedule})(7, 37)[0], Holds(values_of(expected)));
  }
}

TEST_P(Random, ACounterGivesFreshNumbersAndASeedRepeatsThem) {
  const Shared calls = shared(Tensor::scalar(std::int64_t{0}), "calls");
  const Compiled f = compile({seed}, {RandomStream(seed, calls).uniform(0, 1, 3)}, {.updates = {{calls, calls + 1}}});
  const Tensor first = f(7)[0];
  const Tensor second = f(7)[0];
  calls.set(Tensor::scalar(std::int64_t{0}));
  EXPECT_THAT(f(7)[0], Holds(values_of(first)));
  EXPECT_EQ(count_distinct({first, second, f(8)[0]}), 9);
}

}  // namespace
}  // namespace abreast::support
