"""The parts of Dask arrays that blocks read, and what else travels to the workers."""

import bisect
import functools
import itertools
import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

import abreast as ab


class Range(NamedTuple):
    """Along one axis of the argument at a position."""

    input: int
    axis: int
    start: int
    stop: int


class Absent:
    """An argument of which only the type and the shape count."""

    def __init__(self, dtype: np.dtype[Any], shape: Sequence[int]) -> None:
        self._dtype, self._shape = dtype, tuple(shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.broadcast_to(np.zeros((), self._dtype), self._shape)


class Piece:
    """It goes back to its device if it is sent to another worker."""

    def __init__(self, parts: Sequence[Any], axis: int, dtype: np.dtype[Any], device: ab.Device) -> None:
        self.tensor = ab.Tensor(parts[0] if len(parts) == 1 else np.concatenate(parts, axis), dtype).to(device)

    def __reduce__(self) -> Any:
        return Piece, ([self.tensor.numpy()], 0, self.tensor.dtype, self.tensor.device)

    def __sizeof__(self) -> int:
        """Dask brings a task to the largest of its data."""
        return self.tensor.size * self.tensor.dtype.itemsize


class Program:
    """A function that each worker compiles once, however often it is sent."""

    def __init__(self, f: ab.Function) -> None:
        self._pickled = pickle.dumps(f)

    def run(self, arguments: Sequence[Any]) -> list[np.ndarray]:
        given = [x.tensor if isinstance(x, Piece) else np.asarray(x) if isinstance(x, Absent) else x for x in arguments]
        return [result.numpy() for result in _loaded(self._pickled).call(given)]


_loaded = functools.lru_cache(32)(pickle.loads)


def whole(value: Any) -> Any:
    """A value under one key, so that it travels once to each worker and Dask does not look inside."""
    return dask.delayed(value, traverse=False)


class Data:
    """The Dask arrays among a function's arguments, by their positions."""

    def __init__(self, f: ab.Function, arrays: dict[int, da.Array], chunks: int | None, device: ab.Device) -> None:
        self._arrays, self._block_length, self._device = arrays, chunks, device
        self._dtypes = [x.dtype for x in f.inputs()]
        self._rows: dict[tuple[int, int], tuple[list[int], Any]] = {}

    def blocks(self, length: int, pieces: Sequence[ab.Blocks.Piece]) -> list[tuple[int, int]]:
        """The start and stop of each. Unless their length is given, there is one for each chunk of the first piece."""
        if self._block_length is None and pieces:
            own, _ = self._row_of_chunks(pieces[0].input, pieces[0].axis)
            bounds = sorted({bound * length // max(own[-1], 1) for bound in own} | {length})
        else:
            bounds = [*range(0, length, self._block_length or length), length]
        return list(itertools.pairwise(bounds))

    def pieces(self, ranges: Sequence[Range]) -> dict[Range, Any]:
        """A delayed Piece for each. Its parts are cut where their chunks lie, so that only the overlap moves."""
        return {wanted: self._piece(*wanted) for wanted in ranges}

    def _piece(self, number: int, axis: int, start: int, stop: int) -> Any:
        bounds, chunks = self._row_of_chunks(number, axis)
        first = min(bisect.bisect_right(bounds, start), len(chunks)) - 1
        last = max(bisect.bisect_left(bounds, stop) - 1, first)
        before = (slice(None),) * axis
        parts = [
            chunks[k][(*before, slice(max(start - bounds[k], 0), stop - bounds[k]))] for k in range(first, last + 1)
        ]
        return dask.delayed(Piece)(parts, axis, self._dtypes[number], self._device)

    def _row_of_chunks(self, number: int, axis: int) -> tuple[list[int], Any]:
        """Their bounds, and each as a delayed array."""
        if (number, axis) not in self._rows:
            array = self._arrays[number]
            chunks = array.rechunk({other: -1 for other in range(array.ndim) if other != axis}).to_delayed().ravel()
            self._rows[number, axis] = [0, *itertools.accumulate(array.chunks[axis])], chunks
        return self._rows[number, axis]


class KeptData(Data):
    """Its pieces stay with the workers for as long as each call uses them. Dask makes a lost one again."""

    def __init__(self, f: ab.Function, arrays: dict[int, da.Array], chunks: int | None, device: ab.Device) -> None:
        super().__init__(f, arrays, chunks, device)
        self._kept: dict[Range, Any] = {}
        self._used: set[Range] = set()

    def pieces(self, ranges: Sequence[Range]) -> dict[Range, Any]:
        missing = super().pieces([wanted for wanted in ranges if wanted not in self._kept])
        if missing:
            self._kept |= zip(missing, dask.persist(*missing.values()), strict=True)
        self._used.update(ranges)
        return self._kept

    def drop_unused(self) -> None:
        self._kept, self._used = {wanted: self._kept[wanted] for wanted in self._used}, set()
