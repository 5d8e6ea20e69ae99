#include "codegen/lower/linalg.h"

#include <algorithm>

#include "codegen/lower/fold.h"
#include "codegen/lower/room.h"
#include "codegen/lower/spectra.h"
#include "cost/model.h"
#include "cost/solves.h"

namespace abreast::codegen {

Workspace::Workspace(Group& group, const std::vector<Shape>& largest_shapes) : group_(group) {
  for (const Shape& shape : largest_shapes) in_registers_ = in_registers_ && group.fits_registers(shape);
}

Tile Workspace::allocate(DType dtype, const Shape& shape) {
  if (in_registers_) return group_.in_registers(dtype, shape);
  // A GPU's shared memory holds only tiles of constant size.
  Builder& b = group_.builder();
  Shape room = shape;
  for (Size& extent : room) {
    if (!b.target().is_gpu() || group_.lanes() == 1) break;
    if (const std::int64_t most = room_for(b.facts(), extent); b.facts().at_most(extent, most)) extent = most;
  }
  const std::int64_t bytes = (ir::product(room) * ir::byte_width(dtype)).constant().value_or(INT64_MAX);
  Tile tile = group_.in_memory(dtype, bytes <= cost::shared_budget(b.target()) ? room : shape, shape.size() > 1);
  tile.shape = shape;
  return tile;
}

Tile Workspace::copy(const MatrixSource& source) {
  Tile tile = allocate(source.dtype, source.shape);
  group_.fill(tile, source.element, source.cost);
  return tile;
}

Tile Workspace::identity(DType dtype, const Shape& shape) {
  Builder& b = group_.builder();
  return copy({dtype, shape, [&](const Index& at) { return b.cast(b.is_equal(at[0], at[1]), dtype); }});
}

void Workspace::run(const Builder::Action& algorithm) {
  if (in_registers_) {
    group_.unrolled(algorithm);
  } else {
    algorithm();
  }
}

Id reduce(Group& group, ir::Monoid monoid, DType dtype, const Size& extent,
          const std::function<Id(const Size&)>& term) {
  const auto terms = [&](const Size& k) { return std::vector<Tuple>{{term(k)}}; };
  return fold(group, {extent, {{monoid, {dtype}}}, terms, cost::never_unrolled, true})[0][0];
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

Tile substitute(Group& group, const ir::op::Linalg& op, const MatrixSource& triangle, const MatrixSource& right) {
  if (group.fits_registers(triangle.shape) && group.fits_registers(right.shape))
    return solve_triangular(group, op, triangle, right);
  SizeFacts& facts = group.builder().facts();
  switch (cost::substitution(group.builder().target(), facts.magnitude(right.shape[0]), facts.magnitude(right.shape[1]),
                             constant_shape(right.shape).has_value(), group.lanes())) {
    case cost::Substitution::ByRows: return solve_triangular_by_rows(group, op, triangle, right);
    case cost::Substitution::ByColumns: return solve_triangular_by_columns(group, op, triangle, right);
    case cost::Substitution::Together: break;
  }
  return solve_triangular(group, op, triangle, right);
}

std::vector<Tile> run_algorithm(Group& group, const ir::op::Linalg& op, const std::vector<MatrixSource>& operands,
                                const std::vector<bool>& wanted) {
  const MatrixSource& a = operands[0];
  const std::optional<std::int64_t> order = a.shape[0].constant();
  const bool by_rows = !group.fits_registers(a.shape) && order &&
                       cost::holds_a_row_a_lane(group.builder().target(), a.dtype, *order, group.lanes());
  switch (op.kind) {
    case Kind::Inverse: return {by_rows ? invert_by_rows(group, a) : invert(group, a)};
    case Kind::Lu: return by_rows ? factor_lu_by_rows(group, a) : factor_lu(group, a);
    case Kind::Cholesky: return {factor_cholesky(group, a)};
    case Kind::SolveTriangular: return {substitute(group, op, a, operands[1])};
    case Kind::Qr: return factor_qr(group, a, wanted[0]);
    case Kind::Eigh: return diagonalise(group, a, wanted.size() > 1);
    case Kind::Svd: return factor_svd(group, a, wanted.size() > 1);
    default: ir::bug("linear algebra that the passes should have lowered");
  }
}

/// Every lane does all of it, in registers, which is quicker than lanes that wait for each other at every column.
std::vector<Tile> run_in_every_lane(Group& group, const ir::op::Linalg& op, const std::vector<MatrixSource>& operands,
                                    const std::vector<bool>& wanted) {
  std::vector<Tile> results;
  group.with_register_limit(cost::register_tile, [&] { results = run_algorithm(group, op, operands, wanted); });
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

std::vector<Tile> lower_linalg(Group& group, const ir::op::Linalg& op, const std::vector<MatrixSource>& operands,
                               const std::vector<bool>& wanted) {
  const MatrixSource& a = operands[0];
  const auto order = static_cast<std::int64_t>(group.builder().facts().magnitude(a.shape[1]));
  group.profile().largest_matrix_order = std::max(group.profile().largest_matrix_order, order);
  const auto fits = [&](const MatrixSource& operand) { return group.fits_registers(operand.shape); };
  if (group.lanes() == 1 || !constant_shape(a.shape) || std::ranges::all_of(operands, fits))
    return run_algorithm(group, op, operands, wanted);

  if (op.kind == Kind::SolveTriangular && operands[1].shape[1] != Size(1)) {
    if (cost::solves_a_column_a_lane(order)) return {solve_a_column_a_lane(group, op, a, operands[1])};
  } else if (cost::factors_in_every_lane(ir::product(a.shape).offset(), a.cost)) {
    return run_in_every_lane(group, op, operands, wanted);
  }
  return run_algorithm(group, op, operands, wanted);
}

}  // namespace abreast::codegen
