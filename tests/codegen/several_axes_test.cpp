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

}  // namespace
}  // namespace abreast::support
