#include "tests/frontend/grad/modes.h"

namespace abreast::support {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

using WhileLoops = BackendTest;
ON_EVERY_BACKEND(WhileLoops);

Expr collatz_steps(const Expr& start) {
  const auto step = [](Expr n, Expr count) {
    return std::vector{where(n % 2 == 0, floor_divide(n, 2), 3 * n + 1), count + 1};
  };
  return while_loop([](Expr n, Expr /*count*/) { return n != 1; }, step, {start, 0})[1];
}

TEST_P(WhileLoops, TestTheConditionBeforeEachStep) {
  const Expr starts = vector("starts", i64);
  const Compiled f = compile({starts}, {map(collatz_steps, {.sequences = {starts}}), collatz_steps(starts[-1])});
  EXPECT_THAT(f(Tensor::from(std::vector<std::int64_t>{1, 2, 27, 6})), ElementsAre(Holds({0, 1, 111, 8}), Holds({8})));
}

TEST_P(WhileLoops, EvaluateNoStepThatDoesNotRun) {
  const Expr x = vector("x", f32);
  const std::vector<Expr> last =
      while_loop([&](const std::vector<Expr>& s) { return s[0] < x.size(); },
                 [&](Expr i, Expr total) { return std::vector{i + 1, total + x[i]}; }, {0, 0});
  EXPECT_EQ(last[1].dtype(), f32);
  const Compiled f = compile({x}, {last[1]});
  EXPECT_THAT(f(Tensor::from({1.F, 2.F, 4.F}))[0], Holds({7}));
  EXPECT_THAT(f(Tensor::zeros(f32, {0}))[0], Holds({0}));
}

TEST_P(WhileLoops, HaveDerivativesAtTopLevelAndInAMap) {
  const Expr rates = vector("rates");
  const auto grown = [](Expr rate) {
    return while_loop([](Expr h) { return h < 10; }, [&](Expr h) { return h * rate; }, rate);
  };
  const Expr all = map(grown, {.sequences = {rates}});
  const Expr first = grown(rates[0]);
  const Compiled f = compile({rates}, {grad(sum(all), rates), jvp(all, rates, ones_like(rates)), grad(first, rates)});
  EXPECT_THAT(f(Tensor::from({2.0, 3.0, 11.0})),
              ElementsAre(Holds({32, 27, 1}), Holds({32, 27, 1}), Holds({32, 0, 0})));
}

TEST(WhileLoopErrors, NameTheFault) {
  const Expr x = vector("x");
  const auto same = [](Expr h) { return h; };
  EXPECT_THAT(
      [&] { while_loop([](Expr h) { return h > 0; }, same, x); },
      ThrowsMessage<ShapeError>(HasSubstr("while_loop: the condition has shape (x.shape[0]), but must be a scalar")));
  EXPECT_THAT([&] { while_loop(same, same, {1, 2}); },
              ThrowsMessage<Error>(HasSubstr("the condition takes 1 arguments, but there are 2 states")));
  EXPECT_THAT([&] { while_loop(same, [](Expr h) { return std::vector{h, h}; }, 1); },
              ThrowsMessage<Error>(HasSubstr("the step returns 2 values, but there are 1 states")));
}

}  // namespace
}  // namespace abreast::support
