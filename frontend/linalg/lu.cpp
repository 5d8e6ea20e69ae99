// The LU decomposition, in SciPy's forms.
#include "abreast/elementwise.h"
#include "abreast/linalg.h"
#include "abreast/matrices.h"
#include "abreast/reductions.h"
#include "abreast/scan.h"
#include "abreast/shapes.h"
#include "frontend/linalg/systems.h"
#include "frontend/ops/size_choice.h"

namespace abreast {

using namespace frontend;
using ir::Value;
using Exprs = std::vector<Expr>;

namespace {

/// Both triangles in one matrix, and the rows of a that it is the factors of.
ir::Values factor_square(const Value& a) {
  const ir::Values factors = ir::linalg({.kind = ir::op::Linalg::Kind::Lu}, {a});
  return {factors[0], factors[1]};
}

/// The first columns decide the pivots, and the others follow.
ir::Values factor_wide(const Value& a) {
  const int last = a.rank() - 1;
  const Value whole = Demand::at_most(rows_of(a), columns_of(a), {"lu", "the matrix is not wide"}).on(a);
  const ir::Values factors = factor_square(ir::slice(whole, last, 0, rows_of(a)));
  const Value rest =
      ir::gather_in_batch(ir::slice(whole, last, rows_of(a), ir::max(columns_of(a) - rows_of(a), 0)), factors[1]);
  const Value solved = triangular_solve(factors[0], rest, /*lower=*/true, /*unit=*/true);
  return {with_known_length(ir::concat({factors[0], solved}, last), -1, columns_of(a)), factors[1]};
}

/// 0, 1, 2, ... along the last axis of this shape.
Expr places_in(const ir::Shape& shape) { return wrap(ir::positions(shape, static_cast<int>(shape.size()) - 1)); }

/// Each place, after rows a and b have changed theirs.
Expr after_swap(const Expr& places, const Expr& a, const Expr& b) {
  return where(places == a, b, where(places == b, a, places));
}

/// A column at a time, since any of the rows may hold a pivot.
ir::Values factor_tall(const Value& a) {
  const Expr rows = places_in({a.shape().begin(), a.shape().end() - 1});
  const Expr columns = places_in({columns_of(a)});
  const auto eliminate = [&](const Expr& k, const Expr& before, const Expr& origins) {
    const Expr pivot_row = argmax(where(rows < k, -1, abs(take(before, k, -1))), -1, /*keepdims=*/true);
    const Value order = unwrap(after_swap(rows, k, pivot_row));
    const Expr x = wrap(ir::gather_in_batch(unwrap(before), order));
    const Expr top = slice(x, -2, k, 1);
    const Expr pivot = slice(top, -1, k, 1);
    const Expr multipliers = slice(x, -1, k, 1) / where(pivot == 0, 1, pivot);
    const Expr eliminated = where(columns < k, x, where(columns == k, multipliers, x - multipliers * top));
    return Exprs{where(expand_dims(rows > k, -1), eliminated, x), wrap(ir::gather_in_batch(unwrap(origins), order))};
  };
  return unwrap(foldl(eliminate, {.sequences = {columns}, .outputs_info = {wrap(a), rows}, .name = "lu"}));
}

/// LAPACK's pivots: where the row that belongs at k lies, once the rows before it are in place.
Expr swaps_from(const Value& origins) {
  const Expr turns = places_in({origins.shape().back()});
  const auto step = [&](const Expr& k, const Expr& places) {
    return where(turns > k && places == k, slice(places, -1, k, 1), places);
  };
  return foldl(step, {.sequences = {turns}, .outputs_info = {wrap(origins)}, .name = "pivots"});
}

/// Where each row goes under the swaps, or taking them backwards, where each comes from.
Expr follow_swaps(const Value& swaps, bool backwards) {
  const auto step = [](const Expr& k, const Expr& other, const Expr& places) {
    return after_swap(places, k, other.ndim() == 0 ? other : expand_dims(other, -1));
  };
  return foldl(step, {.sequences = {places_in({swaps.shape().back()}), moveaxis(wrap(swaps), -1, 0)},
                      .outputs_info = {places_in(swaps.shape())},
                      .go_backwards = backwards,
                      .name = "pivots"});
}

}  // namespace

Lu lu(const Expr& a) {
  const Value x = in_floats(matrices_of("lu", a));
  const ir::Values factors =
      rows_of(x) == columns_of(x)
          ? factor_square(x)
          : choose_by_size(columns_of(x), rows_of(x), [&] { return factor_tall(x); }, [&] { return factor_wide(x); });
  const ir::Size inner = ir::min(rows_of(x), columns_of(x));
  const Value left = ir::slice(factors[0], x.rank() - 1, 0, inner);
  const Expr rows = expand_dims(places_in({rows_of(x)}), -1);
  return {cast(rows == expand_dims(wrap(factors[1]), -2), x.dtype()), tril(wrap(left), -1) + wrap(identity_like(left)),
          triu(wrap(ir::slice(factors[0], x.rank() - 2, 0, inner)))};
}

std::pair<Expr, Expr> lu_factor(const Expr& a) {
  const ir::Values factors = factor_square(in_floats(squares_of("lu_factor", a)));
  return {wrap(factors[0]), swaps_from(factors[1])};
}

Expr lu_solve(const std::pair<Expr, Expr>& factors, const Expr& b, bool trans) {
  constexpr std::string_view op = "lu_solve";
  const System system(op, squares_of(op, factors.first), b);
  Operand pivots(op, factors.second, "the pivots");
  expect_rank_at_least(op, pivots, 1);
  const ir::Size& order = rows_of(system.a);
  const Message message(op, "{} have shape {}, but the matrix is of order {}", pivots.label, pivots.shape(), order);
  const Value swaps =
      ir::checked_index(with_length(integers_of(op, pivots), -1, order, message), order, 1,
                        {ir::Failure::Kind::Index, "lu_solve: pivot {} is out of range for the matrix"});
  pivots.value = unwrap(follow_swaps(swaps, /*backwards=*/!trans));
  const Value rows = broadcast_into(op, pivots, {system.a.shape().begin(), system.a.shape().end() - 1}, "the rows");
  if (trans) {
    const Value flipped = ir::transposed(system.a);
    const Value halfway = triangular_solve(flipped, system.b, /*lower=*/true);
    return system.solution(
        ir::gather_in_batch(triangular_solve(flipped, halfway, /*lower=*/false, /*unit=*/true), rows));
  }
  const Value halfway = triangular_solve(system.a, ir::gather_in_batch(system.b, rows), /*lower=*/true, /*unit=*/true);
  return system.solution(triangular_solve(system.a, halfway, /*lower=*/false));
}

}  // namespace abreast
