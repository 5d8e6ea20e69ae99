// Solvers, factorisations and norms.
#include "abreast/linalg.h"

#include <cmath>

#include "abreast/elementwise.h"
#include "abreast/reductions.h"
#include "abreast/shapes.h"
#include "frontend/complex/matrices.h"
#include "frontend/linalg/systems.h"
#include "frontend/ops/lengths.h"

namespace abreast {

using namespace frontend;
using Kind = ir::op::Linalg::Kind;

namespace {

ir::Values factorise(std::string_view op, Kind kind, const Expr& a, bool lower = true) {
  const ir::Value x = in_floats(squares_of(op, a));
  return ir::linalg({.kind = kind}, {lower ? x : ir::transposed(x)});
}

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
  if (is_complex(x)) return on_complex::norm(x, order, axes, keepdims);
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

Expr matrix_inverse(const Expr& a) {
  if (is_complex(a))
    return on_complex::of_blocks("matrix_inverse", on_complex::squares_of("matrix_inverse", a), matrix_inverse);
  return wrap(factorise("matrix_inverse", Kind::Inverse, a)[0]);
}
Expr det(const Expr& a) {
  if (is_complex(a)) return on_complex::det(a);
  return wrap(factorise("det", Kind::Det, a)[0]);
}

std::pair<Expr, Expr> slogdet(const Expr& a) {
  if (is_complex(a)) return on_complex::slogdet(a);
  const ir::Values results = factorise("slogdet", Kind::LogDet, a);
  return {wrap(results[0]), wrap(results[1])};
}

Expr cholesky(const Expr& a, bool lower) {
  if (is_complex(a)) return on_complex::cholesky(a, lower);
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
  if (any_complex({a, b})) return on_complex::solve_by("solve", on_complex::squares_of("solve", a), b, solve);
  const System system("solve", squares_of("solve", a), b);
  return system.solution(ir::linalg({.kind = Kind::Solve}, {system.a, system.b})[0]);
}

Expr solve_triangular(const Expr& a, const Expr& b, const TriangularOptions& options) {
  if (any_complex({a, b})) return on_complex::solve_triangular(a, b, options);
  const System system("solve_triangular", squares_of("solve_triangular", a), b);
  return system.solution(triangular_solve(options.trans ? ir::transposed(system.a) : system.a, system.b,
                                          options.lower != options.trans, options.unit_diagonal));
}

Expr cho_solve(const Expr& factor, const Expr& b, bool lower) {
  if (any_complex({factor, b})) return on_complex::cho_solve(factor, b, lower);
  const System system("cho_solve", squares_of("cho_solve", factor), b);
  const ir::Value left = lower ? system.a : ir::transposed(system.a);
  return system.solution(
      triangular_solve(ir::transposed(left), triangular_solve(left, system.b, /*lower=*/true), /*lower=*/false));
}

}  // namespace abreast
