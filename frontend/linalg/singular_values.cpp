// The singular value decomposition, and what needs it: rank, the pseudoinverse and least squares.
#include "abreast/derivatives.h"
#include "abreast/elementwise.h"
#include "abreast/grad.h"
#include "abreast/linalg.h"
#include "abreast/matrices.h"
#include "abreast/reductions.h"
#include "abreast/shapes.h"
#include "frontend/complex/matrices.h"
#include "frontend/linalg/systems.h"
#include "frontend/ops/size_choice.h"

namespace abreast {

using namespace frontend;
using ir::transposed;
using ir::Value;
using Exprs = std::vector<Expr>;
using Kind = ir::op::Linalg::Kind;

namespace {

/// With min(m, n) values.
Svd reduced_svd(const Value& a) {
  const ir::Size count = ir::min(rows_of(a), columns_of(a));
  const auto of_tall = [&](const Value& tall, bool swapped) {
    ir::Values parts = ir::linalg({.kind = Kind::Svd}, {tall});
    for (Value& part : parts) part = with_known_length(part, -1, count);
    if (swapped) std::swap(parts[1], parts[2]);
    return parts;
  };
  const ir::Values parts = choose_by_size(
      rows_of(a), columns_of(a), [&] { return of_tall(transposed(a), true); }, [&] { return of_tall(a, false); });
  return {wrap(parts[1]), wrap(parts[0]), wrap(transposed(parts[2]))};
}

/// Orthonormal columns, with more that make a square. Those are not unique; as u moves they turn as little as they can.
Expr completed(const Expr& columns) {
  const Value u = unwrap(columns);
  const int last = u.rank() - 1;
  ir::Shape shape = u.shape();
  shape.back() = rows_of(u) - columns_of(u);
  const auto square = [&](const Value& rest) { return with_known_length(ir::concat({u, rest}, last), -1, rows_of(u)); };
  const auto extended = [&] {
    const auto rest_of = [&](const Expr& q) { return ir::slice(unwrap(q), last, columns_of(u), shape.back()); };
    const Value rest = ir::stop_gradient(rest_of(qr(wrap(square(ir::zeros({u.dtype(), shape})))).first));
    const auto [q, r] = qr(wrap(square(rest)));
    const Value moving = rest_of(q * expand_dims(sign(diagonal(r, 0, -2, -1)), -2));
    return ir::Values{square(rest + ir::apply("zero_with_slope", {moving, ir::like(moving, 1)}))};
  };
  const auto unchanged = [&] { return ir::Values{with_known_length(u, -1, rows_of(u))}; };
  return wrap(choose_by_size(columns_of(u), rows_of(u), extended, unchanged)[0]);
}

Expr longer_side(const Value& a) { return cast(wrap(ir::from_size(ir::max(rows_of(a), columns_of(a)))), a.dtype()); }
Expr default_cutoff(const Value& a) { return epsilon_of(a.dtype()) * longer_side(a); }

/// One for each matrix, beside its singular values.
Expr tolerance_for(std::string_view op, const Value& a, const Expr& tolerance) {
  Operand given(op, tolerance, "the tolerance");
  convert(op, given, a.dtype());
  return wrap(with_new_axis(broadcast_into(op, given, batch_of(a), "the batch of matrices"), a.rank() - 2));
}

/// Its derivative is Golub and Pereyra's, at a constant rank. That of the factors would fail at equal singular values.
Value pseudoinverse(const Value& a, const Expr& cutoffs) {
  const auto value = [](const Exprs& x) {
    const auto [u, s, vh] = reduced_svd(unwrap(x[0]));
    const Expr reciprocals = where(s <= x[1] * expand_dims(greatest(s, -1), -1), 0, 1 / s);
    return Exprs{matmul(matrix_transpose(vh) * expand_dims(reciprocals, -2), matrix_transpose(u))};
  };
  // For a tall matrix, whose long side no product then has twice.
  const auto tangent_of_tall = [](const Value& tall, const Value& p, const Value& change) {
    const Value forth = ir::matmul(p, change);
    const Value outside_rows = transposed(forth) - ir::matmul(ir::matmul(p, tall), transposed(forth));
    const Value outside_columns = transposed(change) - ir::matmul(ir::matmul(transposed(change), tall), p);
    return ir::matmul(outside_rows - forth, p) + ir::matmul(ir::matmul(p, transposed(p)), outside_columns);
  };
  const auto tangent = [&](const Exprs& x, const Exprs& results, const Exprs& tangents) {
    const Value matrix = unwrap(x[0]), p = unwrap(results[0]), change = unwrap(tangents[0]);
    const auto wide = [&] {
      return ir::Values{transposed(tangent_of_tall(transposed(matrix), transposed(p), transposed(change)))};
    };
    return wrap(choose_by_size(rows_of(a), columns_of(a), wide,
                               [&] { return ir::Values{tangent_of_tall(matrix, p, change)}; }));
  };
  return unwrap(custom_derivative(value, {wrap(a), stop_gradient(cutoffs)}, {.jvp = tangent, .name = "pinv"})[0]);
}

/// Whether every matrix's columns, scaled to one size, are independent by more than rounding, given the R of each.
Value has_full_rank(const Value& r, const Expr& cutoff) {
  const Expr triangle = wrap(ir::stop_gradient(r));
  const Expr inverse = wrap(triangular_solve(unwrap(triangle), identity_like(r), /*lower=*/false));
  const Expr sizes = greatest(abs(triangle), -2);
  const Expr condition = greatest(sizes * sum(abs(inverse), -1), -1);
  return unwrap(all(condition * cutoff < 1 || !all(isfinite(sizes), -1)));
}

}  // namespace

Svd svd(const Expr& a, bool full_matrices) {
  Svd parts = reduced_svd(in_floats(matrices_of("svd", a)));
  if (!full_matrices) return parts;
  return {completed(parts.u), parts.s, matrix_transpose(completed(matrix_transpose(parts.vh)))};
}

Expr svdvals(const Expr& a) { return reduced_svd(in_floats(matrices_of("svdvals", a))).s; }

Expr pinv(const Expr& a, const Expr& rtol) {
  if (is_complex(a)) return on_complex::of_blocks("pinv", a, [&](const Expr& x) { return pinv(x, rtol); });
  const Value x = in_floats(matrices_of("pinv", a));
  return wrap(pseudoinverse(x, tolerance_for("pinv", x, rtol.has_value() ? rtol : default_cutoff(x))));
}

Expr matrix_rank(const Expr& a, const Expr& tol) {
  const Value x = in_floats(matrices_of("matrix_rank", a));
  const Expr values = reduced_svd(x).s;
  const Expr cutoff = tol.has_value() ? tol : default_cutoff(x) * greatest(values, -1);
  return sum(values > tolerance_for("matrix_rank", x, cutoff), -1);
}

Expr lstsq(const Expr& a, const Expr& b, const Expr& rcond) {
  if (any_complex({a, b}))
    return on_complex::solve_by("lstsq", a, b, [&](const Expr& x, const Expr& y) { return lstsq(x, y, rcond); });
  const System system("lstsq", matrices_of("lstsq", a), b);
  return system.solution(ir::matmul(pseudoinverse(system.a, tolerance_for("lstsq", system.a, rcond)), system.b));
}

// QR is several times faster than the SVD, and does not mind columns of very different sizes. So the SVD serves only
// where R shows that the rank is not full.
Expr lstsq(const Expr& a, const Expr& b) {
  if (any_complex({a, b}))
    return on_complex::solve_by("lstsq", a, b, [](const Expr& x, const Expr& y) { return lstsq(x, y); });
  const System system("lstsq", matrices_of("lstsq", a), b);
  const Expr cutoff = 4 * epsilon_of(system.a.dtype()) * sqrt(longer_side(system.a));
  const Value at_any_rank = ir::matmul(pseudoinverse(system.a, tolerance_for("lstsq", system.a, cutoff)), system.b);
  const auto by_qr = [&](const Value& tall, bool is_transposed) {
    const ir::Values factors = ir::linalg({.kind = Kind::Qr}, {tall});
    const Value q = with_known_length(factors[0], -1, columns_of(tall));
    const Value r = with_known_length(factors[1], -2, columns_of(tall));
    const Value x = is_transposed ? ir::matmul(q, triangular_solve(transposed(r), system.b, /*lower=*/true))
                                  : triangular_solve(r, ir::matmul(transposed(q), system.b), /*lower=*/false);
    return ir::cond(has_full_rank(r, cutoff), {x}, {at_any_rank});
  };
  return system.solution(choose_by_size(
      rows_of(system.a), columns_of(system.a), [&] { return by_qr(transposed(system.a), true); },
      [&] { return by_qr(system.a, false); })[0]);
}

}  // namespace abreast
