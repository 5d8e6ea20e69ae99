"""Calls whose outputs need all the blocks, in one pass over the data or several.

Each block gives partial results. One task combines those in the order of the blocks, so the result does not depend on
which worker ran what. A scan's blocks run in turn, each handing its states to the next.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dask
import numpy as np

import abreast as ab
from abreast import _core
from abreast.dask._pieces import Absent, Data, Program, Range, whole
from abreast.dask._rows import run


class Rows(NamedTuple):
    """An output as delayed blocks."""

    blocks: list[Any]
    bounds: list[tuple[int, int]]
    axis: int


def in_one_piece(output: Any) -> Any:
    return dask.delayed(np.concatenate)(output.blocks, output.axis) if isinstance(output, Rows) else output


def as_given(arguments: Sequence[Any]) -> list[Any]:
    return [np.asarray(x) if isinstance(x, Absent) else x for x in arguments]


#: From the arguments as they are here, the same as one delayed list with all values but the large ones, and the data,
#: to each output: Rows, or a delayed array.
Plan = Callable[[Sequence[Any], Any, Data], list[Any]]


def plan_passes(op: str, f: ab.Function, arguments: Sequence[Any], large: set[int]) -> Plan:
    """For arguments of these shapes, and these values of those that are integers."""
    read = sorted(large.intersection(_core._inputs_read(f)))
    if not read:
        program, count = Program(f), len(f.outputs())
        return lambda _, delayed, __: list(dask.delayed(run, nout=count)(whole(program), delayed)) if count else []

    absent = [number for number, x in enumerate(arguments) if isinstance(x, Absent)]
    first = _core._first_pass(f, as_given(arguments), read, absent)
    if first is None:
        names = " or ".join(f'"{f.inputs()[number].name}"' for number in read)
        raise ab.Error(
            f"{op}: a block would need all of {names}; only maps over windows, elementwise and "
            "batched ops, sums and other reductions, and scans that run forward can be divided"
        )
    for number in set(absent).intersection(_core._inputs_read(first.probe)):
        name = f'"{f.inputs()[number].name}", so it must be passed whole' if number in large else "a total of the data"
        raise ab.Error(f"{op}: the places that are read depend on the values of {name}")
    return _Pass(op, first, arguments, large)


class _Pass:
    def __init__(self, op: str, planned: _core._Pass, arguments: Sequence[Any], large: set[int]) -> None:
        self._length, self._rows, self._pieces = planned.length, dict(planned.rows), planned.pieces
        self._probe, self._block = planned.probe, Program(planned.block)
        # A scan may start from the data, as from its mean.
        self._states = plan_passes(op, planned.states, arguments, large)
        self._state_count = len(planned.states.outputs())
        rest = planned.rest
        self._remains = [
            Absent(x.dtype, [1 if length is None else length for length in x.static_shape])
            for x in rest.inputs()[len(arguments) :]
        ]
        self._rest = plan_passes(op, rest, [*arguments, *self._remains], large)

    def __call__(self, arguments: Sequence[Any], delayed: Any, data: Data) -> list[Any]:
        bounds = data.blocks(self._length, self._pieces)
        given = as_given(arguments)
        numbers = [[a, b - a, *map(int, self._probe(*given, a, b - a))] for a, b in bounds]
        ranges = [[_range_of(piece, own, given) for piece in self._pieces] for own in numbers]
        pieces = data.pieces([wanted for own in ranges for wanted in own])

        program, results = whole(self._block), []
        states = [in_one_piece(state) for state in self._states(arguments, delayed, data)]
        for own, wanted in zip(numbers, ranges, strict=True):
            results.append(dask.delayed(run)(program, delayed, own, [pieces[one] for one in wanted], states))
            if self._state_count:
                states = results[-1][-self._state_count :]

        partials = [result[len(self._rows) :] for result in results] if self._rows else results
        remains = dask.delayed(_with_remains)(delayed, partials, self._state_count)
        outputs = self._rest([*arguments, *self._remains], remains, data)
        for place, (number, axis) in enumerate(self._rows.items()):
            outputs.insert(number, Rows([result[place] for result in results], bounds, axis))
        return outputs


def _range_of(piece: ab.Blocks.Piece, numbers: Sequence[int], arguments: Sequence[Any]) -> Range:
    extent = arguments[piece.input].shape[piece.axis]
    start = min(max(numbers[piece.start], 0), extent)
    return Range(piece.input, piece.axis, start, min(max(numbers[piece.stop], start), extent))


def _with_remains(arguments: Sequence[Any], results: Sequence[Sequence[np.ndarray]], state_count: int) -> list[Any]:
    """And then each partial result, stacked, and the last states."""
    partial_count = len(results[0]) - state_count
    stacks = [np.stack([result[k] for result in results]) for k in range(partial_count)]
    return [*arguments, *stacks, *results[-1][partial_count:]]
