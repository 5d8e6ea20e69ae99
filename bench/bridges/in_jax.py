from typing import Any

import jax
import jax.numpy as jnp

import abreast as ab
import abreast.jax
from bench.bridges.common import Figures, batched_layer, check_same, least_seconds, small_op
from examples import kalman_layer as example


def figures(device: str, series: int) -> Figures:
    place = jax.devices(device)[0]
    readings, parameters = jax.device_put(example.data(series), place)
    jax.config.update("jax_default_matmul_precision", "highest")

    def training_step(layer: Any) -> Any:
        gradients = jax.jit(jax.grad(lambda p, x: example.loss(layer, jnp.tanh, x, p)))
        return lambda: gradients(parameters, readings)

    def scan(step: Any, state: Any, rows: Any) -> Any:
        return jax.lax.scan(lambda *both: (step(*both), None), state, rows, unroll=4)[0]

    ours = training_step(abreast.jax.wrap(example.kalman_layer))
    theirs = training_step(batched_layer(jnp, scan, jnp.eye(example.STATES, dtype=jnp.float32)))
    check_same(ours(), theirs())
    yield "training step, with Abreast", least_seconds(ours, jax.block_until_ready)
    yield "training step, alone", least_seconds(theirs, jax.block_until_ready)

    x = jax.device_put(jnp.ones(8), place)
    tensor, wrapped, own = ab.Tensor(x), jax.jit(abreast.jax.wrap(small_op)), jax.jit(small_op)
    plain = ab.jit(small_op, device=device).function_for(tensor, tensor)
    yield "small call, unwrapped", least_seconds(lambda: plain.call([tensor, tensor]), lambda y: y[0].wait(), 500)
    yield "small call, wrapped, under jit", least_seconds(lambda: wrapped(x, x), jax.block_until_ready, 500)
    yield "small call, alone, under jit", least_seconds(lambda: own(x, x), jax.block_until_ready, 500)
