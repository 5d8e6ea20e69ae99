"""A structure of arrays as one vector."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

import abreast as ab
from abreast._structures import flatten


class Layout:
    def __init__(self, example: Any) -> None:
        leaves, self.structure = flatten(example)
        arrays = [np.asarray(leaf) for leaf in leaves]
        self._names = [
            path.lstrip(".") for path in self.structure.paths("" if isinstance(example, dict) else "initial")
        ]
        self._shapes = [array.shape for array in arrays]
        edges = list(accumulate((array.size for array in arrays), initial=0))
        self._parts = [slice(start, stop) for start, stop in pairwise(edges)]
        self.length = edges[-1]
        self.dtype = ab.f32 if all(array.dtype == ab.f32 for array in arrays) else ab.f64
        if self.length == 0:
            raise ValueError("sample: the initial point holds no numbers")
        for name, array in zip(self._names, arrays, strict=True):
            if array.dtype.kind not in "fiu":
                raise ab.TypeError(f"sample: {name} has type {array.dtype}, but only real numbers can be sampled")

    def pack(self, point: Any) -> np.ndarray:
        leaves = self.structure.leaves_of(point, "sample: a chain's initial point")
        return np.concatenate(
            [np.broadcast_to(x, shape).ravel() for x, shape in zip(leaves, self._shapes, strict=True)]
        )

    def leaves(self, vectors: Any) -> list[Any]:
        """Of arrays or expressions, whose last axis is taken apart."""
        parts = zip(self._parts, self._shapes, strict=True)
        return [vectors[..., part].reshape((*vectors.shape[:-1], *shape)) for part, shape in parts]

    def unpack(self, vector: Any) -> Any:
        return self.structure.rebuild(self.leaves(vector))

    def names_of(self, mask: np.ndarray) -> list[str]:
        """Of the arrays in which it picks anything."""
        return [name for name, part in zip(self._names, self._parts, strict=True) if mask[part].any()]
