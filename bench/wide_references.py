"""The right answers of the loops over wide states: recurrent layers, with PyTorch's order of gates, and grids."""

from collections.abc import Callable

import numpy as np

from bench.protocol import Array
from bench.references import Expected, wide

# Takes the gradients of a step's two states. Gives those of its two products, and what goes straight to the old states.
Backward = Callable[[Array, Array], tuple[Array, Array, Array, Array]]
# Takes the products of the input and of h, and the two states. Gives the new states.
Cell = Callable[[Array, Array, Array, Array], tuple[Array, Array, Backward]]


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _lstm(driven: Array, recurrent: Array, h: Array, c: Array) -> tuple[Array, Array, Backward]:
    i, f, g, o = np.split(driven + recurrent, 4, axis=1)
    i, f, g, o = _sigmoid(i), _sigmoid(f), np.tanh(g), _sigmoid(o)
    new = f * c + i * g
    squashed = np.tanh(new)

    def backward(dh: Array, dc: Array) -> tuple[Array, Array, Array, Array]:
        dc = dc + dh * o * (1 - squashed**2)
        dz = np.hstack([dc * g * i * (1 - i), dc * c * f * (1 - f), dc * i * (1 - g**2), dh * squashed * o * (1 - o)])
        return dz, dz, np.zeros_like(h), dc * f

    return o * squashed, new, backward


def _gru(driven: Array, recurrent: Array, h: Array, unused: Array) -> tuple[Array, Array, Backward]:
    a, b = np.split(driven, 3, axis=1), np.split(recurrent, 3, axis=1)
    r, z = _sigmoid(a[0] + b[0]), _sigmoid(a[1] + b[1])
    n = np.tanh(a[2] + r * b[2])

    def backward(dh: Array, dc: Array) -> tuple[Array, Array, Array, Array]:
        dn = dh * (1 - z) * (1 - n**2)
        dr, dz = dn * b[2] * r * (1 - r), dh * (h - n) * z * (1 - z)
        return np.hstack([dr, dz, dn]), np.hstack([dr, dz, dn * r]), dh * z, dc

    return n + z * (h - n), unused, backward


def _forward(cell: Cell, w: Array, u: Array, xs: Array) -> tuple[list[Array], list[Backward]]:
    """The values of h, from the first zeros on."""
    c = np.zeros((xs.shape[1], len(u)))
    hs, backwards = [c], []
    for x in xs:
        h, c, backward = cell(x @ w, hs[-1] @ u, hs[-1], c)
        hs.append(h)
        backwards.append(backward)
    return hs, backwards


def _layer(cell: Cell, items: Array, w: Array, u: Array, xs: Array) -> Expected:
    return Expected([np.stack(_forward(cell, wide(w), wide(u), wide(xs[:, items]))[0][1:], axis=1)])


def _gradient(cell: Cell, items: Array, w: Array, u: Array, xs: Array) -> Expected:
    """Of half the sum of the squares of all h."""
    w, u, xs = wide(w), wide(u), wide(xs)
    hs, backwards = _forward(cell, w, u, xs)
    dw, du, dh, dc = np.zeros_like(w[items]), np.zeros_like(u[items]), hs[0], hs[0]
    for t in reversed(range(len(xs))):
        driven, recurrent, dh, dc = backwards[t](dh + hs[t + 1], dc)
        dw += xs[t][:, items].T @ driven
        du += hs[t][:, items].T @ recurrent
        dh = dh + recurrent @ u.T
    return Expected([dw, du])


def lstm_layer(items: Array, w: Array, u: Array, xs: Array) -> Expected:
    return _layer(_lstm, items, w, u, xs)


def gru_layer(items: Array, w: Array, u: Array, xs: Array) -> Expected:
    return _layer(_gru, items, w, u, xs)


def lstm_layer_grad(items: Array, w: Array, u: Array, xs: Array) -> Expected:
    return _gradient(_lstm, items, w, u, xs)


def gru_layer_grad(items: Array, w: Array, u: Array, xs: Array) -> Expected:
    return _gradient(_gru, items, w, u, xs)


def conjugate_gradients(items: Array, b: Array) -> Expected:
    """The exact solution. The operator is a Laplacian with zeros all round, so sines are its eigenvectors."""
    angles = np.pi * np.arange(1, len(b) + 1) / (len(b) + 1)
    sines = np.sqrt(2 / (len(b) + 1)) * np.sin(np.outer(angles, np.arange(1, len(b) + 1)))
    values = 4.01 - 2 * np.cos(angles)[:, None] - 2 * np.cos(angles)
    return Expected([sines[items] @ (sines @ wide(b) @ sines / values) @ sines])


def heat(items: Array, initial: Array, steps: int) -> Expected:
    u = np.array(initial, np.float64)
    for _ in range(steps):
        u[1:-1, 1:-1] += 0.2 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])
    return Expected([u[items]])
