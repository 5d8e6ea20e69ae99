"""The maps whose steps share a matrix in JAX, batched by hand, in the manner of jax_forms."""

import jax
import jax.numpy as jnp
from jax import lax

from bench.contenders.jax_common import Forms, Value, unrolled
from bench.protocol import Job


def rows_times_matrix(job: Job) -> Forms:
    return {"product": lambda rows, matrix: jnp.tanh(rows @ matrix)}


def leapfrog(job: Job) -> Forms:
    def form(unroll: int) -> Value:
        def chains(x: Value, y: Value, positions: Value, momenta: Value) -> Value:
            pull = y @ x

            def step(_: Value, state: Value) -> Value:
                q = state[0] + 0.01 * state[1]
                return q, state[1] - 0.01 * (jax.nn.sigmoid(q @ x.T) @ x - pull + q)

            return lax.fori_loop(0, job.options["steps"], step, (positions, momenta), unroll=unroll)[0]

        return chains

    return unrolled(form, (1, 20))


def mapped_gru(job: Job) -> Forms:
    def form(unroll: int, hoists: bool) -> Value:
        def last_states(w: Value, u: Value, series: Value) -> Value:
            def step(h: Value, x: Value) -> Value:
                given, held = jnp.split(x if hoists else x @ w, 3, axis=1), jnp.split(h @ u, 3, axis=1)
                keep = jax.nn.sigmoid(given[0] + held[0])
                return keep * h + (1 - keep) * jnp.tanh(given[2] + jax.nn.sigmoid(given[1] + held[1]) * held[2]), None

            xs = series.swapaxes(0, 1)
            return lax.scan(step, jnp.zeros_like(xs[0]), xs @ w if hoists else xs, unroll=unroll)[0]

        return last_states

    return {"unroll10": form(10, False), "hoisted": form(1, True), "hoisted_unroll10": form(10, True)}


PROGRAMS = {program.__name__: program for program in (leapfrog, mapped_gru, rows_times_matrix)}
