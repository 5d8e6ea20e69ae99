// Derivatives at a point, by the user's rules, and of the solutions of equations.
#include <cmath>

#include "tests/frontend/grad/modes.h"

namespace abreast::support {
namespace {

using Exprs = std::vector<Expr>;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

using Functions = BackendTest;
ON_EVERY_BACKEND(Functions);

TEST_P(Functions, HavePartialDerivativesAtAPoint) {
  const Expr s = vector("s");
  const Expr u = 3 * s;
  const auto f = [&](const Expr& z) { return z * u; };
  const Expr partial = grad([&](const Expr& z) { return sum(f(z)); }, s);
  EXPECT_THAT(compile({s}, {jacobian(f, s), jacobian(f(s), s), grad(sum(partial), s)})(Tensor::from({1.0, 2.0})),
              ElementsAre(Holds({3, 0, 0, 6}), Holds({6, 0, 0, 12}), Holds({3, 3})));
}

TEST_P(Functions, APartThatIsWrittenAgainIsStillAVariable) {
  const Expr X = matrix("X");
  const Expr cost = square(X[0][1]) + sum(X);
  const Exprs slopes = {grad(cost, X[0][1]), grad(cost, X[0], {.zero_if_disconnected = true}),
                        jvp(cost, X(Slice(), 1), ones(X.shape(0))), jacobian(X * X, X(1, 0))};
  EXPECT_THAT(compile({X}, slopes)(Tensor::from({1.0, 3.0, 5.0, 7.0}, {2, 2})),
              ElementsAre(Holds({7}), Holds({1, 7}), Holds({8}), Holds({0, 0, 10, 0})));
  EXPECT_THAT([&] { grad(sum(sin(2 * X)), 2 * X); }, ThrowsMessage<Error>(HasSubstr("keep that value in a variable")));
}

/// a exp(x), rounded so that only its rule can give its derivatives.
Expr rough_exp(const Expr& a, const Expr& x, bool by_vjp) {
  DerivativeRules rules;
  (by_vjp ? rules.vjp : rules.jvp) = [by_vjp](const Exprs& in, const Exprs& y, const Exprs& seeds) {
    return by_vjp ? Exprs{seeds[0] * y[0] / in[0], seeds[0] * y[0]} : Exprs{y[0] * (seeds[0] / in[0] + seeds[1])};
  };
  const auto f = [](const Exprs& in) { return Exprs{round(in[0] * exp(in[1]) * 0x1p40) * 0x1p-40}; };
  return custom_derivative(f, {a, x}, rules)[0];
}

TEST_P(Functions, EitherRuleServesBothModesAndEveryOrderInALoop) {
  const Expr a = scalar("a");
  const Expr xs = vector("xs");
  const auto derivatives = [&](const auto& f) {
    const Expr y = sum(scan([&](Expr x, Expr h) { return f(a, x - h); }, {.sequences = {xs}, .outputs_info = {0.0}}));
    return concatenate({grad(y, xs), flatten(jvp(y, a, 1.0)), flatten(grad(jvp(grad(y, a), a, 1.0), a))});
  };
  const Tensor x = Tensor::from({0.3, -0.2, 0.5});
  const Expr plain = derivatives([](const Expr& scale, const Expr& z) { return scale * exp(z); });
  const Tensor expected = function({a, xs}, {plain}, {.device = Device::interpreter()})(0.7, x)[0];
  for (const bool by_vjp : {false, true}) {
    const Expr ruled = derivatives([&](const Expr& scale, const Expr& z) { return rough_exp(scale, z, by_vjp); });
    EXPECT_THAT(compile({a, xs}, {ruled})(0.7, x)[0], Holds(values_of(expected), 1e-9));
  }
}

TEST(CustomDerivatives, SurviveSavingAndLoading) {
  const Expr x = scalar("x");
  const FunctionOptions plain = {.device = Device::interpreter()};
  const Function loaded = from_text(to_text(function({x}, {rough_exp(2, x, false)}, plain)));
  EXPECT_THAT(function(loaded.inputs(), {grad(loaded.outputs()[0], loaded.inputs()[0])}, plain)(0.0)[0], Holds({2}));
}

Expr own_sine(const Expr& x) {
  const auto rule = [](const Exprs& in, const Exprs&, const Exprs& t) {
    return Exprs{t[0] * own_sine(in[0] + M_PI / 2)};
  };
  return custom_derivative([](const Exprs& in) { return Exprs{sin(in[0])}; }, {x}, {.jvp = rule, .name = "sine"})[0];
}

TEST(CustomDerivatives, RefuseWhatTheirRulesCannotGive) {
  const Expr x = scalar("x");
  const Expr third = grad(grad(grad(own_sine(x), x), x), x);
  EXPECT_THAT(function({x}, {third}, {.device = Device::interpreter()})(0.0)[0], Holds({-1}));
  EXPECT_THAT([&] { grad(third, x); }, ThrowsMessage<Error>(HasSubstr("sine: it has no derivative of this order")));

  const Expr a = scalar("a");
  const auto clipped = [](const Exprs&, const Exprs&, const Exprs& g) { return Exprs{clip(g[0], -1, 1)}; };
  const Expr y = custom_derivative([&](const Exprs& in) { return Exprs{a * in[0]}; }, {x}, {.vjp = clipped})[0];
  EXPECT_THAT(function({x, a}, {grad(5 * y, x)}, {.device = Device::interpreter()})(0.0, 2.0)[0], Holds({1}));
  EXPECT_THAT([&] { jvp(y, x, 1.0); }, ThrowsMessage<Error>(HasSubstr("forward mode needs a jvp too")));
  EXPECT_THAT([&] { grad(y, a); }, ThrowsMessage<Error>(HasSubstr("make that an argument")));
}

TEST_P(Functions, RootsInAMapHaveImplicitDerivativesOrAreNaN) {
  const Expr as = vector("as");
  const auto cube_root = [&](Expr i) { return root([&](const Expr& x) { return x * x * abs(x) - as[i]; }, 10.0); };
  const Expr roots = map(cube_root, {.sequences = {arange(as.size())}});
  const Expr slopes = grad(sum(roots), as);
  const Compiled f = compile({as}, {roots, slopes, jvp(slopes, as, ones_like(as))});
  EXPECT_THAT(f(Tensor::from({8.0, 1.0})),
              ElementsAre(Holds({2, 1}), Holds({1.0 / 12, 1.0 / 3}), Holds({-1.0 / 144, -2.0 / 9})));
  EXPECT_TRUE(std::isnan(values_of(f(Tensor::from({8.0, -1.0}))[0])[1]));
}

TEST_P(Functions, NewtonsMethodSearchesALineWhereFullStepsDiverge) {
  const Expr b = vector("b", f32, 2);
  const Expr x = root([&](const Expr& z) { return atan(z - b) + 0.01 * sum(z - b); }, full(2, 9, f32));
  EXPECT_THAT(compile({b}, {x, jacobian(x, b)})(Tensor::from({1.F, 0.F})),
              ElementsAre(Holds({1, 0}, 1e-5), Holds({1, 0, 0, 1}, 1e-5)));
}

TEST_P(Functions, FixedPointsAgreeWithTheirSolvedForm) {
  for (const Dim length : {Dim(3), symbolic}) {
    const Expr A = matrix("A", f64, length, length);
    const Expr b = vector("b", f64, length);
    const auto derivatives = [&](const Expr& x) {
      const Expr slopes = grad(sum(x * x), b);
      return concatenate({x, flatten(grad(sum(x), A)), jvp(x, b, b), grad(sum(slopes * slopes), b)});
    };
    const Expr iterated = fixed_point([&](const Expr& x) { return 0.1 * dot(A, x) + b; }, zeros_like(b));
    const Expr solved = solve(eye(b.size()) - 0.1 * A, b);
    const std::vector<Tensor> out =
        compile({A, b}, {derivatives(iterated), derivatives(solved)})(noise({3, 3}), noise({3}));
    EXPECT_THAT(out[0], Holds(values_of(out[1]), 1e-10));
  }
}

}  // namespace
}  // namespace abreast::support
