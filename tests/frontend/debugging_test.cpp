// Printing from inside a step, and the place that an index error names.
#include "tests/frontend/grad/modes.h"

namespace abreast::support {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::ThrowsMessage;

using Debugging = BackendTest;
ON_EVERY_BACKEND(Debugging);

template <class Work>
std::string printed_by(const Work& work) {
  testing::internal::CaptureStderr();
  work();
  return testing::internal::GetCapturedStderr();
}

TEST_P(Debugging, LinesComeInTheOrderOfTheSteps) {
  const Expr X = matrix("X");
  const auto total = [&](Expr row) {
    const auto add = [](Expr x, Expr h) { return debug_print(h + x, "{h}", x > 0); };
    return foldl(add, {.sequences = {debug_print(row, "row")}, .outputs_info = {0}});
  };
  const Expr totals = map(total, {.sequences = {X}});
  const Compiled f = compile({X}, {totals, grad(sum(totals * totals), X)});
  const Tensor x = Tensor::from({1.0, 0.5, -1.0, 3.0}, {2, 2});
  EXPECT_EQ(
      printed_by([&] { EXPECT_THAT(f(x)[1], Holds({3, 3, 4, 4})); }),
      "row, step 0: [1, 0.5]\n{h}, steps 0, 0: 1\n{h}, steps 0, 1: 1.5\nrow, step 1: [-1, 3]\n{h}, steps 1, 1: 2\n");
}

TEST_P(Debugging, LinesBeforeAFailureArePrinted) {
  const Expr next = vector("next", i64);
  const Expr last = foldl([&](Expr i) { return next[debug_print(i, "i")]; }, {.outputs_info = {0}, .n_steps = 9});
  const Compiled f = compile({next}, {last});
  EXPECT_EQ(printed_by([&] { EXPECT_THROW(f(Tensor::from(std::vector<std::int64_t>{1, 7})), IndexError); }),
            "i, step 0: 0\ni, step 1: 1\ni, step 2: 7\n");
}

TEST_P(Debugging, LongOutputIsCutShortAndSurvivesSaving) {
  const Expr x = vector("x", f32);
  const Expr last = foldl([](Expr h) { return debug_print(h) * 1; }, {.outputs_info = {x}, .n_steps = 1200});
  const Function saved = from_text(to_text(compile({x}, {last}).function()),
                                   {.device = compiles_only() ? Device::interpreter() : device()});
  const std::string text = printed_by([&] { saved(Tensor::from(std::vector(40, 0.1F))); });
  EXPECT_THAT(text, HasSubstr("0.1, 0.1, ...] of shape (40)\nx, step 999: [0.1, "));
  EXPECT_THAT(text, EndsWith("(40)\ndebug_print: only 1000 lines are shown; choose them with `when`\n"));
}

TEST_P(Debugging, AnIndexErrorNamesItsStepAndItem) {
  const Expr next = vector("next", i64);
  const Expr starts = vector("starts", i64);
  const auto walk = [&](Expr start) {
    return foldl([&](Expr i) { return next[i]; }, {.outputs_info = {start}, .n_steps = 3, .name = "walk {}"});
  };
  const Expr ends = map(walk, {.sequences = {starts}});
  for (const Schedule schedule : schedules()) {
    const Compiled f = compile({next, starts}, {ends}, {.schedule = schedule});
    EXPECT_THAT(
        [&] {
          f(Tensor::from(std::vector<std::int64_t>{0, 2, 9}), Tensor::from(std::vector<std::int64_t>{0, 0, 0, 1}));
        },
        ThrowsMessage<IndexError>(EndsWith("of next, in step 2 of the loop \"walk {}\", in item 3 of a map")));
  }
}

}  // namespace
}  // namespace abreast::support
