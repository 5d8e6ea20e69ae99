// Derivatives of functions: at a point, by rules of your own, and of the solutions of equations.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "abreast/expr.h"

namespace abreast {

/// It is called while the expression is built, and may use any other expression.
using ExprFunction = std::function<Expr(const Expr&)>;
using ListFunction = std::function<std::vector<Expr>(const std::vector<Expr>&)>;

// As in grad.h, but of f by its own argument, at x. So they are partial derivatives: whatever else f uses is held
// fixed, even if it was computed from x. They are zero where f does not use its argument.
Expr grad(const ExprFunction& f, const Expr& x);
std::pair<Expr, Expr> value_and_grad(const ExprFunction& f, const Expr& x);
Expr jacobian(const ExprFunction& f, const Expr& x);
Expr hessian(const ExprFunction& f, const Expr& x);
Expr jvp(const ExprFunction& f, const Expr& x, const Expr& tangent);
Expr vjp(const ExprFunction& f, const Expr& x, const Expr& cotangent);

/// f(point). But f is given independent variables, so the derivatives that it takes by them are partial ones.
std::vector<Expr> at_point(const ListFunction& f, const std::vector<Expr>& point);

struct DerivativeRules {
  /// Takes the arguments, the results and a seed for each of one of them. An empty Expr in its answer is a zero.
  using Rule = std::function<std::vector<Expr>(const std::vector<Expr>& arguments, const std::vector<Expr>& results,
                                               const std::vector<Expr>& seeds)>;

  /// From the arguments' tangents to the results'. Either rule serves both modes, if it is linear in its seeds.
  Rule jvp = {};
  /// From the results' cotangents to the arguments'.
  Rule vjp = {};
  /// The highest order of derivative, if a rule calls the op itself. One that uses only its results has every order.
  int orders = 3;
  /// For errors.
  std::string name = "custom_derivative";
};

/// f(arguments), whose derivatives come from the rules. One by anything else that f uses is an error.
std::vector<Expr> custom_derivative(const ListFunction& f, const std::vector<Expr>& arguments,
                                    const DerivativeRules& rules);

struct SolverOptions {
  /// It ends at a step this small, relative to the greatest element. By default, for f64 and f32: 1.5e-8 and 3e-4 in
  /// `root`, whose error is about the square of that, and 1e-12 and 1e-5 in `fixed_point`.
  std::optional<double> tolerance = std::nullopt;
  /// By default 100 in `root`, and 10,000 in `fixed_point`. If it has not ended by then, the result is NaN.
  std::optional<std::int64_t> max_steps = std::nullopt;
};

// The derivatives of these, by whatever the function uses, come from the equation and not from the steps taken.

/// An x with residual(x) = 0, by Newton's method with a dense Jacobian and a line search.
Expr root(const ExprFunction& residual, const Expr& initial, const SolverOptions& options = {});
/// An x with step(x) = x, by taking that step until it settles.
Expr fixed_point(const ExprFunction& step, const Expr& initial, const SolverOptions& options = {});
/// `solution`, which was found in any way, with the derivatives of a root of `residual`.
Expr as_root(const ExprFunction& residual, const Expr& solution);

}  // namespace abreast
