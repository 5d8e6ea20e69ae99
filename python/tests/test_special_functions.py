"""The special functions that loop, against mpmath's values and the bounds of docs/numerics.md."""

from pathlib import Path

import numpy as np
import pytest
import scipy.special as sp
from backends import assert_all_close, check_derivatives, on_compiled_backends, on_every_backend, run

import abreast as ab

ROWS = [line.split() for line in Path(__file__).with_name("special_values.txt").read_text().splitlines()]
ARITY = {"gammainc": 2, "gammaincc": 2, "betainc": 3, "owens_t": 2, "ive": 2, "kve": 2}
INVERSES = {"gammainc": "gammaincinv", "gammaincc": "gammainccinv", "betainc": "betaincinv"}
BOUND, BOUND_OF_SLOPES, TINY = 3e-14, 1e-12, 1e-300


def recorded(name):
    columns = np.array([row[1:] for row in ROWS if row[0] == name], float).T
    return columns[: ARITY[name]], columns[ARITY[name]], columns[ARITY[name] + 1 :]


def assert_within(actual, expected, allowed, arguments):
    with np.errstate(invalid="ignore"):
        wrong = ~((actual == expected) | (abs(actual - expected) <= allowed + TINY))
    assert not wrong.any(), np.c_[np.transpose(arguments), actual, expected][wrong].tolist()


def growth(y):
    return 1 + abs(np.log(np.clip(abs(y), TINY, 1 / TINY)))


@on_every_backend
@pytest.mark.parametrize("name", ARITY)
def test_values_and_slopes(device, name):
    arguments, values, slopes = recorded(name)

    def build(*x):
        y = getattr(ab, name)(*x)
        return [y, *(ab.grad(y.sum(), x[k]) for k in range(len(slopes)))]

    results = run(device, build, *arguments)
    assert_within(results[0], values, BOUND * growth(values) * abs(values), arguments)
    in_range = (abs(values) > TINY) & (abs(values) < 1 / TINY)
    for actual, expected in zip(results[1:], slopes, strict=True):
        # A Bessel function's slope may be a small difference of terms of its own size.
        allowed = BOUND_OF_SLOPES * growth(expected) * (abs(expected) + abs(values) * name.endswith("ve") / 100)
        assert_within(actual[in_range], expected[in_range], allowed[in_range], arguments[:, in_range])


@on_compiled_backends
@pytest.mark.parametrize("name", INVERSES)
def test_inverses(device, name):
    arguments, values, slopes = recorded(name)
    usable = (values > TINY) & (values < 1 - 1e-6)
    (*shapes, x), p = arguments[:, usable], values[usable]

    def build(x, p, *shapes):
        found = getattr(ab, INVERSES[name])(*shapes, p)
        return [found, *ab.grad(found.sum(), [*shapes, p]), ab.grad(getattr(ab, name)(*shapes, x).sum(), x)]

    found, *by_shapes, by_p, density = run(device, build, x, p, *shapes)
    # The rounding of p moves the solution too.
    assert_within(found, x, BOUND * (growth(x) * x + growth(p) * p / abs(density)), arguments[:, usable])
    steady = (np.max(shapes, 0) < 1e4) & (np.min(shapes, 0) > 0.1)
    assert_all_close([by_p[steady]], [1 / density[steady]], rtol=1e-6, atol=0)
    assert_all_close([s[steady] for s in by_shapes], (-slopes[:, usable] / density)[:, steady], rtol=1e-6, atol=0)


@on_compiled_backends
def test_inverses_converge_over_the_whole_range(device):
    rng = np.random.default_rng(1)
    a, b = 10 ** rng.uniform(-6, 12, (2, 4000))
    p = np.where(rng.random(4000) < 0.5, rng.random(4000), 10 ** -(rng.uniform(0, 17, 4000) ** 2) / 2)

    def build(a, b, p):
        def around(function, x, end):
            return function(ab.stack([x * (1 - 1e-9) - TINY * (x > TINY), ab.minimum(x * (1 + 1e-9) + TINY, end)]))

        lower = around(lambda x: ab.gammainc(a, x), ab.gammaincinv(a, p), np.inf)
        upper = around(lambda x: ab.gammaincc(a, x), ab.gammainccinv(a, p), np.inf)
        return lower, upper[::-1], around(lambda x: ab.betainc(a, b, x), ab.betaincinv(a, b, p), 1)

    for below, above in run(device, build, a, b, p):
        missed = ~((below <= p * (1 + 1e-12)) & (above >= p * (1 - 1e-12)))
        assert not missed.any(), np.c_[a, b, p][missed].tolist()


def test_edges_are_scipys():
    a, x = np.meshgrid([-1, 0, 0.5, 1, 3, np.inf, np.nan], [-1, 0, 0.25, 1, 2, np.inf, np.nan])
    finite = np.where(np.isin(a, [0, np.inf]), 2, a)

    def build(m, a, finite, x):
        inverses = [m.gammaincinv(finite, x), m.gammainccinv(finite, x), m.betaincinv(finite, 2, x)]
        normal = [m.owens_t(x, a), m.owens_t(-a, -x), m.ndtri(x), m.ndtr(-a), m.log_ndtr(-a), m.erfcinv(x)]
        bessel = [m.ive(finite, m.where(x == np.inf, 1, x) if m is ab else np.where(x == np.inf, 1, x))]
        return [
            m.gammainc(a, x),
            m.gammaincc(a, x),
            m.betainc(a, 2, x),
            m.betainc(2, a, x),
            *inverses,
            *normal,
            *bessel,
        ]

    assert_all_close(run("interpreter", lambda *x: build(ab, *x), a, finite, x), build(sp, a, finite, x))
    ends = np.array([-1, 0, np.inf, np.nan])
    limits = run("interpreter", lambda x: [ab.kve(1.5, x), ab.ive(1.5, x)], ends)
    assert_all_close(limits, [[np.nan, np.inf, 0, np.nan], [np.nan, 0, 0, np.nan]])


@pytest.mark.parametrize("name", [*ARITY, *INVERSES.values()])
def test_derivatives_to_second_order(name):
    point = [
        np.array([0.4, 2, 3.5, 130]),
        np.array([3, 0.6, 2, 1500 if name == "kve" else 150]),
        np.array([0.1, 0.7, 0.4, 0.47]),
    ]
    arguments = point if name.startswith("beta") else [point[0], point[2 if name.endswith("inv") else 1]]
    check_derivatives("interpreter", lambda *x: [getattr(ab, name)(*x)], *arguments)


@on_compiled_backends
def test_f32_broadcasts_inside_a_step_and_survives_saving(device, tmp_path):
    rows = np.random.default_rng(2).uniform(0.1, 0.9, (30, 3)).astype("float32")
    x = ab.matrix("x", "float32")
    y = ab.map(lambda row: ab.gammainc(2.5, row) + ab.kve(row[0], row) + ab.ndtri(row), sequences=[x])
    ab.save(ab.function([x], y, device=device), tmp_path / "f.ir")
    if not ab.Device.named(device).available():
        pytest.skip("no GPU")
    expected = sp.gammainc(2.5, rows) + sp.kve(rows[:, :1], rows) + sp.ndtri(rows)
    assert_all_close(ab.load_function(tmp_path / "f.ir")(rows), [expected.astype("float32")], 2e-6, 1e-6)


def test_slopes_of_bessel_functions_at_zero_and_far_out():
    def build(x):
        slopes = [ab.grad(f(x).sum(), x) for f in (ab.i0e, ab.i1e, ab.j1)]
        return [*slopes, *(ab.grad(ab.ive(v, x).sum(), x) for v in (0, 1)), ab.grad(slopes[2].sum(), x)]

    x = np.array([1e-200, 1e-7, 0.99, 1.01, 24, 26, 1e9])
    i0e, i1e, j1, ive0, ive1, j1_twice = run("interpreter", build, x)
    assert_all_close(
        [i0e, i1e, j1[:-1], j1_twice[:-1]], [ive0, ive1, sp.jvp(1, x[:-1]), sp.jvp(1, x[:-1], 2)], 1e-11, 0
    )


def test_the_slope_of_a_series_stays_a_plain_loop():
    a, x = ab.scalar("a"), ab.scalar("x")
    f = ab.function([a, x], ab.grad(ab.gammainc(a, x), a), device="cpu")
    assert f(1.0, 1.0) == pytest.approx(-0.431729710634899)
    assert "prefix scan" not in f.explain()
