// A loop with `until` takes memory for the steps that run, however many it may take.
#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast::support {
namespace {

class UntilMemory : public BackendTest {
 protected:
  const Expr x = vector("x");
  const Expr limit = scalar("limit");
  const Expr n = scalar("n", i64);
  /// x + 1, x + 2, ... up to the limit.
  const Expr counts =
      scan([this](Expr h) { return until(h[0] + 1 >= limit, h + 1); }, {.outputs_info = {x}, .n_steps = n});

  static Tensor zeros_of(std::int64_t length) { return Tensor::from(std::vector<double>(length)); }
};
ON_COMPILED_BACKENDS(UntilMemory);

TEST_P(UntilMemory, AnEarlyStopNeedsFewRows) {
  const Compiled f = compile({x, limit, n}, {counts});
  for (const std::int64_t width : {1, 1000, 300'000}) {
    std::vector<double> expected;
    for (int step = 1; step <= 6; ++step) expected.insert(expected.end(), width, step);
    for (const std::int64_t steps : {std::int64_t{10'000'000}, std::int64_t{INT64_MAX}})
      EXPECT_THAT(f(zeros_of(width), 6, steps)[0], Holds(expected).shaped({6, width}));
  }
}

TEST_P(UntilMemory, TheRowsAreWholeWhereverItStops) {
  const Compiled f = compile({x, limit, n}, {sum(counts), counts[-1][0], counts[0][1]});
  constexpr std::int64_t width = 1024;
  constexpr std::int64_t most_steps = 2500;
  for (const double stop : {1, 255, 256, 257, 513, 2499, 2500, 9999}) {
    const double steps = std::min<double>(stop, most_steps);
    EXPECT_THAT(f(zeros_of(width), stop, most_steps),
                testing::ElementsAre(Holds({width * steps * (steps + 1) / 2}), Holds({steps}), Holds({1})));
  }
}

TEST_P(UntilMemory, SoDoesItsGradient) {
  const Expr powers =
      scan([this](Expr h) { return until(h[0] * h[0] > limit, h * h); }, {.outputs_info = {x}, .n_steps = n});
  const Compiled f = compile({x, limit, n}, {grad(sum(powers), x)});
  // The sum is x^2 + x^4 + x^8.
  EXPECT_THAT(f(Tensor::from(std::vector(1000, 2.0)), 100, 10'000'000)[0], Holds(std::vector(1000, 4.0 + 32 + 1024)));
}

TEST_P(UntilMemory, SoDoDerivativesOfAnyOfItsRows) {
  const Expr rate = scalar("rate");
  // Six steps give x + rate, x + 2 rate, ...
  const Expr rows =
      scan([&](Expr h) { return until(h[0] + rate >= limit, h + rate); }, {.outputs_info = {x}, .n_steps = n});
  const Expr in_a_map = map([&](Expr k) { return rows[k * k][0]; }, {.sequences = {arange(3)}});
  std::vector<Expr> slopes;
  for (const Expr& y : {rows[-1][0], sum(rows(Slice(1, {}, 2), 0)), sum(in_a_map)})
    slopes.insert(slopes.end(), {grad(y * y, rate), jvp(y * y, rate, 1)});
  EXPECT_THAT(compile({x, limit, n, rate}, {stack(slopes)})(zeros_of(1000), 6, std::int64_t{1} << 40, 1)[0],
              Holds({72, 72, 288, 288, 128, 128}));
}

TEST_P(UntilMemory, SoDoesItsGradientWithinOtherLoops) {
  // x, x^2, x^4, ... until one passes the limit.
  const auto step = [this](Expr h) { return until(h * h > limit, h * h); };
  const auto fold = [&](Expr h) { return foldl(step, {.outputs_info = {h}, .n_steps = n}); };
  const auto last_row = [&](Expr h) { return scan(step, {.outputs_info = {h}, .n_steps = n})[-1]; };
  const auto guarded = [&](Expr h) { return cond(h > 1, fold(h), h); };
  const auto slopes = [&](const auto& power) { return grad(sum(map(power, {.sequences = {x}})), x); };
  const Expr in_turn = foldl([&](Expr h, Expr total) { return sin(0 * total) + total + fold(h + 0 * total); },
                             {.sequences = {x}, .outputs_info = {0.0}});
  for (const Expr& gradient : {slopes(fold), slopes(last_row), slopes(guarded), grad(in_turn, x)}) {
    const Compiled f = compile({x, limit, n}, {gradient});
    EXPECT_THAT(f(Tensor::from({2.0, 4.0, 20.0}), 100, std::int64_t{1} << 40)[0], Holds({1024, 256, 40}));
  }
}

}  // namespace
}  // namespace abreast::support
