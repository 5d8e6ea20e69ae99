"""The workloads in JAX: as the loop that a user writes, and as an expert tunes them, with closed-form inverses, no tiny
matrix products, and unrolling.

Each program is a function from the job to its forms.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from bench.contenders import jax_applied, jax_long, jax_products, jax_wide
from bench.contenders.jax_common import Forms, Value, loop_is_bearable, unrolled
from bench.contenders.worker import Call, Form, Framework, serve
from bench.protocol import Array, Job


def _invert_small(a: Value) -> tuple[Value, Value]:
    """The inverse and determinant of a positive definite matrix, by elementwise ops alone."""
    order = len(a)
    if order == 2:
        determinant = a[0, 0] * a[1, 1] - a[0, 1] * a[1, 0]
        return jnp.array([[a[1, 1], -a[0, 1]], [-a[1, 0], a[0, 0]]]) / determinant, determinant
    rows, determinant = jnp.hstack([a, jnp.eye(order, dtype=a.dtype)]), 1
    for k in range(order):
        pivot_row, determinant = rows[k] / rows[k, k], determinant * rows[k, k]
        rows = jnp.where((np.arange(order) == k)[:, None], pivot_row, rows - rows[:, k, None] * pivot_row)
    return rows[:, order:], determinant


def gram_inverse(job: Job) -> Forms:
    window, steps, axis = job.options["window"], job.arguments[1].shape[0], 0 if "transposed" in job.options else 1

    def step(x: Value, i: Value) -> Value:
        y = lax.dynamic_slice_in_dim(x, i, window, axis)
        return jnp.linalg.inv(y.T @ y if axis else y @ y.T).sum()

    def products(x: Value) -> dict[tuple[int, int], Value]:
        shifted = [lax.slice_in_dim(x, k, k + steps, axis=axis) for k in range(window)]
        pairs = combinations_with_replacement(range(window), 2)
        return {(i, j): (shifted[i] * shifted[j]).sum(1 - axis) for i, j in pairs}

    def by_cofactors(x: Value, _: Value) -> Value:
        a, b, c, d, e, f = products(x).values()
        first, second, third = d * f - e * e, c * e - b * f, b * e - c * d
        diagonal, above = first + (a * f - c * c) + (a * d - b * b), second + third + (b * c - a * e)
        return (diagonal + 2 * above) / (a * first + b * second + c * third)

    def by_elimination(x: Value, _: Value) -> Value:
        upper = products(x)
        grams = jnp.array([[upper[min(i, j), max(i, j)] for j in range(window)] for i in range(window)])
        return jax.vmap(lambda gram: _invert_small(gram)[0].sum(), in_axes=2)(grams)

    # These forms take it as known that the starts count from 0, which Abreast does not.
    forms: Forms = {"vmap": lambda x, _: jax.vmap(partial(step, x))(jnp.arange(steps))}
    if window <= 4:
        forms["closed_form"] = by_cofactors if window == 3 else by_elimination
    if loop_is_bearable(job, steps):
        forms["loop"] = lambda x, _: lax.map(partial(step, x), jnp.arange(steps))
    return forms


def gram_inverse_grad(job: Job) -> Forms:
    def gradient(form: Callable[..., Value]) -> Value:
        return jax.grad(lambda x, starts: form(x, starts).sum())

    return {name: gradient(form) for name, form in gram_inverse(job).items() if name != "loop"}


def iterated_sin(job: Job) -> Forms:
    def iterate(x: Value, unroll: int) -> Value:
        return lax.fori_loop(0, job.options["steps"], lambda _, v: jnp.sin(v), x, unroll=unroll)

    return unrolled(lambda unroll: partial(iterate, unroll=unroll), (1, 50) if job.options["slow_loops"] else (50,))


def recurrence(job: Job) -> Forms:
    def compose(first: Value, second: Value) -> Value:
        return first[0] * second[0], second[0] * first[1] + second[1]

    def step(h: Value, inputs: Value) -> Value:
        h = inputs[0] * h + inputs[1]
        return h, h

    forms: Forms = {"associative": lambda a, b: lax.associative_scan(compose, (a, b))[1]}
    if loop_is_bearable(job, job.arguments[0].shape[0]):
        forms["loop"] = lambda a, b: lax.scan(step, np.float32(0), (a, b))[1]
    return forms


def _multiply_and_sum(a: Value, b: Value) -> Value:
    return (a * b).sum(-1) if b.ndim == 1 else (a[:, :, None] * b[None]).sum(1)


def _kalman_likelihood(f: Value, ys: Value, tuned: bool, unroll: int = 1) -> Value:
    states, observed, eye = len(f), ys.shape[1], partial(jnp.eye, dtype=f.dtype)
    h, q, r = eye(observed, states) + 0.1, eye(states) * 0.1, eye(observed)
    dot = _multiply_and_sum if tuned else jnp.dot

    def step(state: Value, y: Value) -> Value:
        m, p, likelihood = state
        m, p = dot(f, m), dot(dot(f, p), f.T) + q
        cross = dot(p, h.T)
        s, v = dot(h, cross) + r, y - dot(h, m)
        precision, determinant = _invert_small(s) if tuned else (jnp.linalg.inv(s), jnp.linalg.det(s))
        gain = dot(cross, precision)
        likelihood -= 0.5 * (dot(v, dot(precision, v)) + jnp.log(determinant))
        return (m + dot(gain, v), p - dot(gain, cross.T), likelihood), None

    return lax.scan(step, (jnp.zeros(states, f.dtype), eye(states), jnp.zeros((), f.dtype)), ys, unroll=unroll)[0][2]


def _kalman_forms(job: Job, transform: Callable[[Value], Value], unroll: int) -> Forms:
    def form(tuned: bool, factor: int = 1) -> Value:
        return jax.vmap(transform(partial(_kalman_likelihood, tuned=tuned, unroll=factor)))

    forms = unrolled(partial(form, True), (1, unroll), plain="tuned")
    # Library products may win once the matrices are not tiny.
    return forms | {"loop": form(False)} if job.options["slow_loops"] or job.arguments[0].shape[1] > 4 else forms


def kalman(job: Job) -> Forms:
    return _kalman_forms(job, lambda likelihood: likelihood, 8 if job.arguments[0].shape[1] <= 4 else 4)


def kalman_grad(job: Job) -> Forms:
    return _kalman_forms(job, jax.value_and_grad, 4)


def rolling_ols(job: Job) -> Forms:
    window = job.options["window"]

    def step(x: Value, y: Value, i: Value) -> Value:
        a, b = lax.dynamic_slice_in_dim(x, i, window), lax.dynamic_slice_in_dim(y, i, window)
        return jnp.linalg.solve(a.T @ a, a.T @ b)

    return {"vmap": lambda x, y: jax.vmap(partial(step, x, y))(jnp.arange(len(y) - window + 1))}


def _garch_gradient(unroll: int) -> Value:
    def likelihood(p: Value, returns: Value) -> Value:
        def step(state: Value, x: Value) -> Value:
            variance, total = state
            return (p[0] + p[1] * x * x + p[2] * variance, total - 0.5 * (jnp.log(variance) + x * x / variance)), None

        return lax.scan(step, (np.float64(1), np.float64(0)), returns, unroll=unroll)[0][1]

    return jax.value_and_grad(likelihood)


def garch_grad(job: Job) -> Forms:
    factors = (1, 8, 32) if job.options["slow_loops"] else (8, 32)
    return unrolled(lambda unroll: jax.vmap(_garch_gradient(unroll)), factors)


def monte_carlo(job: Job) -> Forms:
    paths, steps = job.options["paths"], job.options["steps"]

    def step(price: Value, key: Value) -> Value:
        return price * jnp.exp(0.0015 + 0.0447 * jax.random.normal(key, (paths,), np.float32)), None

    def payoff(seed: Value) -> Value:
        keys = jax.random.split(jax.random.key(seed), steps)
        return jnp.maximum(lax.scan(step, jnp.full(paths, 100, np.float32), keys, unroll=8)[0] - 100, 0).mean()

    return {"unroll8": payoff}


def _rnn(w: Value, u: Value, xs: Value) -> Value:
    def step(h: Value, x: Value) -> Value:
        h = jnp.tanh(x @ u + h @ w)
        return h, h

    return lax.scan(step, jnp.zeros_like(xs[0]), xs)[1]


def _only(function: Callable[..., Value], name: str = "jit") -> Callable[[Job], Forms]:
    # A new function each time, or JAX would find what it compiled for another workload.
    return lambda _: {name: lambda *arguments: function(*arguments)}


def _svd(a: Value) -> tuple[Value, Value]:
    u, values, vh = jnp.linalg.svd(a, full_matrices=False)
    return values, u @ vh


def spectrogram(job: Job) -> Forms:
    hop, (length,), (width,) = job.options["hop"], job.arguments[0].shape, job.arguments[1].shape
    count = (length - width) // hop + 1

    def power(frames: Value, window: Value) -> Value:
        return jnp.abs(jnp.fft.rfft(frames * window)) ** 2

    def by_slices(x: Value, window: Value) -> Value:
        return jax.vmap(lambda i: power(lax.dynamic_slice_in_dim(x, i * hop, width), window))(jnp.arange(count))

    def by_shifted_rows(x: Value, window: Value) -> Value:
        rows = x.reshape(-1, hop)
        return power(jnp.hstack([rows[k : k + count] for k in range(width // hop)]), window)

    return {"vmap": by_slices, "shifted": by_shifted_rows}


PROGRAMS: dict[str, Callable[[Job], Forms]] = {
    "gram_inverse": gram_inverse,
    "gram_inverse_grad": gram_inverse_grad,
    "chain": _only(lambda x: jnp.sin(x) * jnp.exp(-x * x) + jnp.tanh(0.5 * x)),
    "mean_std": _only(lambda x: (x.mean(), x.std())),
    "row_softmax": _only(jax.nn.softmax),
    "column_sum": _only(lambda x: x.sum(0)),
    "increment": _only(lambda x: x + 1),
    "iterated_sin": iterated_sin,
    "recurrence": recurrence,
    "kalman": kalman,
    "kalman_grad": kalman_grad,
    "monte_carlo": monte_carlo,
    "rnn": _only(_rnn, "loop"),
    "rolling_ols": rolling_ols,
    "inverse": _only(jnp.linalg.inv),
    "solve": _only(jax.vmap(jnp.linalg.solve)),
    "cholesky": _only(partial(lax.linalg.cholesky, symmetrize_input=False)),
    "svd": _only(_svd),
    "expm": _only(jax.scipy.linalg.expm),
    "product": _only(jnp.matmul),
    "spectrogram": spectrogram,
    "circular_convolution": _only(lambda a, b: jnp.fft.irfft(jnp.fft.rfft(a) * jnp.fft.rfft(b), len(a))),
    "garch_grad": garch_grad,
    "garch_grad_single": lambda _: unrolled(_garch_gradient, (1, 8)),
    **jax_products.PROGRAMS,
    **jax_applied.PROGRAMS,
    **jax_wide.PROGRAMS,
    **jax_long.PROGRAMS,
}


def _bind(function: Callable[..., Value], *arguments: Value) -> Call:
    compiled = jax.jit(function)
    return lambda: jax.block_until_ready(compiled(*arguments))


class Jax(Framework):
    def __init__(self, device: str) -> None:
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")
        self.version = jax.__version__
        _bind(lambda a: jnp.linalg.inv(a @ a), np.eye(2))()  # Loads the compiler and the libraries.

    def forms(self, job: Job) -> dict[str, Form]:
        return {name: partial(_bind, function) for name, function in PROGRAMS[job.program](job).items()}

    def upload(self, values: Array) -> Value:
        return jax.device_put(values).block_until_ready()


if __name__ == "__main__":
    serve(Jax)
