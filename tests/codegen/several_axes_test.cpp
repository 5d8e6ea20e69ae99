// Reductions and reshapes over several axes whose lengths are known only at the call.
#include "tests/codegen/checked.h"

namespace abreast::support {
namespace {

using SeveralAxes = CheckedTest;
ON_COMPILED_BACKENDS(SeveralAxes);

TEST_P(SeveralAxes, AreReducedAcrossAGap) {
  const Expr a = tensor("a", f64, {{}, {}, {}, {}});
  checked({a}, {sum(a, {0, 2, 3}), var(a, {0, 2, 3}), max(a, {1, 3}), mean(a, {0, 1, 2})},
          {random_tensor({17, 19, 18, 21})});
}

TEST_P(SeveralAxes, AreReshapedBetweenAxesThatStay) {
  const Expr a = tensor("a", f64, {{}, {}, {}, {}});
  const Expr turned = transpose(a, {0, 2, 1, 3});
  const Expr joined = reshape(turned, {a.shape(0), a.shape(1) * a.shape(2), a.shape(3)});
  checked({a}, {joined * 2}, {random_tensor({3, 4, 5, 6})}, {}, 0);
}

TEST_P(SeveralAxes, AreFoundFromAPositionWhereverARowEnds) {
  const Expr x = vector("x");
  for (const std::int64_t length : {1, 5, 31, 100}) checked({x}, {tile(x, {7}) * 2}, {random_tensor({length})}, {}, 0);
}

TEST_P(SeveralAxes, PositionsAreDividedByWhatOnlyLooksUneven) {
  const Expr x = vector("x"), i = arange(x.shape(0));
  checked({x}, {floor_divide(i, i + flip(i)), floor_divide(i, (i + x.shape(0)) - i)}, {random_tensor({100})}, {}, 0);
}

TEST_P(SeveralAxes, OfATallMatrixMeetAFewVectors) {
  const Expr X = matrix("X"), W = matrix("W"), v = vector("v");
  for (const auto& [depth, columns] : {std::pair(3, 3), {8, 2}, {21, 4}}) {
    checked({X, W, v}, {dot(X, W), dot(transpose(W), transpose(X)), dot(transpose(X), v)},
            {random_tensor({33001, depth}), random_tensor({depth, columns}), random_tensor({33001})});
  }
}

}  // namespace
}  // namespace abreast::support
