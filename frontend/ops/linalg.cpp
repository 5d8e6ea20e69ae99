// Solvers, factorisations and norms.
#include "abreast/linalg.h"

#include <cmath>

#include "abreast/elementwise.h"
#include "abreast/reductions.h"
#include "abreast/shapes.h"
#include "frontend/ops/lengths.h"
#include "frontend/ops/operand.h"

namespace abreast {

using namespace frontend;
using Kind = ir::op::Linalg::Kind;

namespace {

Operand matrices_of(std::string_view op, const Expr& a) {
  Operand x(op, a, "the matrix");
  expect_rank_at_least(op, x, 2);
  return x;
}

Operand squares_of(std::string_view op, const Expr& a) {
  Operand x = matrices_of(op, a);
  const ir::Size order = simpler(x.length(-2), x.length(-1));
  const Message message(op, "{} has shape {}, but must be square", x.label, x.shape());
  x.value = with_length(with_length(x.value, -2, order, message), -1, order, message);
  return x;
}

ir::Value in_floats(const Operand& x) { return ir::cast(x.value, float_or_f64(x.dtype())); }

ir::Values factorise(std::string_view op, Kind kind, const Expr& a, bool lower = true) {
  const ir::Value x = in_floats(squares_of(op, a));
  return ir::linalg({.kind = kind}, {lower ? x : ir::transposed(x)});
}

/// The two sides of a x = b, as batches of matrices of one float type with equally many rows.
struct System {
  System(std::string_view op, const Operand& matrices, const Expr& right) {
    std::vector<Operand> both = {matrices, {op, right, "the right-hand side"}};
    expect_rank_at_least(op, both[1], 1);
    convert(op, both, float_or_f64(common_type(both)));
    is_vector = both[1].rank() == 1;
    if (is_vector) both[1].value = with_new_axis(both[1].value, 1);
    const bool square = matrices.length(-2) == matrices.length(-1);
    match_axes(op, both[0], -2, both[1], -2);
    if (square) match_axes(op, both[0], -1, both[1], -2);
    broadcast_together(op, both, 2);
    a = both[0].value;
    b = both[1].value;
  }

  Expr solution(const ir::Value& x) const { return wrap(is_vector ? ir::pick(x, x.rank() - 1, 0) : x); }

  ir::Value a, b;
  bool is_vector = false;
};

ir::Value triangular_solve(const ir::Value& triangle, const ir::Value& b, bool lower, bool unit = false) {
  return ir::linalg({.kind = Kind::SolveTriangular, .lower = lower, .unit = unit}, {triangle, b})[0];
}

/// Q[..., m, n] and R[..., n, n], for matrices with m >= n.
std::pair<ir::Value, ir::Value> tall_qr(const ir::Value& a) {
  const ir::Size& columns = a.shape().back();
  const ir::Values factors = ir::linalg({.kind = Kind::Qr}, {a});
  const Message message("lstsq", "the matrix is wider than it is tall");
  return {with_length(factors[0], -1, columns, message), with_length(factors[1], -2, columns, message)};
}

ir::Value least_squares(const System& system) {
  const auto [q, r] = tall_qr(system.a);
  return triangular_solve(r, ir::matmul(ir::transposed(q), system.b), /*lower=*/false);
}

ir::Value shortest_solution(const System& system) {
  const auto [q, r] = tall_qr(ir::transposed(system.a));
  return ir::matmul(q, triangular_solve(ir::transposed(r), system.b, /*lower=*/true));
}

/// The greatest of values that are not negative, which is 0 if there are none.
Expr greatest(const Expr& x, int axis) {
  return maximum(wrap(ir::reduce_axes(ir::Monoid::Max, unwrap(x), {axis < 0 ? axis + x.ndim() : axis})), 0);
}

/// A magnitude to divide by, so that powers stay in range. Results do not depend on it, so neither do gradients.
Expr as_unit(const Expr& size) { return wrap(ir::stop_gradient(unwrap(where(size > 0 && isfinite(size), size, 1)))); }

/// Of the last `axes` axes.
Expr euclidean_norm(const Expr& x, int axes) {
  if (axes == 0) return abs(x);
  const auto [length, direction] = euclidean(unwrap(x), axes);
  return wrap(with_slopes(length, unwrap(x), direction, axes));
}

/// Of the last axis. As for `abs`, the slope is 0 at an element that is.
Expr power_norm(const Expr& x, double order) {
  const Expr dominant = wrap(ir::reduce(order > 0 ? ir::Monoid::Max : ir::Monoid::Min, {unwrap(abs(x))}, 1)[0]);
  const Expr unit = as_unit(dominant);
  const Expr ratios = abs(x) / expand_dims(unit, -1);
  const Expr root = power(sum(power(ratios, order), -1), 1 / order);
  const Expr shares = where(x == 0, 1, ratios) / expand_dims(where(root == 0, 1, root), -1);
  const Expr slopes = sign(x) * where(expand_dims(root == 0, -1), 0, power(shares, order - 1));
  return wrap(with_slopes(unwrap(unit * root), unwrap(x), unwrap(slopes), 1));
}

/// Of the last axis.
Expr vector_norm(const Expr& x, double order) {
  if (std::isinf(order)) return order > 0 ? greatest(abs(x), -1) : min(abs(x), -1);
  if (order == 0) return sum(cast(x != 0, x.dtype()), -1);
  if (order == 1) return sum(abs(x), -1);
  return order == 2 ? euclidean_norm(x, 1) : power_norm(x, order);
}

/// Of the last two axes.
Expr spectral_norm(const Expr& x) {
  const Expr unit = as_unit(greatest(greatest(abs(x), -1), -1));
  const Expr scaled = x / expand_dims(unit, {-2, -1});
  const Expr largest = greatest(eigh(matmul(matrix_transpose(scaled), scaled)).first, -1);
  return unit * where(largest == 0, 0, sqrt(largest));
}

/// Of the last two axes.
Expr matrix_norm(const Expr& x, double order) {
  if (order == 2) return spectral_norm(x);
  if (std::abs(order) != 1 && !std::isinf(order)) {
    fail<Error>("norm", "a matrix norm's order is 1, -1, 2, inf or -inf, not {}",
                ir::Literal::real(f64, order).to_string());
  }
  const Expr sums = sum(abs(x), std::isinf(order) ? -1 : -2);
  return order > 0 ? greatest(sums, -1) : min(sums, -1);
}

}  // namespace

Expr norm(const Expr& x, std::optional<double> order, const Axes& axes, bool keepdims) {
  const Operand source("norm", x);
  const std::vector<int> list = axes_of("norm", axes, source.rank(), source.label);
  if (order && list.size() != 1 && list.size() != 2) {
    fail<ShapeError>("norm", "an order needs one axis or two, not {}; {} has shape {}", list.size(), source.label,
                     source.shape());
  }
  std::vector<int> last = other_axes(list, source.rank());
  last.insert(last.end(), list.begin(), list.end());
  const Expr values = wrap(ir::permute(in_floats(source), last));
  const Expr result = !order             ? euclidean_norm(values, static_cast<int>(list.size()))
                      : list.size() == 1 ? vector_norm(values, *order)
                                         : matrix_norm(values, *order);
  return keepdims ? expand_dims(result, list) : result;
}

Expr matrix_inverse(const Expr& a) { return wrap(factorise("matrix_inverse", Kind::Inverse, a)[0]); }
Expr det(const Expr& a) { return wrap(factorise("det", Kind::Det, a)[0]); }

std::pair<Expr, Expr> slogdet(const Expr& a) {
  const ir::Values results = factorise("slogdet", Kind::LogDet, a);
  return {wrap(results[0]), wrap(results[1])};
}

Expr cholesky(const Expr& a, bool lower) {
  const ir::Value factor = factorise("cholesky", Kind::Cholesky, a, lower)[0];
  return wrap(lower ? factor : ir::transposed(factor));
}

std::pair<Expr, Expr> eigh(const Expr& a, bool lower) {
  const ir::Values results = factorise("eigh", Kind::Eigh, a, lower);
  return {wrap(results[0]), wrap(results[1])};
}

std::pair<Expr, Expr> qr(const Expr& a) {
  const ir::Values results = ir::linalg({.kind = Kind::Qr}, {in_floats(matrices_of("qr", a))});
  return {wrap(results[0]), wrap(results[1])};
}

Expr solve(const Expr& a, const Expr& b) {
  const System system("solve", squares_of("solve", a), b);
  return system.solution(ir::linalg({.kind = Kind::Solve}, {system.a, system.b})[0]);
}

Expr solve_triangular(const Expr& a, const Expr& b, const TriangularOptions& options) {
  const System system("solve_triangular", squares_of("solve_triangular", a), b);
  return system.solution(triangular_solve(options.trans ? ir::transposed(system.a) : system.a, system.b,
                                          options.lower != options.trans, options.unit_diagonal));
}

Expr cho_solve(const Expr& factor, const Expr& b, bool lower) {
  const System system("cho_solve", squares_of("cho_solve", factor), b);
  const ir::Value left = lower ? system.a : ir::transposed(system.a);
  return system.solution(
      triangular_solve(ir::transposed(left), triangular_solve(left, system.b, /*lower=*/true), /*lower=*/false));
}

Expr lstsq(const Expr& a, const Expr& b) {
  const System system("lstsq", matrices_of("lstsq", a), b);
  const ir::Size surplus = system.a.shape()[system.a.rank() - 2] - system.a.shape().back();
  if (surplus.is_nonnegative()) return system.solution(least_squares(system));
  if ((-surplus).is_nonnegative()) return system.solution(shortest_solution(system));
  const ir::Value is_tall = ir::less_equal(ir::from_size(0), ir::from_size(surplus));
  return system.solution(ir::cond(is_tall, {least_squares(system)}, {shortest_solution(system)})[0]);
}

}  // namespace abreast
