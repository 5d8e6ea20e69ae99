// The cofactors are the adjugate transposed. With P a = L D V, where D holds the pivots and V has a unit diagonal, the
// adjugate is inverse(V) Y for Y = sign adj(D) inverse(L) P. adj(D) holds the products of the other pivots.
//
// Ones take the place of zero pivots in D. The adjugate then has rank one at most: inverse(V)'s column at the first
// zero is a null vector of a, and its row at the last zero leads to one on the left. So Y shrinks to a single row.
#include "frontend/grad/cofactors.h"

#include "ir/extended_range.h"

namespace abreast::autodiff {
namespace {

using Kind = op::Linalg::Kind;

/// Matrices with entry i of the vectors all along row i, or all down column i.
Value by_row(const Value& vectors) { return ir::repeated(vectors, vectors.rank(), vectors.shape().back()); }
Value by_column(const Value& vectors) { return ir::transposed(by_row(vectors)); }

Value solve_unit(const Value& triangle, bool lower, const Value& b) {
  return ir::linalg({.kind = Kind::SolveTriangular, .lower = lower, .unit = true}, {triangle, b})[0];
}

/// With one division a row. A subnormal's reciprocal would overflow, so then both sides are scaled up first.
Value with_rows_divided(const Value& x, const Value& divisors) {
  const Value least_normal = ir::like(divisors, x.dtype() == f32 ? 0x1p-126 : 0x1p-1022);
  const Value is_subnormal = ir::less(ir::apply(Core::Abs, {divisors}), least_normal);
  const Value boost = ir::select(is_subnormal, ir::like(divisors, 0x1p52), ir::like(divisors, 1));
  return x * by_row(boost) * by_row(1 / (divisors * boost));
}

Value products_of_the_others(const Value& factors) {
  const ir::Extended each = ir::extended(factors);
  const ir::Extended all = ir::product_of(each);
  return ir::rounded(
      {spread_over(factors, all.mantissa) / each.mantissa, spread_over(factors, all.exponent) - each.exponent});
}

/// Y as it is for a matrix with no zero pivot, and shrunk for one that has some.
Value allow_for_zeros(const Value& y, const Value& v, const Value& is_zero) {
  const Value flags = ir::cast(is_zero, i32);
  const Value seen = ir::prefix(Monoid::Sum, {flags})[0];
  const Value zeros = ir::reduce(Monoid::Sum, {flags}, 1)[0];
  const Value is_first = ir::apply(Core::And, {is_zero, ir::equal(seen, ir::like(seen, 1))});

  // A substitution that starts afresh at each zero ends in inverse(V)'s row at the last, times the entries that link
  // each zero to the next. It is their product that makes the adjugate vanish below rank n - 1.
  const Value stretches = kept_where(ir::equal(by_row(seen), by_column(seen - flags)), v);
  const Value start = ir::repeated(ir::cast(is_first, v.dtype()), is_first.rank(), 1);
  const Value chain = ir::pick(solve_unit(ir::transposed(stretches), /*lower=*/true, start), is_first.rank(), 0);
  const Value left = kept_where(ir::equal(seen, spread_over(seen, zeros)), chain);

  const Value row = ir::reduce(Monoid::Sum, {ir::transposed(scaled(by_row(left), y))}, 1)[0];
  return ir::select(spread_over(y, ir::cast(zeros, boolean)), kept_where(by_row(is_first), by_column(row)), y);
}

}  // namespace

Value cofactors(const Value& a) {
  const Values factors = ir::linalg({.kind = Kind::Lu}, {a});
  const Value& lu = factors[0];
  const Value& rows = factors[1];
  std::vector<AxisMap> diagonal = ir::identity_axes(rows.rank());
  diagonal.push_back(diagonal.back());
  const Value pivots = ir::view(lu, diagonal, rows.shape());
  const Value is_zero = ir::equal(pivots, ir::like(pivots, 0));
  const Value d = ir::select(is_zero, ir::like(pivots, 1), pivots);
  const Value v = with_rows_divided(lu, d);

  const Value p = ir::cast(ir::equal(by_row(rows), ir::positions(a.shape(), a.rank() - 1)), a.dtype());
  const Value weights = products_of_the_others(d) * spread_over(d, ir::cast(factors[2], a.dtype()));
  const Value y = scaled(solve_unit(lu, /*lower=*/true, p), by_row(weights));
  return ir::transposed(solve_unit(v, /*lower=*/false, allow_for_zeros(y, v, is_zero)));
}

}  // namespace abreast::autodiff
