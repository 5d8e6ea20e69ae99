// Convolution and correlation, by direct sums.
#pragma once

#include <cstdint>

#include "abreast/expr.h"

namespace abreast {

/// Which shifts to give: all at which the two overlap, the middle ones, or those at which one lies within the other.
enum class Overlap : std::uint8_t { Full, Same, Valid };

/// NumPy's, of vectors. `Same` gives the length of the longer.
Expr convolve(const Expr& a, const Expr& v, Overlap mode = Overlap::Full);
Expr correlate(const Expr& a, const Expr& v, Overlap mode = Overlap::Valid);

/// What lies beyond the edges of a matrix.
enum class Boundary : std::uint8_t { Fill, Wrap, Symmetric };

/// SciPy's, of matrices. `Same` gives the shape of a.
Expr convolve2d(const Expr& a, const Expr& v, Overlap mode = Overlap::Full, Boundary boundary = Boundary::Fill,
                const Expr& fillvalue = 0);
Expr correlate2d(const Expr& a, const Expr& v, Overlap mode = Overlap::Full, Boundary boundary = Boundary::Fill,
                 const Expr& fillvalue = 0);

}  // namespace abreast
