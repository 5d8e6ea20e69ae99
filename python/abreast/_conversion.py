"""Converts the values that the bindings cannot use as they stand, and refuses to lose information."""

import math
import reprlib
from typing import Any

import numpy as np
import numpy.typing as npt

from abreast import _errors

Array = npt.NDArray[Any]


def conform(value: object, dtype: np.dtype[Any] | None, label: str) -> Array:
    """`value` as an aligned array in native byte order, of `dtype` if one is given. Errors begin with `label`."""
    if np.ma.is_masked(value):
        raise _errors.TypeError(f"{label} was given an array with masked values; fill them first")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise _errors.ShapeError(f"{label} was given values that do not form an array: {error}") from None
    except TypeError as error:
        raise _errors.TypeError(f"{label} was given a value that NumPy cannot read ({error})") from None

    # As in NumPy 2, Python's own numbers have a kind but no width.
    if (
        dtype is not None
        and isinstance(value, int | float | complex | list | tuple | range)
        and not isinstance(value, np.generic)
    ):
        return _from_numbers(value, dtype, label)
    if array.dtype.kind not in "biufc":
        raise _errors.TypeError(f"{label} takes numbers or bools, but was given {_describe(value, array)}")
    if dtype is None:
        dtype = array.dtype.newbyteorder("=")
    elif not np.can_cast(array.dtype, dtype):
        raise _errors.TypeError(f"{label} has type {dtype}, but was given {_describe(value, array)}; cast it first")
    is_addressable = array.flags.aligned and all(stride % array.itemsize == 0 for stride in array.strides)
    converted = array.astype(dtype, copy=not is_addressable)
    # NumPy calls the cast from 64-bit integers to float64 safe, though it rounds.
    if array.dtype.kind in "iu" and dtype.kind in "fc":
        large = np.abs(converted) >= 2**53
        _check_kept(array[large].tolist(), converted[large], label)
    return converted


def _describe(value: object, array: Array) -> str:
    if array.dtype.kind in "OSU" and array is not value:
        return f"the {type(value).__name__} {reprlib.repr(value)}"
    return f"values of type {array.dtype}"


def _from_numbers(value: object, dtype: np.dtype[Any], label: str) -> Array:
    """Floats are rounded to a float type. All else must be kept exactly."""
    # Any numeric type that NumPy chose might already have rounded a large integer.
    exact = np.array(value, dtype=object)
    numbers = [x.item() if isinstance(x, np.generic | np.ndarray) else x for x in exact.flat]
    low, high = _range_of(dtype)
    kinds: Any = {"b": bool, "i": int, "u": int, "f": (int, float), "c": (int, float, complex)}[dtype.kind]
    for number in numbers:
        parts = (number.real, number.imag) if isinstance(number, complex) else (number,)
        if not isinstance(number, kinds) or any((x < low or x > high) and abs(x) != math.inf for x in parts):
            given = f"{type(number).__name__} {reprlib.repr(number)}"
            raise _errors.TypeError(f"{label} has type {dtype}, which cannot take the {given}")
    with np.errstate(under="ignore"):
        converted = np.array(numbers, dtype=dtype)
    _check_kept(numbers, converted, label)
    return converted.reshape(exact.shape)


def _range_of(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind in "fc":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _check_kept(numbers: list[Any], converted: Array, label: str) -> None:
    for number, result in zip(numbers, converted.tolist(), strict=True):
        if isinstance(number, int) and number != result:
            raise _errors.TypeError(f"{label} has type {converted.dtype}, which would round the integer {number}")
