// What each scalar op means, on literals. Nothing here shares a formula with the expansions that back ends run.
//
// Functions are computed in long double and rounded once, so they are as good as correctly rounded.
#pragma once

#include <span>

#include "ir/literal.h"

namespace abreast::ir::meaning {

using Literals = std::span<const Literal>;
using Wide = long double;

Literal add(Literals x, DType type);
Literal subtract(Literals x, DType type);
Literal multiply(Literals x, DType type);
Literal divide(Literals x, DType type);
Literal floor_divide(Literals x, DType type);
Literal remainder(Literals x, DType type);
Literal fmod(Literals x, DType type);
Literal power(Literals x, DType type);
Literal negative(Literals x, DType type);
Literal abs(Literals x, DType type);
Literal sign(Literals x, DType type);
Literal minimum(Literals x, DType type);
Literal maximum(Literals x, DType type);
Literal sqrt(Literals x, DType type);
Literal fma(Literals x, DType type);
Literal strong_multiply(Literals x, DType type);
Literal zero_with_slope(Literals x, DType type);
Literal equal(Literals x, DType type);
Literal not_equal(Literals x, DType type);
Literal less(Literals x, DType type);
Literal less_equal(Literals x, DType type);
Literal isnan(Literals x, DType type);
Literal isinf(Literals x, DType type);
Literal bit_and(Literals x, DType type);
Literal bit_or(Literals x, DType type);
Literal bit_xor(Literals x, DType type);
Literal bit_not(Literals x, DType type);
Literal left_shift(Literals x, DType type);
Literal right_shift(Literals x, DType type);
Literal select(Literals x, DType type);
Literal cast(Literals x, DType type);
Literal bitcast(Literals x, DType type);

// The functions that libm lacks.
Wide erfcx(Wide x);
Wide erfinv(Wide x);
Wide erfcinv(Wide x);
Wide ndtr(Wide x);
Wide log_ndtr(Wide x);
Wide i0e(Wide x);
Wide i1e(Wide x);
Wide lgamma(Wide x);
Wide digamma(Wide x);
Wide trigamma(Wide x);
Wide polygamma(Wide order, Wide x);
Wide sigmoid(Wide x);
Wide softplus(Wide x);
Wide log1mexp(Wide x);
Wide logaddexp(Wide a, Wide b);

template <Wide (*function)(Wide)>
Literal unary(Literals x, DType type) {
  return Literal::real(type, static_cast<double>(function(x[0].to_real())));
}

template <Wide (*function)(Wide, Wide)>
Literal binary(Literals x, DType type) {
  return Literal::real(type, static_cast<double>(function(x[0].to_real(), x[1].to_real())));
}

}  // namespace abreast::ir::meaning
