"""The loops over wide states in JAX. A layer multiplies all its inputs before the loop."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from bench.contenders.jax_common import Forms, Value, unrolled
from bench.protocol import Job

Layer = Callable[[int, Value, Value, Value], Value]


def _lstm(unroll: int, w: Value, u: Value, xs: Value) -> Value:
    def step(state: Value, driven: Value) -> Value:
        i, f, g, o = jnp.split(driven + state[0] @ u, 4, axis=1)
        c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    return lax.scan(step, (jnp.zeros_like(xs[0]),) * 2, xs @ w, unroll=unroll)[1]


def _gru(unroll: int, w: Value, u: Value, xs: Value) -> Value:
    def step(h: Value, driven: Value) -> Value:
        a, b = jnp.split(driven, 3, axis=1), jnp.split(h @ u, 3, axis=1)
        candidate = jnp.tanh(a[2] + jax.nn.sigmoid(a[0] + b[0]) * b[2])
        h = candidate + jax.nn.sigmoid(a[1] + b[1]) * (h - candidate)
        return h, h

    return lax.scan(step, jnp.zeros_like(xs[0]), xs @ w, unroll=unroll)[1]


def _forward(layer: Layer, _: Job) -> Forms:
    return unrolled(lambda unroll: partial(layer, unroll), (1, 4))


def _gradient(layer: Layer, _: Job) -> Forms:
    return unrolled(lambda unroll: jax.grad(lambda *a: (layer(unroll, *a) ** 2).sum() / 2, (0, 1)), (1, 4))


def _neighbours(u: Value) -> Value:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]


def conjugate_gradients(_: Job) -> Forms:
    def step(state: Value) -> Value:
        u, r, p, residual = state
        q = 4.01 * p - _neighbours(jnp.pad(p, 1))
        rate = residual / (p * q).sum()
        r = r - rate * q
        left = (r * r).sum()
        return u + rate * p, r, r + left / residual * p, left

    def solve(b: Value) -> Value:
        first = (b * b).sum()
        return lax.while_loop(lambda state: state[3] >= 1e-16 * first, step, (jnp.zeros_like(b), b, b, first))[0]

    return {"loop": solve}


def heat(job: Job) -> Forms:
    def step(_: Value, u: Value) -> Value:
        return u + jnp.pad(0.2 * (_neighbours(u) - 4 * u[1:-1, 1:-1]), 1)

    return unrolled(lambda unroll: lambda u: lax.fori_loop(0, job.options["steps"], step, u, unroll=unroll), (1, 2, 10))


PROGRAMS: dict[str, Callable[[Job], Forms]] = {
    "lstm_layer": partial(_forward, _lstm),
    "gru_layer": partial(_forward, _gru),
    "lstm_layer_grad": partial(_gradient, _lstm),
    "gru_layer_grad": partial(_gradient, _gru),
    "conjugate_gradients": conjugate_gradients,
    "heat": heat,
}
