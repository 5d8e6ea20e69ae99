// The ops on tensors. Those that share a signature are rows of a table.
#include "arguments.h"

namespace abreast::python {
namespace {

template <class... Arguments>
struct Op {
  const char* name;
  Expr (*apply)(const Expr&, Arguments...);
  const char* doc;
};

#define OP(name, doc) {#name, abreast::name, doc}

constexpr Op<> unary_ops[] = {
    OP(negative, "-x."),
    OP(square, "x * x."),
    OP(abs, "The magnitude of each element."),
    OP(sign, "-1, 0 or 1 for each element, or NaN."),
    OP(floor, "Rounds down. Integers stay as they are."),
    OP(ceil, "Rounds up. Integers stay as they are."),
    OP(trunc, "Rounds towards zero. Integers stay as they are."),
    OP(round, "Rounds to the nearest integer, and halves to even."),
    OP(isnan, "Whether each element is NaN."),
    OP(isinf, "Whether each element is an infinity."),
    OP(isfinite, "Whether each element is neither NaN nor an infinity."),
    OP(logical_not, "Whether each element is zero."),
    OP(invert, "~x."),
    OP(exp, "The exponential."),
    OP(expm1, "exp(x) - 1, accurate near 0."),
    OP(log, "The natural logarithm."),
    OP(log1p, "log(1 + x), accurate near 0."),
    OP(log2, "The logarithm to base 2."),
    OP(log10, "The logarithm to base 10."),
    OP(sqrt, "The square root."),
    OP(sin, "The sine of an angle in radians."),
    OP(cos, "The cosine of an angle in radians."),
    OP(tan, "The tangent of an angle in radians."),
    OP(asin, "The inverse sine."),
    OP(acos, "The inverse cosine."),
    OP(atan, "The inverse tangent."),
    OP(sinh, "The hyperbolic sine."),
    OP(cosh, "The hyperbolic cosine."),
    OP(tanh, "The hyperbolic tangent."),
    OP(asinh, "The inverse hyperbolic sine."),
    OP(acosh, "The inverse hyperbolic cosine."),
    OP(atanh, "The inverse hyperbolic tangent."),
    OP(erf, "The error function."),
    OP(erfc, "1 - erf(x), accurate for large x."),
    OP(erfcx, "exp(x * x) * erfc(x), which does not underflow."),
    OP(erfinv, "The inverse error function."),
    OP(gamma, "The gamma function."),
    OP(lgamma, "The logarithm of the gamma function's magnitude."),
    OP(digamma, "The derivative of lgamma."),
    OP(trigamma, "The derivative of digamma."),
    OP(sigmoid, "1 / (1 + exp(-x))."),
    OP(softplus, "log(1 + exp(x)), which does not overflow."),
    OP(log1mexp, "log(1 - exp(x)), for x <= 0."),
    OP(zeros_like, "Zeros of x's type and shape."),
    OP(ones_like, "Ones of x's type and shape."),
    OP(shape, "The lengths of the axes, as an int64 vector."),
    OP(flatten, "As a vector, by rows."),
    OP(matrix_transpose, "Swaps the last two axes."),
    OP(matrix_inverse, "The inverse of each matrix, or NaN for one that is exactly singular."),
    OP(det, "The determinant of each matrix."),
    OP(stop_gradient, "x, as a constant to every derivative."),
};

constexpr Op<const Expr&> binary_ops[] = {
    OP(add, "a + b."),
    OP(subtract, "a - b."),
    OP(multiply, "a * b."),
    OP(divide, "a / b. Integers give a float."),
    OP(floor_divide, "a // b. An integer divided by zero gives 0."),
    OP(remainder, "a % b, with the sign of b."),
    OP(fmod, "The remainder, with the sign of a."),
    OP(power, "a ** b."),
    OP(minimum, "The lesser of each pair, or NaN if either is."),
    OP(maximum, "The greater of each pair, or NaN if either is."),
    OP(copysign, "The magnitude of a with the sign of b."),
    OP(equal, "a == b."),
    OP(not_equal, "a != b."),
    OP(less, "a < b."),
    OP(less_equal, "a <= b."),
    OP(greater, "a > b."),
    OP(greater_equal, "a >= b."),
    OP(logical_and, "Whether both are nonzero. Both are evaluated."),
    OP(logical_or, "Whether either is nonzero. Both are evaluated."),
    OP(logical_xor, "Whether exactly one is nonzero."),
    OP(bitwise_and, "a & b."),
    OP(bitwise_or, "a | b."),
    OP(bitwise_xor, "a ^ b."),
    OP(left_shift, "a << b."),
    OP(right_shift, "a >> b."),
    OP(atan2, "The angle of the point (b, a)."),
    OP(logaddexp, "log(exp(a) + exp(b)), which does not overflow."),
    OP(dot, "Sums over the last axis of a and the last but one (or the only one) of b."),
    OP(matmul, "a @ b."),
    OP(outer, "Of the last axes: (..., m) and (..., n) give (..., m, n)."),
    OP(solve, "The x of a @ x = b. b is a vector if it has one axis, and otherwise matrices."),
};

constexpr Op<const Axes&, bool> reductions[] = {
    OP(sum, "The sum. Bools and signed integers give int64, and unsigned ones uint64."),
    OP(prod, "The product. Bools and signed integers give int64, and unsigned ones uint64."),
    OP(min, "The least element, or NaN if there is one. An empty axis is an error."),
    OP(max, "The greatest element, or NaN if there is one. An empty axis is an error."),
    OP(argmin, "The first position of the least element; over several axes, counted by rows."),
    OP(argmax, "The first position of the greatest element; over several axes, counted by rows."),
    OP(all, "Whether every element is nonzero."),
    OP(any, "Whether some element is nonzero."),
    OP(mean, "The mean. Integers give float64."),
    OP(logsumexp, "log(sum(exp(x))), which does not overflow."),
};

constexpr Op<const Axes&, bool, int> spreads[] = {
    OP(var, "The variance, dividing by the count less `ddof`."),
    OP(std, "The standard deviation, dividing by the count less `ddof`."),
};

constexpr Op<std::optional<int>> running_totals[] = {
    OP(cumsum, "Running sums; with no axis, of the flattened tensor."),
    OP(cumprod, "Running products; with no axis, of the flattened tensor."),
};

#undef OP

void bind_elementwise(nb::module_& m) {
  for (const auto& op : unary_ops) m.def(op.name, op.apply, "x"_a, op.doc);
  for (const auto& op : binary_ops) m.def(op.name, op.apply, "a"_a, "b"_a, op.doc);
  m.def("polygamma", polygamma, "n"_a, "x"_a, "The nth derivative of digamma.");
  m.def("elementwise", elementwise, "name"_a, "operands"_a, "Applies the compiler's scalar op of this name.");
  m.def("cast", cast, "x"_a, "dtype"_a,
        "Integers wrap. Floats become integers by truncation, saturating, with NaN as 0.");
  m.def("bitcast", bitcast, "x"_a, "dtype"_a, "The same bits in another type of the same width.");
  m.def("where", where, "condition"_a, "if_true"_a, "if_false"_a,
        "Chooses each element. It evaluates both choices, where `cond` evaluates one.");
  m.def(
      "clip",
      [](const Expr& x, const std::optional<Expr>& low, const std::optional<Expr>& high) {
        return clip(x, low.value_or(Expr()), high.value_or(Expr()));
      },
      "x"_a, "low"_a = nb::none(), "high"_a = nb::none(), "Limits each element. None leaves a bound out.");
}

void bind_along_axes(nb::module_& m) {
  auto expr = nb::borrow<nb::class_<Expr>>(nb::type<Expr>());
  const auto function_and_method = [&](const auto& op, const auto&... parameters) {
    m.def(op.name, op.apply, "x"_a, parameters..., op.doc);
    expr.def(op.name, op.apply, parameters..., op.doc);
  };
  for (const auto& op : reductions) function_and_method(op, "axis"_a = nb::none(), "keepdims"_a = false);
  for (const auto& op : spreads) function_and_method(op, "axis"_a = nb::none(), "keepdims"_a = false, "ddof"_a = 0);
  for (const auto& op : running_totals) function_and_method(op, "axis"_a = nb::none());
  m.def("softmax", softmax, "x"_a, "axis"_a.none() = -1, "exp(x), scaled to sum to 1 along the axes.");
  m.def("log_softmax", log_softmax, "x"_a, "axis"_a.none() = -1, "x - logsumexp(x), along the axes.");
  m.def("sort", sort, "x"_a, "axis"_a = -1, "Ascending and stable, with NaN last.");
  m.def("argsort", argsort, "x"_a, "axis"_a = -1, "The positions that `sort` takes its elements from.");
}

void bind_making(nb::module_& m) {
  m.def("zeros", zeros, "shape"_a, "dtype"_a.sig("f64") = f64, "A tensor of zeros.");
  m.def("ones", ones, "shape"_a, "dtype"_a.sig("f64") = f64, "A tensor of ones.");
  m.def("full", full, "shape"_a, "value"_a, "dtype"_a = nb::none(), "`value`, broadcast to the shape.");
  m.def(
      "arange",
      [](const Expr& start, const std::optional<Expr>& stop, const std::optional<Expr>& step) {
        if (!stop && !step) return arange(start);
        return arange(stop ? start : 0, stop.value_or(start), step.value_or(1));
      },
      "start"_a, "stop"_a = nb::none(), "step"_a = nb::none(),
      "From `start` up to `stop`, or from 0 up to the only bound. Integers give int64.");
  m.def(
      "eye",
      [](const Expr& rows, const std::optional<Expr>& columns, const Expr& k, DType dtype) {
        return eye(rows, columns.value_or(rows), k, dtype);
      },
      "rows"_a, "columns"_a = nb::none(), "k"_a = 0, "dtype"_a.sig("f64") = f64,
      "Ones on diagonal k, which is above the main one if positive.");
}

Expr shuffled(const Expr& x, const nb::iterable& pattern) {
  std::vector<int> axes;
  for (const nb::handle entry : pattern) {
    const bool is_new = nb::isinstance<nb::str>(entry) && entry.equal(nb::str("x"));
    if (!nb::try_cast(entry, axes.emplace_back('x')) && !is_new) {
      throw TypeError("dimshuffle: each entry is an axis or 'x', not " + shown(entry));
    }
    if (is_new) axes.back() = 'x';
  }
  return dimshuffle(x, axes);
}

Expr padded(const Expr& x, nb::handle widths, PadMode mode, const Expr& value) {
  if (nb::hasattr(widths, "tolist")) return padded(x, widths.attr("tolist")(), mode, value);
  if (!is_list(widths)) return padded(x, nb::make_tuple(widths, widths), mode, value);
  const bool is_one_pair = nb::len(widths) == 2 && !is_list(widths[0]);
  return pad(x, to_pairs(is_one_pair ? nb::make_tuple(widths) : nb::borrow(widths)), mode, value);
}

std::vector<Expr> parts_of(const Expr& x, nb::handle sections, int axis) {
  if (int count = 0; !nb::isinstance<Expr>(sections) && nb::try_cast(sections, count)) return split(x, count, axis);
  return split(x, to_exprs(sections), axis);
}

void bind_reshaping(nb::module_& m) {
  m.def("specify_shape", specify_shape, "x"_a, "shape"_a,
        "x, known from here on to have this shape, in which None leaves an axis as it is. A mismatch is an error.");
  m.def("reshape", reshape, "x"_a, "shape"_a,
        "The same elements, by rows. One length may be -1, for whatever is left.");
  m.def("broadcast_to", broadcast_to, "x"_a, "shape"_a, "Repeats x along new leading axes and those known to be 1.");
  m.def("tile", tile, "x"_a, "repeats"_a, "Copies of x, side by side along each axis.");
  m.def("transpose", transpose, "x"_a, "axes"_a = nb::none(), "Puts the axes in this order, or reverses them.");
  m.def("swapaxes", swapaxes, "x"_a, "a"_a, "b"_a, "Swaps two axes.");
  m.def("moveaxis", moveaxis, "x"_a, "source"_a, "destination"_a, "Moves one axis; the others keep their order.");
  m.def("dimshuffle", shuffled, "x"_a, "pattern"_a,
        nb::sig("def dimshuffle(x: abreast._types.Operand, pattern: collections.abc.Iterable[int | str]) -> Expr"),
        "Each entry is an axis of x, or 'x' for a new one of length 1. Axes left out must have length 1.");
  m.def("expand_dims", expand_dims, "x"_a, "axis"_a, "Adds axes of length 1 at these positions.");
  m.def("squeeze", squeeze, "x"_a, "axis"_a = nb::none(),
        "Drops these axes of length 1, or all that are known to be 1.");
  m.def("flip", flip, "x"_a, "axis"_a = nb::none(), "Reverses these axes, or all.");
  m.def("concatenate", concatenate, "parts"_a, "axis"_a = 0, "Joins along an axis that the parts have.");
  m.def("stack", stack, "parts"_a, "axis"_a = 0, "Joins along a new axis.");
  m.def("split", parts_of, "x"_a, "sections"_a, "axis"_a = 0,
        "Into a number of equal parts, or before each of a list of positions.");
  m.def("roll", roll, "x"_a, "shift"_a, "axis"_a = nb::none(), "Shifts cyclically; with no axis, as if flattened.");
  m.def("repeat", repeat, "x"_a, "repeats"_a, "axis"_a = nb::none(),
        "Repeats each position, by one count or a vector of them; with no axis, of the flattened tensor.");
  m.def("pad", padded, "x"_a, "widths"_a, "mode"_a = "constant", "value"_a = 0,
        "`widths` is a pair (before, after) for each axis, one pair for all, or one number for both ends.");
  m.def("diag", diag, "x"_a, "k"_a = 0, "A vector's diagonal matrix, or a matrix's diagonal.");
  m.def("diagonal", diagonal, "x"_a, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1, "The diagonal, as the last axis.");
  m.def("trace", trace, "x"_a, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1, "The sum of a diagonal.");
  m.def("tril", tril, "x"_a, "k"_a = 0, "With zeros above diagonal k of the last two axes.");
  m.def("triu", triu, "x"_a, "k"_a = 0, "With zeros below diagonal k of the last two axes.");
}

void bind_indexing(nb::module_& m) {
  m.def("slice", slice, "x"_a, "axis"_a, "start"_a, "size"_a,
        "A window of exactly `size` positions. Unlike start:stop it never clamps: one out of range is an error.");
  m.def("take", take, "x"_a, "indices"_a, "axis"_a = nb::none(), "Indexes one axis, or else the flattened tensor.");
  m.def("take_along_axis", take_along_axis, "x"_a, "indices"_a, "axis"_a = -1,
        "Indexes each line along the axis by the same line of `indices`.");
  m.def(
      "nonzero", [](const Expr& x) { return tuple_of(nonzero(x)); }, "x"_a,
      "For each axis, the positions of the nonzero elements, by rows.");
  m.def("set_subtensor", set_subtensor, "part"_a, "value"_a,
        "`set_subtensor(x[i], y)` is a copy of x with that part replaced. Among duplicate indices the last is kept.");
  m.def("inc_subtensor", inc_subtensor, "part"_a, "value"_a,
        "`inc_subtensor(x[i], y)` is a copy of x with y added to that part. Duplicate indices all count.");
}

Expr contracted(const Expr& a, const Expr& b, nb::handle axes) {
  if (int count = 0; nb::try_cast(axes, count)) return tensordot(a, b, count);
  if (!is_list(axes) || nb::len(axes) != 2) throw TypeError("tensordot: axes is a count or a pair, not " + shown(axes));
  return tensordot(a, b, to_axes(axes[0]), to_axes(axes[1]));
}

void bind_linear_algebra(nb::module_& m) {
  m.def("tensordot", contracted, "a"_a, "b"_a, "axes"_a = 2,
        "Sums over the last `axes` axes of a and the first of b, or over the pair (axes of a, axes of b).");
  m.def(
      "einsum",
      [](std::string_view subscripts, const nb::args& operands) { return einsum(subscripts, to_exprs(operands)); },
      nb::sig("def einsum(subscripts: str, /, *operands: abreast._types.Operand) -> Expr"),
      "NumPy's notation, with '...' and implicit outputs. It chooses the order of the products.");
  m.def("norm", norm, "x"_a, "order"_a = nb::none(), "axis"_a = nb::none(), "keepdims"_a = false,
        "A vector norm over one axis, a matrix norm over two. With no order, the root of the sum of squares.");
  m.def(
      "solve_triangular",
      [](const Expr& a, const Expr& b, bool lower, bool trans, bool unit_diagonal) {
        return solve_triangular(a, b, {lower, trans, unit_diagonal});
      },
      "a"_a, "b"_a, nb::kw_only(), "lower"_a = false, "trans"_a = false, "unit_diagonal"_a = false,
      "Solves with one triangle of a, or with its transpose if `trans`.");
  m.def("cholesky", cholesky, "a"_a, "lower"_a = true,
        "Reads and gives one triangle; NaN if a is not positive definite.");
  m.def("cho_solve", cho_solve, "factor"_a, "b"_a, "lower"_a = true, "Solves a @ x = b, given `cholesky(a, lower)`.");
  m.def("slogdet", slogdet, "a"_a, "The determinant's sign, and the logarithm of its magnitude.");
  m.def("qr", qr, "a"_a, "The reduced Q and R.");
  m.def("eigh", eigh, "a"_a, "lower"_a = true,
        "Ascending eigenvalues, and eigenvectors as columns, of the symmetric matrix that one triangle describes.");
}

}  // namespace

void bind_ops(nb::module_& m) {
  bind_elementwise(m);
  bind_along_axes(m);
  bind_making(m);
  bind_reshaping(m);
  bind_indexing(m);
  bind_linear_algebra(m);
}

}  // namespace abreast::python
