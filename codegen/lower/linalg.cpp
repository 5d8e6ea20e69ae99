#include "codegen/lower/linalg.h"

#include <algorithm>

#include "codegen/lower/fold.h"
#include "cost/model.h"

namespace abreast::codegen {

Workspace::Workspace(Group& group, const std::vector<Shape>& largest_shapes) : group_(group) {
  for (const Shape& shape : largest_shapes) in_registers_ = in_registers_ && group.fits_registers(shape);
}

Tile Workspace::allocate(DType dtype, const Shape& shape) {
  return in_registers_ ? group_.in_registers(dtype, shape) : group_.in_memory(dtype, shape, shape.size() > 1);
}

Tile Workspace::copy(const MatrixSource& source) {
  Tile tile = allocate(source.dtype, source.shape);
  group_.fill(tile, source.element, source.cost);
  return tile;
}

void Workspace::run(const Builder::Action& algorithm) {
  if (in_registers_) {
    group_.unrolled(algorithm);
  } else {
    algorithm();
  }
}

Size find_largest(Group& group, const Size& first, const Size& count, const std::function<Id(const Size&)>& entry) {
  Builder& b = group.builder();
  if (count == Size(1)) return first;
  Id best = b.abs(entry(first));
  Id place = b.cast(b.integer(first), i32);
  if (group.is_unrolling()) {
    // Known positions need no test for ties, which would double the work.
    group.repeat(count - 1, [&](const Size& k) {
      const Id candidate = b.abs(entry(first + k + 1));
      const Id beats = b.apply(ir::Core::Less, {best, candidate});
      best = b.select(beats, candidate, best);
      place = b.select(beats, b.cast(b.integer(first + k + 1), i32), place);
    });
  } else {
    const auto terms = [&](const Size& k) {
      return std::vector<Tuple>{{b.abs(entry(first + k)), b.integer(first + k)}};
    };
    place = fold(group, {count, {{ir::Monoid::ArgMax, {b.type(best), i64}}}, terms, cost::never_unrolled})[0][1];
  }
  return b.position(place, first, first + count - 1);
}

namespace {

using Kind = ir::op::Linalg::Kind;

std::vector<Tile> run_algorithm(Group& group, const ir::op::Linalg& op, const std::vector<MatrixSource>& operands) {
  const MatrixSource& a = operands[0];
  switch (op.kind) {
    case Kind::Inverse: {
      const std::optional<std::int64_t> order = a.shape[0].constant();
      const bool by_rows = !group.fits_registers(a.shape) && order &&
                           cost::holds_a_row_a_lane(group.builder().target(), a.dtype, *order, group.lanes());
      return {by_rows ? invert_by_rows(group, a) : invert(group, a)};
    }
    case Kind::Lu: return factor_lu(group, a);
    case Kind::Cholesky: return {factor_cholesky(group, a)};
    case Kind::SolveTriangular: return {solve_triangular(group, op, a, operands[1])};
    case Kind::Qr: return factor_qr(group, a);
    case Kind::Eigh: return diagonalise(group, a);
    default: ir::bug("linear algebra that the passes should have lowered");
  }
}

/// Every lane does all of it, in registers, which is quicker than lanes that wait for each other at every column.
std::vector<Tile> run_in_every_lane(Group& group, const ir::op::Linalg& op, const std::vector<MatrixSource>& operands) {
  std::vector<Tile> results;
  group.with_register_limit(cost::register_tile, [&] { results = run_algorithm(group, op, operands); });
  for (Tile& result : results) {
    if (group.fits_registers(result.shape)) continue;
    Tile stored = group.in_memory(result.dtype, result.shape);
    group.with_register_limit(
        cost::register_tile, [&] { group.fill(stored, [&](const Index& index) { return group.get(result, index); }); });
    result = stored;
  }
  return results;
}

Tile solve_a_column_a_lane(Group& group, const ir::op::Linalg& op, const MatrixSource& triangle,
                           const MatrixSource& right) {
  const Size& n = right.shape[0];
  Tile x = group.in_memory(right.dtype, right.shape);
  const auto solve_column = [&](const Index& j) {
    const MatrixSource column = {right.dtype, {n, 1}, [&](const Index& at) { return right.element({at[0], j[0]}); }};
    const Tile solved = solve_triangular(group, op, triangle, column);
    Group::unroll({n}, [&](const Index& i) { group.set(x, {i[0], j[0]}, group.get(solved, {i[0], 0})); });
  };
  group.barrier();
  group.with_register_limit(n.offset() * n.offset(),
                            [&] { group.for_each({right.shape[1]}, solve_column, cost::never_unrolled); });
  group.barrier();
  return x;
}

}  // namespace

std::vector<Tile> lower_linalg(Group& group, const ir::op::Linalg& op, const std::vector<MatrixSource>& operands) {
  const MatrixSource& a = operands[0];
  const auto order = static_cast<std::int64_t>(group.builder().facts().magnitude(a.shape[1]));
  group.profile().largest_matrix_order = std::max(group.profile().largest_matrix_order, order);
  if (op.kind == Kind::Inverse) group.profile().inverts = true;
  const auto fits = [&](const MatrixSource& operand) { return group.fits_registers(operand.shape); };
  if (group.lanes() == 1 || !constant_shape(a.shape) || std::ranges::all_of(operands, fits))
    return run_algorithm(group, op, operands);

  if (op.kind == Kind::SolveTriangular && operands[1].shape[1] != Size(1)) {
    if (cost::solves_a_column_a_lane(order)) return {solve_a_column_a_lane(group, op, a, operands[1])};
  } else if (cost::factors_in_every_lane(ir::product(a.shape).offset(), a.cost)) {
    return run_in_every_lane(group, op, operands);
  }
  return run_algorithm(group, op, operands);
}

}  // namespace abreast::codegen
