"""Seeded random inputs, in files that every contender reads.

An input is the start of a stream: a file of values from one distribution, which grows when a longer input needs it.
Workloads therefore share most of their data. Each chunk has its own seed, so chunks are made side by side and the
values do not depend on which workloads run.
"""

import os
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import ceil, prod, sqrt
from pathlib import Path

import numpy as np

from bench.protocol import DTYPES, Argument, Array

CHUNK_VALUES = 1 << 19


@dataclass(frozen=True)
class Chunk:
    """The items from `start` on, with the generator that they draw from."""

    random: np.random.Generator
    start: int
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Distribution:
    name: str
    draw: Callable[[Chunk], Array]
    item_rank: int = 0


def _normal(chunk: Chunk) -> Array:
    return chunk.random.standard_normal(chunk.shape)


def _positive_definite(chunk: Chunk) -> Array:
    noise, order = _normal(chunk), chunk.shape[-1]
    shift = 2 * sqrt(order) + 6  # The symmetric part's eigenvalues lie within about sqrt(2 * order) of zero.
    return np.asarray((noise + noise.mT) / 2 + shift * np.eye(order))


def _sticky(chunk: Chunk) -> Array:
    """Transition probabilities of a Markov chain that mostly stays where it is."""
    states = chunk.shape[-1]
    return np.asarray(0.8 * np.eye(states) + 0.2 * chunk.random.dirichlet(np.ones(states), chunk.shape[:-1]))


def uniform(low: float, high: float) -> Distribution:
    return Distribution(f"uniform{low}to{high}", lambda chunk: chunk.random.uniform(low, high, chunk.shape))


NORMAL = Distribution("normal", _normal)
WEIGHTS = Distribution("weights", lambda chunk: _normal(chunk) / 16)
ANGLES, DECAYS = uniform(0, 3), uniform(0.5, 1)
LABELS = Distribution("labels", lambda chunk: chunk.random.integers(0, 2, chunk.shape))
COUNTING = Distribution("counting", lambda chunk: chunk.start + np.arange(chunk.shape[0]))
GARCH_PARAMETERS = Distribution("garch", lambda chunk: np.broadcast_to([0.1, 0.1, 0.8], chunk.shape), item_rank=1)
LORENZ_PARAMETERS = Distribution("lorenz", lambda chunk: (1 + _normal(chunk) / 20) * [10, 28, 8 / 3], item_rank=1)
TRANSITIONS = Distribution("transitions", lambda chunk: 0.8 * np.eye(chunk.shape[-1]) + 0.05 * _normal(chunk), 2)
STICKY = Distribution("sticky", _sticky, item_rank=2)
POSITIVE_DEFINITE = Distribution("positive_definite", _positive_definite, item_rank=2)


@dataclass(frozen=True)
class Input:
    dtype: str
    shape: tuple[int, ...]
    distribution: Distribution = NORMAL

    @property
    def bytes(self) -> int:
        return prod(self.shape) * np.dtype(DTYPES[self.dtype]).itemsize


class Streams:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._chunks_written: dict[str, int] = {}

    def provide(self, wanted: Input, position: int) -> Argument:
        """Arguments at different positions come from different streams, and so are independent."""
        item_shape = wanted.shape[len(wanted.shape) - wanted.distribution.item_rank :]
        name = "-".join(map(str, (wanted.distribution.name, wanted.dtype, position, *item_shape)))
        chunk_items = ceil(CHUNK_VALUES / prod(item_shape))
        chunks = ceil(prod(wanted.shape) / (chunk_items * prod(item_shape)))
        written = self._chunks_written.get(name, 0)

        def write(index: int) -> None:
            random = np.random.default_rng([zlib.crc32(name.encode()), index])
            values = wanted.distribution.draw(Chunk(random, index * chunk_items, (chunk_items, *item_shape)))
            values = np.ascontiguousarray(values, DTYPES[wanted.dtype])
            with (self.folder / name).open("r+b") as file:
                file.seek(index * values.nbytes)
                file.write(values.data)

        (self.folder / name).touch()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(write, range(written, chunks)))
        self._chunks_written[name] = max(written, chunks)
        return Argument(name, wanted.dtype, wanted.shape)
