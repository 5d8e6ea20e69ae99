// Statements for the composites that hold loops, sorts and branches of their own.
#include "tests/fuzz/generator.h"

namespace abreast::fuzz {
namespace {

/// The interpreter takes some thousands of steps for an element of a function that loops.
constexpr std::int64_t most_looped_elements = 12;
constexpr std::int64_t most_sorted_elements = 2000;

}  // namespace

Expr Generator::finite(const Shape& shape, DType type) {
  const Expr x = tame(operand(shape, type));
  return where(isnan(x), 0, x);
}

void Generator::array_routine() {
  const int kind = dice_.below(10);
  const Item x = operand(1);
  const int axis = dice_.below(x.rank());
  const Extent length = x.shape[axis];
  const Expr real = as_float(x.expr);
  if (kind == 0) return add(diff(x.expr, 1, axis, zeros({}, x.dtype())), x.shape);
  if (kind == 1) return add(nan_to_num(real, 1, 2, -2), x.shape);
  if (kind == 2) return add(hypot(real, 2 + finite(x.shape, real.dtype())), x.shape);
  if (kind == 3 || length.least == 0 || most_elements(x.shape) * repeats_ > most_sorted_elements)
    return add((dice_.percent(50) ? cummax : cummin)(x.expr, axis), x.shape);
  if (kind == 4) return add(quantile(real, dice_.among({0.5, 0.25, 1.0}), axis), without(x.shape, axis));
  if (kind == 5) {
    Shape shape = x.shape;
    shape[axis] = fixed(std::min<std::int64_t>(length.least, dice_.among({1, 2, 9})));
    const auto [values, places] = top_k(x.expr, shape[axis].size, axis);
    add(values, shape);
    return add(places, shape);
  }
  if (kind == 6) {
    const Expr bins = positions({length}, 5, /*may_be_negative=*/false);
    add(sum(unique(bins)), {});
    return add(bincount(bins, {.weights = finite({length}, f64), .length = 5}), {fixed(5)});
  }
  if (kind == 9) {
    const Shape taps = {fixed(std::min<std::int64_t>(length.least, dice_.between(1, 4)))};
    const auto filter = dice_.percent(50) ? convolve : correlate;
    return add(filter(finite({length}, real.dtype()), finite(taps, real.dtype()), Overlap::Same), {length});
  }
  const Extent points = fixed(dice_.among({1, 5, 33}));
  const Expr knots = linspace(-1, 1, points.size, true, real.dtype());
  if (kind == 7) return add(searchsorted(knots, real, dice_.among({Side::Left, Side::Right})), x.shape);
  add(interp(real, knots, finite({points}, real.dtype())), x.shape);
}

void Generator::special_function() {
  const int kind = dice_.below(8);
  const Shape shape = any_shape(0, 1);
  if (most_elements(shape) * repeats_ > most_looped_elements) return;
  const DType type = float_type();
  const Expr a = dice_.among({0.5, 2.0, 60.0}) * (2 + finite(shape, type));
  const Expr b = 2.5 + 2 * finite(shape, type);
  switch (kind) {
    case 0: return add(gammainc(a, a * b / 3), shape);
    case 1: return add(gammaincc(a, b), shape);
    case 2: return add(betainc(a, b, b / 5), shape);
    case 3: return add((dice_.percent(50) ? gammaincinv : gammainccinv)(a, b / 5), shape);
    case 4: return add(betaincinv(b, a, 0.25), shape);
    case 5: return add(owens_t(b, a), shape);
    case 6: return add(ive(b, a), shape);
    default: return add(kve(b, a), shape);
  }
}

void Generator::matrix_function() {
  const int kind = dice_.below(10);
  const Extent order = fixed(dice_.among({1, 2, 3, 3, 4, 9}));
  const Extent rows = fixed(order.least + dice_.among({0, 0, 2}));
  if (!affordable({rows, order, order, fixed(8)})) return;
  const Shape batch = dice_.percent(50) ? Shape{} : Shape{any_extent({rows, order, order, fixed(8)})};
  const Shape square = joined(batch, {order, order});
  const Shape tall = joined(batch, {rows, order});
  const DType type = float_type();
  const Expr noise = finite(square, type) / (order.least + 1);
  // Its singular values are kept apart.
  const Expr graded =
      finite(tall, type) / rows.least + eye(rows.size, order.size, 0, type) * cast(3 * arange(order.size) + 2, type);
  switch (kind) {
    case 0: return add(svdvals(matrix_transpose(graded)), joined(batch, {order}));
    case 1: {
      const auto [u, s, vh] = svd(graded, /*full_matrices=*/false);
      add(u, tall);
      add(s, joined(batch, {order}));
      return add(vh, square);
    }
    case 2: return add(pinv(matrix_transpose(graded)), tall);
    case 3: return add(matrix_rank(graded, 3.5), batch);
    case 4: return add(lu(flip(graded, -2)).l, tall);
    case 5: return add(lu_solve(lu_factor(flip(noise + eye(order.size, type), -2)), noise, dice_.percent(50)), square);
    case 6: return add(expm(dice_.among({1, 6}) * noise), square);
    case 7: return add(matrix_power(noise, dice_.percent(50) ? Expr(3) : positions({}, 5, false)), square);
    case 8: return add(order.least > 3 ? noise : solve_discrete_lyapunov(noise, finite(square, type)), square);
    default:
      const Expr vector = finite({fixed(3)}, type);
      return add(kron(cross(vector, flip(vector) + 1), finite({order}, type)), {fixed(3 * order.least)});
  }
}

/// The parameters of counts are constants, since a count may jump far when rounding changes one.
void Generator::looped_draw() {
  const int kind = dice_.below(10);
  const RandomStream stream(dice_.below(100));
  const Shape shape = any_shape(0, 2);
  if (most_elements(shape) * repeats_ > 4 * most_looped_elements) return;
  const Sizes sizes = sizes_of(shape);
  const int n = dice_.among({6, 90});
  switch (kind) {
    case 0: return add(stream.poisson(n, sizes), shape);
    case 1: return add(stream.binomial(n, 0.625, sizes), shape);
    case 2: return add(stream.negative_binomial(n, 0.5, sizes), shape);
    case 3: return add(stream.geometric(0.125, sizes), shape);
    case 4: return add(stream.hypergeometric(n, 70, 40, sizes), shape);
    case 5: return add(stream.multinomial(n, constant(Tensor::from({1.0, 2.0})), sizes), joined(shape, {fixed(2)}));
    case 6: return add(stream.vonmises(0, n, sizes), shape);
    case 7: return add(stream.truncated_normal(-1, 2, finite(shape, f64), 1, sizes), shape);
    case 8: return add(stream.choice(1000, sizes, dice_.percent(50)), shape);
    default: return add(stream.permutation(operand({fixed(5), fixed(2)})), {fixed(5), fixed(2)});
  }
}

}  // namespace abreast::fuzz
