// Statements that strain the arithmetic of sizes: slices of slices, and integers at the ends of i64.
#include "tests/fuzz/generator.h"

namespace abreast::fuzz {
namespace {

constexpr int slicing_kinds = 8;

/// x along its first axis, no longer than it was unless that was 1.
Expr resliced(const Expr& x, int kind, const Expr& k) {
  switch (kind) {
    case 0: return concatenate({x[Slice(1)], x[Slice({}, 1)]});
    case 1: return concatenate({x[Slice({}, 1)], maximum(x[Slice(2)], x[Slice({}, -2)]), x[Slice(-1)]});
    case 2: return concatenate({x[Slice(k)], x[Slice({}, k)]});
    case 3: return concatenate({x[Slice({}, {}, 2)], x[Slice(1, {}, 2)]});
    case 4: return x[Slice(k)];
    case 5: return x[Slice({}, {}, -1)][Slice({}, -1)];
    case 6: return minimum(x[Slice(1)], x[Slice({}, -1)]);
    default: return roll(x, k, 0);
  }
}

}  // namespace

void Generator::repeated_slicing() {
  const int count = dice_.among({3, 5, 8, 12, 20});
  const int usual = dice_.below(slicing_kinds);
  const int chance_of_another = dice_.among({0, 0, 50});
  const Item x = operand(1);
  const Expr k = positions({}, 3);
  Expr y = x.expr;
  for (int round = 0; round < count; ++round) {
    const int kind = dice_.percent(chance_of_another) ? dice_.below(slicing_kinds) : usual;
    if (keep(mix(statement_, 100 + round))) y = resliced(y, kind, k);
  }
  const Extent length = derived(y.shape(0), 0, std::max<std::int64_t>(x.shape[0].most, 2), !indices_.empty());
  add(y, joined({length}, without(x.shape, 0)));
}

/// An argument, or within a loop perhaps another at each step, which only a kernel sees.
Expr Generator::far_integer() {
  if (indices_.empty() || dice_.percent(25)) return input({}, i64, /*is_extreme=*/true).expr;
  return input({fixed(5)}, i64, /*is_extreme=*/true).expr[indices_.back() % 5];
}

void Generator::far_slice() {
  const Item x = operand(1);
  const int axis = dice_.below(x.rank());
  const Expr start = dice_.percent(80) ? far_integer() : Expr();
  const Expr stop = dice_.percent(80) ? far_integer() : Expr();
  const Expr y = along(x.expr, axis, Slice(start, stop, dice_.among({1, 1, 2, -1, -3})));
  Shape shape = x.shape;
  shape[axis] = derived(y.shape(axis), 0, shape[axis].most, !indices_.empty());
  add(y, shape);
}

void Generator::far_test() {
  const Expr a = far_integer();
  const Expr b = dice_.percent(50) ? far_integer() : Expr(dice_.among<std::int64_t>({INT64_MIN, -1, 0, INT64_MAX}));
  const Expr test = dice_.among({a < b, a == b, a >= b, a + b<0, a * b> a, -a < 0});
  const Item x = operand();
  add(cond(test, x.expr, operand(x.shape, x.dtype())), x.shape);
}

}  // namespace abreast::fuzz
