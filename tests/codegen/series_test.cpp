// Sequential loops in the steps of a map, under every schedule.
#include "tests/codegen/checked.h"
#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

/// Filters each row three times over, and then divides it by what that gives.
Expr compressed(const Expr& rows) {
  const auto envelope = [](Expr series) {
    return scan([](Expr v, Expr e) { return maximum(abs(v), 0.9 * sin(e)); },
                {.sequences = {series}, .outputs_info = {0.0}});
  };
  return each(rows, [&](Expr row) { return row / (1 + foldl(envelope, {.outputs_info = {row}, .n_steps = 3})); });
}

Expr leading_vectors(const Expr& matrices) {
  return each(matrices, [](Expr A) {
    return foldl([&](Expr v) { return softmax(dot(A, v) + max(A * v, {0})); }, {.outputs_info = {A[0]}, .n_steps = 9});
  });
}

using Series = CheckedTest;
ON_COMPILED_BACKENDS(Series);

TEST_P(Series, AScalarLoopIsRightOnAnyLanes) {
  const Expr X = matrix("X");
  for (const Schedule schedule : schedules()) {
    checked({X}, {compressed(X)}, {random_tensor({37, 333})}, {.schedule = schedule});
  }
}

TEST_P(Series, AMatrixThatEveryTripReadsIsRightOnAnyLanes) {
  const Expr matrices = tensor("matrices", f64, {symbolic, 21, 21});
  for (const Schedule schedule : schedules())
    checked({matrices}, {leading_vectors(matrices)}, {random_tensor({19, 21, 21})}, {.schedule = schedule});
}

TEST_P(Series, RowsOfAnyLengthAreSharedOutInFallingRuns) {
  const Expr X = matrix("X");
  const Exprs outputs = {sum(X, {1}), each(X, [](Expr row) { return row - max(row); })};
  for (const std::int64_t length : {1025, 1151, 1152, 1535, 1536, 1667, 2047})
    checked({X}, outputs, {random_tensor({3, length})}, {.schedule = Schedule::warp});
}

}  // namespace
}  // namespace abreast::support
