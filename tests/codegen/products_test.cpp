// Products in tiles: when they are chosen, and their results.
#include <algorithm>
#include <limits>

#include "cost/model.h"
#include "cost/products.h"
#include "tests/codegen/checked.h"
#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr const char* tiled = "a tile of them at a time";

/// The last state of each series.
Expr recurrences(const Expr& series, const Expr& weights) {
  return each(series, [&](Expr inputs) {
    const auto step = [&](Expr input, Expr state) { return tanh(matmul(weights, state) / 8 + input); };
    return reduce(step, {.sequences = {inputs}, .outputs_info = {inputs[0]}});
  });
}

/// Each chain climbs the likelihood of a regression.
Expr climbs(const Expr& chains, const Expr& data) {
  return each(chains, [&](Expr start) {
    const auto step = [&](Expr w) { return w - 0.01 * grad(sum(softplus(matmul(data, w))), w); };
    return reduce(step, {.outputs_info = {start}, .n_steps = 10});
  });
}

/// The loss of a logistic regression, its gradient and its Hessian.
Exprs regression(const Expr& data, const Expr& w) {
  const Expr p = sigmoid(matmul(data, w));
  return {sum(p * p), matmul(transpose(data), p), matmul(transpose(data * expand_dims(p * (1 - p), 1)), data)};
}

template <class Command>
std::ptrdiff_t count_of(const Planned& planned) {
  return std::ranges::count_if(planned.plan.commands, [](const runtime::Command& command) {
    return std::holds_alternative<Command>(command.action);
  });
}

class Products : public CheckedTest {
 protected:
  /// Tiles pay at sizes that take the interpreter long, so the results are compared with those of code that has none.
  static std::string explain_checked(const Exprs& inputs, const Exprs& outputs, const std::vector<Tensor>& arguments,
                                     double tolerance = 1e-10) {
    const Compiled f = compile(inputs, outputs);
    const std::vector<Tensor> actual = f(arguments);
    const std::vector<Tensor> expected =
        function(inputs, outputs, {.device = Device::cpu(), .schedule = Schedule::device})(arguments);
    for (std::size_t k = 0; k < outputs.size(); ++k)
      EXPECT_THAT(actual[k], Holds(values_of(expected[k]), tolerance).shaped(expected[k].shape())) << "output " << k;
    return f.function().explain();
  }

  const Expr X = matrix("X"), W = matrix("W"), V = matrix("V"), w = vector("w");
  const Expr series = tensor("series", f64, {symbolic, symbolic, symbolic});
};
ON_COMPILED_BACKENDS(Products);

TEST_P(Products, TakeLoopsThatShareAMatrixInTilesWhoseLastIsPartial) {
  for (const std::int64_t width : {75, 64}) {
    EXPECT_THAT(explain_checked({series, W}, {recurrences(series, W)},
                                {random_tensor({1001, 20, width}), random_tensor({width, width})}),
                HasSubstr(tiled));
  }
}

TEST_P(Products, MultiplyByAMatrixAndByItsTransposeWithALongSide) {
  EXPECT_THAT(explain_checked({X, W}, {climbs(X, W)}, {random_tensor({2030, 21}), random_tensor({301, 21})}),
              HasSubstr(tiled));
}

TEST_P(Products, KeepToTheRoundingOfF32) {
  const Expr chains = matrix("chains", f32), data = matrix("data", f32);
  EXPECT_THAT(explain_checked({chains, data}, {climbs(chains, data)},
                              {random_tensor({2048, 24}, f32), random_tensor({400, 24}, f32)}, 1e-5),
              HasSubstr(tiled));
}

TEST_P(Products, DifferentiateLoopsThatShareAMatrix) {
  const Exprs gradients = grad(sum(square(recurrences(series, W))), {series, W});
  EXPECT_THAT(explain_checked({series, W}, gradients, {random_tensor({990, 20, 57}), random_tensor({57, 57})}),
              HasSubstr(tiled));
}

TEST_P(Products, JoinStepsThatHoldSeveralRows) {
  const auto step = [&](Expr state) { return softmax(matmul(W, state), 0); };
  const auto last = [&](Expr start) { return reduce(step, {.outputs_info = {start}, .n_steps = 10}); };
  EXPECT_THAT(
      explain_checked({series, W}, {each(series, last)}, {random_tensor({700, 61, 3}), random_tensor({61, 61})}),
      HasSubstr(tiled));
}

TEST_P(Products, SumOverRowsInOnePass) {
  for (const std::int64_t width : {9, 22})
    checked({X, w}, regression(X, w), {random_tensor({20011, width}), random_tensor({width})}, {}, 1e-10);
}

TEST_P(Products, FuseTheLayersOfATallMatrix) {
  checked({X, W, V}, {tanh(matmul(tanh(matmul(X, W)), transpose(V))), matmul(X, transpose(W)[0])},
          {random_tensor({9001, 19}), random_tensor({19, 21}), random_tensor({5, 21})});
}

TEST_P(Products, KeepAnInfinityToItsOwnRow) {
  std::vector<double> rows(std::size_t{9001} * 19, 1.0);
  rows[19] = std::numeric_limits<double>::infinity();
  const std::vector<double> sums = values_of(compile({X, W}, {matmul(X, W)})(
      Tensor::from(rows, {9001, 19}), Tensor::from(std::vector(std::size_t{19} * 21, 1.0), {19, 21}))[0]);
  EXPECT_EQ(std::ranges::count(sums, rows[19]), 21);
  EXPECT_EQ(std::ranges::count(sums, 19), 9000 * 21);
}

TEST_F(GpuPlan, RunsLoopsThatShareAMatrixInOneKernelWithTheMatrixOnChip) {
  const Planned planned = plan({{stacked, {1000, 100, 75}}, {W, {75, 75}}}, {recurrences(stacked, W)});
  EXPECT_THAT(planned.remarks, HasSubstr(tiled));
  EXPECT_EQ(planned.plan.kernels.size(), 1);
  EXPECT_GT(planned.count("(const double2*)(s"), 0);
}

TEST_F(GpuPlan, LeavesAMatrixThatNoBlockCanHoldToTheWholeDevice) {
  EXPECT_THAT(plan({{stacked, {64, 100, 2048}}, {W, {2048, 2048}}}, {recurrences(stacked, W)}).remarks,
              Not(HasSubstr(tiled)));
}

TEST_F(GpuPlan, GivesRowsTimesALargeMatrixThePlanOfTheirProduct) {
  const std::vector<Sized> arguments = {{X, {16384, 1024}}, {W, {1024, 512}}};
  const Planned mapped = plan(arguments, {each(X, [&](Expr row) { return tanh(matmul(row, W)); })});
  EXPECT_EQ(count_of<runtime::command::MatrixProduct>(mapped), 1);
  EXPECT_EQ(mapped.source, plan(arguments, {tanh(matmul(X, W))}).source);
}

TEST_F(GpuPlan, TilesBothLoopsOfAGradient) {
  const Planned planned =
      plan({{stacked, {1000, 50, 75}}, {W, {75, 75}}}, {grad(sum(square(recurrences(stacked, W))), W)});
  EXPECT_THAT(planned.passes, Contains("part_maps"));
  EXPECT_EQ(count_of<runtime::command::Loop>(planned), 0);
}

TEST_F(GpuPlan, ReadsTheRowsOfARegressionInOneKernel) {
  const Planned planned = plan({{X, {1 << 20, 20}}, {x, {20}}}, regression(X, x));
  const auto reads_rows = [](const runtime::Command& command) {
    const auto* launch = std::get_if<runtime::command::Launch>(&command.action);
    return launch != nullptr && std::ranges::count(launch->buffers, 0) > 0;
  };
  EXPECT_EQ(std::ranges::count_if(planned.plan.commands, reads_rows), 1);
  EXPECT_EQ(count_of<runtime::command::MatrixProduct>(planned), 0);
}

TEST_F(CpuPlan, MultipliesShortRowsByAVectorWithNoGather) {
  const Planned planned = plan({{X, {100000, 50}}, {x, {50}}}, {matmul(X, x)});
  EXPECT_THAT(planned.passes, Contains("tile_products"));
  EXPECT_EQ(planned.count("masked.gather"), 0);
}

TEST(Blocking, SharesOutTheTermsOnlyOfFewEntries) {
  const auto factor = cost::FactorLayout::packed(cost::FactorLayout::Run::AlongOwnAxis);
  const auto slices = [&](const cost::ProductSize& size) {
    return cost::block_product(ir::Target::cuda(), size, factor, factor, 256, 0).slices;
  };
  EXPECT_EQ(slices({f32, 128, 128, 32}), 1);
  EXPECT_EQ(slices({f32, 8, 8, 1024}), cost::warp);
}

}  // namespace
}  // namespace abreast::support
