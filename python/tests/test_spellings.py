"""NumPy's and JAX's ways of writing things, and the advice for those that cannot work."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import abreast as ab

A = np.array([[0.5, 0.25], [0.125, 0.75]])


def evaluate(f, *arguments):
    return ab.jit(f, device="interpreter")(*arguments)


@pytest.mark.parametrize(
    "f",
    [
        lambda m, a: m.arctan2(m.arcsin(a), m.arccos(a)) + m.arctan(a) * m.pi - m.arcsinh(a) * m.arctanh(a) + m.e,
        lambda m, a: m.mod(m.absolute(-a), 0.3) + m.pow(a, 2) + m.exp2(a) + m.reciprocal(a) + m.rint(4 * a),
        lambda m, a: m.deg2rad(a) + m.rad2deg(a) + m.amax(a) + m.inner(a, a),
        lambda m, a: m.linalg.inv(a) + m.linalg.norm(a, ord=m.inf) + m.linalg.eigvalsh(a) + m.identity(2),
        lambda m, a: m.vstack([a, a[0]]) + m.column_stack([a[:, 0], a]).T,
        lambda m, a: m.hstack([m.append(a, a[0]), a[0, 0], m.ravel(a)]),
        lambda m, a: m.atleast_2d(m.array([a[0, 0], 2.0])),
        lambda m, a: m.count_nonzero(a > 0.2, axis=0),
        lambda m, a: m.clip(a, a_min=0.2, a_max=0.6) + a.clip(min=0.3) + a.trace() + a.round(),
        lambda m, a: m.pad(a, pad_width=1, constant_values=m.nan),
        lambda m, a: a.sum(axis=0, dtype=m.float32),
        lambda m, a: m.cumsum(a * 8, dtype=m.int16),
        lambda m, a: m.zeros_like(a, dtype=m.int8) + m.arange(2, dtype=m.int8),
    ],
)
def test_they_mean_what_they_do_in_numpy(f):
    actual, expected = evaluate(lambda a: f(ab, a), A), f(np, A)
    assert_allclose(actual, expected, rtol=1e-14, strict=True)


def test_at_sets_and_adds():
    def writes(a):
        return a.at[0, 1].set(9), a.at[[1, 1]].add(1.0), a.at[a > 0.3].subtract(0.5), a.at[:, 0].get()

    expected = [[[0.5, 9], A[1]], [A[0], A[1] + 2], A - 0.5 * (A > 0.3), A[:, 0]]
    for actual, wanted in zip(evaluate(writes, A), expected, strict=True):
        assert_array_equal(actual, wanted)


def test_a_draw_takes_size():
    by_size, by_shape = (ab.RandomStream(1).normal(**{keyword: (2, 3)}) for keyword in ["size", "shape"])
    assert_array_equal(*ab.function([], [by_size, by_shape], device="interpreter")())


def test_a_fixed_length_is_an_integer():
    assert list(range(ab.matrix("X", rows=3).shape[0] + 1)) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "mistake, advice",
    [
        (lambda x: ab.sum(x, axes=0), "sum: there is no keyword 'axes'; did you mean 'axis'\\? It takes x, axis, keep"),
        (lambda x: x.mean(dim=0), "mean: there is no keyword 'dim'; .*takes axis, keepdims, dtype"),
        (lambda x: ab.norm(x, ord=1, order=2), "norm: one parameter is given twice"),
        (lambda x: ab.vector("v", 3), r'dtype: 3 is not a type. .* vector\("v", length=3\)'),
        (lambda x: ab.zeros(2, 3), r"zeros\(\(2, 3\)\)"),
        (lambda x: A[x.argmax()], r"abreast.asarray\(array\)\[i\]"),
        (lambda x: A[0, x.argmax()], r"abreast.asarray\(array\)\[i\]"),
        (lambda x: [1, 2][x.argmax()], r"abreast.asarray\(values\)\[i\]"),
        (lambda x: range(x.shape[0]), "Loop with scan or while_loop"),
    ],
)
def test_a_mistake_says_what_to_write(mistake, advice):
    with pytest.raises(ab.TypeError, match=advice):
        mistake(ab.vector("x"))


@pytest.fixture
def _source_lines():
    ab.record_source_lines()
    yield
    ab.record_source_lines(False)


@pytest.mark.usefixtures("_source_lines")
def test_explain_names_the_op_that_widened_and_its_line():
    xs, rng = ab.vector("xs", ab.f32), ab.RandomStream(1)

    def report(step):
        return ab.function([xs], ab.map(step, xs), device="cpu").explain()

    text = report(lambda x: x * ab.where(x > 0, 1.0, 0.0) + x)
    assert f"multiply widens f32 to f64, since a where is f64, in a loop, at {__file__}:" in text
    assert "add widens" not in text
    assert "multiply widens f32 to f64" in report(lambda x: x * rng.normal())
    assert "widens" not in report(lambda x: x * (x > 0) * rng.normal(dtype=x.dtype) + x.astype(ab.f64).astype(x.dtype))


@pytest.mark.usefixtures("_source_lines")
def test_an_index_error_names_its_line():
    x, starts = ab.vector("x"), ab.vector("starts", ab.i64)
    f = ab.function([x, starts], ab.map(lambda i: x[i], starts, name="reads"))
    with pytest.raises(ab.IndexError, match=f'index 5 .*, in item 1 of the map "reads", at {__file__}:'):
        f([1, 2], [0, 5])
