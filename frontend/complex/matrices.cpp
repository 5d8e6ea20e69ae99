#include "frontend/complex/matrices.h"

#include "abreast/complex.h"
#include "abreast/elementwise.h"
#include "abreast/reductions.h"
#include "abreast/scan.h"
#include "abreast/shapes.h"
#include "frontend/ops/operand.h"

namespace abreast::frontend::on_complex {
namespace {

Operand model_of(std::string_view op, const Expr& a) {
  Operand model(op, real_part(a), "the matrix");
  expect_rank_at_least(op, model, 2);
  return model;
}

/// x and y in turn along an axis, counted from the end.
ir::Value interleaved(const ir::Value& x, const ir::Value& y, int from_end) {
  const int axis = x.rank() + from_end;
  ir::Shape shape = x.shape();
  shape[axis] = 2 * shape[axis];
  return ir::reshape(ir::concat({with_new_axis(x, axis + 1), with_new_axis(y, axis + 1)}, axis + 1), shape);
}

Expr blocks_of(const Expr& a) {
  const ir::Value re = unwrap(real(a)), im = unwrap(imag(a));
  return wrap(interleaved(interleaved(re, -im, -1), interleaved(im, re, -1), -2));
}

/// The complex numbers whose parts alternate along an axis.
Expr from_interleaved(const ir::Value& x, int from_end) {
  const int axis = x.rank() + from_end;
  const ir::Size length = ir::floor_div(x.shape()[axis], 2);
  return from_parts(wrap(ir::slice(x, axis, 0, length, 2)), wrap(ir::slice(x, axis, 1, length, 2)));
}

Expr adjoint(const Expr& a) { return conj(matrix_transpose(a)); }

/// Gaussian elimination with partial pivoting: each pivot, negated if rows were swapped for it, along the first axis.
Expr signed_pivots(std::string_view op, const Expr& matrices) {
  const Expr a = squares_of(op, matrices);
  const Expr rows = arange(a.shape(-1));
  const auto eliminate = [&](const Expr& k, const Expr& rest) {
    const Expr column = rest(ellipsis, k);
    const Expr best = argmax(where(rows < k, -1, abreast::abs(real(column)) + abreast::abs(imag(column))), -1, true);
    const Expr order = where(rows == k, best, where(rows == best, k, rows));
    const Expr swapped = take_along_axis(rest, expand_dims(order, -1), -2);
    const Expr pivot = swapped(ellipsis, k, k);
    const Expr factors = swapped(ellipsis, k) / expand_dims(where(pivot == 0, 1, pivot), -1);
    const Expr next = swapped - outer(where(rows > k, factors, 0), swapped(ellipsis, k, Slice()));
    return std::vector{next, where(best(ellipsis, 0) == k, pivot, -pivot)};
  };
  return scan(eliminate, {.sequences = {rows}, .outputs_info = {a, std::nullopt}, .name = std::string(op)})[1];
}

}  // namespace

Expr squares_of(std::string_view op, const Expr& a) {
  const Operand model = model_of(op, a);
  const ir::Size order = simpler(model.length(-2), model.length(-1));
  const Message message(op, "{} has shape {}, but must be square", model.label, model.shape());
  if (!is_complex(a) || model.length(-2) == model.length(-1)) return a;
  return by_parts(a, [&](const Expr& part) {
    return wrap(with_length(with_length(unwrap(part), -2, order, message), -1, order, message));
  });
}

Expr of_blocks(std::string_view op, const Expr& a, const std::function<Expr(const Expr&)>& f) {
  model_of(op, a);
  const ir::Value blocks = unwrap(f(blocks_of(a)));
  return from_interleaved(ir::slice(blocks, blocks.rank() - 1, 0, ir::floor_div(blocks.shape().back(), 2), 2), -2);
}

Expr solve_by(std::string_view op, const Expr& a, const Expr& b,
              const std::function<Expr(const Expr&, const Expr&)>& solver) {
  if (!is_complex(a)) return by_parts(b, [&](const Expr& part) { return solver(a, part); });
  const Operand matrix = model_of(op, a), right(op, real_part(b), "the right-hand side");
  expect_rank_at_least(op, right, 1);
  const int axis = right.rank() == 1 ? -1 : -2;
  const Message message(op, "{} has shape {} and {} has shape {}, but their rows must be equally many", matrix.label,
                        matrix.shape(), right.label, right.shape());
  const auto [re, im] = parts_of(as_complex(b));
  const auto rows = [&](const Expr& part) { return with_length(unwrap(part), axis, matrix.length(-2), message); };
  const Expr blocks = blocks_of(a);
  return from_interleaved(unwrap(solver(blocks, wrap(interleaved(rows(re), rows(im), axis)))), axis);
}

// A block on the diagonal is triangular only if its entry is real, so each row is first divided by that entry.
Expr solve_triangular(const Expr& a, const Expr& b, const TriangularOptions& options) {
  constexpr std::string_view op = "solve_triangular";
  if (!is_complex(a)) return by_parts(b, [&](const Expr& part) { return abreast::solve_triangular(a, part, options); });
  const Expr square = squares_of(op, a);
  const Expr triangle = options.trans ? matrix_transpose(square) : square;
  const bool lower = options.lower != options.trans;
  const Expr entries = diagonal(triangle, 0, -2, -1);
  const Expr divisors = expand_dims(options.unit_diagonal ? ones_like(entries) : entries, -1);
  const Expr strict = (lower ? tril(triangle, -1) : triu(triangle, 1)) / divisors;
  const Expr x = solve_by(op, strict, (b.ndim() == 1 ? expand_dims(b, -1) : b) / divisors,
                          [&](const Expr& blocks, const Expr& right) {
                            return abreast::solve_triangular(blocks, right, {.lower = lower, .unit_diagonal = true});
                          });
  return b.ndim() == 1 ? x(ellipsis, 0) : x;
}

Expr cholesky(const Expr& a, bool lower) {
  const Expr square = squares_of("cholesky", a);
  const Expr triangle = lower ? square : adjoint(square);
  const auto tidy = [](const Expr& z) { return from_parts(real(z), tril(imag(z), -1)); };
  const Expr factor = tidy(of_blocks("cholesky", tidy(triangle), [](const Expr& x) { return abreast::cholesky(x); }));
  return lower ? factor : adjoint(factor);
}

Expr cho_solve(const Expr& factor, const Expr& b, bool lower) {
  const Expr left = lower ? factor : adjoint(factor);
  const Expr right = b.ndim() == 1 ? expand_dims(b, -1) : b;
  const Expr x = abreast::solve_triangular(adjoint(left), abreast::solve_triangular(left, right, {.lower = true}));
  return b.ndim() == 1 ? x(ellipsis, 0) : x;
}

std::pair<Expr, Expr> slogdet(const Expr& a) {
  const Expr pivots = signed_pivots("slogdet", a);
  return {prod(sign(pivots), 0), sum(log(abreast::abs(pivots)), 0)};
}

Expr det(const Expr& a) { return prod(signed_pivots("det", a), 0); }

Expr norm(const Expr& x, std::optional<double> order, const Axes& axes, bool keepdims) {
  const Operand model("norm", real_part(x));
  const std::vector<int> list = axes_of("norm", axes, model.rank(), model.label);
  if (list.size() != 2 || std::abs(order.value_or(0)) != 2)
    return abreast::norm(abreast::abs(x), order, axes, keepdims);
  // The blocks have each singular value twice.
  std::vector<int> last = other_axes(list, model.rank());
  last.insert(last.end(), list.begin(), list.end());
  const Expr result = abreast::norm(blocks_of(transpose(x, last)), order, {-2, -1});
  return keepdims ? expand_dims(result, list) : result;
}

}  // namespace abreast::frontend::on_complex
