"""Runs expressions on each back end. With no GPU, CUDA's kernels are compiled and the test is then skipped."""

import numpy as np
import pytest

import abreast as ab

on_every_backend = pytest.mark.parametrize("device", ["interpreter", "cpu", "cuda"])
on_compiled_backends = pytest.mark.parametrize("device", ["cpu", "cuda"])


def inputs_for(arrays):
    return [ab.tensor(f"x{k}", np.asarray(x).dtype, [None] * np.ndim(x)) for k, x in enumerate(arrays)]


def compiled(device, build, *models, **options):
    """`build`, as a function of arrays with the types and ranks of the models. It gives a list of NumPy arrays."""
    inputs = inputs_for(models)
    function = ab.function(inputs, list(build(*inputs)), device=device, **options)

    def call(*arrays):
        if not ab.Device.named(device).available():
            try:
                function.compile(*arrays)
            except ab.DeviceError as error:
                pytest.skip(str(error))
            pytest.skip("no GPU: compiled with NVRTC, but not run")
        return [np.asarray(result) for result in function(*arrays)]

    return call


def run(device, build, *arrays, **options):
    return compiled(device, build, *arrays, **options)(*arrays)


def assert_all_close(actual, expected, rtol=1e-13, atol=1e-13):
    for k, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        np.testing.assert_allclose(
            np.asarray(got), np.asarray(wanted), rtol=rtol, atol=atol, strict=True, err_msg=f"result {k}"
        )


def check_derivatives(device, build, *point, tolerance=1e-6):
    """Both modes, and the second order, against central differences along one direction. `build` gives a list."""
    rng = np.random.default_rng(5)
    directions = [rng.normal(size=np.shape(x)) for x in point]

    def derivatives(*x):
        cost = sum(ab.sum(ab.sin(y) * (k + 1)) for k, y in enumerate(build(*x)))
        along = [ab.specify_shape(ab.constant(d), v.shape) for d, v in zip(directions, x, strict=True)]
        slope = sum(ab.sum(g * d) for g, d in zip(ab.grad(cost, list(x)), along, strict=True))
        return cost, slope, ab.jvp(cost, list(x), along), ab.jvp(slope, list(x), along)

    f = compiled(device, derivatives, *point)
    step = 1e-5
    before, here, after = (f(*(x + k * step * d for x, d in zip(point, directions, strict=True))) for k in (-1, 0, 1))
    first, second = ((after[k] - before[k]) / (2 * step) for k in (0, 1))
    assert np.isfinite([first, second]).all()
    np.testing.assert_allclose(here[1:], [first, first, second], rtol=tolerance, atol=tolerance)
