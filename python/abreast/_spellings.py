"""NumPy's and SciPy's other names for the ops, its constants, and the smallest of its conveniences."""

import math

import numpy as np

from abreast import _core
from abreast._types import DTypeLike, Operand, Operands

__all__ = [  # noqa: RUF022
    "absolute", "amax", "amin", "append", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "array", "asarray", "astype", "atleast_1d", "atleast_2d", "bitwise_not", "bool_", "column_stack", "complex128",
    "complex64", "concat", "conjugate", "count_nonzero", "deg2rad", "degrees", "e", "euler_gamma", "exp2",
    "expit", "fabs", "fix", "float32", "float64", "gammaln", "hstack", "identity", "inf", "inner", "int16", "int32",
    "int64", "int8", "inv", "mod", "nan", "permute_dims", "pi", "pow", "psi", "rad2deg", "radians", "ravel",
    "reciprocal", "rint", "true_divide", "uint16", "uint32", "uint64", "uint8", "vdot", "vstack",
]  # fmt: skip

pi, e, inf, nan, euler_gamma = math.pi, math.e, math.inf, math.nan, float(np.euler_gamma)

bool_, float32, float64 = np.bool_, np.float32, np.float64
complex64, complex128 = np.complex64, np.complex128
int8, int16, int32, int64 = np.int8, np.int16, np.int32, np.int64
uint8, uint16, uint32, uint64 = np.uint8, np.uint16, np.uint32, np.uint64

arcsin, arccos, arctan, arctan2 = _core.asin, _core.acos, _core.atan, _core.atan2
arcsinh, arccosh, arctanh = _core.asinh, _core.acosh, _core.atanh
absolute = fabs = _core.abs
mod, pow, true_divide = _core.remainder, _core.power, _core.divide
rint, fix = _core.round, _core.trunc
bitwise_not = _core.invert
amin, amax = _core.min, _core.max
ravel, concat, permute_dims, astype = _core.flatten, _core.concatenate, _core.transpose, _core.cast
inv = _core.matrix_inverse
conjugate = _core.conj
gammaln, psi, expit = _core.lgamma, _core.digamma, _core.sigmoid


def asarray(values: Operand, dtype: DTypeLike | None = None) -> _core.Expr:
    """An expression from an array, a number or a list, whose items may be expressions."""
    x = _core.cast(values, _core.zeros_like(values).dtype) if not isinstance(values, _core.Expr) else values
    return x if dtype is None else _core.cast(x, dtype)


array = asarray


def identity(n: Operand, dtype: DTypeLike = np.float64) -> _core.Expr:
    """The identity matrix."""
    return _core.eye(n, dtype=dtype)


def _with_rank(x: Operand, rank: int) -> _core.Expr:
    missing = max(rank - asarray(x).ndim, 0)
    return _core.expand_dims(x, range(missing))


def atleast_1d(x: Operand) -> _core.Expr:
    """A scalar becomes a vector."""
    return _with_rank(x, 1)


def atleast_2d(x: Operand) -> _core.Expr:
    """A scalar or a vector becomes a matrix of one row."""
    return _with_rank(x, 2)


def vstack(parts: Operands) -> _core.Expr:
    """Joins along the first axis, with vectors as rows."""
    return _core.concatenate([atleast_2d(part) for part in parts])


def hstack(parts: Operands) -> _core.Expr:
    """Joins along the second axis, or vectors along their only one."""
    arrays = [atleast_1d(part) for part in parts]
    return _core.concatenate(arrays, axis=1 if arrays and arrays[0].ndim > 1 else 0)


def column_stack(parts: Operands) -> _core.Expr:
    """Joins along the second axis, with vectors as columns."""
    return _core.concatenate([x[:, None] if x.ndim == 1 else x for x in map(atleast_1d, parts)], axis=1)


def append(x: Operand, values: Operand, axis: int | None = None) -> _core.Expr:
    """Joins the two; with no axis, flattened."""
    return (
        _core.concatenate([_core.flatten(x), _core.flatten(values)])
        if axis is None
        else _core.concatenate([x, values], axis)
    )


def inner(a: Operand, b: Operand) -> _core.Expr:
    """Sums over the last axis of each."""
    is_scalar = asarray(a).ndim == 0 or asarray(b).ndim == 0
    return _core.multiply(a, b) if is_scalar else _core.tensordot(a, b, (-1, -1))


def vdot(a: Operand, b: Operand) -> _core.Expr:
    """The sum of conj(a) * b, with both flattened."""
    return _core.dot(_core.flatten(_core.conj(a)), _core.flatten(b))


def count_nonzero(x: Operand, axis: int | tuple[int, ...] | None = None, keepdims: bool = False) -> _core.Expr:
    """The number of elements that are not zero."""
    return _core.sum(_core.not_equal(x, 0), axis, keepdims)


def reciprocal(x: Operand) -> _core.Expr:
    """1 / x. Integers give a float."""
    return _core.divide(1, x)


def exp2(x: Operand) -> _core.Expr:
    """2 ** x, as a float."""
    return _core.power(2.0, x)


def deg2rad(x: Operand) -> _core.Expr:
    """From degrees to radians."""
    return _core.multiply(x, pi / 180)


def rad2deg(x: Operand) -> _core.Expr:
    """From radians to degrees."""
    return _core.multiply(x, 180 / pi)


radians, degrees = deg2rad, rad2deg
