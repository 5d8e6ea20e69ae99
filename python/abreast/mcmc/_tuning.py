"""The windows of the warm-up, and the metric that each gives the next. All chains share it.

The metric is the one under which positions and gradients have the same covariance. For a normal posterior any few draws
give that exactly, even far from the mode, so the first windows can be short.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

#: More chains than this add little to the estimate, and their draws would have to leave the device.
WATCHED_CHAINS = 64
_FIRST_WINDOW, _GROWTH = 10, 1.6
#: The shares of the warm-up in which trees are kept shallow, and in which only the step size adapts.
_EARLY, _LATE = 0.2, 0.15
_EARLY_DEPTH = 8


class Window(NamedTuple):
    stop: int
    #: The draw from which the step size is averaged.
    averaged_from: int
    depth: int
    ends_with_metric: bool


def windows(tune: int, depth: int) -> list[Window]:
    last = int(tune * (1 - _LATE))
    edges, length = [0], float(_FIRST_WINDOW)
    while edges[-1] + length * (1 + _GROWTH) <= last:
        edges.append(edges[-1] + int(length))
        length *= _GROWTH
    edges += [last] if last >= _FIRST_WINDOW else []
    found, averaged_from = [], 0
    for start, stop in pairwise([*edges, tune]):
        # Later metrics differ too little to be worth forgetting the step size for.
        averaged_from = start if start <= tune * _EARLY else averaged_from
        found.append(
            Window(stop, averaged_from, min(depth, _EARLY_DEPTH) if stop <= tune * _EARLY else depth, stop < tune)
        )
    return found


def first_scale(gradients: np.ndarray, is_dense: bool) -> np.ndarray:
    """From the gradients at the starts, taken to lie about 1 from the mode."""
    scale = np.clip(np.abs(gradients).mean(axis=0), 1, 1e20) ** -0.5
    return np.diag(scale) if is_dense else scale


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    powered: np.ndarray = (vectors * np.maximum(values, values[-1] * 1e-15) ** exponent) @ vectors.T
    return powered


def next_scale(scale: np.ndarray, positions: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """From a window's draws, by chain and draw. Each chain is centred alone, since they may be in different modes."""
    x, g = (
        (a - a.mean(axis=1, keepdims=True, dtype=np.float64)).reshape(-1, a.shape[-1]) for a in (positions, gradients)
    )
    with np.errstate(all="ignore"):
        diagonal = (x.std(axis=0) / g.std(axis=0)) ** 0.5
    is_known = (diagonal > 1e-30) & (diagonal < 1e30)
    diagonal = np.where(is_known, diagonal, scale if scale.ndim == 1 else np.linalg.norm(scale, axis=1))
    if scale.ndim == 1:
        return diagonal.astype(scale.dtype)
    # In the diagonal metric's units, with a ridge that leaves it in force where there are too few draws.
    x, g = x / diagonal * is_known, g * diagonal * is_known
    spread, slopes = (a.T @ a + 1e-3 * np.eye(len(diagonal)) for a in (x, g))
    root, inverse_root = _power(slopes, 0.5), _power(slopes, -0.5)
    dense: np.ndarray = diagonal[:, None] * (inverse_root @ _power(root @ spread @ root, 0.25))
    return dense.astype(scale.dtype)
