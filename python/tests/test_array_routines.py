"""Searching, counting, order statistics and grids, against NumPy."""

import numpy as np
import pytest
from backends import assert_all_close, check_derivatives, compiled, on_every_backend, run

import abreast as ab

RNG = np.random.default_rng(0)
T = RNG.normal(size=(3, 4, 5))
ODD = np.array([2, np.nan, -np.inf, 0.0, 2, np.inf, -0.0, np.nan, -1e308, 5e-324, -np.inf])
METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]


def agree(device, build, *cases):
    """`build` takes the module first, and is run with NumPy too."""
    f = compiled(device, lambda *x: build(ab, *x), *cases[0])
    for arrays in cases:
        with np.errstate(all="ignore"):
            assert_all_close(f(*arrays), build(np, *arrays))


@on_every_backend
def test_grids_and_differences(device):
    def build(m, t, v, n):
        grids = [m.linspace(0, 1, n), m.linspace(v, 2 * v, 4, endpoint=False), m.linspace(-3, 4, 5, dtype="int32")]
        fills = [m.full_like(t, 2.5), m.full_like(v, v[0], dtype="float32"), m.full_like(t > 0, 1)]
        steps = [m.diff(t), m.diff(t, 2, 1), m.diff(t, 7), m.diff(t > 0, axis=0), m.diff(v, prepend=0, append=v)]
        return grids + fills + steps + [*m.meshgrid(v, t[0, 0], v), *m.meshgrid(v, t[0, 0], indexing="ij")]

    agree(device, build, *[(T, T[0, :, 0], np.int64(n)) for n in (7, 1, 0)])


@on_every_backend
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_values(device, dtype):
    def build(m, x, y):
        close = [
            m.isclose(x, y),
            m.isclose(x, y, equal_nan=True),
            m.isclose(x, x * 1.001, 1e-2, 0),
            m.isclose(x, x + 1),
        ]
        return [*close, m.nan_to_num(x), m.nan_to_num(x, nan=-1, posinf=7, neginf=-7), m.hypot(x, y) == m.abs(x)]

    with np.errstate(over="ignore"):
        agree(device, build, [x.astype(dtype) for x in np.meshgrid(ODD, ODD)])


@on_every_backend
def test_running_extremes(device):
    f = compiled(
        device, lambda x, n: [ab.cummax(x, 0), ab.cummin(x, -1), ab.cummax(n), ab.cummin(n > 0)], T, np.int8([1])
    )
    for x, n in [(np.where(T > 1.5, np.nan, T), np.int8([3, -4, 7, 1])), (T[:0], RNG.integers(-99, 99, 9000, "int8"))]:
        greatest, least = np.maximum.accumulate, np.minimum.accumulate
        assert_all_close(f(x, n), [greatest(x, 0), least(x, -1), greatest(n), least(n > 0)])


@on_every_backend
def test_searchsorted(device):
    def build(m, a, v):
        return [
            m.searchsorted(a, v),
            m.searchsorted(a, v, side="right"),
            m.searchsorted(a, 2),
            m.searchsorted(a, v > 0),
        ]

    tables = [ODD[:0], ODD[:1], ODD, np.tile(ODD, 3), np.r_[ODD, RNG.integers(-9, 9, 500)]]
    agree(device, build, *[(np.sort(a), np.stack([ODD, ODD + 1])) for a in tables])


@on_every_backend
def test_interp(device):
    def build(m, x, xp, fp):
        return [m.interp(x, xp, fp), m.interp(x, xp, fp, left=-5, right=5)]

    knots = np.sort(RNG.normal(size=50))
    points = np.r_[RNG.normal(size=40) * 2, knots, np.inf, -np.inf, np.nan]
    jumps = np.array([0, 1, 1, 2, 3, 4.0]), np.array([0, 1, 5, np.inf, np.inf, 2])
    agree(
        device,
        build,
        (points, knots, np.sin(knots)),
        (points[:-1], knots[:1], knots[:1]),
        (np.arange(-2, 11) / 2, *jumps),
    )


@on_every_backend
def test_quantiles(device):
    def build(m, t, q):
        medians = [m.median(t), m.median(t, 1), m.median(t, (2, 0), keepdims=True), m.median((9 * t[0] > 1) * 3, 0)]
        return medians + [m.quantile(t, q, -1, method=method, keepdims=method == "lower") for method in METHODS]

    levels = np.array([0, 0.125, 0.3, 0.5, 0.875, 1])
    agree(device, build, (T, levels), (np.where(T > 1.5, np.nan, T), levels), (RNG.normal(size=(2, 1, 300)), levels))


def test_the_median_of_infinite_or_huge_values():
    x = np.array([[np.inf, np.inf], [1, np.inf], [-np.inf, 1], [-1e308, 1e308], [1e308, 1.5e308]])
    assert_all_close(run("cpu", lambda x: [ab.median(x, 1)], x), [[np.inf, np.inf, -np.inf, 0, 1.25e308]])


@on_every_backend
def test_top_k(device):
    x = np.stack([ODD, np.full(11, -np.inf), np.arange(11) % 3])
    order = np.array([sorted(range(11), key=lambda k, r=r: (0, 0) if np.isnan(r[k]) else (1, -r[k])) for r in x])
    results = run(device, lambda x, k: [*ab.top_k(x, 8), *ab.top_k(x, k), *ab.top_k(x.T, 0, 0)], x, np.int64(10))
    values = np.take_along_axis(x, order, 1)
    assert_all_close(results, [values[:, :8], order[:, :8], values[:, :10], order[:, :10], values.T[:0], order.T[:0]])


@on_every_backend
def test_unique_and_bincount(device):
    def build(m, x, n, w):
        counts = [m.bincount(n), m.bincount(n, minlength=12), m.bincount(n, w, 1)]
        return [*m.unique(x, True, True, True), m.unique(n), *counts]

    n = RNG.integers(0, 9, 400)
    agree(device, build, (np.stack([ODD, ODD + 1]), n, n / 7), (T[0, :1, :1], n[:1], n[:1] / 7))
    empty = run(device, lambda x, n: [*ab.unique_all(x), ab.bincount(n), ab.bincount(n, length=2)], ODD[:0], n[:0])
    assert_all_close(empty, [ODD[:0], n[:0], n[:0], n[:0], n[:0], [0, 0]])


@on_every_backend
def test_inside_a_step(device):
    def of_row(m, row, knots):
        bins = m.searchsorted(knots, row)
        ranked = [m.median(row), m.quantile(row, 0.2), m.unique(bins).sum(), m.bincount(bins).max()]
        return [*ranked, bins, m.interp(row, knots, knots**2), m.diff(row)]

    rows, knots = RNG.normal(size=(20, 9)), np.sort(RNG.normal(size=40))
    results = run(device, lambda x, k: ab.map(lambda row: of_row(ab, row, k), sequences=[x]), rows, knots)
    assert_all_close(results, map(np.array, zip(*(of_row(np, row, knots) for row in rows), strict=True)))


@on_every_backend
def test_derivatives(device):
    def build(x, knots, q):
        ranked = [ab.median(x), ab.quantile(x, q), ab.top_k(x, 3)[0], ab.unique(x), ab.cummax(x), ab.cummin(x)]
        grids = [ab.linspace(q, x[0], 4), ab.diff(x, 2), ab.meshgrid(x, knots)[1], ab.full_like(x, q), ab.hypot(x, q)]
        return [*ranked, *grids, ab.interp(x, knots, knots**2), ab.bincount(x > 0, x), ab.nan_to_num(x)]

    check_derivatives(device, build, T[0].ravel(), np.sort(T[1, 0]), np.float64(0.31))


@pytest.mark.parametrize(
    "build, error, message",
    [
        (lambda x: ab.median(x[:0]), ab.ShapeError, "median: .* no element"),
        (lambda x: ab.quantile(x, x[0]), ab.AssertionError, "quantile: q must be from 0 to 1"),
        (lambda x: ab.top_k(x, 4)[0], ab.ShapeError, r"top_k: k is 4, but x0 has shape \(3\)"),
        (lambda x: ab.interp(x, x, x[1:]), ab.ShapeError, "interp: "),
        (lambda x: ab.interp(x, x[3:], x[3:]), ab.ShapeError, "interp: .* no points"),
        (lambda x: ab.searchsorted(x[None], x), ab.ShapeError, "searchsorted: .* must be a vector"),
        (lambda x: ab.bincount(x), ab.TypeError, "bincount: .* integer"),
        (lambda x: ab.bincount(ab.cast(x, "int64")), ab.IndexError, "bincount: an element is negative"),
        (lambda x: ab.bincount(ab.cast(x * x, "int64"), length=3), ab.IndexError, "beyond the number of bins"),
        (lambda x: ab.linspace(0, 1, x.shape[0] - 4), ab.ShapeError, "linspace: .* negative"),
        (lambda x: ab.diff(x, -1), ab.Error, "diff: n is -1"),
    ],
)
def test_errors_name_their_cause(build, error, message):
    with pytest.raises(error, match=message):
        run("cpu", lambda x: [build(x)], np.array([2.0, -1, 0]))
