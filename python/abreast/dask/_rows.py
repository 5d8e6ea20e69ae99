"""Calls whose outputs can all be divided along one axis, so that each block stands alone."""

from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

import abreast as ab
from abreast.dask._pieces import Data, Program, Range, whole


def rows_of(blocks: ab.Blocks, data: Data, dtypes: Sequence[np.dtype[Any]], axis: int) -> list[da.Array]:
    length = blocks.shapes()[0][axis] if dtypes else 0
    if length == 0:
        return [da.empty(shape, dtype=dtype) for shape, dtype in zip(blocks.shapes(), dtypes, strict=True)]
    program, common = whole(Program(blocks.function())), whole(blocks.common_arguments())
    bounds = data.blocks(length, blocks.block(0, 1).pieces)
    results = []
    for start, stop in bounds:
        block = blocks.block(start, stop)
        ranges = [Range(piece.input, piece.axis, piece.start, piece.stop) for piece in block.pieces]
        pieces = data.pieces(ranges)
        results.append(dask.delayed(run)(program, common, block.numbers, [pieces[wanted] for wanted in ranges]))
    return [
        side_by_side([result[number] for result in results], bounds, axis, shape, dtype)
        for number, (shape, dtype) in enumerate(zip(blocks.shapes(), dtypes, strict=True))
    ]


def run(program: Program, *groups: Sequence[Any]) -> list[np.ndarray]:
    return program.run([argument for group in groups for argument in group])


def side_by_side(
    blocks: Sequence[Any], bounds: Sequence[tuple[int, int]], axis: int, shape: Sequence[int], dtype: np.dtype[Any]
) -> da.Array:
    shapes = [(*shape[:axis], stop - start, *shape[axis + 1 :]) for start, stop in bounds]
    arrays = [da.from_delayed(block, own, dtype) for block, own in zip(blocks, shapes, strict=True)]
    joined: da.Array = da.concatenate(arrays, axis)
    return joined
