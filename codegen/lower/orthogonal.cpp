// QR by Householder reflections, and symmetric eigenproblems by Jacobi rotations.
#include "codegen/lower/fold.h"
#include "codegen/lower/linalg.h"
#include "cost/model.h"

namespace abreast::codegen {
namespace {

using ir::Core;
using ir::Monoid;

/// Jacobi converges quadratically, within about ten sweeps; only a NaN reaches this.
constexpr std::int64_t most_sweeps = 40;

Id reduce(Group& group, Monoid monoid, DType dtype, const Size& extent, const std::function<Id(const Size&)>& term) {
  const auto terms = [&](const Size& k) { return std::vector<Tuple>{{term(k)}}; };
  return fold(group, {extent, {{monoid, {dtype}}}, terms, cost::never_unrolled, true})[0][0];
}

Tile identity(Group& group, Workspace& workspace, DType dtype, const Shape& shape) {
  Builder& b = group.builder();
  return workspace.copy({dtype, shape, [&](const Index& at) { return b.cast(b.is_equal(at[0], at[1]), dtype); }});
}

/// Turns column c into R's entry and, below it, the reflector's vector less its leading 1. Gives its weight.
Id make_reflector(Group& group, Tile& a, const Size& c) {
  Builder& b = group.builder();
  const Id zero = b.constant(a.dtype, 0);
  const Size count = a.shape[0] - c - 1;
  const auto below = [&](const Size& k) { return group.get(a, {c + 1 + k, c}); };
  const Id head = group.get(a, {c, c});
  const Id largest_below = reduce(group, Monoid::Max, a.dtype, count, [&](const Size& k) { return b.abs(below(k)); });
  const Id is_done = b.apply(Core::LessEqual, {largest_below, zero});
  // Scaling keeps the squares from overflowing.
  const Id largest = b.apply(Core::Max, {largest_below, b.abs(head)});
  const auto square = [&](Id x) { return b.mul(b.div(x, largest), b.div(x, largest)); };
  const Id squares = reduce(group, Monoid::Sum, a.dtype, count, [&](const Size& k) { return square(below(k)); });
  const Id norm = b.mul(largest, b.apply(Core::Sqrt, {b.add(squares, square(head))}));
  const Id diagonal = b.select(is_done, head, b.apply(Core::Neg, {b.apply(Core::CopySign, {norm, head})}));
  const Id divisor = b.select(is_done, b.constant(a.dtype, 1), b.sub(head, diagonal));

  group.barrier();
  group.for_each({count}, [&](const Index& k) { group.set(a, {c + 1 + k[0], c}, b.div(below(k[0]), divisor)); });
  group.on_first_lane([&] { group.set(a, {c, c}, diagonal); });
  group.barrier();
  return b.select(is_done, zero, b.div(b.sub(diagonal, head), diagonal));
}

/// Applies the reflector in column c of `vectors` to the columns of x from `first` on.
void reflect(Group& group, const Tile& vectors, const Size& c, Id weight, Tile& x, const Size& first) {
  Builder& b = group.builder();
  const Size count = x.shape[0] - c - 1;
  const auto reflect_column = [&](const Index& column) {
    const Size j = first + column[0];
    const Id below = reduce(group, Monoid::Sum, x.dtype, count, [&](const Size& k) {
      return b.mul(group.get(vectors, {c + 1 + k, c}), group.get(x, {c + 1 + k, j}));
    });
    const Id amount = b.mul(weight, b.add(below, group.get(x, {c, j})));
    group.set(x, {c, j}, b.sub(group.get(x, {c, j}), amount));
    group.repeat(count, [&](const Size& k) {
      const Size i = c + 1 + k;
      group.set(x, {i, j}, b.sub(group.get(x, {i, j}), b.mul(amount, group.get(vectors, {i, c}))));
    });
  };
  group.for_each({x.shape[1] - first}, reflect_column, cost::never_unrolled);
  group.barrier();
}

/// Rotates away a[p][q], and says whether it was large enough to matter.
Id rotate(Group& group, Tile& a, Tile& vectors, const Size& p, const Size& q) {
  Builder& b = group.builder();
  const auto number = [&](double value) { return b.constant(a.dtype, value); };
  const auto root = [&](Id x) { return b.apply(Core::Sqrt, {x}); };
  const Id pp = group.get(a, {p, p});
  const Id qq = group.get(a, {q, q});
  const Id pq = group.get(a, {p, q});
  group.barrier();
  const Id negligible = b.mul(b.mul(root(b.abs(pp)), root(b.abs(qq))), number(a.dtype == f32 ? 0x1p-25 : 0x1p-54));
  const Id is_small = b.apply(Core::LessEqual, {b.abs(pq), negligible});
  const Id cotangent = b.div(b.sub(qq, pp), b.add(pq, pq));
  const Id hypotenuse = root(b.add(b.mul(cotangent, cotangent), number(1)));
  const Id tangent = b.select(
      is_small, number(0), b.div(b.apply(Core::CopySign, {number(1), cotangent}), b.add(b.abs(cotangent), hypotenuse)));
  const Id cosine = b.div(number(1), root(b.add(b.mul(tangent, tangent), number(1))));
  const Id sine = b.mul(tangent, cosine);

  // Written as corrections, small rotations round far less (Rutishauser).
  const Id half_tangent = b.div(sine, b.add(cosine, number(1)));
  const auto turn = [&](Tile& tile, const Index& first, const Index& second) {
    const Id x = group.get(tile, first);
    const Id y = group.get(tile, second);
    group.set(tile, first, b.sub(x, b.mul(sine, b.add(y, b.mul(half_tangent, x)))));
    group.set(tile, second, b.add(y, b.mul(sine, b.sub(x, b.mul(half_tangent, y)))));
  };
  group.for_each({a.shape[0]}, [&](const Index& k) {
    turn(a, {k[0], p}, {k[0], q});
    turn(vectors, {k[0], p}, {k[0], q});
  });
  group.barrier();
  group.for_each({a.shape[0]}, [&](const Index& k) { turn(a, {p, k[0]}, {q, k[0]}); });
  group.barrier();
  group.on_first_lane([&] {
    group.set(a, {p, p}, b.sub(pp, b.mul(tangent, pq)));
    group.set(a, {q, q}, b.add(qq, b.mul(tangent, pq)));
    group.set(a, {p, q}, number(0));
    group.set(a, {q, p}, number(0));
  });
  group.barrier();
  return b.negate(is_small);
}

/// Writes each eigenpair at its rank, with the vector's largest entry positive.
void sort_pairs(Group& group, const Tile& a, const Tile& vectors, Tile& values, Tile& sorted) {
  Builder& b = group.builder();
  const Size n = a.shape[0];
  const auto key = [&](const Size& k) {
    const Id value = group.get(a, {k, k});
    return b.select(b.apply(Core::Equal, {value, value}), value, b.constant(ir::Literal::highest(a.dtype)));
  };
  const auto place_pair = [&](const Index& column) {
    const Size& j = column[0];
    const Id rank = reduce(group, Monoid::Sum, i32, n, [&](const Size& k) {
      const Id ties = b.both(b.apply(Core::Equal, {key(k), key(j)}), b.is_less(k, j));
      return b.cast(b.either(b.apply(Core::Less, {key(k), key(j)}), ties), i32);
    });
    const Size place = b.position(rank, 0, n - 1);
    const Size largest = find_largest(group, 0, n, [&](const Size& i) { return group.get(vectors, {i, j}); });
    const Id sign = b.apply(Core::CopySign, {b.constant(a.dtype, 1), group.get(vectors, {largest, j})});
    group.set(values, {place}, group.get(a, {j, j}));
    group.repeat(n, [&](const Size& i) { group.set(sorted, {i, place}, b.mul(sign, group.get(vectors, {i, j}))); });
  };
  group.for_each({n}, place_pair, cost::never_unrolled);
  group.barrier();
}

}  // namespace

std::vector<Tile> factor_qr(Group& group, const MatrixSource& source) {
  Builder& b = group.builder();
  const Size rows = source.shape[0];
  const Size columns = source.shape[1];
  const Size rank = ir::min(rows, columns);
  Workspace workspace(group, {source.shape});
  Tile a = workspace.copy(source);
  Tile q = identity(group, workspace, a.dtype, {rows, rank});
  Tile weights = workspace.allocate(a.dtype, {rank});

  workspace.run([&] {
    group.repeat(rank, [&](const Size& c) {
      const Id weight = make_reflector(group, a, c);
      group.on_first_lane([&] { group.set(weights, {c}, weight); });
      reflect(group, a, c, weight, a, c + 1);
    });
    group.repeat(rank, [&](const Size& k) {
      const Size c = rank - 1 - k;
      reflect(group, a, c, group.get(weights, {c}), q, c);
    });
  });
  const auto upper_triangle = [&](const Index& at) {
    return b.select(b.is_less(at[1], at[0]), b.constant(a.dtype, 0), group.get(a, at));
  };
  return {q, workspace.copy({a.dtype, {rank, columns}, upper_triangle})};
}

std::vector<Tile> diagonalise(Group& group, const MatrixSource& source) {
  Builder& b = group.builder();
  const Size n = source.shape[0];
  const auto mirrored = [&](const Index& at) { return source.element({ir::max(at[0], at[1]), ir::min(at[0], at[1])}); };
  // An unrolled sweep grows with the cube of the order, so it counts as a larger tile.
  Workspace workspace(group, {{n, n, n}});
  Carried matrix(group, workspace.copy({source.dtype, source.shape, mirrored, source.cost}));
  Carried basis(group, identity(group, workspace, source.dtype, source.shape));
  Tile values = workspace.allocate(source.dtype, {n});
  Tile sorted = workspace.allocate(source.dtype, source.shape);
  const Id changed = b.variable(b.constant(boolean, 0));

  workspace.run([&] {
    const auto sweep = [&](const Size&) {
      Tile a = matrix.current();
      Tile vectors = basis.current();
      b.assign(changed, b.constant(boolean, 0));
      group.repeat(n, [&](const Size& q) {
        group.repeat(q, [&](const Size& p) {
          const Id mattered = rotate(group, a, vectors, p, q);
          b.assign(changed, b.either(b.read(changed), mattered));
        });
      });
      if (!matrix.in_memory()) {
        matrix.assign(a);
        basis.assign(vectors);
      }
      b.break_if(b.negate(b.read(changed)));
    };
    b.loop(most_sweeps, sweep, 1);
    sort_pairs(group, matrix.current(), basis.current(), values, sorted);
  });
  return {values, sorted};
}

}  // namespace abreast::codegen
