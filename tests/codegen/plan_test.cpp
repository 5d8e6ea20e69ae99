// Each way of planning, at sizes that call for it: that it is taken, and that it agrees with the interpreter.
#include <algorithm>
#include <variant>

#include "frontend/reports/inspect.h"
#include "tests/codegen/checked.h"
#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

using testing::HasSubstr;
using testing::Not;

Tensor random_indices(std::int64_t count, int bound) {
  std::vector<double> values = random_values(count);
  for (double& value : values) value = std::floor(value * bound);
  return tensor_of(i64, {count}, values);
}

/// Those outside the plan's loops and branches.
template <class Command>
std::int64_t count_commands(const Compiled& f) {
  return std::ranges::count_if(frontend::plan_of(f.function()).commands, [](const runtime::Command& command) {
    return std::holds_alternative<Command>(command.action);
  });
}

class Planning : public CheckedTest {
 protected:
  /// What explain() says of windows that are staged.
  static const char* staged() { return on_cuda() ? "staged through shared memory" : "transposed once"; }

  const Expr X = matrix("X");
  const Expr W = matrix("W");
  const Expr x = vector("x");
  const Expr indices = vector("indices", i64);
};
ON_COMPILED_BACKENDS(Planning);

TEST_P(Planning, ASoftmaxOfManyRowsIsOneKernel) {
  for (const std::int64_t columns : {3, 37, 300}) {
    const Compiled f = checked({X}, {softmax(X, 1), logsumexp(X, 1)}, {random_tensor({1025, columns})});
    EXPECT_EQ(f.stats().launches, 1) << columns << " columns";
    EXPECT_EQ(f.stats().temporary_bytes, 0);
  }
}

TEST_P(Planning, LongReductionsAreSplitInEveryLayout) {
  for (const Extents& shape : {Extents{70001, 2}, Extents{3, 70001}, Extents{1031, 130}}) {
    const Compiled f = checked({X}, {sum(X, 0), argmax(X, 1), var(transpose(X)), argmin(transpose(X)), dot(X, X[0])},
                               {random_tensor(shape)});
    EXPECT_THAT(f.function().graphviz(), HasSubstr("chunks of a reduction"));
  }
}

TEST_P(Planning, SiblingReductionsShareTheirKernels) {
  const Expr iterated =
      map([](Expr v) { return foldl([](Expr h) { return sin(h); }, {.outputs_info = {v}, .n_steps = 3}); },
          {.sequences = {x}});
  EXPECT_EQ(checked({x}, {mean(iterated), std(iterated), max(iterated)}, {random_tensor({70001})}).stats().launches, 2);
}

TEST_P(Planning, LongPrefixScansCrossChunksAndRows) {
  const Compiled few = checked({X}, {cumsum(X, 1), cumsum(transpose(X), 0), cumprod(1 + X / 1000, 1)},
                               {random_tensor({1, 70001})}, {}, 1e-10);
  EXPECT_THAT(few.function().explain(), HasSubstr("chunk totals"));
  const Compiled many = checked({X}, {cumsum(X, 0), cumsum(X, 1)}, {random_tensor({61, 57})});
  EXPECT_THAT(many.function().explain(), Not(HasSubstr("chunk totals")));
}

TEST_P(Planning, RecordsAndWindowsAreStagedToTheLastStep) {
  for (const int order : {2, 3, 4}) {
    const Expr A = tensor("A", f32, {symbolic, order, order});
    const Compiled f =
        checked({A}, {matrix_inverse(A + 9 * eye(order, f32))}, {random_tensor({17003, order, order}, f32)}, {}, 1e-6);
    if (on_cuda() && order > 2) {
      EXPECT_THAT(f.function().kernels(), HasSubstr("__shared__"));
    }
  }
  const Expr rows = matrix("rows", f64, symbolic, 4);
  const auto step = [&](Expr i) { return dot(transpose(slice(rows, 0, i, 5)), slice(rows, 0, i + 1, 5)); };
  const Compiled f = checked({rows}, {map(step, {.sequences = {arange(rows.shape(0) - 5)}})},
                             {random_tensor({17003, 4})}, {.schedule = Schedule::thread});
  EXPECT_THAT(f.function().explain(), HasSubstr(staged()));
}

TEST_P(Planning, LongWindowsOfRowsAreStagedToTheLastStep) {
  const Expr rows = matrix("rows", f64, symbolic, 5);
  const auto step = [&](Expr i) {
    const Expr window = slice(rows, 0, i, 12), centred = window - mean(window, 0);
    return det(dot(transpose(centred), centred));
  };
  const Compiled f =
      checked({rows}, {map(step, {.sequences = {arange(rows.shape(0) - 11)}})}, {random_tensor({17014, 5})});
  EXPECT_THAT(f.function().explain(), HasSubstr(staged()));
}

TEST_P(Planning, AProductWithFewEntriesSharesOutItsSums) {
  for (const std::int64_t rows : {4097, 20001}) {
    const Compiled f = checked({X, x}, {dot(transpose(X) * x, X), dot(transpose(X), exp(x)), dot(x, X)},
                               {random_tensor({rows, 5}), random_tensor({rows})});
    EXPECT_LT(f.stats().temporary_bytes, rows * 5 * 8);
    EXPECT_THAT(f.function().graphviz(), HasSubstr("chunks of "));
  }
}

TEST_P(Planning, AThreadWalksRowsOfPairs) {
  const auto row = [&](Expr a) { return map([&](Expr b) { return sqrt(dot(a - b, a - b)); }, {.sequences = {W}}); };
  const Extents sizes = on_cuda() ? Extents{1031, 1027} : Extents{259, 131};
  const Compiled f =
      checked({X, W}, {map(row, {.sequences = {X}})}, {random_tensor({sizes[0], 4}), random_tensor({sizes[1], 4})});
  EXPECT_THAT(f.function().explain(), HasSubstr("each walks 16 rows"));
}

TEST_P(Planning, BackPointersAreKeptInBytes) {
  const auto decode = [&](Expr scores) {
    const auto advance = [&](Expr score, Expr best) {
      const Expr candidates = expand_dims(best, 1) + W;
      return Exprs{max(candidates, 0) + score, argmax(candidates, 0)};
    };
    const Exprs forward = scan(advance, {.sequences = {scores}, .outputs_info = {scores[0], std::nullopt}});
    return scan([](Expr origins, Expr state) { return origins[state]; },
                {.sequences = {forward[1]}, .outputs_info = {argmax(forward[0][-1])}, .go_backwards = true});
  };
  const Expr series = tensor("series", f64, {symbolic, symbolic, symbolic});
  const Compiled f =
      checked({series, W}, {map(decode, {.sequences = {series}})}, {random_tensor({67, 41, 7}), random_tensor({7, 7})});
  EXPECT_THAT(f.function().ir(), HasSubstr("u8["));
}

TEST_P(Planning, LanesShareAStepWithSmallFactorisations) {
  const auto step = [&](Expr v) {
    const Expr tall = W * v, gram = dot(transpose(tall), tall) + eye(v.shape(0));
    return Exprs{solve(gram, transpose(tall)), cholesky(gram), det(gram), matrix_inverse(gram),
                 dot(tall, transpose(W))};
  };
  for (const Schedule schedule : schedules()) {
    const Compiled f = checked({X, W}, map(step, {.sequences = {X}}), {random_tensor({35, 5}), random_tensor({11, 5})},
                               {.schedule = schedule}, 1e-10);
    if (schedule == Schedule::warp) {
      EXPECT_THAT(f.function().explain(), HasSubstr(on_cuda() ? "a warp a step" : "SIMD lanes a step"));
    }
  }
}

TEST_P(Planning, AReversedHistoryIsWrittenInPlace) {
  const Expr history = scan([](Expr v, Expr h) { return sin(h + v); },
                            {.sequences = {X}, .outputs_info = {zeros_like(X[0])}, .go_backwards = true});
  EXPECT_EQ(checked({X}, {flip(history, 0)}, {random_tensor({21, 5003})}).stats().temporary_bytes, 0);
}

TEST_P(Planning, AShortArgmaxTakesTheFirstTieOrNan) {
  const Expr rows = matrix("rows", f64, symbolic, 5);
  const double nan = not_a_number;
  const Tensor values = tensor_of(f64, {4, 5}, {1, 3, 3, 0, 0, 2, nan, 9, nan, 0, 7, 7, 7, 7, 7, nan, 1, 2, 3, nan});
  const std::vector<Tensor> found = compile({rows}, {argmax(rows, 1), argmin(rows, 1)})(values);
  EXPECT_THAT(found[0], Holds({1, 1, 0, 0}));
  EXPECT_THAT(found[1], Holds({3, 1, 0, 0}));
}

TEST_P(Planning, ALoopWithLargeStepsRunsFromTheHost) {
  const auto step = [&](Expr h) { return until(mean(abs(h)) < 0.01, tanh(dot(h, W) / 16)); };
  const Expr history = scan(step, {.outputs_info = {X}, .n_steps = 50, .name = "decay"});
  const std::vector<Tensor> arguments = {random_tensor({64, 100}), random_tensor({100, 100})};
  const Compiled f = checked({X, W}, {history}, arguments, {.disabled_passes = {"resident_loops"}});
  EXPECT_THAT(f.function().explain(), HasSubstr("launched across the device"));
  checked({X, W}, {history}, arguments);
}

TEST_P(Planning, ALargeBranchIsChosenByTheHost) {
  const Expr shared_work = dot(X, W);
  const Expr chosen = cond(sum(x) > 0, tanh(shared_work), shared_work * 2);
  for (const double sign : {1.0, -1.0}) {
    const Compiled f = checked({X, W, x}, {chosen, cond(x[0] < 0, dot(X, X), X)},
                               {random_tensor({90, 90}), random_tensor({90, 90}), Tensor::from({sign})});
    EXPECT_GT(count_commands<runtime::command::Branch>(f), 0);
  }
}

TEST_P(Planning, AMapOfLargeStepsIsDistributed) {
  const Expr stacked = tensor("stacked", f64, {symbolic, symbolic, symbolic});
  const auto step = [&](Expr A) {
    const Expr power = foldl([&](Expr h) { return tanh(dot(h, A)); }, {.outputs_info = {A}, .n_steps = 2});
    return Exprs{solve(power + 9 * eye(A.shape(0)), A[0]), dot(W, A[1]), cumsum(max(power, 0))};
  };
  const Exprs outputs = map(step, {.sequences = {stacked}});
  const FunctionOptions options = {.schedule = Schedule::device};
  const auto launches = [&](std::int64_t steps) {
    const Compiled f = checked({stacked, W}, outputs, {random_tensor({steps, 6, 6}), random_tensor({7, 6})}, options);
    EXPECT_THAT(f.function().explain(), HasSubstr("each of their ops runs for all steps at once"));
    return f.stats().launches;
  };
  EXPECT_EQ(launches(5), launches(15));
}

TEST_P(Planning, ADeadValueIsPatchedInPlace) {
  const Expr sums = cumsum(x);
  const Expr patched = inc_subtensor(set_subtensor(slice(sums, 0, 1, 4), slice(sums, 0, 0, 4))[indices], 1);
  const Compiled f = checked({x, indices}, {patched}, {random_tensor({100000}), random_indices(999, 50)}, {}, 1e-10);
  EXPECT_LT(f.stats().temporary_bytes, 100000);
  EXPECT_THAT(f.function().explain(), HasSubstr(": update; "));
}

TEST_P(Planning, StepsAddTheirWindowsIntoAGradientThemselves) {
  const auto step = [&](Expr i) { return sum(sin(dot(transpose(slice(X, 1, i, 3)), slice(X, 1, i, 3)))); };
  const Expr gradient = grad(sum(map(step, {.sequences = {abs(indices)}})), X);
  const Compiled f = checked({X, indices}, {gradient}, {random_tensor({20, 500}), random_indices(4500, 490)});
  EXPECT_EQ(f.stats().temporary_bytes, 0);
  EXPECT_THAT(f.function().explain(), HasSubstr("each step adds its own part"));
  if (on_cuda()) {
    EXPECT_THAT(f.function().kernels(), HasSubstr("__shfl_sync"));
  }

  // Neighbouring steps first sum what they add to one place. These runs of starts break within a warp, and at its end.
  std::vector<double> starts(4501);
  for (std::size_t k = 0; k < starts.size(); ++k) starts[k] = static_cast<double>(k % 3000 < 1500 ? k % 37 : k % 480);
  checked({X, indices}, {gradient}, {random_tensor({20, 500}), tensor_of(i64, {4501}, starts)});
}

TEST_P(Planning, MoreSumsThanRegistersAreAllTaken) {
  const auto step = [&](Expr i) {
    const Expr A = slice(X, 0, i, 40);
    return Exprs{dot(transpose(A), A), dot(transpose(A), slice(x, 0, i, 40))};
  };
  const Exprs products = map(step, {.sequences = {arange(X.shape(0) - 39)}});
  const Compiled f = checked({X, x}, products, {random_tensor({1139, 8}), random_tensor({1139})});
  if (!on_cuda()) {
    EXPECT_GT(occurrences(f.function().kernels(), "\nloop"), 1);
  }
}

TEST_P(Planning, StepsThatReadWholeRowsInvertTheirGramMatrices) {
  const auto step = [&](Expr i) {
    const Expr Y = slice(X, 0, i, 3);
    return matrix_inverse(dot(Y, transpose(Y)));
  };
  const Compiled f = checked({X, indices}, {map(step, {.sequences = {abs(indices)}})},
                             {random_tensor({50, 101}), random_indices(1100, 47)});
  EXPECT_EQ(f.stats().launches, 1);
  EXPECT_THAT(f.function().explain(), HasSubstr(on_cuda() ? "of a warp a step" : "SIMD lanes a step"));
}

TEST_P(Planning, StepsAddIntoColumnsInParallel) {
  const auto step = [](Expr columns, Expr v, Expr total) { return inc_subtensor(take(total, columns, 1), v); };
  const Expr totals = foldl(step, {.sequences = {reshape(indices, {-1, 2}), x}, .outputs_info = {X}});
  const Compiled f =
      checked({X, indices, x}, {totals}, {random_tensor({4, 9}), random_indices(600, 9), random_tensor({300})});
  EXPECT_THAT(f.function().explain(), Not(HasSubstr("sequential")));
}

TEST_P(Planning, TheLastOfSeveralWritersWins) {
  const Compiled f = checked({X, W, indices}, {set_subtensor(X[indices], W)},
                             {random_tensor({50, 3}), random_tensor({9000, 3}), random_indices(9000, 40)});
  if (on_cuda()) {
    EXPECT_THAT(f.function().kernels(), HasSubstr("atomicMax"));
  }
  checked({X, W, indices}, {set_subtensor(X[indices], W)},
          {random_tensor({5, 3}), random_tensor({0, 3}), random_indices(0, 1)});
}

TEST_P(Planning, SizesFromDataAreReadBackOrBounded) {
  const Expr positive = x[x > 0];
  const Expr within_steps = map([](Expr row) { return sum(cumsum(row[row > 0])); }, {.sequences = {X}});
  const Compiled whole = checked({x}, {sort(positive), sum(positive)}, {random_tensor({300})});
  EXPECT_GT(count_commands<runtime::command::ReadBack>(whole), 0);
  const Compiled rows = checked({X}, {within_steps}, {random_tensor({70, 90})});
  EXPECT_EQ(count_commands<runtime::command::ReadBack>(rows), 0);
  EXPECT_EQ(count_commands<runtime::command::Loop>(rows), 0);
}

TEST_P(Planning, AStepKeepsAHistoryOfAnyLengthInScratchMemory) {
  const auto there_and_back = [](Expr row) {
    const Expr forward = scan([](Expr v, Expr h) { return sin(h + v); }, {.sequences = {row}, .outputs_info = {0.0}});
    return foldr([](Expr v, Expr h) { return cos(h) * v; }, {.sequences = {forward}, .outputs_info = {0.0}});
  };
  for (const Schedule schedule : schedules()) {
    const Compiled f =
        checked({X}, {map(there_and_back, {.sequences = {X}})}, {random_tensor({1100, 37})}, {.schedule = schedule});
    if (schedule != Schedule::device) {
      EXPECT_EQ(f.stats().launches, 1);
    }
  }
}

TEST_P(Planning, RemaindersAreExactBesideMultiplesAndForHugeQuotients) {
  for (const DType dtype : {f32, f64}) {
    const Expr a = vector("a", dtype), b = vector("b", dtype);
    std::vector<double> dividends, divisors;
    for (int power = -2; power < 70; ++power) {
      for (const double divisor : random_values(40, power + 2)) {
        const double multiple = std::floor(std::ldexp(1.37, power)) * divisor;
        for (const double nudge : {0.0, 0x1p-52, -0x1p-52, 0x1p-23, -0x1p-23}) {
          dividends.push_back(multiple * (1 + nudge) * (power % 2 == 0 ? 1 : -1));
          divisors.push_back(divisor);
        }
      }
    }
    const Extents shape = {std::ssize(divisors)};
    checked({a, b}, {fmod(a, b)}, {tensor_of(dtype, shape, dividends), tensor_of(dtype, shape, divisors)}, {}, 0);
  }
}

TEST_P(Planning, AnIndexPlusAHugeOffsetWrapsInAComparison) {
  const Expr offset = scalar("offset", i64), limit = scalar("limit", i64);
  const auto step = [&](Expr j) { return cond(j + offset < limit, x[j], x[j] * 2); };
  const Tensor near_the_end = Tensor::scalar(std::int64_t{INT64_MAX - 20});
  checked({x, offset, limit}, {map(step, {.sequences = {arange(x.shape(0))}})},
          {random_tensor({30}), near_the_end, Tensor::scalar(std::int64_t{7})}, {}, 0);
}

TEST_P(Planning, WithoutFusionEachOpHasAKernel) {
  EXPECT_EQ(checked({x}, {exp(x) + sin(x)}, {random_tensor({9})}, {.disabled_passes = {"fuse"}}).stats().launches, 3);
}

}  // namespace
}  // namespace abreast::support
