// Complex numbers. A complex Expr is of type c64 or c128, and a std::complex is a literal of it. Arithmetic, the
// elementary functions, indexing, sums, products and solvers take them; any other op refuses them by name.
#pragma once

#include "abreast/expr.h"

namespace abreast {

/// The two are promoted to one float type, and broadcast.
Expr complex(const Expr& real, const Expr& imag);

// These take real numbers too.
Expr real(const Expr& z);
Expr imag(const Expr& z);
Expr conj(const Expr& z);
/// From -pi to pi.
Expr angle(const Expr& z);

}  // namespace abreast
