"""Applies a function to Dask arrays, block by block."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

import abreast as ab
from abreast import _core
from abreast._conversion import conform
from abreast.dask._passes import Plan, Rows, as_given, in_one_piece, plan_passes
from abreast.dask._pieces import Absent, Data, KeptData, whole
from abreast.dask._rows import rows_of, side_by_side

__all__ = ["bind", "map_blocks"]


def map_blocks(f: ab.Function, *arguments: Any, axis: int = 0, chunks: int | None = None) -> Any:
    """`f(*arguments)` as Dask arrays, where some of the arguments are Dask arrays.

    Each block gets just the parts of the Dask arrays that it reads, so the overlap that windows need follows from `f`.
    The outputs are divided along `axis` if all can be; otherwise the data is divided along its longest axis, and sums
    over that are added up across the blocks. Other arguments go whole to each worker. `chunks` is the length of a
    block; by default there is a block for each chunk of the first Dask array that is read.
    """
    if f._layout is not None:
        arguments = tuple(f._layout.arguments(arguments))
    arrays = {number: x for number, x in enumerate(arguments) if isinstance(x, da.Array)}
    data = Data(f, arrays, _checked("map_blocks", chunks), ab.Device.cpu())
    known = [_stand_in("map_blocks", f, number, x) if number in arrays else x for number, x in enumerate(arguments)]
    dtypes = [output.dtype for output in f.outputs()]
    try:
        blocks = ab.Blocks(f, as_given(known), list(arrays), axis)
    except ab.Error:
        blocks = None  # if passes cannot serve either, their error says why
    if blocks is not None:
        return _packed(f, rows_of(blocks, data, dtypes, axis))

    shapes = _core._output_shapes("map_blocks", f, as_given(known), list(arrays))
    outputs = _plan("map_blocks", f, known, arrays)(known, whole(known), data)
    return _packed(f, [_as_array(*output) for output in zip(outputs, shapes, dtypes, strict=True)])


def bind(f: ab.Function, /, *, chunks: int | None = None, **arrays: da.Array) -> Callable[..., Any]:
    """`f` with Dask arrays for the inputs of these names, as a function of its other inputs that gives NumPy arrays.

    Inputs that are structures are passed leaf by leaf.

    The first call cuts the data into blocks, which then stay with the workers: on their GPUs, if `f` was made for one.
    So a later call sends only its own arguments. `chunks` is as for `map_blocks`.
    """
    names = [x.name for x in f.inputs()]
    for name, array in arrays.items():
        if names.count(name) != 1 or not isinstance(array, da.Array):
            raise ab.TypeError(f"bind: {name} must be a Dask array for one of the inputs {', '.join(names)}")
    for variable in f.shared_variables():
        raise ab.Error(f'bind: the workers would not see "{variable.name}" change; make that shared variable an input')
    by_number = {names.index(name): array for name, array in arrays.items()}
    stand_ins = {number: _stand_in("bind", f, number, array) for number, array in by_number.items()}
    data = KeptData(f, by_number, _checked("bind", chunks), f.device if f.device.kind == "cuda" else ab.Device.cpu())
    free = [x for number, x in enumerate(f.inputs()) if number not in by_number]

    def with_data(own: Sequence[Any]) -> list[Any]:
        rest = iter(own)
        return [stand_ins[number] if number in stand_ins else next(rest) for number in range(len(names))]

    @functools.lru_cache(16)
    def plan_for(kinds: tuple[Any, ...]) -> Plan:
        own = [np.zeros(k, x.dtype) if isinstance(k, tuple) else k for k, x in zip(kinds, free, strict=True)]
        return _plan("bind", f, with_data(own), by_number)

    def call(*arguments: Any) -> Any:
        if len(arguments) != len(free):
            raise ab.TypeError(
                f"bind: takes ({', '.join(x.name for x in free)}), but was given {len(arguments)} values"
            )
        own = [conform(a, x.dtype, f'bind: input "{x.name}"') for a, x in zip(arguments, free, strict=True)]
        plan = plan_for(tuple(int(a) if a.shape == () and a.dtype == np.int64 else a.shape for a in own))
        outputs = plan(with_data(own), whole(with_data(own)), data)
        data.drop_unused()
        return _packed(f, list(dask.compute(*map(in_one_piece, outputs))))

    return call


def _plan(op: str, f: ab.Function, arguments: Sequence[Any], arrays: dict[int, da.Array]) -> Plan:
    _core._check_divisible(op, f, as_given(arguments))
    # An empty array's stand-in has all its values.
    return plan_passes(op, f, arguments, {number for number, array in arrays.items() if array.size > 0})


def _as_array(output: Any, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
    if isinstance(output, Rows):
        return side_by_side(*output, shape, dtype)
    return da.from_delayed(output, tuple(shape), dtype)


def _packed(f: ab.Function, outputs: list[Any]) -> Any:
    if f._layout is not None:
        return f._layout.results(outputs)
    return outputs if f.gives_list else outputs[0]


def _checked(op: str, chunks: int | None) -> int | None:
    if chunks is not None and chunks < 1:
        raise ValueError(f"{op}: chunks is {chunks}, but must be positive")
    return chunks


def _stand_in(op: str, f: ab.Function, number: int, array: da.Array) -> Absent:
    inputs = f.inputs()
    if number >= len(inputs):
        return Absent(array.dtype, ())  # the function objects to the count
    label = f'{op}: input {number} ("{inputs[number].name}")'
    if np.isnan(array.shape).any():
        raise ab.ShapeError(f"{label} has chunks of unknown size; call compute_chunk_sizes() on it first")
    return Absent(conform(np.zeros((), array.dtype), inputs[number].dtype, label).dtype, array.shape)
