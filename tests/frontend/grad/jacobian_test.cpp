// A Jacobian is built by rows or by columns, whichever are fewer.
#include "tests/frontend/grad/modes.h"

namespace abreast::support {
namespace {

using Jacobians = BackendTest;
ON_EVERY_BACKEND(Jacobians);

TEST_P(Jacobians, OfAProductAreItsMatrixInEveryShape) {
  const Expr A = matrix("A");
  const Expr x = vector("x");
  const Compiled f = compile({A, x}, {jacobian(dot(A, x), x)});
  for (const Extents& shape : {Extents{7, 2}, {2, 7}, {3, 3}, {3, 0}, {0, 3}})
    EXPECT_THAT(f(noise(shape), noise({shape[1]}))[0], Holds(values_of(noise(shape))).shaped(shape));
}

TEST_P(Jacobians, ByColumnsHaveABlockOfItsOwnTypeForEachVariable) {
  const Expr t = matrix("t", f64, 2, 3);
  const Expr a = scalar("a", f32);
  const Expr b = vector("b", f64, 2);
  const Expr scaled = a * b;
  const Expr y = scaled[0] * t + b[1];
  const std::vector<Tensor> out = compile({t, a, b}, jacobian(y, {a, scaled, b}))(
      tensor_of(f64, {2, 3}, {1, 2, 3, 4, 5, 6}), 2.F, Tensor::from({10.0, 20.0}));
  EXPECT_THAT(out[0], Holds({10, 20, 30, 40, 50, 60}).shaped({2, 3}));
  EXPECT_EQ(out[0].dtype(), f32);
  EXPECT_THAT(out[1], Holds({1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0}).shaped({2, 3, 2}));
  EXPECT_THAT(out[2], Holds({2, 1, 4, 1, 6, 1, 8, 1, 10, 1, 12, 1}).shaped({2, 3, 2}));
}

TEST_P(Jacobians, ByColumnsGoThroughLoopsAndCanBeDifferentiated) {
  const Expr a = scalar("a");
  const Expr powers = scan([&](Expr h) { return until(h * a > 10, h * a); }, {.outputs_info = {1.0}, .n_steps = 9});
  const Expr slopes = jacobian(powers, a);
  EXPECT_THAT(compile({a}, {slopes, jacobian(slopes, a), grad(sum(slopes), a)})(2.0),
              testing::ElementsAre(Holds({1, 4, 12, 32}), Holds({0, 2, 12, 48}), Holds({62})));
}

using LargeJacobians = BackendTest;
ON_COMPILED_BACKENDS(LargeJacobians);

// The other mode would take 10^12 operations.
TEST_P(LargeJacobians, TakeWorkForTheShorterSide) {
  constexpr std::int64_t n = 1'000'000;
  const Expr t = vector("t");
  const Expr p = vector("p");
  const Expr tall = jacobian(cumsum(p[0] * t + p[1]), p);
  const Expr wide = jacobian(cumsum(t)[Slice(-2, {})], t);
  EXPECT_THAT(compile({t, p}, {tall[-1], sum(wide, 1)})(Tensor::from(std::vector(n, 2.0)), Tensor::from({1.0, 1.0})),
              testing::ElementsAre(Holds({2.0 * n, n}), Holds({n - 1, n})));
}

}  // namespace
}  // namespace abreast::support
