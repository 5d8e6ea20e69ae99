// Statements that compute: elementwise ops, reductions, products, linear algebra and random draws.
#include "tests/fuzz/generator.h"

namespace abreast::fuzz {
namespace {

using Unary = Expr (*)(const Expr&);
using Binary = Expr (*)(const Expr&, const Expr&);

/// Takes a value in [-1, 1] to one well inside a function's domain.
struct Domain {
  double centre, radius;
};
constexpr Domain anywhere = {0, 3};
constexpr Domain positive = {2.5, 2};
constexpr Domain unit = {0, 0.875};

}  // namespace

void Generator::function_of_one() {
  static constexpr std::pair<Unary, Domain> functions[] = {{exp, anywhere},
                                                           {expm1, anywhere},
                                                           {log, positive},
                                                           {log1p, unit},
                                                           {log2, positive},
                                                           {log10, positive},
                                                           {sqrt, positive},
                                                           {sin, anywhere},
                                                           {cos, anywhere},
                                                           {tan, unit},
                                                           {asin, unit},
                                                           {acos, unit},
                                                           {atan, anywhere},
                                                           {sinh, anywhere},
                                                           {cosh, anywhere},
                                                           {tanh, anywhere},
                                                           {asinh, anywhere},
                                                           {acosh, {4, 2}},
                                                           {atanh, unit},
                                                           {erf, anywhere},
                                                           {erfc, anywhere},
                                                           {erfcx, anywhere},
                                                           {erfinv, unit},
                                                           {erfcinv, {1, 0.875}},
                                                           {ndtr, anywhere},
                                                           {log_ndtr, anywhere},
                                                           {ndtri, {0.5, 0.375}},
                                                           {i0e, positive},
                                                           {i1e, positive},
                                                           {j0, unit},
                                                           {j1, anywhere},
                                                           {gamma, positive},
                                                           {lgamma, positive},
                                                           {digamma, positive},
                                                           {trigamma, positive},
                                                           {sigmoid, anywhere},
                                                           {softplus, anywhere},
                                                           {log1mexp, {-2.5, 2}},
                                                           // What the stability rewrites look for.
                                                           {[](const Expr& x) { return log(1 + x); }, unit},
                                                           {[](const Expr& x) { return exp(x) - 1; }, anywhere},
                                                           {[](const Expr& x) { return log(sigmoid(x)); }, anywhere},
                                                           {[](const Expr& x) { return log(1 + exp(x)); }, anywhere}};
  const auto [function, domain] = dice_.among(functions);
  const Item x = operand();
  const bool raw = dice_.percent(20) && !recipe_.smooth;
  add(function(raw ? x.expr : domain.centre + domain.radius * tame(as_float(x.expr))), x.shape);
}

void Generator::function_of_two() {
  const int kind = dice_.below(5);
  const Item x = operand();
  const Expr a = as_float(x.expr);
  const Expr b = operand(x.shape, a.dtype(), /*may_broadcast=*/true);
  if (kind == 0) return add(power(2 + tame(a), 2 * tame(b)), x.shape);
  if (kind == 1) return add(power(tame(a) - 2, dice_.among({0, 1, 2, 3, -1, -2})), x.shape);
  if (kind == 2) return add(atan2(a, 2 + tame(b)), x.shape);
  if (kind == 3) return add(logaddexp(a, b), x.shape);
  add(a / (recipe_.smooth || dice_.percent(70) ? 2 + tame(b) : b), x.shape);
}

void Generator::arithmetic() {
  const auto function =
      dice_.among<Binary>({abreast::add, abreast::add, subtract, multiply, multiply, minimum, maximum});
  const int kind = dice_.below(10);
  const Item x = operand();
  const Expr a = as_number(x.expr);
  if (kind == 0) return add(dice_.among<Unary>({negative, abs, square})(a), x.shape);
  if (kind == 1) return add(function(a, dice_.among({0, 1, 2, 3})), x.shape);
  if (kind == 2) return add(function(dice_.among({0.0, 1.0, -1.0, 0.5}), a), x.shape);
  const Shape shape = kind == 3 ? joined({any_extent(x.shape)}, x.shape) : x.shape;
  add(function(a, operand(shape, std::nullopt, /*may_broadcast=*/kind != 3)), shape);
}

void Generator::discontinuous() {
  const int kind = dice_.below(4);
  const Item x = operand();
  if (kind == 0) return add(cast(x.expr, any_type()), x.shape);
  const Expr a = as_number(x.expr);
  if (kind == 1) return add(dice_.among<Unary>({floor, ceil, trunc, round, sign, isnan, isinf, isfinite})(a), x.shape);
  const Expr b = dice_.percent(30) ? Expr(dice_.between(1, 4)) : operand(x.shape, std::nullopt, /*may_broadcast=*/true);
  if (kind == 2 || recipe_.smooth) {
    return add(dice_.among<Binary>({less, less_equal, greater, greater_equal, equal, not_equal})(a, b), x.shape);
  }
  add(dice_.among<Binary>({floor_divide, floor_divide, remainder, remainder, copysign})(a, b), x.shape);
}

void Generator::bits() {
  const Item x = operand();
  const DType type = recipe_.smooth ? i64 : dice_.among({i8, i16, i32, i64, u8, u16, u32, u64});
  const Expr a = cast(x.expr, type);
  const Expr b = dice_.percent(30) ? Expr(dice_.between(0, 9)) : operand(x.shape, type, /*may_broadcast=*/true);
  if (dice_.percent(15)) return add(dice_.among<Unary>({invert, logical_not})(a), x.shape);
  if (dice_.percent(10) && !recipe_.smooth) return add(power(a, b), x.shape);
  const auto function = dice_.among<Binary>(
      {bitwise_and, bitwise_or, bitwise_xor, left_shift, right_shift, logical_and, logical_or, logical_xor});
  add(function(a, b), x.shape);
}

void Generator::choice() {
  const Item x = operand();
  const Expr test = condition(x.shape);
  add(where(test, x.expr, operand(x.shape, std::nullopt, /*may_broadcast=*/true)), x.shape);
}

void Generator::reduction() {
  const int kind = dice_.below(16);
  const Item x = operand(1);
  const bool keepdims = dice_.percent(20);
  const int certain = dice_.below(x.rank());
  std::vector<int> axes;
  Shape rest;
  Shape reduced;
  bool may_be_empty = false;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (dice_.percent(65) && axis != certain) {
      rest.push_back(x.shape[axis]);
      continue;
    }
    axes.push_back(dice_.percent(30) ? axis - x.rank() : axis);
    reduced.push_back(x.shape[axis]);
    may_be_empty = may_be_empty || x.shape[axis].least == 0;
    if (keepdims) rest.push_back(fixed(1));
  }
  const Expr real = as_float(x.expr);
  if (kind == 0) {
    const bool tiny_steps = ir::is_float(x.dtype()) && most_elements(reduced) > 8;
    return add(prod(tiny_steps ? 1 + tame(x.expr) / 1024 : tame(x.expr), axes, keepdims), rest);
  }
  if (kind == 1) return add((dice_.percent(50) ? all : any)(x.expr, axes, keepdims), rest);
  if (kind <= 6 || may_be_empty) return add(sum(x.expr, axes, keepdims), rest);
  if (kind <= 10) return add(dice_.among({min, max, max, argmin, argmax})(x.expr, axes, keepdims), rest);
  if (kind <= 12) return add(dice_.among({mean, mean, logsumexp})(real, axes, keepdims), rest);
  if (kind <= 14) return add((kind == 13 || recipe_.smooth ? var : abreast::std)(real, axes, keepdims, 0), rest);
  add((dice_.percent(50) ? softmax : log_softmax)(real, axes), x.shape);
}

void Generator::running() {
  const int kind = dice_.below(6);
  const Item x = operand(1);
  const int axis = dice_.below(x.rank());
  if (kind == 0) {
    const bool tiny_steps = ir::is_float(x.dtype()) && x.shape[axis].most > 8;
    return add(cumprod(tiny_steps ? 1 + tame(x.expr) / 1024 : tame(x.expr), axis), x.shape);
  }
  if (kind <= 3 || most_elements(x.shape) * repeats_ > 2000) return add(cumsum(x.expr, axis), x.shape);
  add((kind == 4 ? sort : argsort)(x.expr, axis), x.shape);
}

void Generator::product() {
  const int kind = dice_.below(5);
  const Item x = operand(1);
  const Expr a = as_number(x.expr);
  const Extent inner = x.shape.back();
  const Shape leading = without(x.shape, x.rank() - 1);
  if (kind == 0) return add(dot(a, operand({inner}, a.dtype())), leading);
  if (kind == 1 && x.rank() >= 2 && affordable(joined(x.shape, {inner}))) {
    return add(matmul(matrix_transpose(a), a), joined(without(x.shape, x.rank() - 2), {inner}));
  }
  const Extent columns = any_extent(x.shape);
  if (kind == 2) return add(outer(a, operand({columns}, a.dtype())), joined(x.shape, {columns}));
  if (kind == 3 && x.rank() >= 2) {
    const Expr b = operand(joined(without(x.shape, x.rank() - 2), {columns}), a.dtype());
    return add(einsum("...ij,...jk->...ik", {a, b}), joined(leading, {columns}));
  }
  add(matmul(a, operand({inner, columns}, a.dtype())), joined(leading, {columns}));
}

/// The matrices are diagonally dominant up to the order of their rows, so they are well conditioned and still pivot.
void Generator::linear_algebra() {
  const int kind = dice_.below(11);
  const Extent any = dice_.among(extents_);
  const Extent order =
      dice_.percent(50) && affordable({any, any, any}) ? any : fixed(dice_.among({1, 2, 2, 3, 3, 3, 4, 5, 8}));
  if (!affordable({order, order, order})) return;
  const Shape batch = dice_.percent(50) ? Shape{} : Shape{any_extent({order, order, order})};
  const Shape square = joined(batch, {order, order});
  const Shape sides = joined(batch, {order, fixed(dice_.between(1, 3))});
  const DType type = float_type();
  const Expr noise = finite(square, type);
  const Expr n = cast(order.size, type);
  const Expr dominant = noise + (n + 1) * eye(order.size, type);
  const Expr general = dice_.percent(50) ? flip(dominant, -2) : dominant;
  const bool lower = dice_.percent(50);
  const Expr gram = matmul(matrix_transpose(noise), noise) + n * eye(order.size, type);
  const auto add_both = [&](const std::pair<Expr, Expr>& results, const Shape& first, const Shape& second) {
    add(results.first, first);
    add(results.second, second);
  };
  switch (kind) {
    case 0: return add(matrix_inverse(dice_.percent(50) ? general : gram), square);
    case 1: return add(solve(general, finite(sides, type)), sides);
    case 2: return add(matmul(matrix_inverse(general), finite(sides, type)), sides);
    case 3: {
      const TriangularOptions options{lower, dice_.percent(50), dice_.percent(30)};
      return add(solve_triangular(dominant / (n + 1), finite(sides, type), options), sides);
    }
    case 4: return add(cholesky(dominant, lower), square);
    case 5: return add(cho_solve(cholesky(gram, lower), finite(sides, type), lower), sides);
    case 6: return add(dice_.percent(50) ? det(general / (n + 1)) : log(det(gram / (n + 1))), batch);
    case 7: return add_both(slogdet(general), batch, batch);
    case 8: return add_both(qr(dominant), square, square);
    case 9: return add(lstsq(concatenate({dominant, noise}, -2), tile(finite(sides, type), {2, 1})), sides);
    default:  // The eigenvalues are kept apart.
      return add_both(eigh(noise / (n + 1) + diag(3 * cast(arange(order.size), type)), lower), joined(batch, {order}),
                      square);
  }
}

void Generator::draw() {
  const int kind = dice_.below(8);
  const Expr seed = dice_.percent(50) ? Expr(dice_.below(100)) : input({}, i64).expr;
  const RandomStream stream(seed);
  const Shape shape = any_shape(0, 2);
  const Sizes sizes = sizes_of(shape);
  const DType type = float_type();
  if (kind == 0) return add(stream.integers(-3, 10, sizes), shape);
  if (kind == 1) return add(stream.bernoulli(0.375, sizes), shape);
  if (kind == 2) return add(stream.exponential(2, sizes, type), shape);
  if (kind == 3) return add(stream.categorical(constant(Tensor::from({1.0, 2.0, 1.0})), sizes), shape);
  if (kind == 4 && most_elements(shape) * repeats_ < 50)
    return add(stream.gamma(dice_.among({0.5, 3.0}), 1, sizes, type), shape);
  if (kind == 5) return add(stream.uniform(-1, 1, sizes, type), shape);
  add(stream.normal(tame(operand(shape, type)), 0.5, sizes, type), shape);
}

}  // namespace abreast::fuzz
