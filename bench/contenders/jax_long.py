"""The `long` group in JAX, in the manner of jax_forms: the loop, and the associative forms that can be derived."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from bench.contenders.jax_common import Forms, Value, loop_is_bearable, unrolled
from bench.protocol import Job


def _loops(job: Job, loop: Callable[..., Value]) -> Forms:
    bearable = loop_is_bearable(job, job.arguments[0].shape[0])
    return unrolled(lambda unroll: partial(loop, unroll=unroll), (1, 8)) if bearable else {}


def _on_cpu(forms: Forms) -> Forms:
    """For a GPU, XLA had not compiled these after four minutes."""
    return forms if jax.default_backend() == "cpu" else {}


def _times(a: Value, b: Value) -> Value:
    """A product of small matrices that XLA can fuse with its neighbours."""
    return (a[..., :, :, None] * b[..., None, :, :]).sum(-2)


def _inverse(a: Value) -> tuple[Value, Value]:
    """With the determinant, of matrices that need no pivoting, by elementwise ops alone."""
    order = a.shape[-1]
    determinant: Value = 1.0
    both = jnp.concatenate([a, jnp.broadcast_to(jnp.eye(order), a.shape)], -1)
    for k in range(order):
        determinant = determinant * both[..., k, k]
        row = both[..., k : k + 1, :] / both[..., k : k + 1, k : k + 1]
        both = jnp.where(jnp.arange(order)[:, None] == k, row, both - both[..., :, k : k + 1] * row)
    return both[..., order:], determinant


def _kalman_model(ys: Value, f: Value, noises: Value) -> tuple[Value, Value, Value]:
    states, observed = len(f), ys.shape[1]
    return jnp.eye(observed, states) + 0.1, noises[0] * jnp.eye(states), noises[1] * jnp.eye(observed)


def _kalman_step(f: Value, model: Value, state: Value, y: Value) -> Value:
    h, q, r = model
    m, p = _times(f, state[0]), _times(_times(f, state[1]), f.T) + q
    c, v = _times(p, h.T), y[..., None] - _times(h, m)
    precision, determinant = _inverse(_times(h, c) + r)
    gain = _times(c, precision)
    term = -0.5 * ((v * _times(precision, v)).sum((-2, -1)) + jnp.log(determinant))
    return (m + _times(gain, v), p - _times(gain, c.mT)), term


def _kalman_loop(ys: Value, f: Value, noises: Value, unroll: int) -> Value:
    step = partial(_kalman_step, f, _kalman_model(ys, f, noises))
    return lax.scan(step, (jnp.zeros((len(f), 1)), jnp.eye(len(f))), ys, unroll=unroll)[1].sum()


def _kalman_associative(ys: Value, f: Value, noises: Value) -> Value:
    """Särkkä and García-Fernández's filter. The first element is the initial state."""
    model = h, q, r = _kalman_model(ys, f, noises)
    identity, y = jnp.eye(len(f)), ys[:-1, :, None]
    weights = h.T @ _inverse(h @ q @ h.T + r)[0]
    kept = identity - q @ weights @ h
    of_steps = (kept @ f, _times(q @ weights, y), kept @ q, _times(f.T @ weights, y), f.T @ weights @ h @ f)
    first = (0 * identity, 0 * identity[:, :1], identity, 0 * identity[:, :1], 0 * identity)
    elements = tuple(
        jnp.concatenate([start[None], jnp.broadcast_to(rest, (len(y), *start.shape))])
        for start, rest in zip(first, of_steps, strict=True)
    )

    def combine(early: Value, late: Value) -> Value:
        (a1, b1, c1, eta1, j1), (a2, b2, c2, eta2, j2) = early, late
        inverse = _inverse(identity + _times(c1, j2))[0]
        forward, backward = _times(a2, inverse), _times(inverse, a1).mT
        return (
            _times(forward, a1),
            _times(forward, b1 + _times(c1, eta2)) + b2,
            _times(_times(forward, c1), a2.mT) + c2,
            _times(backward, eta2 - _times(j2, b1)) + eta1,
            _times(_times(backward, j2), a1) + j1,
        )

    _, means, covariances, _, _ = lax.associative_scan(combine, elements)
    return _kalman_step(f, model, (means, covariances), ys)[1].sum()


def long_kalman(job: Job) -> Forms:
    return {"associative_scan": _kalman_associative, **_loops(job, _kalman_loop)}


def long_kalman_grad(job: Job) -> Forms:
    return {name: jax.value_and_grad(form, 2) for name, form in long_kalman(job).items()}


def long_egarch(job: Job) -> Forms:
    def step(h: Value, r: Value) -> Value:
        z = r * jnp.exp(-h / 2)
        return 0.97 * h + 0.1 * (abs(z) - 0.8) - 0.05 * z, -(h + z * z) / 2

    def chunks(returns: Value) -> Value:
        """No associative form exists. This trusts a warm-up that was found by trial, and checks nothing."""
        rows = returns.reshape(-1, min(1024, len(returns))).T
        warm = lax.scan(step, jnp.zeros(rows.shape[1]), rows, unroll=16)[0]
        return lax.scan(step, jnp.concatenate([jnp.zeros(1), warm[:-1]]), rows, unroll=16)[1].sum()

    return {"chunks": chunks, **_loops(job, lambda r, unroll: lax.scan(step, 0.0, r, unroll=unroll)[1].sum())}


def long_hmm(job: Job) -> Forms:
    def loop(emissions: Value, a: Value, unroll: int) -> Value:
        def step(p: Value, emission: Value) -> Value:
            joint = (p[:, None] * a).sum(0) * emission
            return joint / joint.sum(), jnp.log(joint.sum())

        return lax.scan(step, jnp.full(len(a), 1 / len(a)), emissions, unroll=unroll)[1].sum()

    def combine(early: Value, late: Value) -> Value:
        product = _times(early[0], late[0])
        scale = product.sum((-2, -1))
        return product / scale[:, None, None], early[1] + late[1] + jnp.log(scale)

    def last_prefix(elements: Value) -> Value:
        return lax.associative_scan(combine, elements)

    def tree(elements: Value) -> Value:
        """Only the last prefix is needed. The length is a power of two."""
        while len(elements[1]) > 1:
            elements = combine([part[0::2] for part in elements], [part[1::2] for part in elements])
        return elements

    def composed(compose: Callable[[Value], Value], emissions: Value, a: Value) -> Value:
        products, scales = compose((a * emissions[:, None], jnp.zeros(len(emissions))))
        return scales[-1] + jnp.log(products[-1].sum() / len(a))

    return {"associative_scan": partial(composed, last_prefix), "tree": partial(composed, tree), **_loops(job, loop)}


def long_phase(job: Job) -> Forms:
    def step(phase: Value, kick: Value) -> Value:
        return phase + kick + 0.001 * jnp.sin(phase), None

    return _loops(job, lambda kicks, unroll: lax.scan(step, 0.0, kicks, unroll=unroll)[0])


def long_ar(job: Job) -> Forms:
    order = job.options["order"]
    companion = np.eye(order, k=-1)
    companion[0] = 0.8 / order

    def loop(noise: Value, unroll: int) -> Value:
        def step(past: Value, e: Value) -> Value:
            value = e + sum(0.8 / order * earlier for earlier in past)
            return (value, *past[:-1]), value

        return lax.scan(step, (0.0,) * order, noise, unroll=unroll)[1]

    def offsets(noise: Value) -> Value:
        return noise[:, None, None] * jnp.eye(order, 1)

    def composed(noise: Value) -> Value:
        def combine(early: Value, late: Value) -> Value:
            return _times(late[0], early[0]), _times(late[0], early[1]) + late[1]

        matrices = jnp.broadcast_to(companion, (len(noise), order, order))
        return lax.associative_scan(combine, (matrices, offsets(noise)))[1][:, 0, 0]

    def by_powers(terms: Value, matrix: Value, times: Callable[[Value, Value], Value]) -> Value:
        """The same tree, with one constant matrix for each level. The length is a power of two."""
        if len(terms) == 1:
            return terms
        odd = by_powers(times(matrix, terms[0::2]) + terms[1::2], matrix @ matrix, times)
        even = jnp.concatenate([terms[:1], times(matrix, odd[:-1]) + terms[2::2]])
        return jnp.stack([even, odd], 1).reshape(terms.shape)

    def by_products(noise: Value) -> Value:
        return by_powers(offsets(noise)[..., 0], companion, lambda matrix, rows: rows @ matrix.T)[:, 0]

    fused: Forms = {"powers": lambda noise: by_powers(offsets(noise), companion, _times)[:, 0, 0]}
    # At higher orders the composed matrices take gigabytes.
    forms = {"associative_scan": composed, **fused} if order <= 5 else {**_on_cpu(fused), "products": by_products}
    return {**forms, **_loops(job, loop)}


def long_queue(job: Job) -> Forms:
    def step(wait: Value, arrival: Value) -> Value:
        wait = jnp.maximum(wait + arrival - 0.1, 0)
        return wait, wait

    def combine(early: Value, late: Value) -> Value:
        return early[0] + late[0], jnp.maximum(early[1] + late[0], late[1])

    def composed(arrivals: Value) -> Value:
        return jnp.maximum(*lax.associative_scan(combine, (arrivals - 0.1, jnp.zeros_like(arrivals))))

    return {"associative_scan": composed, **_loops(job, lambda a, unroll: lax.scan(step, 0.0, a, unroll=unroll)[1])}


def long_forward(job: Job) -> Forms:
    def loop(scores: Value, a: Value, unroll: int) -> Value:
        def step(alpha: Value, score: Value) -> Value:
            return jax.nn.logsumexp(alpha[:, None] + a, 0) + score, None

        return jax.nn.logsumexp(lax.scan(step, jnp.zeros(len(a)), scores, unroll=unroll)[0])

    def combine(early: Value, late: Value) -> Value:
        return jax.nn.logsumexp(early[..., None] + late[..., None, :, :], -2)

    def composed(scores: Value, a: Value) -> Value:
        return jax.nn.logsumexp(lax.associative_scan(combine, a + scores[:, None])[-1])

    def tree(scores: Value, a: Value) -> Value:
        """Only the last prefix is needed. The length is a power of two."""
        matrices = a + scores[:, None]
        while len(matrices) > 1:
            matrices = combine(matrices[0::2], matrices[1::2])
        return jax.nn.logsumexp(matrices)

    def scaled(scores: Value, a: Value) -> Value:
        """Leaves log space, which is safe only since these scores are small."""
        return long_hmm(job)["tree"](jnp.exp(scores), jnp.exp(a)) + jnp.log(len(a))

    return {**_on_cpu({"associative_scan": composed, "tree": tree}), "scaled_tree": scaled, **_loops(job, loop)}


PROGRAMS = {
    program.__name__: program
    for program in (long_ar, long_forward, long_queue, long_egarch, long_hmm, long_kalman, long_kalman_grad, long_phase)
}
