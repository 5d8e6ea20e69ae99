"""Ordinary programs, each with the sizes over which it is swept."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log2
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import abreast as ab
from abreast import Expr

Arrays = list[NDArray[Any]]


class Range(NamedTuple):
    least: int
    usual: int
    most: int


@dataclass(frozen=True)
class Family:
    """`data` and `work` take the sizes by name. The program's first input is of floats."""

    program: Callable[..., Expr]
    data: Callable[..., Arrays]
    work: Callable[..., float]
    sizes: dict[str, Range]


def noise(*shape: int, scale: float = 1) -> NDArray[np.float64]:
    # A short pattern, repeated, is made far sooner than so many draws.
    return np.resize(scale * np.random.default_rng(len(shape)).standard_normal(10_007), shape)


def zero(x: Expr) -> Expr:
    return ab.zeros((), x.dtype)


def volatility(returns: Expr) -> Any:
    def step(r: Expr, h: Expr) -> Expr:
        return 0.97 * h + 0.1 * abs(r * ab.exp(-h / 2))

    return ab.map(lambda y: ab.foldl(step, y, zero(y)), returns)


def moving_average(series: Expr) -> Any:
    return ab.map(lambda y: ab.scan(lambda v, h: h + 0.1 * (v - h), y, zero(y)), series)


def resonator(series: Expr) -> Any:
    def step(v: Expr, old: Expr, older: Expr) -> list[Expr]:
        return [v + 1.2 * old - 0.5 * older, old]

    return ab.map(lambda y: ab.scan(step, y, [zero(y), zero(y)])[0], series)


def kalman(observations: Expr, transitions: Expr, sensor: Expr) -> Any:
    def likelihood(ys: Expr, A: Expr) -> Any:
        identity = ab.eye(A.shape[0], dtype=A.dtype)

        def step(y: Expr, mean: Expr, P: Expr, total: Expr) -> list[Expr]:
            mean, P = A @ mean, A @ P @ A.T + 0.1 * identity
            variance, surprise = sensor @ P @ sensor + 1, y - sensor @ mean
            gain = P @ sensor / variance
            total = total - (ab.log(variance) + surprise**2 / variance) / 2
            return [mean + gain * surprise, P - variance * ab.outer(gain, gain), total]

        return ab.foldl(step, ys, [ab.zeros_like(A[0]), identity, zero(A)])[2]

    return ab.map(likelihood, [observations, transitions])


def hidden_markov(emissions: Expr, transitions: Expr) -> Any:
    def step(emission: Expr, forward: Expr) -> Expr:
        return ab.logsumexp(forward[:, None] + transitions, axis=0) + emission

    return ab.map(lambda e: ab.logsumexp(ab.foldl(step, e[1:], e[0])), emissions)


def recurrent_net(inputs: Expr, weights: Expr) -> Any:
    return ab.map(lambda xs: ab.foldl(lambda x, h: ab.tanh(weights @ h + x), xs[1:], xs[0]), inputs)


def langevin(starts: Expr, data: Expr) -> Any:
    def step(q: Expr) -> Any:
        return q - 0.01 * data.T @ ab.sigmoid(data @ q)

    return ab.map(lambda start: ab.foldl(step, None, start, n_steps=10), starts)


def newton_step(data: Expr, weights: Expr) -> Any:
    p = ab.sigmoid(data @ weights)
    return (data.T * (p * (1 - p))) @ data @ weights + data.T @ p


def oscillators(starts: Expr, couplings: Expr) -> Any:
    def trajectory(start: Expr, K: Expr) -> Any:
        return ab.foldl(lambda y: y + 0.01 * (K @ (y + 0.005 * (K @ y)) - y**3), None, start, n_steps=100)

    return ab.map(trajectory, [starts, couplings])


def sparse_product(values: Expr, x: Expr, starts: Expr, columns: Expr) -> Any:
    return ab.map(lambda a, b: values[a:b] @ x[columns[a:b]], [starts[:-1], starts[1:]])


def sparse_rows(rows: int, length: int) -> Arrays:
    rng = np.random.default_rng(0)
    starts = np.r_[0, rng.integers(1, 2 * length, rows).cumsum()]
    return [noise(starts[-1]), noise(rows), starts, rng.integers(0, rows, starts[-1])]


def normalise(rows: Expr) -> Any:
    return ab.map(lambda r: (r - r.mean()) / ab.sqrt(r.var() + 1e-5), rows)


def rolling_spread(x: Expr, weights: Expr) -> Any:
    width = weights.shape[0]
    return ab.map(lambda i: (ab.slice(x, 0, i, width) * weights).std(), ab.arange(x.shape[0] - width))


def kernel_density(points: Expr) -> Any:
    return ab.map(lambda p: ab.exp(-((points - p) ** 2).sum(axis=1)).mean(), points)


def nearest_centre(points: Expr, centres: Expr) -> Any:
    return ab.map(lambda p: ((centres - p) ** 2).sum(axis=1).min(), points)


def polynomial(x: Expr, coefficients: Expr) -> Any:
    return ab.map(lambda v: ab.foldl(lambda c, total: total * v + c, coefficients, zero(v)), x)


def heat(cells: Expr) -> Any:
    return ab.foldl(lambda u: u + 0.1 * (ab.roll(u, 1) - 2 * u + ab.roll(u, -1)), None, cells, n_steps=50)


def plate(u: Expr) -> Any:
    def step(u: Expr) -> Expr:
        return ab.set_subtensor(u[1:-1, 1:-1], 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]))

    return ab.foldl(step, None, u, n_steps=48)


def conjugate_gradients(b: Expr) -> Any:
    def step(u: Expr, r: Expr, p: Expr, residual: Expr) -> Any:
        q = 2.1 * p - ab.roll(p, 1) - ab.roll(p, -1)
        rate = residual / (p @ q)
        r = r - rate * q
        return ab.until(r @ r < 1e-10 * (b @ b), [u + rate * p, r, r + r @ r / residual * p, r @ r])

    return ab.foldl(step, None, [ab.zeros_like(b), b, b, b @ b], n_steps=60)[0]


def lstm(weights: Expr, inputs: Expr) -> Any:
    def step(x: Expr, h: Expr, c: Expr) -> list[Expr]:
        z = h @ weights
        i, f, g, o = (x + ab.slice(z, 1, k * h.shape[1], h.shape[1]) for k in range(4))
        c = ab.sigmoid(f) * c + ab.sigmoid(i) * ab.tanh(g)
        return [ab.sigmoid(o) * ab.tanh(c), c]

    return ab.scan(step, inputs, [ab.zeros_like(inputs[0])] * 2)[0]


def gru(weights: Expr, inputs: Expr) -> Any:
    def step(x: Expr, h: Expr) -> Expr:
        z = h @ weights
        reset, keep, new = (ab.slice(z, 1, k * h.shape[1], h.shape[1]) for k in range(3))
        new = ab.tanh(x + ab.sigmoid(x + reset) * new)
        return new + ab.sigmoid(x + keep) * (h - new)

    return ab.scan(step, inputs, ab.zeros_like(inputs[0]))


def layer(program: Callable[..., Expr], gates: int) -> Family:
    return Family(
        program,
        lambda batch, width: [noise(width, gates * width, scale=1 / width), noise(50, batch, width)],
        lambda batch, width: batch * width**2,
        {"batch": Range(1, 16, 256), "width": Range(32, 160, 1024)},
    )


def definite(count: int, order: int) -> Arrays:
    return [noise(count, order, order, scale=0.1 / order) + np.eye(order), noise(count, order)]


def table(rows: int, length: int) -> Arrays:
    return [noise(rows, length)]


def cells(rows: int, length: int) -> float:
    return rows * length


TABLE = {"rows": Range(1, 1000, 100_000), "length": Range(4, 200, 20_000)}
SERIES = {"rows": Range(1, 256, 30_000), "length": Range(16, 2000, 100_000)}
MATRICES = {"count": Range(1, 2000, 200_000), "order": Range(2, 8, 96)}

FAMILIES = {
    "volatility": Family(volatility, table, cells, TABLE),
    "moving_average": Family(moving_average, table, cells, SERIES),
    "resonator": Family(resonator, table, cells, SERIES),
    "running_sum": Family(lambda X: ab.map(ab.cumsum, X), table, cells, TABLE),
    "softmax": Family(lambda X: ab.map(ab.softmax, X), table, cells, TABLE),
    "normalise": Family(normalise, table, cells, TABLE),
    "sort": Family(lambda X: ab.map(ab.sort, X), table, lambda rows, length: rows * length * log2(length), TABLE),
    "matrix_vector": Family(
        lambda X, w: ab.map(lambda r: ab.tanh(r @ w), X),
        lambda rows, length: [noise(rows, length), noise(length)],
        cells,
        TABLE,
    ),
    "sparse_product": Family(
        sparse_product, sparse_rows, cells, {"rows": Range(100, 20_000, 1_000_000), "length": Range(2, 10, 500)}
    ),
    "kalman": Family(
        kalman,
        lambda series, order: [noise(series, 100), noise(series, order, order, scale=0.5 / order), noise(order)],
        lambda series, order: series * order**3,
        {"series": Range(1, 2000, 100_000), "order": Range(2, 6, 24)},
    ),
    "hidden_markov": Family(
        hidden_markov,
        lambda series, states: [noise(series, 100, states), noise(states, states)],
        lambda series, states: series * states**2,
        {"series": Range(1, 1000, 30_000), "states": Range(2, 6, 64)},
    ),
    "recurrent_net": Family(
        recurrent_net,
        lambda series, width: [noise(series, 50, width), noise(width, width, scale=1 / width)],
        lambda series, width: series * width**2,
        {"series": Range(1, 1000, 30_000), "width": Range(2, 12, 200)},
    ),
    "two_layers": Family(
        lambda X, A: ab.map(lambda r: A @ ab.tanh(r @ A), X),
        lambda rows, width: [noise(rows, width), noise(width, width, scale=1 / width)],
        lambda rows, width: rows * width**2,
        {"rows": Range(1, 4000, 200_000), "width": Range(2, 40, 600)},
    ),
    "langevin": Family(
        langevin,
        lambda chains, rows, width: [noise(chains, width), noise(rows, width, scale=0.1)],
        lambda chains, rows, width: chains * rows * width,
        {"chains": Range(1, 500, 10_000), "rows": Range(10, 500, 20_000), "width": Range(2, 20, 200)},
    ),
    "newton_step": Family(
        newton_step,
        lambda rows, width: [noise(rows, width), noise(width, scale=0.1)],
        lambda rows, width: rows * width**2,
        {"rows": Range(100, 100_000, 2_000_000), "width": Range(2, 12, 150)},
    ),
    "oscillators": Family(
        oscillators,
        lambda systems, order: [noise(systems, order), noise(systems, order, order, scale=1 / order)],
        lambda systems, order: systems * order**2,
        {"systems": Range(1, 2000, 200_000), "order": Range(2, 7, 64)},
    ),
    "solve": Family(lambda A, b: ab.map(ab.solve, [A, b]), definite, lambda count, order: count * order**3, MATRICES),
    "whiten": Family(
        lambda A, b: ab.map(lambda a, v: ab.solve_triangular(ab.cholesky(a), v, lower=True), [A, b]),
        definite,
        lambda count, order: count * order**3,
        MATRICES,
    ),
    "rolling_spread": Family(
        rolling_spread,
        lambda windows, width: [noise(windows + width), noise(width)],
        lambda windows, width: windows * width,
        {"windows": Range(10, 50_000, 3_000_000), "width": Range(2, 30, 2000)},
    ),
    "kernel_density": Family(
        kernel_density,
        lambda points, axes: [noise(points, axes)],
        lambda points, axes: points**2 * axes,
        {"points": Range(10, 1500, 10_000), "axes": Range(1, 3, 64)},
    ),
    "nearest_centre": Family(
        nearest_centre,
        lambda points, centres, axes: [noise(points, axes), noise(centres, axes)],
        lambda points, centres, axes: points * centres * axes,
        {"points": Range(10, 20_000, 1_000_000), "centres": Range(2, 20, 1000), "axes": Range(1, 4, 128)},
    ),
    "polynomial": Family(
        polynomial,
        lambda points, degree: [noise(points, scale=0.1), noise(degree)],
        lambda points, degree: points * degree,
        {"points": Range(1, 20_000, 3_000_000), "degree": Range(2, 30, 3000)},
    ),
    "heat": Family(heat, lambda cells: [noise(cells)], lambda cells: cells, {"cells": Range(16, 10_000, 1_000_000)}),
    "plate": Family(plate, lambda side: [noise(side, side)], lambda side: side**2, {"side": Range(8, 200, 3000)}),
    "conjugate_gradients": Family(
        conjugate_gradients, lambda cells: [noise(cells)], lambda cells: cells, {"cells": Range(16, 10_000, 3_000_000)}
    ),
    "lstm": layer(lstm, 4),
    "gru": layer(gru, 3),
}
