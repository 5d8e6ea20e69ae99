// Recurrences that are linear in some semiring run in chunks, and give the plain loop's results.
#include <cmath>

#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast::support {
namespace {

using testing::HasSubstr;
using testing::Not;
using Exprs = std::vector<Expr>;

constexpr std::int64_t steps = 100'003;

class LinearScans : public BackendTest {
 protected:
  /// The results, after they have been compared with those of the plain loop.
  static std::vector<Tensor> expect_chunks(std::string_view semiring, const Exprs& inputs, const Exprs& outputs,
                                           const std::vector<Tensor>& arguments, double tolerance = 1e-11) {
    const Compiled f = compile(inputs, outputs);
    std::vector<Tensor> results = f(arguments);
    const std::string report = f.function().explain();
    // Whether chunks pay on a CPU depends on its cores and its vectors.
    if (on_cuda() || report.find("its steps could run in parallel") == std::string::npos) {
      EXPECT_THAT(report, HasSubstr("is linear over " + std::string(semiring)));
    }
    const Device reference = Device::cpu().available() ? Device::cpu() : device();
    const auto expected = function(inputs, outputs, {.device = reference, .disabled_passes = pass_names()})(arguments);
    for (std::size_t k = 0; k < results.size(); ++k) EXPECT_THAT(results[k], Holds(values_of(expected[k]), tolerance));
    return results;
  }

  /// Each new value is the input plus the weighted sum of those before it, oldest first.
  Expr autoregression(const std::vector<double>& weights, const Expr& start) const {
    std::vector<int> taps;
    for (int tap = -static_cast<int>(weights.size()); tap < 0; ++tap) taps.push_back(tap);
    const auto step = [&](const Exprs& at) {
      Expr total = at[0];
      for (std::size_t k = 0; k < weights.size(); ++k) total = total + weights[k] * at[k + 1];
      return total;
    };
    return scan(step, {.sequences = {x}, .outputs_info = {{start, taps}}});
  }

  static Expr queue(const Expr& arrivals) {
    return scan([](Expr a, Expr w) { return maximum(w + a, 0); },
                {.sequences = {arrivals}, .outputs_info = {arrivals[0]}});
  }

  /// The last scores of a chain of three states.
  template <class Step>
  Expr chain(const Step& step) const {
    return foldl([&](Expr e, Expr a) { return step(a) + e; }, {.sequences = {E}, .outputs_info = {E[0]}});
  }
  Expr paths(const Expr& a) const { return reshape(a, {3, 1}) + A; }

  const Expr x = vector("x"), h0 = vector("h0"), A = tensor("A", f64, {3, 3}), E = tensor("E", f64, {symbolic, 3});
  const Tensor noise = Tensor::from(random_values(steps));
  const Tensor transitions = Tensor::from(random_values(9), {3, 3});
  const Tensor emissions = Tensor::from(random_values(3 * steps), {steps, 3});
};
ON_COMPILED_BACKENDS(LinearScans);

TEST_P(LinearScans, AnAutoregressionOfOrderTwelveAndItsGradient) {
  const Expr y = autoregression(std::vector(12, 1.0 / 12), h0);
  expect_chunks("(+, x)", {x, h0}, {y, grad(sum(y), x)}, {noise, Tensor::from(random_values(12))});
}

TEST_P(LinearScans, ARotationKeepsItsPhase) {
  // The matrix of a chunk is rounded alike in all chunks, so uncorrected that would add up.
  const Expr R = matrix("R", f32), start = vector("start", f32);
  const Compiled f =
      compile({R, start}, {foldl([&](Expr h) { return dot(R, h); }, {.outputs_info = {start}, .n_steps = 1'000'000})});
  std::vector<float> turns(36);
  for (std::size_t k = 0; k < 3; ++k) {
    const double angle = 0.1 + static_cast<double>(k);
    turns[14 * k] = turns[(14 * k) + 7] = static_cast<float>(std::cos(angle));
    turns[(14 * k) + 1] = -(turns[(14 * k) + 6] = static_cast<float>(std::sin(angle)));
  }
  std::vector<double> exact(6, 1);
  for (int t = 0; t < 1'000'000; ++t) {
    for (std::size_t k = 0; k < 3; ++k) {
      const double cosine = turns[14 * k], sine = turns[(14 * k) + 6], p = exact[2 * k], q = exact[(2 * k) + 1];
      exact[2 * k] = (cosine * p) - (sine * q);
      exact[(2 * k) + 1] = (sine * p) + (cosine * q);
    }
  }
  // A million roundings of 4e-8 make a random walk of 4e-5.
  EXPECT_THAT(f(Tensor::from(turns, {6, 6}), Tensor::from(std::vector(6, 1.0F)))[0], Holds(exact, 2e-4));
  if (on_cuda()) {
    EXPECT_THAT(f.function().explain(), HasSubstr("in chunks"));
  }
}

TEST_P(LinearScans, ExactLoopsStayExactEvenIfUnstable) {
  const std::vector weights = {0.25, 0.25, 0.25, 0.25, 1.0 / 128};
  const Exprs y = {autoregression(weights, h0)};
  const Tensor level = Tensor::from(std::vector(5, 128.0));
  EXPECT_THAT(expect_chunks("(+, x)", {x, h0}, y, {Tensor::from(std::vector(steps, -1.0)), level}, 0)[0],
              Holds(std::vector(steps, 128.0)));

  std::vector<double> orbit(5, 128), pushes;
  for (std::int64_t t = 0; t < steps; ++t) {
    pushes.push_back(orbit.emplace_back(100 + (t * t % 7)));
    for (std::int64_t k = 0; k < 5; ++k) pushes.back() -= weights[k] * orbit[t + k];
  }
  expect_chunks("(+, x)", {x, h0}, y, {Tensor::from(pushes), level}, 0);
}

TEST_P(LinearScans, WhatIsNotFiniteSpreadsAsInThePlainLoop) {
  const Expr reset = scan([](Expr v, Expr h) { return where(v > 0.999, 0, 0.99 * h + 0.5 * (h + v) - 0.5 * h); },
                          {.sequences = {x}, .outputs_info = {0.0}});
  for (const double odd : {not_a_number, infinity, -infinity}) {
    std::vector<double> values = random_values(steps);
    values[steps / 2] = odd;
    expect_chunks("(max, +)", {x}, {queue(x)}, {Tensor::from(values)});
    expect_chunks("(+, x)", {x}, {reset}, {Tensor::from(values)});
    expect_chunks("(+, x)", {x}, {autoregression(std::vector(5, 0.1), zeros({5}))}, {Tensor::from(values)});
  }
}

TEST_P(LinearScans, QueuesOfRealsAndOfIntegers) {
  const Expr waits = queue(x);
  expect_chunks("(max, +)", {x}, {waits, grad(sum(waits), x)}, {noise});
  const Expr counts = vector("counts", i64);
  // The second is beyond the number that stands for infinity.
  for (const double scale : {10.0, 9e18}) {
    std::vector<double> values = random_values(steps);
    for (double& value : values) value = std::round(scale * value);
    expect_chunks("(max, +)", {counts}, {queue(counts)}, {tensor_of(i64, {steps}, values)}, 0);
  }
}

TEST_P(LinearScans, CheapestPaths) {
  expect_chunks("(min, +)", {A, E}, {chain([&](Expr a) { return min(paths(a), 0); })}, {transitions, emissions});
}

TEST_P(LinearScans, TheForwardAlgorithmInAnySpelling) {
  const Expr library = chain([&](Expr a) { return logsumexp(paths(a), 0); });
  expect_chunks("(logsumexp, +)", {A, E}, {library, grad(logsumexp(library), A)}, {transitions, emissions}, 1e-9);
  const Tensor left_to_right =
      Tensor::from({-0.1, -2.0, -infinity, -infinity, -0.1, -2.0, -infinity, -infinity, 0.0}, {3, 3});
  const Expr by_hand = chain([&](Expr a) { return log(sum(exp(paths(a) - max(paths(a), 0)), 0)) + max(paths(a), 0); });
  expect_chunks("(logsumexp, +)", {A, E}, {by_hand}, {left_to_right, emissions});
  const Expr by_product = chain([&](Expr a) { return log(dot(exp(a - max(a)), exp(A))) + max(a); });
  expect_chunks("(logsumexp, +)", {A, E}, {by_product}, {transitions, emissions});
}

TEST_P(LinearScans, TheNumberOfStatesMayBeKnownOnlyAtTheCall) {
  const Expr moves = matrix("moves"), scores = matrix("scores");
  const auto step = [&](Expr score, Expr a) { return logsumexp(expand_dims(a, 1) + moves, 0) + score; };
  const Expr last = foldl(step, {.sequences = {scores}, .outputs_info = {zeros(moves.shape(0))}});
  expect_chunks("(logsumexp, +)", {moves, scores}, {last}, {transitions, emissions}, 1e-9);
}

TEST_P(LinearScans, NearMissesAreNotTakenForLinear) {
  const Exprs misses = {
      chain([&](Expr a) { return logsumexp(paths(a), 0) - logsumexp(a); }),
      chain([&](Expr a) { return log(sum(exp(paths(a) - max(paths(a), 0)), 1)) + max(paths(a), 0); }),
      chain([&](Expr a) { return logsumexp(paths(a), 0) + max(a); }),
      chain([&](Expr a) { return minimum(max(paths(a), 0), 5); }),
      chain([&](Expr a) { return max(paths(0.5 * a), 0); }),
  };
  for (const Expr& miss : misses)
    EXPECT_THAT(function({A, E}, {miss}, {.device = device()}).explain(), Not(HasSubstr("is linear over")));
}

TEST_P(LinearScans, AFewSeriesUnderAMapAndStatesThatFeedOthers) {
  const Expr rows = matrix("rows");
  const auto step = [](Expr a, Expr w, Expr peak, Expr total) {
    const Expr next = maximum(w + a - 0.01, 0) - 0.01 + 0.01;
    return Exprs{next, maximum(peak, next), total + next * a};
  };
  const auto summary = [&](Expr row) {
    return stack(foldl(step, {.sequences = {row}, .outputs_info = {0.0, 0.0, 0.0}}));
  };
  expect_chunks("(max, +)", {rows}, {map(summary, {.sequences = {rows}})},
                {Tensor::from(random_values(2 * steps), {2, steps})});
}

TEST_P(LinearScans, CannotBeDemanded) {
  const auto step = [](Expr a, Expr w) { return maximum(w + a, 0); };
  EXPECT_ERROR(compile({x}, {scan(step, {.sequences = {x}, .outputs_info = {0.0}, .must_be_parallel = true})}), Error,
               "it must be parallel, but");
}

TEST_P(LinearScans, RunningSumsDownColumns) {
  const Expr rows = matrix("rows");
  const Expr averages =
      scan([](Expr v, Expr h) { return h + 0.01 * (v - h); }, {.sequences = {rows}, .outputs_info = {rows[0]}});
  constexpr std::int64_t columns = 50, length = 30'001;
  std::vector<double> sums = random_values(columns * length), smooth = sums;
  const std::vector<Tensor> results =
      compile({rows}, {cumsum(rows, 0), averages})(Tensor::from(sums, {length, columns}));
  for (std::size_t k = columns; k < sums.size(); ++k) {
    sums[k] += sums[k - columns];
    smooth[k] = smooth[k - columns] + (0.01 * (smooth[k] - smooth[k - columns]));
  }
  EXPECT_THAT(results[0], Holds(sums, 1e-11));
  EXPECT_THAT(results[1], Holds(smooth, 1e-13));
}

}  // namespace
}  // namespace abreast::support
