"""Each program's right answers in float64, for the sampled items, and the comparison with them.

A reference takes the sampled positions, the inputs and the job's options. Its outputs have the items first.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, factorial, inf, sqrt
from statistics import NormalDist

import numpy as np

from bench.protocol import Array


@dataclass(frozen=True)
class Expected:
    outputs: list[Array]
    # How much each item magnifies rounding; its error is divided by this.
    condition: Array | float = 1.0

    def error(self, sample: Array, items: int) -> float:
        """The worst relative error of an item. Items that happen to be near zero are held to the typical size."""
        sizes = [output.size for output in self.outputs]
        if sample.size != sum(sizes) or not np.isfinite(sample).all():
            return inf
        actual = np.hstack([part.reshape(items, -1) for part in np.split(sample, np.cumsum(sizes)[:-1])])
        expected = np.hstack([output.reshape(items, -1) for output in self.outputs])
        norms = np.linalg.norm(expected, axis=1)
        scales = np.maximum(norms, np.median(norms)) * self.condition
        return float((np.linalg.norm(actual - expected, axis=1) / scales).max())


def wide(values: Array) -> Array:
    return np.array(values, np.float64)


def _gradient(function: Callable[[Array], Array], points: Array) -> Array:
    """Of a function with one value for each point, by the complex step, which subtracts nothing and so is exact."""
    step = 1e-30
    directions = np.eye(points[0].size).reshape(-1, 1, *points.shape[1:])
    return np.asarray(function(points + 1j * step * directions).imag.T / step).reshape(points.shape)


def gram_inverse(items: Array, x: Array, starts: Array, window: int, transposed: int = 0, take: int = 0) -> Expected:
    columns = x if transposed else x.T
    y = np.stack([wide(columns[i : i + window]) for i in starts[items]])
    return Expected([np.linalg.inv(y @ y.mT).sum((1, 2))])


def gram_inverse_grad(items: Array, x: Array, starts: Array, window: int) -> Expected:
    gradient = np.zeros((len(items), len(x)))
    for row, column in zip(gradient, items, strict=True):
        for start in starts[max(0, column - window + 1) : column + 1]:
            y = wide(x[:, start : start + window])
            u = np.linalg.solve(y.T @ y, np.ones(window))
            row -= 2 * (y @ u) * u[column - start]
    return Expected([gradient])


def iterated_sin(items: Array, x: Array, steps: int) -> Expected:
    values = wide(x[items])
    for _ in range(steps):
        values = np.sin(values)
    return Expected([values])


def chain(items: Array, x: Array) -> Expected:
    v = wide(x[items])
    return Expected([np.sin(v) * np.exp(-v * v) + np.tanh(v / 2)])


def mean_std(items: Array, x: Array) -> Expected:
    return Expected([np.array([x.mean(dtype=np.float64), x.std(dtype=np.float64)])])


def row_softmax(items: Array, x: Array) -> Expected:
    weights = np.exp(wide(x[items]))
    return Expected([weights / weights.sum(1, keepdims=True)])


def column_sum(items: Array, x: Array) -> Expected:
    return Expected([x[:, items].sum(0, dtype=np.float64)])


def recurrence(items: Array, a: Array, b: Array) -> Expected:
    memory = 1000  # The product of this many decays is about 1e-133.
    h = np.zeros(len(items))
    for t in items + np.arange(-memory, 1)[:, None]:
        h = np.where(t >= 0, a[t.clip(0)] * h + b[t.clip(0)], 0)
    return Expected([h])


def _kalman_likelihood(f: Array, ys: Array) -> Array:
    states, observed = f.shape[-1], ys.shape[-1]
    h = np.eye(observed, states) + 0.1
    m, p, likelihood = np.zeros((states, 1)), np.eye(states), np.zeros(())
    for y in ys.swapaxes(0, 1):
        m, p = f @ m, f @ p @ f.mT + 0.1 * np.eye(states)
        s, v = h @ p @ h.T + np.eye(observed), y[..., None] - h @ m
        precision = np.linalg.inv(s)
        gain = p @ h.T @ precision
        m, p = m + gain @ v, p - gain @ h @ p
        likelihood = likelihood - 0.5 * ((v.mT @ precision @ v)[..., 0, 0] + np.log(np.linalg.det(s)))
    return likelihood


def kalman(items: Array, transitions: Array, ys: Array) -> Expected:
    return Expected([_kalman_likelihood(wide(transitions[items]), wide(ys[items]))])


def kalman_grad(items: Array, transitions: Array, ys: Array) -> Expected:
    f, y = wide(transitions[items]), wide(ys[items])
    return Expected([_kalman_likelihood(f, y), _gradient(lambda point: _kalman_likelihood(point, y), f)])


def rolling_ols(items: Array, x: Array, y: Array, window: int) -> Expected:
    return Expected([np.stack([np.linalg.lstsq(x[i : i + window], y[i : i + window])[0] for i in items])])


def inverse(items: Array, matrices: Array) -> Expected:
    a = wide(matrices[items])
    return Expected([np.linalg.inv(a)], np.linalg.cond(a))


def solve(items: Array, matrices: Array, vectors: Array) -> Expected:
    a = wide(matrices[items])
    return Expected([np.linalg.solve(a, wide(vectors[items])[..., None])], np.linalg.cond(a))


def cholesky(items: Array, matrices: Array) -> Expected:
    return Expected([np.linalg.cholesky(wide(matrices[items]))])


def svd(items: Array, matrices: Array) -> Expected:
    """The values, and the nearest orthogonal matrix, which needs all the vectors but not their signs."""
    u, values, vh = np.linalg.svd(wide(matrices[items]))
    return Expected([values, u @ vh])


def expm(items: Array, matrices: Array) -> Expected:
    a = wide(matrices[items]) / 64
    terms = [np.linalg.matrix_power(a, k) / factorial(k) for k in range(16)]
    return Expected([np.linalg.matrix_power(np.sum(terms, 0), 64)])


def product(items: Array, a: Array, b: Array) -> Expected:
    return Expected([wide(a[items]) @ wide(b)])


def spectrogram(items: Array, signal: Array, window: Array, hop: int) -> Expected:
    frames = np.array([wide(signal[i * hop : i * hop + len(window)]) for i in items])
    return Expected([np.abs(np.fft.rfft(frames * window)) ** 2])


def circular_convolution(items: Array, a: Array, b: Array) -> Expected:
    return Expected([np.array([wide(a) @ np.roll(b[::-1], i + 1) for i in items])])


def _garch_likelihood(p: Array, returns: Array) -> Array:
    variance, likelihood = np.ones(()), np.zeros(())
    for x in returns.T:
        likelihood = likelihood - 0.5 * (np.log(variance) + x * x / variance)
        variance = p[..., 0] + p[..., 1] * x * x + p[..., 2] * variance
    return likelihood


def garch_grad(items: Array, parameters: Array, returns: Array) -> Expected:
    p, r = wide(parameters[items]), wide(returns[items])
    return Expected([_garch_likelihood(p, r), _gradient(lambda point: _garch_likelihood(point, r), p)])


def garch_grad_single(items: Array, parameters: Array, returns: Array) -> Expected:
    return garch_grad(np.array([0]), parameters[None], returns[None])


def monte_carlo(items: Array, seed: Array, paths: int, steps: int) -> Expected:
    """Contenders draw different numbers, so this is the exact expectation, by Black and Scholes's formula."""
    drift, deviation, cdf = 0.0015 * steps, 0.0447 * sqrt(steps), NormalDist().cdf
    price = exp(drift + deviation**2 / 2) * cdf(drift / deviation + deviation) - cdf(drift / deviation)
    return Expected([np.array(100 * price)])


def rnn(items: Array, w: Array, u: Array, xs: Array) -> Expected:
    recurrent, states = wide(w), [np.zeros((len(items), len(w)))]
    for projected in wide(xs[:, items]) @ wide(u):
        states.append(np.tanh(projected + states[-1] @ recurrent))
    return Expected([np.stack(states[1:], axis=1)])


def increment(items: Array, x: Array) -> Expected:
    return Expected([wide(x) + 1])
