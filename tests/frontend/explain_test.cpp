// explain() says where the time goes, and what keeps a loop slow.
#include <gmock/gmock.h>

#include <regex>

#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast::support {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using Exprs = std::vector<Expr>;

class Explain : public BackendTest {
 protected:
  static std::string explained(const Exprs& inputs, const Exprs& outputs) {
    return compile(inputs, outputs).function().explain();
  }

  /// The sum of the percentages of the launches whose entries hold the text.
  static int share_of(const std::string& explanation, const std::string& text) {
    const std::regex entry(R"(  - .*\n +about (\d+)% of the time.*\n( +(reads|writes).*\n)*)");
    int sum = 0;
    for (std::sregex_iterator found(explanation.begin(), explanation.end(), entry), end; found != end; ++found) {
      if (found->str().find(text) != std::string::npos) sum += std::stoi((*found)[1]);
    }
    return sum;
  }
};
ON_COMPILED_BACKENDS(Explain);

TEST_P(Explain, AKernelHasItsLoopItsShapesAndItsShare) {
  const Expr X = tensor("X", f32, {100000, 500}), y = tensor("y", f64, {300});
  const auto filter = [](Expr row) {
    return foldl([](Expr v, Expr h) { return tanh(h + v); }, {.sequences = {row}, .outputs_info = {0}, .name = "time"});
  };
  const std::string text = explained({X, y}, {scan(filter, {.sequences = {X}, .name = "rows"}), exp(y)});
  EXPECT_THAT(text, HasSubstr("loops rows, time\n      reads X f32[100000, 500]\n      writes f32[100000]\n"));
  EXPECT_GE(share_of(text, "loops rows, time"), 90) << text;
  EXPECT_LE(share_of(text, "f64[300]"), 10) << text;
}

TEST_P(Explain, ALaunchInALoopCountsForEachStep) {
  const Expr A = tensor("A", f32, {1000, 1000}), B = tensor("B", f32, {1200, 1200});
  const Expr iterated =
      foldl([&](Expr H) { return tanh(dot(H, A)); }, {.outputs_info = {A}, .n_steps = 500, .name = "layers"});
  const std::string text = explained({A, B}, {iterated, dot(B, B)});
  EXPECT_GE(share_of(text, "loop layers"), 90) << text;
  EXPECT_THAT(text, HasSubstr("loop layers\n      writes f32[1000, 1000]\n")) << "the copy of the initial state";
  EXPECT_GE(share_of(text, "library call: matmul"), 50) << text;
}

TEST_P(Explain, AKernelHasItsSourceLineIfThatWasRecorded) {
  const Expr x = vector("x");
  EXPECT_THAT(explained({x}, {exp(x)}), Not(HasSubstr("; at ")));
  record_source_lines(true, [] { return std::string("model.py:12"); });
  const Expr recorded = exp(x);
  record_source_lines(false);
  EXPECT_THAT(explained({x}, {recorded}), HasSubstr("; at model.py:12\n"));
}

TEST_P(Explain, AStepThatWaitsForItsConditionSaysSo) {
  const Expr x = tensor("x", f64, {4000000});
  const auto halve = [](Expr h) { return until(max(h) < 1, h / 2); };
  const Expr last = foldl(halve, {.outputs_info = {x}, .n_steps = 100});
  EXPECT_THAT(compile({x}, {last}, {.disabled_passes = {"resident_loops"}}).function().explain(),
              HasSubstr("a step reads its `until` back to the host"));
}

TEST_P(Explain, TheStatesOfADerivativeAreCalledAfterThoseOfItsLoop) {
  const Expr x = tensor("x", f64, {20}), start = scalar("level");
  const Expr last = foldl([](Expr v, Expr h) { return tanh(h * v); }, {.sequences = {x}, .outputs_info = {start}});
  EXPECT_THAT(explained({x, start}, {grad(last, x)}), HasSubstr("the gradient of level"));
}

TEST_P(Explain, NoLoopIsCalledBothParallelAndSequential) {
  const Expr x = tensor("x", f64, {100000});
  const Expr by_rows = foldl([](Expr h) { return sin(h); }, {.outputs_info = {x}, .n_steps = 1000});
  EXPECT_THAT(explained({x}, {by_rows}), AllOf(HasSubstr("parallel across the state"), Not(HasSubstr("sequential")),
                                               Not(HasSubstr("- runs step by step"))));

  const auto step = [](Expr v, Expr level, Expr total) { return Exprs{tanh(level + v), total + exp(level)}; };
  const Exprs split = scan(step, {.sequences = {x}, .outputs_info = {named(0.0, "level"), named(0.0, "total")}});
  const std::string text = explained({x}, split);
  EXPECT_THAT(text, HasSubstr("each step needs level"));
  EXPECT_THAT(text, Not(AllOf(HasSubstr("- parallel"), HasSubstr("- sequential"))));
}

}  // namespace
}  // namespace abreast::support
