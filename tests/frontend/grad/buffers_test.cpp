// The gradient of a loop that writes a small part of a large state at each step.
#include "tests/frontend/grad/modes.h"

namespace abreast::support {
namespace {

using E = const Expr&;

class BufferGradients : public BothModesTest {
 protected:
  /// From two places, a number and the buffer to the next buffer.
  using Step = std::function<Expr(E i, E j, E v, E s)>;

  const Expr start = vector("start");
  const Expr values = vector("values");
  const Expr places = matrix("places", i64, symbolic, 2);
  const std::vector<Expr> inputs = {start, values, places};

  Expr cost_of(const Step& step, ScanOptions options = {}) const {
    options.sequences = {places, values};
    options.outputs_info = {start};
    return weighted(foldl([&](E at, E v, E s) { return step(at[0], at[1], v, s); }, options));
  }

  /// The places repeat often, within a step too.
  static std::vector<Tensor> call(std::int64_t length, std::int64_t steps) {
    std::vector<double> at = random_values(2 * steps, 3);
    for (double& place : at) place = std::floor(place * 4);
    return {noise({length}), noise({steps}, 2), tensor_of(i64, {steps, 2}, at)};
  }

  void check(const Step& step, const ScanOptions& options = {}) const {
    expect_modes_agree(cost_of(step, options), inputs, {call(200, 60), call(200, 0)});
  }

  static Expr one_slot(E i, E j, E v, E s) { return set_subtensor(s[i], tanh(s[i] * s[j] + v)); }
  static Expr reads_all(E i, E /*j*/, E v, E s) { return set_subtensor(s[i], v * tanh(mean(s * s))); }
  static Expr in_a_branch(E i, E j, E v, E s) { return cond(s[j] > 0, one_slot(i, j, v, s), s); }
  static Expr reads_in_a_branch(E i, E j, E v, E s) { return set_subtensor(s[i], cond(v > 0, sin(s[j]), v)); }
  static Expr in_a_loop(E i, E j, E v, E s) {
    return foldl([&](E k, E inner) { return one_slot(i + k, j, v, inner); },
                 {.sequences = {arange(3)}, .outputs_info = {s}});
  }
  static Expr chosen(E i, E j, E v, E s) { return where(s[j] > 0, one_slot(i, j, v, s), s); }
  static Expr clamped(E i, E j, E v, E s) {
    return set_subtensor(s[Slice(i, i + 3)], sin(v * s[Slice(i, i + 3)] + s[j]));
  }
  static Expr listed(E i, E j, E v, E s) { return set_subtensor(s[stack({i, j, i})], sin(v + s[stack({j, j, i})])); }
};
ON_EVERY_BACKEND(BufferGradients);

TEST_P(BufferGradients, KeepWhatAStepReads) {
  for (const Step step : {one_slot, in_a_branch, reads_in_a_branch, in_a_loop, listed}) check(step);
}

TEST_P(BufferGradients, UndoTheWritesWhereAStepReadsEverything) {
  check(reads_all);
  check([](E i, E j, E v, E s) { return reads_all(j, i, v, inc_subtensor(s[i], v * s[j])); });
  check([](E i, E j, E v, E s) { return listed(i, j, v * mean(s * s), s); });
  check([](E i, E j, E v, E s) { return cond(v > 0, reads_all(i, j, v, s), one_slot(j, i, v, s)); });
  check([](E i, E j, E v, E s) { return in_a_loop(i, j, v * mean(s * s), s); });
}

TEST_P(BufferGradients, UndoOnlyWhatAClampedSliceWrote) { check(clamped); }

TEST_P(BufferGradients, SeeWritesUnderWhereAndThroughViews) {
  const auto in_columns = [&](const std::vector<Expr>& at) {
    const auto step = [](E i, E s) {
      const auto columns = [&](E a, E b) { return s(Slice(), stack({a, b})); };
      return where(i != 0, set_subtensor(columns(i, 2 * i), sin(columns(i - 1, i) * s(0, 1))), s);
    };
    return weighted(foldl(step, {.sequences = {arange(-2, 4)}, .outputs_info = {at[0]}}));
  };
  const auto in_a_row = [&](const std::vector<Expr>& at) {
    const auto step = [](E i, E s) { return set_subtensor(s[0], set_subtensor(s[0][i], sin(s[1][i] * s[0][i - 1]))); };
    return weighted(foldl(step, {.sequences = {arange(-2, 4)}, .outputs_info = {at[0]}}));
  };
  const VerifyGradOptions options{.device = compiles_only() ? Device::interpreter() : device()};
  verify_grad(in_columns, {noise({2, 40})}, options);
  verify_grad(in_a_row, {noise({2, 40})}, options);
  check(chosen);
}

TEST_P(BufferGradients, UndoNothingOfAProposalThatWasRefused) {
  check([](E i, E j, E v, E s) {
    const Expr proposal = reads_all(i, j, v, one_slot(j, i, v, s));
    return cond(sum(proposal) > sum(s), proposal, s);
  });
}

TEST_P(BufferGradients, ReadNothingOfABranchNotTaken) {
  check([](E i, E j, E v, E s) { return cond(i > 0, one_slot(i, j + 1000 * (i <= 0), v, s), s); });
  check([](E i, E j, E v, E s) { return cond(i > 0, reads_all(i + 1000 * (i <= 0), j, v, s), s); });
}

TEST_P(BufferGradients, ObeyTheOptionsOfTheLoop) {
  for (const Step step : {one_slot, reads_all}) {
    check(step, {.checkpoint = true});
    check(step, {.truncate_gradient = 7});
  }
}

TEST_P(BufferGradients, HaveGradientsOfTheirOwn) {
  for (const Step step : {one_slot, reads_all})
    expect_modes_agree(weighted(grad(cost_of(step), values)), inputs, {call(200, 30)});
}

TEST_P(BufferGradients, TakeMemoryForTheBufferAndTheStepsButNotTheirProduct) {
  if (interpreted()) GTEST_SKIP() << "the interpreter copies every state";
  constexpr std::int64_t length = 4000;
  constexpr std::int64_t steps = 1000;
  for (const Step step : {one_slot, reads_all, in_a_branch, in_a_loop, chosen, clamped}) {
    // With a thread a step, each thread of a block would have scratch memory, though only one works.
    const Compiled f = compile(inputs, grad(cost_of(step), {start, values}), {.schedule = Schedule::warp});
    f(call(length, steps));
    EXPECT_LT(f.stats().temporary_bytes, length * steps / 10);
  }
}

}  // namespace
}  // namespace abreast::support
