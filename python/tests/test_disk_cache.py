"""A function that is made again finds its plan on disk, and never another's."""

import numpy as np
import pytest

import abreast as ab


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ABREAST_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("ABREAST_CACHE_SIZE", "64M")
    return tmp_path


def writes(cache):
    """An entry that is written again is a new file."""
    return {(entry.name, entry.stat().st_ino) for entry in cache.iterdir()}


def smoothed(weights=(0.5, 0.25), name="x", dtype="float64", **options):
    x, i = ab.matrix(name, dtype), ab.vector("i", "int64")
    w = ab.constant(np.array(weights, dtype))
    rows = ab.map(lambda row: ab.scan(lambda v, h: ab.tanh(w[0] * h) + v, [row], [row[0]], name="smooth")[-1], [x])
    return ab.function([x, i], [rows.sum(), w[i] * x[i, 0]], **{"device": "cpu"} | options)


def data(rows, dtype="float64"):
    return np.linspace(0, 1, rows * 5, dtype=dtype).reshape(rows, 5), [1, 0]


def reports(f):
    return f.explain(), f.ir(), f.kernels(), f.graphviz()


def test_a_stored_plan_gives_the_same_results_reports_and_errors(cache):
    first = smoothed()
    expected = first(*data(100))
    before = writes(cache)
    second = smoothed()
    np.testing.assert_equal(second(*data(100)), expected)
    assert writes(cache) == before
    assert reports(second) == reports(first)
    assert (second.stats().plans, second.stats().compilations) == (1, 0)
    assert second.stats().cache_hits == first.stats().compilations > 0
    with pytest.raises(IndexError, match="index 2 is out of range"):
        second(data(100)[0], [2])


def test_a_stored_plan_serves_the_sizes_that_pass_its_guards(cache):
    stored = []
    for rows in [100, 5000, 100, 5128]:
        before = writes(cache)
        expected = smoothed(device="interpreter")(*data(rows))
        for result, value in zip(smoothed()(*data(rows)), expected, strict=True):
            np.testing.assert_allclose(result, value, rtol=1e-12)
        stored.append(writes(cache) != before)
    assert stored == [True, True, False, False]


@pytest.mark.parametrize(
    "change",
    [
        {"weights": (0.5, 0.125)},
        {"name": "y"},
        {"schedule": "warp"},
        {"disabled_passes": ["fuse"]},
        {"disabled_passes": ["split_reductions"]},
        {"accumulate_in_f64": True},
        {"check_finite": True},
    ],
    ids=str,
)
def test_another_program_or_option_has_its_own_plan(cache, monkeypatch, change):
    arguments = data(100, "float32")
    smoothed(dtype="float32")(*arguments)
    before = writes(cache)
    beside = smoothed(dtype="float32", **change)
    results = beside(*arguments)
    assert writes(cache) > before
    monkeypatch.setenv("ABREAST_CACHE_SIZE", "0")
    alone = smoothed(dtype="float32", **change)
    np.testing.assert_equal(results, alone(*arguments))
    assert beside.kernels() == alone.kernels()


def test_huge_constants_stay_out_of_the_cache(cache):
    x = ab.scalar("x")
    f = ab.function([x], (x * np.arange(3e6)).max(), device="cpu")
    assert f(2.0) == 2 * (3e6 - 1)
    assert sum(entry.stat().st_size for entry in cache.iterdir()) < 1 << 20
