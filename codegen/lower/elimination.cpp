// Inversion, LU, Cholesky and triangular solves: each eliminates one column at a time, in place.
#include "codegen/lower/divisor.h"
#include "codegen/lower/linalg.h"

namespace abreast::codegen {
namespace {

using ir::Core;

/// A condition that holds once any step has met it.
class Flag {
 public:
  explicit Flag(Builder& b) : b_(b), variable_(b.variable(b.constant(boolean, 0))) {}
  void raise_if(Id condition) { b_.assign(variable_, b_.either(b_.read(variable_), condition)); }
  Id raised() { return b_.read(variable_); }

 private:
  Builder& b_;
  Id variable_;
};

Id is_zero(Builder& b, Id x) { return b.apply(Core::Equal, {x, b.constant(b.type(x), 0)}); }

/// x -= left * right
void subtract_product(Group& group, Tile& x, const Index& index, Id left, Id right) {
  Builder& b = group.builder();
  group.set(x, index, b.sub(group.get(x, index), b.mul(left, right)));
}

void exchange(Group& group, Tile& tile, const Index& here, const Index& there) {
  const Id from_here = group.get(tile, here);
  const Id from_there = group.get(tile, there);
  group.set(tile, there, from_here);
  group.set(tile, here, from_there);
}

/// Brings the largest entry of column c, from row c down, to row c, and gives the row that it came from.
Size pivot(Group& group, Tile& a, const Size& c) {
  const Size n = a.shape[0];
  const Size row = find_largest(group, c, n - c, [&](const Size& i) { return group.get(a, {i, c}); });
  group.barrier();
  group.for_each({n}, [&](const Index& j) { exchange(group, a, {c, j[0]}, {row, j[0]}); });
  group.barrier();
  return row;
}

/// Reads one element on all lanes, before any lane goes on to change it.
Id read_together(Group& group, const Tile& tile, const Index& index) {
  const Id value = group.get(tile, index);
  group.barrier();
  return value;
}

}  // namespace

// Gauss-Jordan. Each column, once eliminated, holds a column of the inverse, so the row exchanges come back at the end
// as column exchanges.
Tile invert(Group& group, const MatrixSource& source) {
  Builder& b = group.builder();
  const Size n = source.shape[0];
  Workspace workspace(group, {source.shape});
  Tile a = workspace.copy(source);
  Tile column = workspace.allocate(a.dtype, {n});
  Tile pivots = workspace.allocate(i32, {n});
  Flag singular(b);
  const Id zero = b.constant(a.dtype, 0);
  const Id one = b.constant(a.dtype, 1);

  workspace.run([&] {
    group.repeat(n, [&](const Size& c) {
      const Size row = pivot(group, a, c);
      const Id diagonal = read_together(group, a, {c, c});
      singular.raise_if(is_zero(b, diagonal));
      group.on_first_lane([&] { group.set(pivots, {c}, b.cast(b.integer(row), i32)); });
      group.for_each({n}, [&](const Index& i) {
        group.set(column, i, group.get(a, {i[0], c}));
        group.set(a, {i[0], c}, b.select(b.is_equal(i[0], c), one, zero));
      });
      group.barrier();
      const Id scale = b.div(one, diagonal);
      group.for_each({n}, [&](const Index& j) { group.set(a, {c, j[0]}, b.mul(group.get(a, {c, j[0]}), scale)); });
      group.barrier();
      const auto eliminate = [&](const Size& first, const Size& rows) {
        group.for_each({rows, n}, [&](const Index& at) {
          const Size i = first + at[0];
          subtract_product(group, a, {i, at[1]}, group.get(column, {i}), group.get(a, {c, at[1]}));
        });
      };
      eliminate(0, c);
      eliminate(c + 1, n - c - 1);
      group.barrier();
    });
    group.repeat(n - 1, [&](const Size& k) {
      const Size c = n - 2 - k;
      const Size other = b.position(group.get(pivots, {c}), c, n - 1);
      group.for_each({n}, [&](const Index& i) { exchange(group, a, {i[0], c}, {i[0], other}); });
      group.barrier();
    });
  });
  a.failed = singular.raised();
  return a;
}

std::vector<Tile> factor_lu(Group& group, const MatrixSource& source) {
  Builder& b = group.builder();
  const Size n = source.shape[0];
  Workspace workspace(group, {source.shape});
  Tile a = workspace.copy(source);
  Tile rows = workspace.copy({i64, {n}, [&](const Index& i) { return b.integer(i[0]); }});
  const Id one = b.constant(a.dtype, 1);
  const Id sign = b.variable(one);

  workspace.run([&] {
    group.repeat(n - 1, [&](const Size& c) {
      const Size row = pivot(group, a, c);
      group.on_first_lane([&] { exchange(group, rows, {c}, {row}); });
      b.assign(sign, b.select(b.is_equal(row, c), b.read(sign), b.apply(Core::Neg, {b.read(sign)})));
      const Id diagonal = group.get(a, {c, c});
      const Divisor divisor(b, b.select(is_zero(b, diagonal), one, diagonal));
      const Size below = n - c - 1;
      group.for_each({below}, [&](const Index& i) {
        const Index at = {c + 1 + i[0], c};
        group.set(a, at, divisor.divide(group.get(a, at)));
      });
      group.barrier();
      group.for_each({below, below}, [&](const Index& at) {
        const Size i = c + 1 + at[0];
        const Size j = c + 1 + at[1];
        subtract_product(group, a, {i, j}, group.get(a, {i, c}), group.get(a, {c, j}));
      });
      group.barrier();
    });
  });
  return {a, rows, {a.dtype, {}, {b.read(sign)}}};
}

// Column c is finished from the columns before it, a row to a lane.
Tile factor_cholesky(Group& group, const MatrixSource& source) {
  Builder& b = group.builder();
  const Size n = source.shape[0];
  const Id zero = b.constant(source.dtype, 0);
  const auto lower_triangle = [&](const Index& at) {
    const Id is_above = b.is_less(at[0], at[1]);
    if (source.cost <= cost::recompute) return b.select(is_above, zero, source.element(at));
    return b.choose(is_above, source.dtype, [&] { return zero; }, [&] { return source.element(at); });
  };
  Workspace workspace(group, {source.shape});
  Tile a = workspace.copy({source.dtype, source.shape, lower_triangle, source.cost});
  Flag indefinite(b);

  workspace.run([&] {
    group.repeat(n, [&](const Size& c) {
      group.for_each({n - c}, [&](const Index& below) {
        const Size i = c + below[0];
        const Id rest = b.variable(group.get(a, {i, c}));
        group.repeat(c, [&](const Size& k) {
          b.assign(rest, b.sub(b.read(rest), b.mul(group.get(a, {i, k}), group.get(a, {c, k}))));
        });
        group.set(a, {i, c}, b.read(rest));
      });
      group.barrier();
      const Id square = read_together(group, a, {c, c});
      indefinite.raise_if(b.negate(b.apply(Core::Less, {zero, square})));
      const Id root = b.apply(Core::Sqrt, {square});
      const Id scale = b.div(b.constant(a.dtype, 1), root);
      group.for_each({n - c}, [&](const Index& below) {
        const Index at = {c + below[0], c};
        group.set(a, at, b.select(b.is_equal(below[0], 0), root, b.mul(group.get(a, at), scale)));
      });
      group.barrier();
    });
  });
  a.failed = indefinite.raised();
  return a;
}

Tile solve_triangular(Group& group, const ir::op::Linalg& op, const MatrixSource& triangle, const MatrixSource& right) {
  Builder& b = group.builder();
  const Size n = triangle.shape[0];
  const Size columns = right.shape[1];
  Workspace workspace(group, {triangle.shape, right.shape});
  Tile x = workspace.copy(right);
  Flag singular(b);
  const auto in_order = [&](const Size& k) { return op.lower ? k : n - 1 - k; };

  workspace.run([&] {
    group.repeat(n, [&](const Size& k) {
      const Size c = in_order(k);
      if (!op.unit) {
        const Id diagonal = triangle.element({c, c});
        singular.raise_if(is_zero(b, diagonal));
        const auto divided = [&](Id value) {
          return columns == Size(1) ? b.div(value, diagonal) : Divisor(b, diagonal).divide(value);
        };
        group.for_each({columns}, [&](const Index& j) { group.set(x, {c, j[0]}, divided(group.get(x, {c, j[0]}))); });
        group.barrier();
      }
      group.for_each({n - k - 1, columns}, [&](const Index& at) {
        const Size i = in_order(k + 1 + at[0]);
        subtract_product(group, x, {i, at[1]}, triangle.element({i, c}), group.get(x, {c, at[1]}));
      });
      group.barrier();
    });
  });
  x.failed = singular.raised();
  return x;
}

}  // namespace abreast::codegen
