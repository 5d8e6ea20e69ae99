// Division with remainder, powers and classification.
#include <limits>

#include "ir/scalar_ops/expand.h"
#include "ir/scalar_ops/formula.h"

namespace abreast::ir::expansion {
namespace {

using namespace formula;

/// Whether `rest`, a remainder of one kind, is a whole divisor away from the kind that has the sign of `model`.
Value has_other_sign(const Value& rest, const Value& model) {
  return both(differ(rest, like(rest, 0)), differ(below(rest, 0), below(model, 0)));
}

Value is_odd(const Value& integer) { return is(both(integer, like(integer, 1)), 1); }

/// Squares and multiplies once for each bit. The bits of a negative exponent give the right result for 1 and -1.
Value integer_power(const Value& base, const Value& exponent) {
  Value result = like(base, 1);
  Value square = base;
  for (int bit = 0; bit < 8 * byte_width(base.dtype()); ++bit) {
    result = select(is_odd(call("right_shift", exponent, like(exponent, bit))), result * square, result);
    square = square * square;
  }
  if (!is_signed(base.dtype())) return result;
  return replace(both(below(exponent, 0), differ(magnitude(base), like(base, 1))), 0, result);
}

/// SLEEF's pow in f64 overflows a little early, so a result near the greatest is computed as the square of its root.
Value real_power(const Value& base, const Value& exponent) {
  if (base.dtype() == f32) return call("bounded_power", base, exponent);
  const Value size = magnitude(base);
  const Value whole = equal(exponent, call("floor", exponent));
  const Value is_real = call("or", whole, above(base, 0));
  const Value logarithm = exponent * call("log", size);
  const Value halve = both(is_real, both(above(logarithm, 709.7), below(logarithm, 710)));
  const Value half = 0.5 * exponent;
  const Value result = call("bounded_power", select(halve, size, base), select(halve, half, exponent));
  const Value negate = both(below(base, 0), differ(half, call("floor", half)));
  return select(halve, select(negate, -result, result) * result, result);
}

}  // namespace

Value floor_divide(Operands x) {
  const Value& a = x[0];
  const Value& b = x[1];
  if (!is_float(a.dtype())) return call("quotient", a, b);
  const Value rest = call("fmod", a, b);
  const Value truncated = (a - rest) / b;
  const Value nearly_whole = select(has_other_sign(rest, b), truncated - 1, truncated);
  const Value lower = call("floor", nearly_whole);
  const Value whole = select(above(nearly_whole - lower, 0.5), lower + 1, lower);
  const Value ratio = a / b;
  return select(is(b, 0), ratio, with_sign(whole, ratio));
}

Value remainder(Operands x) {
  const Value& a = x[0];
  const Value& b = x[1];
  if (!is_float(a.dtype())) return replace(is(b, 0), 0, a - call("quotient", a, b) * b);
  const Value rest = call("fmod", a, b);
  return with_sign(select(has_other_sign(rest, b), rest + b, rest), b);
}

Value fmod(Operands x) {
  const Value& a = x[0];
  const Value& b = x[1];
  if (!is_float(a.dtype())) {
    const Value rest = remainder(x);
    return is_signed(a.dtype()) ? select(has_other_sign(rest, a), rest - b, rest) : rest;
  }
  // SLEEF's fmod needs a finite quotient. Reducing by multiples of b first, even infinite ones, changes nothing.
  const double stride = a.dtype() == f32 ? 0x1p93 : 0x1p700;
  const Value large = b * stride;
  return call("bounded_fmod", call("bounded_fmod", call("bounded_fmod", a, large * stride), large), b);
}

Value power(Operands x) { return is_float(x[0].dtype()) ? real_power(x[0], x[1]) : integer_power(x[0], x[1]); }

Value sign(Operands x) {
  const Value unit = cast(above(x[0], 0), x[0].dtype()) - cast(below(x[0], 0), x[0].dtype());
  return is_float(x[0].dtype()) ? select(isnan(x), x[0], unit) : unit;
}

Value isnan(Operands x) { return differ(x[0], x[0]); }
Value isinf(Operands x) { return is(magnitude(x[0]), std::numeric_limits<double>::infinity()); }

Value strong_multiply(Operands x) { return replace(call("or", is(x[0], 0), is(x[1], 0)), 0, x[0] * x[1]); }
Value zero_with_slope(Operands x) { return like(x[0], -0.0); }

}  // namespace abreast::ir::expansion
