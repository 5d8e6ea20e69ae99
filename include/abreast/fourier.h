// Fourier transforms, with NumPy's meanings.
#pragma once

#include <cstdint>

#include "abreast/expr.h"

namespace abreast {

/// Which way divides by the length: the inverse transform, both by its root, or the forward one.
enum class FftNorm : std::uint8_t { Backward, Ortho, Forward };

// The axis is first cut, or padded with zeros, to the length `n`, which by default is its own. Any length takes time in
// proportion to n log n, unless it changes from step to step.
Expr fft(const Expr& x, const Expr& n = {}, int axis = -1, FftNorm norm = FftNorm::Backward);
Expr ifft(const Expr& x, const Expr& n = {}, int axis = -1, FftNorm norm = FftNorm::Backward);
/// Of real numbers: the first n / 2 + 1 entries of `fft`.
Expr rfft(const Expr& x, const Expr& n = {}, int axis = -1, FftNorm norm = FftNorm::Backward);
/// The inverse of `rfft`. `n` is the length of the result, by default twice that of the axis less 2.
Expr irfft(const Expr& x, const Expr& n = {}, int axis = -1, FftNorm norm = FftNorm::Backward);

}  // namespace abreast
