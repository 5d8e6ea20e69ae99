"""Convolutions, Fourier transforms and splines."""

import math

import numpy as np
from pytensor.graph.basic import Apply, Constant
from scipy.interpolate import PPoly

import abreast as ab
from abreast.pytensor._scope import Scope, dtype_of, translates, unsupported
from abreast.pytensor._sizes import Size, elements


@translates("Convolve1d", "Convolve2d")
def _convolve(scope: Scope, node: Apply) -> ab.Expr:
    a, v = (scope.cast(operand, dtype_of(node.outputs[0])) for operand in node.inputs[:2])
    convolve, is_full = ab.convolve if a.ndim == 1 else ab.convolve2d, node.inputs[2]
    if isinstance(is_full, Constant):
        return convolve(a, v, "full" if is_full.data else "valid")
    # A gradient's mode depends on which operand is longer.
    result, is_valid = convolve(a, v, "full"), ab.cast(scope[is_full] == 0, ab.i64)
    for axis, (m, n) in enumerate(zip(a.shape, v.shape, strict=True)):
        margin = is_valid * (ab.minimum(m, n) - 1)
        result = ab.slice(result, axis, margin, m + n - 1 - 2 * margin)
    return result


def _lengths_by_axis(scope: Scope, node: Apply, last_axis: int) -> list[tuple[int, Size]]:
    lengths = elements(scope, node.inputs[1])
    return list(enumerate(lengths, last_axis + 1 - len(lengths)))


@translates("RFFTOp")
def _rfft(scope: Scope, node: Apply) -> ab.Expr:
    x = scope[node.inputs[0]]
    *others, (axis, length) = _lengths_by_axis(scope, node, x.ndim - 1)
    spectrum = ab.rfft(x, length, axis)
    for axis, length in others:
        spectrum = ab.fft(spectrum, length, axis)
    return ab.stack([spectrum.real, spectrum.imag], -1)


@translates("IRFFTOp")
def _irfft(scope: Scope, node: Apply) -> ab.Expr:
    """It is not normalised."""
    parts = scope[node.inputs[0]]
    spectrum = parts[..., 0] + 1j * parts[..., 1]
    *others, (last, last_length) = _lengths_by_axis(scope, node, spectrum.ndim - 1)
    for axis, length in others:
        spectrum = ab.ifft(spectrum, length, axis)
    x = ab.irfft(spectrum, last_length, last)
    return x * ab.cast(math.prod(length for _, length in others) * last_length, x.dtype)


@translates("SplineWrapper")
def _spline(scope: Scope, node: Apply) -> ab.Expr:
    """PyMC's, for Interpolated: one of SciPy's that is zero beyond its knots."""
    spline, x = node.op.spline, scope[node.inputs[0]]
    if getattr(spline, "ext", None) != 1:
        raise unsupported(node.op, "for a spline that goes on beyond its knots")
    pieces = PPoly.from_spline(spline._eval_args)
    is_wide = np.diff(pieces.x) > 0
    starts = ab.constant(pieces.x[:-1][is_wide])
    piece = ab.maximum(ab.searchsorted(starts, x, "right") - 1, 0)
    value = ab.zeros_like(x)
    for coefficients in pieces.c[:, is_wide]:
        value = value * (x - starts[piece]) + ab.constant(coefficients)[piece]
    return ab.where((x < pieces.x[0]) | (x > pieces.x[-1]), 0, value)
