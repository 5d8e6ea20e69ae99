// Scalar ops in terms of simpler ones, for back ends that lack them. Each formula is free of branches and holds for
// every input, in f32 and f64. They stay right whether or not a back end fuses products with sums, but not if it
// reorders sums. None ends in a product that can overflow, which a sum that follows could take unrounded.
#pragma once

#include "ir/scalar_op.h"

namespace abreast::ir::expansion {

using Operands = ScalarOp::Operands;

// expand_arithmetic.cpp
Value floor_divide(Operands x);
Value remainder(Operands x);
Value fmod(Operands x);
Value power(Operands x);
Value sign(Operands x);
Value isnan(Operands x);
Value isinf(Operands x);
Value strong_multiply(Operands x);
Value zero_with_slope(Operands x);

// expand_elementary.cpp
Value exp(Operands x);
Value expm1(Operands x);
Value log(Operands x);
Value log1p(Operands x);
Value hypot(Operands x);
Value sinh(Operands x);
Value cosh(Operands x);
Value tanh(Operands x);
Value arcsinh(Operands x);
Value arccosh(Operands x);

// expand_special.cpp
Value erfcx(Operands x);
Value erfinv(Operands x);
Value erfcinv(Operands x);
Value ndtr(Operands x);
Value log_ndtr(Operands x);
Value gamma(Operands x);
Value lgamma(Operands x);
Value digamma(Operands x);
Value trigamma(Operands x);
Value polygamma(Operands x);
Value sigmoid(Operands x);
Value softplus(Operands x);
Value log1mexp(Operands x);
Value logaddexp(Operands x);

// expand_bessel.cpp
Value i0e(Operands x);
Value i1e(Operands x);
Value j0(Operands x);
Value j1(Operands x);

}  // namespace abreast::ir::expansion
