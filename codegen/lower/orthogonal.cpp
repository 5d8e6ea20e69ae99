// Householder reflections, and QR by them.
#include "codegen/lower/linalg.h"
#include "cost/model.h"

namespace abreast::codegen {

using ir::Core;
using ir::Monoid;

Reflector make_reflector(Group& group, Tile& a, const Size& row, const Size& column, double negligible) {
  Builder& b = group.builder();
  const Id zero = b.constant(a.dtype, 0);
  const Size count = a.shape[0] - row - 1;
  const auto below = [&](const Size& k) { return group.get(a, {row + 1 + k, column}); };
  const Id head = group.get(a, {row, column});
  const Id largest_below = reduce(group, Monoid::Max, a.dtype, count, [&](const Size& k) { return b.abs(below(k)); });
  const Id is_done = b.apply(Core::LessEqual, {largest_below, b.constant(a.dtype, negligible)});
  // Scaling keeps the squares from overflowing.
  const Id largest = b.apply(Core::Max, {largest_below, b.abs(head)});
  const auto square = [&](Id x) { return b.mul(b.div(x, largest), b.div(x, largest)); };
  const Id squares = reduce(group, Monoid::Sum, a.dtype, count, [&](const Size& k) { return square(below(k)); });
  const Id norm = b.mul(largest, b.apply(Core::Sqrt, {b.add(squares, square(head))}));
  const Id diagonal = b.select(is_done, head, b.apply(Core::Neg, {b.apply(Core::CopySign, {norm, head})}));
  const Id divisor = b.select(is_done, b.constant(a.dtype, 1), b.sub(head, diagonal));

  group.barrier();
  group.for_each({count}, [&](const Index& k) { group.set(a, {row + 1 + k[0], column}, b.div(below(k[0]), divisor)); });
  group.on_first_lane([&] { group.set(a, {row, column}, diagonal); });
  group.barrier();
  return {row, column, b.select(is_done, zero, b.div(b.sub(diagonal, head), diagonal))};
}

void reflect(Group& group, const Tile& vectors, const Reflector& reflector, Tile& x, const Size& first) {
  Builder& b = group.builder();
  const Size& row = reflector.row;
  const Size count = x.shape[0] - row - 1;
  const auto reflect_column = [&](const Index& column) {
    const Size j = first + column[0];
    const Id below = reduce(group, Monoid::Sum, x.dtype, count, [&](const Size& k) {
      return b.mul(group.get(vectors, {row + 1 + k, reflector.column}), group.get(x, {row + 1 + k, j}));
    });
    const Id amount = b.mul(reflector.weight, b.add(below, group.get(x, {row, j})));
    group.set(x, {row, j}, b.sub(group.get(x, {row, j}), amount));
    group.repeat(count, [&](const Size& k) {
      const Size i = row + 1 + k;
      group.set(x, {i, j}, b.sub(group.get(x, {i, j}), b.mul(amount, group.get(vectors, {i, reflector.column}))));
    });
  };
  group.for_each({x.shape[1] - first}, reflect_column, cost::never_unrolled);
  group.barrier();
}

std::vector<Tile> factor_qr(Group& group, const MatrixSource& source, bool with_q) {
  Builder& b = group.builder();
  const Size rows = source.shape[0];
  const Size columns = source.shape[1];
  const Size rank = ir::min(rows, columns);
  Workspace workspace(group, {source.shape});
  Tile a = workspace.copy(source);
  Tile q = with_q ? workspace.identity(a.dtype, {rows, rank}) : Tile{a.dtype, {}, {b.constant(a.dtype, 0)}};
  Tile weights = workspace.allocate(a.dtype, {rank});

  workspace.run([&] {
    group.repeat(rank, [&](const Size& c) {
      const Reflector reflector = make_reflector(group, a, c, c);
      group.on_first_lane([&] { group.set(weights, {c}, reflector.weight); });
      reflect(group, a, reflector, a, c + 1);
    });
    if (!with_q) return;
    group.repeat(rank, [&](const Size& k) {
      const Size c = rank - 1 - k;
      reflect(group, a, {c, c, group.get(weights, {c})}, q, c);
    });
  });
  const auto upper_triangle = [&](const Index& at) {
    return b.select(b.is_less(at[1], at[0]), b.constant(a.dtype, 0), group.get(a, at));
  };
  return {q, workspace.copy({a.dtype, {rank, columns}, upper_triangle})};
}

}  // namespace abreast::codegen
