// Derivatives at zeros, infinities and the ends of the range, in reverse and forward mode.
#include <functional>

#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast::support {
namespace {

using Numbers = std::vector<double>;
using Cost = std::function<Expr(const Expr&)>;

class GradientEdges : public BackendTest {
 protected:
  /// The gradient by each mode, flattened.
  static std::vector<Tensor> gradients(const Cost& cost, const Tensor& point, const FunctionOptions& options = {}) {
    const Expr x = tensor("x", point.dtype(), std::vector<Dim>(point.shape().size()));
    const Expr y = cost(x);
    const Expr flat = reshape(x, {-1});
    const auto along = [&](const Expr& k) {
      const Expr direction = cast(arange(flat.size()) == k, x.dtype());
      return jvp(y, x, x.ndim() == 1 ? direction : reshape(direction, {x.shape(0), x.shape(1)}));
    };
    return compile({x}, {grad(y, x), scan(along, {.sequences = {arange(flat.size())}})}, options)(point);
  }

  static void expect_gradient(const Cost& cost, const Tensor& point, const Numbers& expected,
                              double tolerance = 1e-12) {
    EXPECT_THAT(gradients(cost, point), testing::Each(Holds(expected, tolerance)));
  }

  static Tensor square_of(const Numbers& entries, DType dtype = f64) {
    const auto order = static_cast<std::int64_t>(std::sqrt(entries.size()));
    return tensor_of(dtype, {order, order}, entries);
  }
};
ON_EVERY_BACKEND(GradientEdges);

TEST_P(GradientEdges, AnImpossibleStateHasNoShare) {
  const Tensor scores = square_of({-infinity, -infinity, 0, 0});
  expect_gradient([](const Expr& X) { return logsumexp(logsumexp(X, 1)); }, scores, {0, 0, 0.5, 0.5});
  expect_gradient([](const Expr& X) { return log(sum(exp(log(sum(exp(X), 1))))); }, scores, {0, 0, 0.5, 0.5});
}

TEST_P(GradientEdges, ALeftToRightChainCountsItsTransitions) {
  const auto likelihood = [](const Expr& transitions) {
    const auto step = [&](const Expr& alpha) { return logsumexp(expand_dims(alpha, 1) + transitions, 0); };
    const Expr start = where(arange(transitions.shape(0)) == 0, 0.0, -infinity);
    return scan(step, {.outputs_info = {start}, .n_steps = 3})[-1][2];
  };
  // The paths are 0 0 1 2, 0 1 1 2 and 0 1 2 2.
  expect_gradient(likelihood, square_of({0, 0, -infinity, -infinity, 0, 0, -infinity, -infinity, 0}),
                  {1.0 / 3, 1, 0, 0, 1.0 / 3, 1, 0, 0, 1.0 / 3});
}

TEST_P(GradientEdges, TheSideNotChosenAddsNothing) {
  const Tensor point = Tensor::from({4.0, -1.0, 0.0});
  expect_gradient([](const Expr& x) { return sum(where(x > 0, sqrt(x), 0)); }, point, {0.25, 0, 0});
  expect_gradient([](const Expr& x) { return sum(where(x <= 0, x, x * log(x))); }, point, {1 + std::log(4), 1, 1});
  expect_gradient([](const Expr& x) { return sum(sqrt(maximum(x - 1, 0))); }, point, {0.5 / std::sqrt(3), 0, 0});
  expect_gradient([](const Expr& x) { return sqrt(x)[0]; }, point, {0.25, 0, 0});
  expect_gradient([](const Expr& x) { return cumprod(sqrt(x))[0]; }, point, {0.25, 0, 0});
  expect_gradient([](const Expr& x) { return sum(grad(sum(where(x > 0, x * sqrt(x), 0)), x)); }, point, {0.375, 0, 0});
}

TEST_P(GradientEdges, ANaNThatIsChosenStillShows) {
  const Tensor point = Tensor::from({4.0, -1.0});
  expect_gradient([](const Expr& x) { return sum(where(x < 9, sqrt(x), 0)); }, point, {0.25, not_a_number});
  expect_gradient([](const Expr& x) { return max(x); }, Tensor::from({1.0, not_a_number}),
                  {not_a_number, not_a_number});
}

TEST_P(GradientEdges, MaskedRowsOfAProductAddNothing) {
  const Expr X = constant(tensor_of(f64, {3, 2}, {1, 2, not_a_number, 5, 3, 4}));
  const auto masked = [](const Expr& y) { return sum(where(isnan(y), 0, y * y)); };
  const Tensor point = Tensor::from({1.0, 1.0});
  expect_gradient([&](const Expr& w) { return masked(dot(X, w)); }, point, {48, 68});
  const auto in_a_loop = [&](const Expr& w) {
    return sum(scan([&](const Expr& k) { return masked(dot(X, k * w)); }, {.sequences = {arange(1.0, 3.0)}}));
  };
  expect_gradient(in_a_loop, point, {240, 340});
}

TEST_P(GradientEdges, AMaskedMatrixAddsNothing) {
  const Expr A = tensor("A", f64, {symbolic, 2, 2});
  const Expr b = vector("b", f64, 2);
  const auto masked = [](const Expr& y) { return sum(where(isnan(y), 0, y)); };
  const Compiled f =
      compile({A, b}, {grad(masked(matrix_inverse(A)), A), grad(masked(cholesky(A)), A), grad(masked(solve(A, b)), b)});
  EXPECT_THAT(
      f(tensor_of(f64, {2, 2, 2}, {1, 0, 0, 1, 0, 0, 0, 0}), Tensor::from({1.0, 2.0})),
      testing::ElementsAre(Holds({-1, -1, -1, -1, 0, 0, 0, 0}), Holds({0.5, 0, 1, 0.5, 0, 0, 0, 0}), Holds({1, 1})));
}

TEST_P(GradientEdges, TheMaskedEndOfALongRecurrenceAddsNothing) {
  const Expr a = scalar("a");
  const Expr x = vector("x");
  const Expr h = scan([&](const Expr& value, const Expr& last) { return tanh((a * last) + value); },
                      {.sequences = {x}, .outputs_info = {0.0}});
  const Compiled f = compile({a, x}, {grad(sum(where(isnan(h), 0, h)), a)});
  Numbers values = random_values(3000);
  const Numbers unpadded = values_of(f(0.5, Tensor::from(values))[0]);
  values.resize(5000, not_a_number);
  EXPECT_THAT(f(0.5, Tensor::from(values))[0], Holds(unpadded, 1e-12));
}

TEST_P(GradientEdges, LengthsAreFlatAtZero) {
  const Tensor zeros = Tensor::from({0.0, 0.0, 0.0});
  expect_gradient([](const Expr& x) { return square(norm(x)); }, zeros, {0, 0, 0});
  expect_gradient([](const Expr& x) { return norm(x) + norm(x, 3) + norm(x, 0.5) + norm(diag(x), 2); }, zeros,
                  {0, 0, 0});
  expect_gradient([](const Expr& x) { return abreast::std(x); }, Tensor::from({0.1, 0.1, 0.1}), {0, 0, 0});
}

TEST_P(GradientEdges, LengthsHaveTheirSlopesAtEveryScale) {
  for (const double unit : {1e20, 1e25, 1e-25}) {
    const Tensor point = tensor_of(f32, {2}, {3 * unit, 4 * unit});
    expect_gradient([](const Expr& x) { return norm(x); }, point, {0.6, 0.8}, 1e-6);
    expect_gradient([](const Expr& x) { return norm(x, 3); }, point, {9 / std::cbrt(91 * 91), 16 / std::cbrt(91 * 91)},
                    1e-6);
    expect_gradient([](const Expr& x) { return abreast::std(x); }, point, {-0.5, 0.5}, 1e-6);
  }
}

TEST_P(GradientEdges, ANormHasItsCurvature) {
  const Expr x = vector("x");
  EXPECT_THAT(compile({x}, {hessian(norm(x), x)})(Tensor::from({3.0, 4.0}))[0],
              Holds({0.128, -0.096, -0.096, 0.072}, 1e-14));
}

TEST_P(GradientEdges, ADeterminantHasItsCofactors) {
  const auto expect = [](const Numbers& entries, const Numbers& cofactors) {
    expect_gradient(det, square_of(entries), cofactors);
  };
  expect({2, 0, 0, 0, 0, 0, 0, 0, 5}, {0, 0, 0, 0, 10, 0, 0, 0, 0});
  expect({1, 2, 3, 2, 4, 6, 1, 0, 1}, {4, 4, -4, -2, -2, 2, 0, 0, 0});
  expect({0, 2, 3, 0, 0, 5, 0, 0, 0}, {0, 0, 0, 0, 0, 0, 10, 0, 0});  // of rank 2, with three zero pivots
  expect({1, 2, 3, 2, 4, 6, 3, 6, 9}, Numbers(9));
  expect({1, 2, 3, 0, 1, 4, 5, 6, 0}, {-24, 20, -5, 18, -15, 4, 5, -4, 1});
  expect({0}, {1});
  expect({0x1p-1030, 0x1p-1030, 0, 3}, {3, 0, 0, 0});
  for (const double unit : {1e25, 1e-25}) {
    const auto in_units = [&](const Tensor& slopes) {
      Numbers values = values_of(slopes);
      for (double& value : values) value /= unit;
      return Tensor::from(values);
    };
    for (const Tensor& slopes : gradients(det, square_of({unit, 2 * unit, 3 * unit, 4 * unit}, f32)))
      EXPECT_THAT(in_units(slopes), Holds({4, -3, -2, 1}, 1e-6));
  }
}

TEST_P(GradientEdges, ALargeSingularDeterminantHasItsCofactors) {
  constexpr std::int64_t n = 12;
  Numbers shift(n * n), cofactors(n * n);
  for (std::int64_t k = 1; k < n; ++k) shift[(k * n) + k - 1] = 2;
  cofactors[n - 1] = -2048;
  const Expr A = matrix("A");
  for (const Schedule schedule : schedules())
    EXPECT_THAT(compile({A}, {grad(det(A), A)}, {.schedule = schedule})(square_of(shift))[0], Holds(cofactors));
}

TEST_P(GradientEdges, AnEigenvectorIgnoresTiesAmongTheOthers) {
  const Tensor point = square_of({2, 0, 0, 0, 2, 0, 0, 0, 5});
  expect_gradient([](const Expr& A) { return eigh(A).second[0][2]; }, point, {0, 0, 0, 0, 0, 0, 1.0 / 3, 0, 0});
}

// In f64 the textbook's formulas are still in range there.
TEST_P(GradientEdges, ScalarOpsHoldAtTheEndsOfTheRange) {
  const Numbers sizes = {1e-25, -1e-25, 1e25, -1e25, 1e-20, 1e20, 3e38, 1};
  Numbers firsts, seconds;
  for (const double first : sizes) {
    for (const double second : sizes) {
      firsts.push_back(static_cast<float>(first));
      seconds.push_back(static_cast<float>(second));
    }
  }
  const std::vector<std::string_view> unary = {"sqrt",   "exp",     "expm1",    "log",     "log1p",    "log2",
                                               "log10",  "arcsin",  "arccos",   "arctan",  "sinh",     "cosh",
                                               "tanh",   "arcsinh", "arccosh",  "erf",     "erfc",     "erfinv",
                                               "lgamma", "digamma", "trigamma", "sigmoid", "softplus", "log1mexp"};
  const auto slopes = [&](DType dtype, const auto& make_function) {
    const Expr a = vector("a", dtype);
    const Expr b = vector("b", dtype);
    std::vector<Expr> outputs;
    const auto add = [&](const Expr& y, const Expr& x) { outputs.push_back(where(isnan(y), 0, grad(sum(y), x))); };
    for (const std::string_view name : unary) add(elementwise(name, {a}), a);
    for (const Expr& y : {a / b, atan2(a, b), logaddexp(a, b), power(abs(a), b)}) {
      add(y, a);
      add(y, b);
    }
    const Extents shape = {std::ssize(firsts)};
    return make_function({a, b}, outputs)(tensor_of(dtype, shape, firsts), tensor_of(dtype, shape, seconds));
  };
  using Exprs = const std::vector<Expr>&;
  const auto actual = slopes(f32, [](Exprs inputs, Exprs outputs) { return compile(inputs, outputs); });
  const auto exact = slopes(
      f64, [](Exprs inputs, Exprs outputs) { return function(inputs, outputs, {.device = Device::interpreter()}); });
  for (std::size_t k = 0; k < exact.size(); ++k) {
    const Numbers found = values_of(actual[k]);
    const Numbers wanted = values_of(exact[k]);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (!(std::abs(wanted[i]) < 3e38)) continue;
      EXPECT_NEAR(found[i], wanted[i], (1e-4 * std::abs(wanted[i])) + 1e-44)
          << "slope " << k << " at " << firsts[i] << ", " << seconds[i];
    }
  }
}

TEST_P(GradientEdges, TheTailOfErfcxHasItsSlope) {
  const Expr x = vector("x");
  const Expr single = cast(x, f32);
  const Compiled f = compile({x}, {grad(sum(erfcx(x)), x) * x * x, grad(sum(erfcx(single)), single) * x * x});
  EXPECT_THAT(f(Tensor::from({1e3, 1e15})), testing::Each(Holds({-0.56418874, -0.56418958}, 1e-6)));
}

}  // namespace
}  // namespace abreast::support
