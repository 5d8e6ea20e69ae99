"""Functions as ops of JAX, with gradients, by way of XLA's foreign function interface."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from abreast import _core
from abreast._ops import Op, Shape, Tracer

__all__ = ["wrap"]

_TARGET = "abreast"
jax.ffi.register_ffi_target(_TARGET, _core._xla_handler(False), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _core._xla_handler(True), platform="CUDA")


def wrap(f: Any, **options: Any) -> Callable[..., Any]:
    """Makes a `Function`, or a Python function of expressions, into a function of JAX's arrays.

    It runs where its arguments lie, and works under `jax.jit`, `jax.vmap` and reverse differentiation of any order.
    The options are those of `abreast.jit`.
    """
    # The types that a result may have depend on a flag of JAX's.
    tracers = {has_64_bits: _JaxTracer(f, options) for has_64_bits in (False, True)}

    def call(*arguments: Any, **named: Any) -> Any:
        op, of_results, leaves = tracers[jax.config.read("jax_enable_x64")].op_for(arguments, named)
        return of_results.rebuild(_compiled_call(op, op.shapes(leaves), *map(jnp.asarray, leaves)))

    return call


class _JaxTracer(Tracer):
    def describe(self, leaf: Any) -> tuple[np.dtype[Any], Sequence[Any], bool]:
        kind = jax.typeof(leaf)
        return kind.dtype, kind.shape, kind.weak_type and not kind.shape

    def result_type(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return np.dtype(jax.dtypes.canonicalize_dtype(dtype))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _call(op: Op, shapes: tuple[Shape, ...], *arrays: Any) -> Any:
    @jax.custom_batching.custom_vmap
    def run(*arrays: Any) -> Any:
        results = [jax.ShapeDtypeStruct(shape, dtype) for shape, dtype in zip(shapes, op.dtypes, strict=True)]
        return list(jax.ffi.ffi_call(_TARGET, results)(*arrays, op=np.int64(op.number)))

    @run.def_vmap
    def run_batch(count: int, mapped: list[bool], *arrays: Any) -> Any:
        stacks = tuple((count, *shape) for shape in shapes)
        return _call(op.batched(tuple(mapped)), stacks, *arrays), [True] * len(shapes)

    return run(*arrays)


def _forward(op: Op, shapes: tuple[Shape, ...], *primals: Any) -> Any:
    arrays = [primal.value for primal in primals]
    # Only arrays may be kept for the backward pass, so the arrangement says which gradients are wanted.
    kept = [(primal.value,) if primal.perturbed else primal.value for primal in primals]
    return _call(op, shapes, *arrays), kept


def _backward(op: Op, shapes: tuple[Shape, ...], kept: list[Any], cotangents: list[Any]) -> Any:
    arrays = [x[0] if isinstance(x, tuple) else x for x in kept]
    wanted = tuple(isinstance(x, tuple) and x[0].dtype.kind in "fc" for x in kept)
    seeded = tuple(not isinstance(c, SymbolicZero) and c.dtype.kind in "fc" for c in cotangents)
    if not any(wanted) or not any(seeded):
        return (None,) * len(arrays)
    seeds = [c for c, is_seeded in zip(cotangents, seeded, strict=True) if is_seeded]
    results = tuple(x.shape for x, is_wanted in zip(arrays, wanted, strict=True) if is_wanted)
    gradients = iter(_call(op.backward(wanted, seeded, conjugates=True), results, *arrays, *seeds))
    return tuple(next(gradients) if is_wanted else None for is_wanted in wanted)


_call.defvjp(_forward, _backward, symbolic_zeros=True)
_compiled_call = jax.jit(_call, static_argnums=(0, 1))
