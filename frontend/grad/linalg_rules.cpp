// Forward rules for linear algebra. An op that reads one triangle has no derivative by the other.
#include "frontend/grad/cofactors.h"
#include "frontend/grad/rules.h"

namespace abreast::autodiff {
namespace {

using ir::matmul;
using ir::transposed;
using Kind = op::Linalg::Kind;

Value rows_of(const Value& x) { return ir::positions(x.shape(), x.rank() - 2); }
Value columns_of(const Value& x) { return ir::positions(x.shape(), x.rank() - 1); }

Value lower(const Value& x) { return kept_where(ir::less_equal(columns_of(x), rows_of(x)), x); }
Value upper(const Value& x) { return kept_where(ir::less_equal(rows_of(x), columns_of(x)), x); }
Value strictly_lower(const Value& x) { return kept_where(ir::less(columns_of(x), rows_of(x)), x); }
Value strictly_upper(const Value& x) { return kept_where(ir::less(rows_of(x), columns_of(x)), x); }
Value symmetric_from_lower(const Value& x) { return ir::select(ir::less(rows_of(x), columns_of(x)), transposed(x), x); }

Value divide_by_lower(const Value& triangle, const Value& b, bool unit = false) {
  return ir::linalg({Kind::SolveTriangular, true, unit}, {triangle, b})[0];
}

/// b times the inverse of the upper triangle.
Value divide_on_right_by_upper(const Value& b, const Value& triangle) {
  return transposed(divide_by_lower(transposed(triangle), transposed(b)));
}

Value through_solve(const op::Linalg& how, const Value& a, const Value& x, Value da, const Value& db) {
  if (da && how.kind == Kind::SolveTriangular) {
    const auto triangle = how.lower ? lower : upper;
    const auto strict_triangle = how.lower ? strictly_lower : strictly_upper;
    da = how.unit ? strict_triangle(da) : triangle(da);
  }
  return ir::linalg(how, {a, plus(db, da ? -matmul(da, x) : Value())})[0];
}

Value through_cholesky(const Value& l, const Value& da) {
  const Value whitened = divide_on_right_by_upper(divide_by_lower(l, symmetric_from_lower(da)), transposed(l));
  return matmul(l, ir::select(ir::equal(rows_of(l), columns_of(l)), 0.5 * whitened, strictly_lower(whitened)));
}

Value inner_product(const Value& slopes, const Value& da) {
  return ir::reduce(Monoid::Sum, {scaled(da, slopes)}, 2)[0];
}

Value transposed_inverse(const Value& a) { return transposed(ir::linalg({Kind::Inverse}, {a})[0]); }

/// The cofactors have no derivative of their own, so higher ones are those of det(a) times the inverse.
Value through_determinant(const Value& a, const Value& determinant, const Value& da) {
  const Value smooth = spread_over(a, determinant) * transposed_inverse(a);
  return inner_product(cofactors(ir::stop_gradient(a)) + ir::apply("zero_with_slope", {smooth, ir::like(a, 1)}), da);
}

Value through_lu(const Value& lu, const Value& rows, const Value& da) {
  const Value inner = divide_on_right_by_upper(divide_by_lower(lu, ir::gather_in_batch(da, rows), true), lu);
  const Value below = strictly_lower(inner);
  return below + matmul(strictly_lower(lu), below) + matmul(upper(inner), upper(lu));
}

/// Q follows from the first k columns alone. Q^T dQ is skew, which with dR's being triangular determines both.
Values through_qr(const Value& q, const Value& r, const Value& da) {
  const auto first_columns = [&](const Value& x) { return ir::slice(x, x.rank() - 1, 0, q.shape().back()); };
  const Value quotient = divide_on_right_by_upper(first_columns(da), first_columns(r));
  const Value projected = matmul(transposed(q), quotient);
  const Value below = strictly_lower(projected);
  const Value skew = below - transposed(below);
  return {quotient - matmul(q, projected - skew), upper(matmul(transposed(q), da) - matmul(skew, r))};
}

Value diagonal_of(const Value& x) {
  std::vector<AxisMap> axes = ir::identity_axes(x.rank());
  axes.back().axis -= 1;
  return ir::view(x, axes, {x.shape().begin(), x.shape().end() - 1});
}

/// x over the divisors, but 0 on the diagonal.
Value divide_off_diagonal(const Value& x, const Value& divisors) {
  const Value on_diagonal = ir::equal(rows_of(x), columns_of(x));
  return scaled(ir::select(on_diagonal, ir::like(x, 0), x), 1 / ir::select(on_diagonal, ir::like(x, 1), divisors));
}

Values through_eigh(const Value& values, const Value& vectors, const Value& da) {
  const Value rotated = matmul(matmul(transposed(vectors), symmetric_from_lower(da)), vectors);
  const Value by_row = spread_over(vectors, values);
  return {diagonal_of(rotated), matmul(vectors, divide_off_diagonal(rotated, transposed(by_row) - by_row))};
}

/// The symmetric part of U^T dA V turns U and V together, and its skew part turns them apart.
Values through_svd(const Value& values, const Value& u, const Value& v, const Value& da) {
  const Value moved = matmul(da, v);
  const Value rotated = matmul(transposed(u), moved);
  const Value by_row = spread_over(v, values);
  const Value together = divide_off_diagonal(rotated + transposed(rotated), 2 * (transposed(by_row) - by_row));
  const Value apart = divide_off_diagonal(rotated - transposed(rotated), 2 * (transposed(by_row) + by_row));
  Value du = matmul(u, together + apart);
  if (const Size surplus = u.shape().end()[-2] - u.shape().back(); surplus != 0) {
    // Only a tall U can leave its own span.
    const Value is_tall = ir::broadcast(ir::less(ir::from_size(0), ir::from_size(surplus)), values.shape());
    const Value reciprocals = kept_where(is_tall, 1 / values);
    du = du + scaled(moved - matmul(u, rotated), ir::repeated(reciprocals, u.rank() - 2, u.shape().end()[-2]));
  }
  return {diagonal_of(rotated), du, matmul(v, together - apart)};
}

}  // namespace

Values push_through_linalg(const NodePtr& node, const Values& tangents) {
  const op::Linalg& how = *node->as<op::Linalg>();
  const Values y = ir::results_of(node);
  const Value& a = node->operands[0];
  const Value& da = tangents[0];
  switch (how.kind) {
    case Kind::Inverse: return {-matmul(matmul(y[0], da), y[0])};
    case Kind::Solve:
    case Kind::SolveTriangular: return {through_solve(how, a, y[0], da, tangents[1])};
    case Kind::Cholesky: return {through_cholesky(y[0], da)};
    case Kind::Det: return {through_determinant(a, y[0], da)};
    case Kind::LogDet: return {{}, inner_product(transposed_inverse(a), da)};
    case Kind::Lu: return {through_lu(y[0], y[1], da), {}, {}};
    case Kind::Qr: return through_qr(y[0], y[1], da);
    case Kind::Eigh: return through_eigh(y[0], y[1], da);
    case Kind::Svd: return through_svd(y[0], y[1], y[2], da);
  }
  throw NoDerivative(*node);
}

}  // namespace abreast::autodiff
