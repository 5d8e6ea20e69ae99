"""Convolution and correlation, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.signal
from backends import assert_all_close, check_derivatives, compiled, on_every_backend, run

import abreast as ab

RNG = np.random.default_rng(0)
MODES = ["full", "same", "valid"]


@on_every_backend
def test_vectors(device):
    def build(m, a, v):
        return [op(a, v, mode) for op in (m.convolve, m.correlate) for mode in MODES]

    f = compiled(device, lambda a, v: build(ab, a, v), np.ones(1), np.ones(1))
    for m, n in [(90, 4), (4, 7), (5, 5), (1, 1), (41, 300)]:
        a, v = RNG.normal(size=m), RNG.normal(size=n)
        assert_all_close(f(a, v), build(np, a, v))


@on_every_backend
def test_matrices(device):
    forms = [("full", "fill", 2), ("same", "wrap"), ("same", "symm"), ("valid",)]

    def build(m, a, v):
        return [op(a, v, *form) for op in (m.convolve2d, m.correlate2d) for form in forms]

    f = compiled(device, lambda a, v: build(ab, a, v), np.ones((1, 1)), np.ones((1, 1)))
    for first, second in [((9, 20), (3, 4)), ((3, 3), (4, 3))]:
        a, v = RNG.normal(size=first), RNG.normal(size=second)
        assert_all_close(f(a, v), build(scipy.signal, a, v))


@on_every_backend
def test_integers_and_bools_inside_a_step(device):
    def step(m, row):
        return m.convolve(row, row[:3]), m.correlate(row > 0, row[:2] > 0)

    rows = RNG.integers(-99, 99, (12, 8), "int8")
    results = run(device, lambda x: ab.map(lambda row: step(ab, row), sequences=[x]), rows)
    assert_all_close(results, map(np.array, zip(*(step(np, row) for row in rows), strict=True)))


@pytest.mark.parametrize("device", ["interpreter", "cpu"])
def test_derivatives(device):
    def build(a, v):
        return [ab.correlate(a[0], v[0], "same"), ab.convolve(v[1], a[1]), ab.convolve2d(a, v, "same", "wrap")]

    check_derivatives(device, build, RNG.normal(size=(4, 5)), RNG.normal(size=(2, 2)), tolerance=1e-5)


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda a: ab.convolve(a, a[0]), "convolve: .* must be a vector"),
        (
            lambda a: ab.correlate(a[0], a[0, 3:]),
            r"correlate: .* has shape \(0\), but must be a vector that is not empty",
        ),
        (lambda a: ab.convolve2d(a, a.T, "valid"), "convolve2d: .* neither lies within the other"),
    ],
)
def test_errors_name_their_cause(build, message):
    with pytest.raises(ab.ShapeError, match=message):
        run("cpu", lambda a: [build(a)], np.ones((2, 3)))


def test_the_padded_operand_is_stored_once():
    a, v = ab.vector("a"), ab.vector("v", length=31)
    f = ab.function([a, v], ab.convolve(a, v, "same"), device="cpu")
    f.compile(np.zeros(100_000), np.zeros(31))
    assert "writes f64[a.shape[0] + 30]" in f.explain()
