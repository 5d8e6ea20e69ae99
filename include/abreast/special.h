// The distribution functions of statistics, their inverses, and Bessel functions. Names and meanings are SciPy's, and
// outside its domain each gives NaN.
#pragma once

#include "abreast/expr.h"

namespace abreast {

Expr erfcinv(const Expr& x);
/// The standard normal distribution function, its logarithm and its inverse.
Expr ndtr(const Expr& x);
Expr log_ndtr(const Expr& x);
Expr ndtri(const Expr& p);
/// The chance that X > h and 0 < Y < a X, for independent standard normal X and Y.
Expr owens_t(const Expr& h, const Expr& a);

/// The regularised lower incomplete gamma function, and 1 less that.
Expr gammainc(const Expr& a, const Expr& x);
Expr gammaincc(const Expr& a, const Expr& x);
/// The x at which each of those is p.
Expr gammaincinv(const Expr& a, const Expr& p);
Expr gammainccinv(const Expr& a, const Expr& p);
/// The regularised incomplete beta function, and the x at which it is p.
Expr betainc(const Expr& a, const Expr& b, const Expr& x);
Expr betaincinv(const Expr& a, const Expr& b, const Expr& p);

/// The Bessel functions of the first kind.
Expr j0(const Expr& x);
Expr j1(const Expr& x);
/// The modified Bessel functions I, times exp(-|x|).
Expr i0e(const Expr& x);
Expr i1e(const Expr& x);
Expr ive(const Expr& v, const Expr& x);
/// The modified Bessel function K, times exp(x).
Expr kve(const Expr& v, const Expr& x);

}  // namespace abreast
