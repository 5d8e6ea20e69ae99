"""Functions inside JAX, beside the same loops in JAX alone."""

import numpy as np
import pytest

import abreast as ab

jax = pytest.importorskip("jax")
import jax.numpy as jnp  # noqa: E402
from jax.test_util import check_grads  # noqa: E402

from abreast.jax import wrap  # noqa: E402

needs_gpu = pytest.mark.skipif(ab.Device.cuda_count() == 0, reason="no GPU")
SERIES = np.random.default_rng(0).normal(size=(6, 3))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)], autouse=True)
def _device(request):
    with jax.default_device(jax.devices(request.param)[0]):
        yield


def smooth(series, rate):
    return ab.scan(lambda x, level: ab.tanh(level + rate * (x - level)), series, series[0])


def smooth_alone(series, rate):
    return jax.lax.scan(lambda level, x: (jnp.tanh(level + rate * (x - level)),) * 2, series[0], series)[1]


def assert_close(actual, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=2e-5, atol=1e-6, strict=True), actual, expected)


TRANSFORMS = {
    "plain": lambda f: f,
    "jit": jax.jit,
    "grad": lambda f: jax.jit(jax.value_and_grad(lambda *x: (f(*x) ** 2).sum(), (0, 1))),
    "vmap": lambda f: jax.vmap(f, (1, None)),
    "grad of vmap": lambda f: jax.grad(lambda x, r: jax.vmap(f, (1, 0))(x, r * x[0]).sum(), 1),
    "jacobian": jax.jacrev,
    "in a scan": lambda f: lambda x, r: jax.lax.scan(lambda h, _: (f(h, r), h.sum()), x, length=3),
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms_give_what_they_do_of_jaxs_own_loop(name):
    transform, series = TRANSFORMS[name], jnp.asarray(SERIES)
    assert_close(transform(wrap(smooth))(series, 0.3), transform(smooth_alone)(series, 0.3))


def test_second_derivatives_and_complex_numbers():
    with jax.enable_x64():
        check_grads(wrap(smooth), (jnp.asarray(SERIES), 0.3), order=2, modes=["rev"])
        z = jnp.asarray(SERIES[0] + 1j * SERIES[1])
        check_grads(wrap(lambda z: z * ab.exp(z) + abs(z)), (z,), order=1, modes=["rev"])


def test_a_function_structures_and_types_that_jax_narrows():
    x, n = ab.vector("x", ab.f32), ab.scalar("n", ab.i64)
    values, first = jnp.asarray(SERIES[0]), wrap(ab.function([x, n], x[:n] * 2))
    assert_close(jax.jit(lambda v: first(v, 2))(values), values[:2] * 2)
    with pytest.raises(ab.Error, match="must be passed as a number"):
        jax.jit(first)(values, 2)

    wide, picks = ab.vector("wide"), ab.vector("picks", ab.i64)
    assert_close(wrap(ab.function([wide, picks], wide[picks]))(values, jnp.array([0, 2])), values[::2])

    op = wrap(lambda p: {"best": p["x"].argmax(), "sum": (p["x"] * np.ones(3)).sum()})
    assert_close(op({"x": values}), {"best": values.argmax(), "sum": values.sum()})
    assert_close(jax.grad(lambda v: op({"x": v})["sum"])(values), jnp.ones(3))


def test_an_error_reaches_the_caller():
    op = wrap(lambda x, i: x[i])
    with pytest.raises(Exception, match="out of range"):
        op(jnp.ones(3), jnp.array([7])).block_until_ready()
        op(jnp.ones(3), jnp.array([0])).block_until_ready()  # on a GPU, the call after it


def test_the_example_trains():
    from examples.kalman_layer import train_in_jax

    first, second = train_in_jax(2)
    assert second < first
