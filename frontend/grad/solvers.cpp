// Solutions of equations, with implicit derivatives.
//
// If r(x, p) = 0 then dx = -(dr/dx)^-1 (dr/dp) dp. A root solves that densely, as Newton's method does. So does a small
// fixed point. The tangent of a large one is itself a fixed point, u = (df/dx) u + (df/dp) dp, which needs no matrix.
#include <cmath>
#include <limits>

#include "abreast/derivatives.h"
#include "abreast/elementwise.h"
#include "abreast/grad.h"
#include "abreast/linalg.h"
#include "abreast/reductions.h"
#include "abreast/shapes.h"
#include "abreast/while_loop.h"
#include "frontend/complex/parts.h"
#include "frontend/grad/closure.h"
#include "frontend/ops/operand.h"

namespace abreast {

using autodiff::Closure;
using namespace frontend;

namespace {

using Exprs = std::vector<Expr>;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr GradOptions may_be_zero = {.zero_if_disconnected = true};

/// The first guess as floats. A literal takes the type and shape that the function gives it.
Expr first_guess(std::string_view op, const ExprFunction& f, const Expr& initial) {
  const auto in_floats = [](DType dtype) { return ir::is_complex(dtype) ? dtype : float_or_f64(dtype); };
  const Operand start(op, real_part(initial), "the initial value");
  if (!start.weak) return cast(initial, in_floats(initial.dtype()));
  const Expr model = f(initial * 1.0);
  const Expr guess = cast(initial, in_floats(model.dtype()));
  return start.rank() == 0 ? broadcast_to(guess, model.shape()) : guess;
}

/// A function of complex numbers, as one of their parts along a last axis.
ExprFunction on_pairs(const ExprFunction& f) {
  return [&f](const Expr& pairs) { return wrap(packed(f(unpacked(unwrap(pairs))))); };
}

/// A function that must give the type and shape of x.
Closure traced(std::string_view op, const ExprFunction& f, const Expr& x) {
  const ir::Type type = unwrap(x).type();
  const auto checked = [&](const Expr& argument) {
    Operand result(op, f(argument), "the function's result");
    if (result.weak) convert(op, result, type.dtype);
    if (result.dtype() != type.dtype) {
      fail<TypeError>(op, "the unknown is {}, but the function gives {}; cast one of them", type.dtype, result.dtype());
    }
    const Message mismatch(op, "the unknown has shape {}, but the function gives shape {}", type.shape, result.shape());
    if (result.shape().size() != type.shape.size()) throw ShapeError(mismatch.text());
    for (int axis = 0; axis < result.rank(); ++axis) {
      result.value = with_length(result.value, axis, type.shape[axis], mismatch);
    }
    return wrap(result.value);
  };
  return {checked, type};
}

/// The greatest magnitude, which is 0 if there are no elements.
Expr greatest(const Expr& x) {
  return x.ndim() == 0 ? abs(x) : maximum(wrap(ir::reduce(ir::Monoid::Max, {unwrap(abs(x))}, x.ndim())[0]), 0);
}

/// When an iteration ends.
struct Ending {
  Ending(std::string_view op, const SolverOptions& options, double usual_tolerance, std::int64_t usual_steps)
      : tolerance(options.tolerance.value_or(usual_tolerance)), max_steps(options.max_steps.value_or(usual_steps)) {
    if (!(tolerance >= 0)) fail<Error>(op, "the tolerance is {}", ir::Literal::real(f64, tolerance).to_string());
    if (max_steps < 1) fail<Error>(op, "max_steps is {}, but must be at least 1", max_steps);
  }

  /// A solution of 0 has no size to compare with, so the first guess lends it one.
  Expr is_small(const Expr& change, const Expr& x, const Expr& initial) const {
    return greatest(change) <= tolerance * maximum(greatest(x), 0.01 * minimum(greatest(initial), 1));
  }

  /// Repeats `advance`, which gives the next x and whether that is the last. NaN if it never is.
  Expr iterate(std::string_view name, const Expr& initial,
               const std::function<std::pair<Expr, Expr>(const Expr&)>& advance) const {
    const auto step = [&](const Expr& x, const Expr& /*has_ended*/) {
      const auto [next, is_last] = advance(x);
      return until(is_last || isnan(greatest(next)), {next, is_last});
    };
    const Exprs last = foldl(step, {.outputs_info = {initial, false}, .n_steps = max_steps, .name = std::string(name)});
    return where(last[1], last[0], not_a_number);
  }

  double tolerance;
  std::int64_t max_steps;
};

/// The u with f'(x) u = b.
Expr solve_linearised(const ExprFunction& f, const Expr& x, const Expr& b) {
  const Expr slopes = jacobian(f, x);
  if (x.ndim() == 0) return b / slopes;
  const Expr u = solve(reshape(slopes, {x.size(), x.size()}), flatten(b));
  return wrap(reshaped(with_length(unwrap(u), 0, ir::product(unwrap(x).shape()), {"root", "a size has changed"}),
                       unwrap(x).shape()));
}

/// How f changes with its parameters.
Expr change_by_parameters(const Closure& f, const Expr& x, const Exprs& parameters, const Exprs& tangents) {
  return at_point([&](const Exprs& p) { return Exprs{jvp(f(x, p), p, tangents, may_be_zero)}; }, parameters)[0];
}

/// What `find` gives for the parameters, as a root of f(x), or of f(x) - x.
Expr with_dense_rule(std::string_view op, const Closure& f, bool less_x,
                     const std::function<Expr(const Exprs&)>& find) {
  const auto rule = [&](const Exprs& parameters, const Exprs& results, const Exprs& tangents) -> Exprs {
    const auto residual = [&](const Expr& x) { return less_x ? f(x, parameters) - x : f(x, parameters); };
    return {-solve_linearised(residual, results[0], change_by_parameters(f, results[0], parameters, tangents))};
  };
  return custom_derivative([&](const Exprs& parameters) { return Exprs{stop_gradient(find(parameters))}; },
                           f.captured(),
                           {.jvp = rule, .orders = std::numeric_limits<int>::max(), .name = std::string(op)})[0];
}

/// The fraction of a Newton step to take: the first of 1, 1/2, 1/4, ... that makes the residual smaller.
Expr search_line(const ExprFunction& residual, const Expr& x, const Expr& r, const Expr& change) {
  constexpr std::int64_t most_trials = 30;
  const Expr size = norm(r);
  const auto trial = [&](const Expr& before) {
    const Expr fraction = before / 2;
    return until(norm(residual(x - fraction * change)) < size, fraction);
  };
  return foldl(trial, {.outputs_info = {constant(2, x.dtype())}, .n_steps = most_trials, .name = "line search"});
}

Expr newton(const ExprFunction& residual, const Expr& initial, const Ending& ending) {
  return ending.iterate("root", initial, [&](const Expr& x) {
    const Expr r = residual(x);
    const Expr change = where(greatest(r) == 0, 0, solve_linearised(residual, x, r));
    const Expr is_last = ending.is_small(change, x, initial);
    return std::pair(x - cond(is_last, 1, search_line(residual, x, r, change)) * change, is_last);
  });
}

Expr settle(const Closure& step, const Exprs& parameters, const Expr& initial, const Ending& ending) {
  return ending.iterate("fixed_point", initial, [&](const Expr& x) {
    const Expr next = step(x, parameters);
    return std::pair(next, ending.is_small(next - x, next, initial) && isfinite(greatest(next)));
  });
}

Expr large_fixed_point(const Closure& step, const Expr& initial, const Ending& ending) {
  const auto solve_linear = [&](const ExprFunction& multiply, const Expr& b) {
    return large_fixed_point(traced("fixed_point", [&](const Expr& u) { return multiply(u) + b; }, b), b, ending);
  };
  const auto forward = [&](const Exprs& parameters, const Exprs& results, const Exprs& tangents) -> Exprs {
    const auto of_x = [&](const Expr& x) { return step(x, parameters); };
    return {solve_linear([&](const Expr& u) { return jvp(of_x, results[0], u); },
                         change_by_parameters(step, results[0], parameters, tangents))};
  };
  const auto reverse = [&](const Exprs& parameters, const Exprs& results, const Exprs& cotangents) {
    const auto of_x = [&](const Expr& x) { return step(x, parameters); };
    const Expr weights = solve_linear([&](const Expr& u) { return vjp(of_x, results[0], u); }, cotangents[0]);
    return at_point([&](const Exprs& p) { return vjp(step(results[0], p), p, weights, may_be_zero); }, parameters);
  };
  const auto find = [&](const Exprs& parameters) {
    return Exprs{settle(step, parameters, stop_gradient(initial), ending)};
  };
  return custom_derivative(find, step.captured(), {forward, reverse, /*orders=*/3, "fixed_point"})[0];
}

}  // namespace

Expr root(const ExprFunction& residual, const Expr& initial, const SolverOptions& options) {
  const Expr start = first_guess("root", residual, initial);
  if (is_complex(start)) return unpacked(unwrap(root(on_pairs(residual), wrap(packed(start)), options)));
  const Closure f = traced("root", residual, start);
  const Ending ending("root", options, start.dtype() == f32 ? 3e-4 : 1.5e-8, 100);
  return with_dense_rule("root", f, false, [&](const Exprs& parameters) {
    return newton([&](const Expr& x) { return f(x, parameters); }, start, ending);
  });
}

Expr fixed_point(const ExprFunction& step, const Expr& initial, const SolverOptions& options) {
  constexpr std::int64_t largest_dense = 16;
  const Expr start = first_guess("fixed_point", step, initial);
  if (is_complex(start)) return unpacked(unwrap(fixed_point(on_pairs(step), wrap(packed(start)), options)));
  const Closure f = traced("fixed_point", step, start);
  const Ending ending("fixed_point", options, start.dtype() == f32 ? 1e-5 : 1e-12, 10'000);
  if (ir::product(unwrap(start).shape()).constant().value_or(INT64_MAX) > largest_dense) {
    return large_fixed_point(f, start, ending);
  }
  return with_dense_rule("fixed_point", f, true,
                         [&](const Exprs& parameters) { return settle(f, parameters, start, ending); });
}

Expr as_root(const ExprFunction& residual, const Expr& solution) {
  Expr x = first_guess("as_root", residual, solution);
  if (is_complex(x)) return unpacked(unwrap(as_root(on_pairs(residual), wrap(packed(x)))));
  return with_dense_rule("as_root", traced("as_root", residual, x), false, [&](const Exprs&) { return x; });
}

}  // namespace abreast
