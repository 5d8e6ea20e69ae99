"""The right answers for the maps whose steps share a matrix, in the manner of bench.references."""

import numpy as np

from bench.protocol import Array
from bench.references import Expected, wide


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def rows_times_matrix(items: Array, rows: Array, matrix: Array) -> Expected:
    return Expected([np.tanh(wide(rows[items]) @ wide(matrix))])


def leapfrog(items: Array, x: Array, y: Array, positions: Array, momenta: Array, steps: int) -> Expected:
    q, p = wide(positions[items]), wide(momenta[items])
    for _ in range(steps):
        q = q + 0.01 * p
        p = p - 0.01 * ((_sigmoid(q @ x.T) - y) @ x + q)
    return Expected([q])


def mapped_gru(items: Array, w: Array, u: Array, series: Array) -> Expected:
    h = np.zeros((len(items), len(u)))
    for x in wide(series[items]).swapaxes(0, 1):
        given, held = np.split(x @ w, 3, axis=1), np.split(h @ u, 3, axis=1)
        keep = _sigmoid(given[0] + held[0])
        h = keep * h + (1 - keep) * np.tanh(given[2] + _sigmoid(given[1] + held[1]) * held[2])
    return Expected([h])
