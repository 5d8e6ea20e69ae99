"""Fits the polynomials of the scalar ops' expansions. Needs mpmath.

    python tools/fit_polynomials.py | clang-format > ir/scalar_ops/coefficients.h

Each is the Chebyshev interpolant of the lowest degree whose error is a fraction of the type's rounding.
"""

from collections.abc import Callable
from itertools import pairwise

import mpmath as mp

mp.mp.dps = 50
ROUNDING = {"f32": 2.0**-24, "f64": 2.0**-53}
ERFCX_SCALE = 3
# The roots of -log(1 - x^2) at which erfinv changes from one polynomial to the next, up to the greatest x below 1.
ERFINV_BREAKS = {"f32": [2.25, 4.0], "f64": [2.375, 3.875, 6.01]}
# And on from there, up to the least argument of erfcinv.
ERFCINV_BREAKS = {"f32": [4.0, 10.2], "f64": [6.01, 12.5, 27.3]}
# Where the Bessel functions change from powers of x to powers of 1 / x.
BESSEL_BREAK = 8

Function = Callable[[mp.mpf], mp.mpf]


def fit(function: Function, low: float, high: float, tolerance: float, centre: float = 0) -> str:
    """The coefficients in powers of x - centre, constant first, as a braced list."""
    count = 48
    angles = [mp.pi * (k + mp.mpf(0.5)) / count for k in range(count)]
    middle, radius = (mp.mpf(low) + high) / 2, (mp.mpf(high) - low) / 2
    samples = [function(middle + radius * mp.cos(angle)) for angle in angles]
    series = [2 * mp.fdot(samples, [mp.cos(n * angle) for angle in angles]) / count for n in range(count)]
    series[0] /= 2
    terms = next(n for n in range(1, count) if mp.fsum(series[n:], absolute=True) < tolerance)

    total = [mp.mpf(0)] * terms
    shift, slope = (centre - middle) / radius, 1 / radius
    before, current = [shift, slope, *total][:terms], [1, *total][:terms]
    for weight in series[:terms]:
        total = [t + weight * c for t, c in zip(total, current, strict=True)]
        raised = [0, *current[:-1]]
        following = [2 * (shift * c + slope * r) - b for c, r, b in zip(current, raised, before, strict=True)]
        before, current = current, following
    return "{" + ", ".join(repr(float(c)) for c in total) + "}"


def exp(dtype: str) -> str:
    return fit(lambda r: (mp.expm1(r) - r) / r**2, -0.3466, 0.3466, 2 * ROUNDING[dtype])


def log(dtype: str) -> str:
    if dtype == "f32":
        return fit(lambda f: (mp.log1p(f) - f) / f**2, -0.2929, 0.4143, 2 * ROUNDING[dtype])
    return fit(lambda z: (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z, 0, 0.02944, 16 * ROUNDING[dtype])


def sinh(dtype: str) -> str:
    return fit(lambda z: (mp.sinh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z, 0, 1, ROUNDING[dtype] / 2)


def lgamma(dtype: str) -> str:
    return fit(lambda z: mp.loggamma(2 + z) / z, -0.5, 0.5, ROUNDING[dtype] / 8)


def sinc(dtype: str) -> str:
    return fit(lambda z: mp.sincpi(mp.sqrt(z)), 0, 0.25, ROUNDING[dtype] / 2)


def erfcx(dtype: str) -> str:
    def scaled(t: mp.mpf) -> mp.mpf:
        x = ERFCX_SCALE / t - ERFCX_SCALE
        return mp.exp(x * x) * mp.erfc(x) / t

    return fit(scaled, 0, 1, ROUNDING[dtype] / 8, centre=0.5)


def erfinv_ratio(w: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-w))
    if w < 40:
        return mp.erfinv(x) / x
    return mp.findroot(lambda y: mp.log(mp.erfc(y) * (1 + x)) + w, mp.sqrt(w)) / x


def pieces_in_root(breaks: list[float], dtype: str) -> list[tuple[float, float, str]]:
    centres = [(low, high, round(8 * (low + high)) / 16) for low, high in pairwise(breaks)]
    return [
        (low, centre, fit(lambda root: erfinv_ratio(root**2), low, high, ROUNDING[dtype], centre))
        for low, high, centre in centres
    ]


def piecewise(name: str, pieces: list[tuple[float, float, str]]) -> list[str]:
    arrays = [f"inline constexpr std::array {name}_{k} = {piece[2]};" for k, piece in enumerate(pieces)]
    rows = ", ".join(f"Piece{{{piece[0]}, {piece[1]}, {name}_{k}}}" for k, piece in enumerate(pieces))
    return [*arrays, f"inline constexpr std::array {name} = {{{rows}}};"]


def erfinv(dtype: str) -> list[str]:
    breaks = ERFINV_BREAKS[dtype]
    end = breaks[0] ** 2
    first = (0.0, end / 2, fit(erfinv_ratio, 0, end, ROUNDING[dtype] / 2, end / 2))
    return piecewise(f"erfinv_{dtype}", [first, *pieces_in_root(breaks, dtype)])


def erfcinv(dtype: str) -> list[str]:
    return piecewise(f"erfcinv_{dtype}", pieces_in_root(ERFCINV_BREAKS[dtype], dtype))


def bessel(order: int, dtype: str) -> dict[str, str]:
    def near(function: Callable[[int, mp.mpf], mp.mpf], centre: float) -> str:
        return fit(lambda z: function(order, mp.sqrt(z)) / mp.sqrt(z) ** order, 0, BESSEL_BREAK**2, tolerance, centre)

    def far_i(t: mp.mpf) -> mp.mpf:
        x = BESSEL_BREAK / t
        return mp.besseli(order, x) * mp.exp(-x) * mp.sqrt(x)

    def wave(square: mp.mpf) -> mp.mpc:
        x = BESSEL_BREAK / mp.sqrt(square)
        return mp.hankel1(order, x) * mp.expj(mp.pi * (2 * order + 1) / 4 - x) * mp.sqrt(x / 2)

    tolerance = ROUNDING[dtype] / 16
    return {
        "near_i": near(mp.besseli, 0),
        "far_i": fit(far_i, 0, 1, tolerance, centre=0.5),
        "near_j": near(mp.besselj, BESSEL_BREAK**2 / 2),
        "in_phase": fit(lambda square: wave(square).real, 0, 1, tolerance),
        "out_of_phase": fit(lambda square: wave(square).imag / mp.sqrt(square), 0, 1, tolerance),
    }


def print_bessel(order: int) -> None:
    fits = {dtype: bessel(order, dtype) for dtype in ROUNDING}
    for dtype, parts in fits.items():
        for part, coefficients in parts.items():
            print(f"inline constexpr std::array {part}_{order}_{dtype} = {coefficients};")
    fields = ", ".join(f"{{{part}_{order}_f32, {part}_{order}_f64}}" for part in fits["f32"])
    print(f"inline constexpr Bessel bessel_{order} = {{{fields}}};\n")


PREAMBLE = """\
// Written by tools/fit_polynomials.py. Coefficients are listed from the constant term up.
#pragma once

#include <array>
#include <span>

#include "abreast/dtype.h"

namespace abreast::ir::fitted {

template <class T>
struct ByType {
  std::span<const T> single, twice;
  constexpr std::span<const T> of(DType type) const { return type == f32 ? single : twice; }
};

/// A polynomial in x - centre, for x from `start` up to the next piece.
struct Piece {
  double start, centre;
  std::span<const double> coefficients;
};

/// The Bessel functions I and J of order n. Beyond bessel_break, t is bessel_break / x.
struct Bessel {
  /// I(x) / x^n in powers of x^2, and I(x) exp(-x) sqrt(x) in powers of t - 1/2.
  ByType<double> near_i, far_i;
  /// J(x) / x^n in powers of x^2 - bessel_break^2 / 2.
  ByType<double> near_j;
  /// P and Q in powers of t^2, where J(x) = sqrt(2 / x) (P cos(p) - t Q sin(p)) and p = x - (2 n + 1) pi / 4.
  ByType<double> in_phase, out_of_phase;
};
"""

POLYNOMIALS = {
    exp: "(exp(r) - 1 - r) / r^2, for |r| <= log(2) / 2.",
    log: "In f32 (log(1 + f) - f) / f^2; in f64 (2 artanh(s) - 2 s) / s^3, in powers of s^2.",
    sinh: "(sinh(x) - x) / x^3 in powers of x^2, for |x| <= 1.",
    lgamma: "lgamma(2 + z) / z, for |z| <= 1/2.",
    sinc: "sin(pi x) / (pi x) in powers of x^2, for |x| <= 1/2.",
    erfcx: "erfcx(x) / t in powers of t - 1/2, where t = erfcx_scale / (x + erfcx_scale) and x >= 0.",
}


def main() -> None:
    print(PREAMBLE)
    for polynomial, meaning in POLYNOMIALS.items():
        name = polynomial.__name__
        print(f"// {meaning}")
        for dtype in ROUNDING:
            print(f"inline constexpr std::array {name}_{dtype} = {polynomial(dtype)};")
        print(f"inline constexpr ByType<double> {name} = {{{name}_f32, {name}_f64}};\n")
    print(f"inline constexpr double erfcx_scale = {ERFCX_SCALE};\n")
    print("// erfinv(x) / x: the first piece in w = -log(1 - x^2), and the others in its root.")
    for dtype in ROUNDING:
        print(*erfinv(dtype), sep="\n")
    print("inline constexpr ByType<Piece> erfinv = {erfinv_f32, erfinv_f64};\n")
    print("// The same ratio, further out.")
    for dtype in ROUNDING:
        print(*erfcinv(dtype), sep="\n")
    print("inline constexpr ByType<Piece> erfcinv = {erfcinv_f32, erfcinv_f64};\n")
    print(f"inline constexpr double bessel_break = {BESSEL_BREAK};\n")
    print_bessel(0)
    print_bessel(1)
    print("}  // namespace abreast::ir::fitted")


if __name__ == "__main__":
    main()
