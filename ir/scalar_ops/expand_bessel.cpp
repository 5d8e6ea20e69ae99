// The Bessel functions of orders 0 and 1: one polynomial near zero, and another in the reciprocal beyond.
#include "ir/scalar_ops/coefficients.h"
#include "ir/scalar_ops/expand.h"
#include "ir/scalar_ops/formula.h"

namespace abreast::ir::expansion {
namespace {

using namespace formula;
using fitted::bessel_break;

/// At x >= 0. `power` is x to the function's order.
Value scaled_i(const fitted::Bessel& fit, const Value& x, const Value& power) {
  const Value near = power * (polynomial(x * x, fit.near_i.of(x.dtype())) * call("exp", -x));
  const Value far = polynomial(bessel_break / x - 0.5, fit.far_i.of(x.dtype())) / call("sqrt", x);
  return select(below(x, bessel_break), near, far);
}

/// Likewise. The cosine and the sine of the phase come times the root of 2, from those of x, since x less a constant
/// would be rounded.
Value oscillation(const fitted::Bessel& fit, const Value& x, const Value& power, const Value& cosine,
                  const Value& sine) {
  const Value near = power * polynomial(x * x - bessel_break * bessel_break / 2, fit.near_j.of(x.dtype()));
  const Value t = bessel_break / x;
  const Value wave = polynomial(t * t, fit.in_phase.of(x.dtype())) * cosine -
                     t * polynomial(t * t, fit.out_of_phase.of(x.dtype())) * sine;
  return select(below(x, bessel_break), near, replace(call("isinf", x), 0, wave / call("sqrt", x)));
}

}  // namespace

Value i0e(Operands x) { return scaled_i(fitted::bessel_0, magnitude(x[0]), like(x[0], 1)); }

Value i1e(Operands x) {
  const Value size = magnitude(x[0]);
  return with_sign(scaled_i(fitted::bessel_1, size, size), x[0]);
}

Value j0(Operands x) {
  const Value size = magnitude(x[0]);
  const Value cosine = call("cos", size);
  const Value sine = call("sin", size);
  return oscillation(fitted::bessel_0, size, like(size, 1), sine + cosine, sine - cosine);
}

Value j1(Operands x) {
  const Value size = magnitude(x[0]);
  const Value cosine = call("cos", size);
  const Value sine = call("sin", size);
  return with_sign(like(size, 1), x[0]) * oscillation(fitted::bessel_1, size, size, sine - cosine, -(sine + cosine));
}

}  // namespace abreast::ir::expansion
