import contextlib
import os
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.lib.stride_tricks import sliding_window_view

import abreast as ab
from abreast.dask import bind, map_blocks

DATA = np.random.default_rng(0).normal(size=(6, 200))
X, x = ab.matrix("X"), ab.vector("x")


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@contextlib.contextmanager
def two_workers():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster) as client:
        client.wait_for_workers(2)
        with dask.config.set(scheduler=client):
            yield client


def gram(i):
    Y = X[:, i : i + 3]
    return ab.matrix_inverse(Y.T @ Y).sum()


def expected_gram(starts):
    return [np.linalg.inv(DATA[:, i : i + 3].T @ DATA[:, i : i + 3]).sum() for i in starts]


def test_two_worker_processes_share_a_windowed_loop():
    f = ab.function([X], ab.map(gram, ab.arange(X.shape[1] - 2)), device="cpu", threads=1)
    sums = map_blocks(f, da.from_array(DATA, chunks=(4, 25)))
    assert sums.numblocks == (8,)
    with two_workers() as client:
        processes = client.run(os.getpid)
        assert len({os.getpid(), *processes.values()}) == 3
        halves = [
            client.compute(half, workers=worker, optimize_graph=False)
            for half, worker in zip([sums[:99], sums[99:]], processes, strict=True)
        ]
        np.testing.assert_allclose(np.concatenate(client.gather(halves)), expected_gram(range(198)), rtol=1e-9)
        np.testing.assert_allclose(client.compute(sums).result(), expected_gram(range(198)), rtol=1e-9)
    assert f.stats().calls == 0


def test_a_block_reads_only_the_chunks_that_its_windows_reach():
    read = set()

    def load(block_id):
        read.add(block_id[1])
        return DATA[:, 20 * block_id[1] :][:, :20]

    data = da.map_blocks(load, chunks=((6,), (20,) * 10), meta=np.empty((0, 0)))
    starts = ab.vector("starts", ab.i64)
    sums = map_blocks(ab.function([X, starts], ab.map(gram, starts)), data, [0, 5, 59, 41, 197], chunks=2)
    np.testing.assert_allclose(sums[2:4].compute(), expected_gram([59, 41]), rtol=1e-9)
    assert read == {2, 3}
    np.testing.assert_allclose(sums.compute(), expected_gram([0, 5, 59, 41, 197]), rtol=1e-9)


@pytest.mark.parametrize("chunks", [200, 7, ((1, 0, 150, 49),)], ids=str)
def test_windows_may_span_chunks_and_steps_know_their_place(chunks):
    width, y, scale = ab.scalar("width", ab.i64), ab.vector("y"), ab.shared(3.0)
    outputs = ab.map(lambda i: [x[i : i + width].mean() + i, y[i] * scale], ab.arange(x.size - width + 1))
    arguments = da.from_array(DATA[0], chunks), da.arange(200, chunks=64, dtype="int32"), 30
    means, scaled = dask.compute(*map_blocks(ab.function([x, y, width], outputs), *arguments))
    np.testing.assert_allclose(means, sliding_window_view(DATA[0], 30).mean(1) + np.arange(171))
    np.testing.assert_array_equal(scaled, 3.0 * np.arange(171), strict=True)


def test_ops_without_a_loop_along_any_axis():
    f = ab.function([X], (X[:, 1:] - X[:, :-1]).cumsum(0), device="interpreter")
    np.testing.assert_allclose(map_blocks(f, da.from_array(DATA, 50), axis=1).compute(), np.diff(DATA).cumsum(0))
    assert map_blocks(f, da.ones((6, 1)), axis=1).compute().shape == (6, 0)


def test_data_need_not_fit_in_memory():
    f = ab.function([x], x[1:] - x[:-1])
    steps = map_blocks(f, da.arange(2**36, chunks=(2**36 - 10, 10), dtype=float), chunks=2**36 - 5)
    assert steps.shape == (2**36 - 1,)
    assert steps.blocks[1].compute().tolist() == [1] * 4


def test_what_cannot_be_divided_is_refused():
    data, starts = da.from_array(DATA[0], 50), ab.vector("starts", ab.i64)
    for outputs in [ab.sort(x), ab.median(x), ab.grad(ab.scan(lambda a, h: ab.tanh(a + h), x, 0.0)[-1], x)]:
        with pytest.raises(ab.Error, match='would need all of "x"'):
            map_blocks(ab.function([x], outputs), data)
    with pytest.raises(ab.Error, match='depend on the values of "starts"'):
        map_blocks(ab.function([x, starts], ab.map(lambda i: x[i], starts)), data, da.arange(5))
    with pytest.raises(TypeError, match=r'"starts"\) has type int64, but was given values of type float64'):
        map_blocks(ab.function([starts], starts), data)
    with pytest.raises(ValueError, match="chunks of unknown size"):
        map_blocks(ab.function([x], x), data[data > 0])
    with pytest.raises(IndexError, match="200"):
        map_blocks(ab.function([x, starts], ab.map(lambda i: x[i], starts)), data, [0, 200]).compute()


def hierarchical_regression(**options):
    """Its log-likelihood and gradients, and data for it."""
    y, group, w, offsets = ab.vector("y"), ab.vector("group", ab.i64), ab.vector("w"), ab.vector("offsets")
    z = X @ w + offsets[group]
    total = (y * z - ab.softplus(z)).sum() - (w**2).sum()
    f = ab.function([X, y, group, w, offsets], [total, *ab.grad(total, [w, offsets])], **options)
    rng = np.random.default_rng(1)
    return f, [rng.normal(size=(1000, 4)), rng.integers(0, 2, 1000) * 1.0, rng.integers(0, 7, 1000)]


def assert_same(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-11, strict=True)


def test_a_likelihood_and_its_gradients_add_up_across_blocks():
    f, data = hierarchical_regression()
    point = np.linspace(-1, 1, 4), np.linspace(0, 1, 7)
    arrays = da.from_array(data[0], (300, 2)), da.from_array(data[1], 128), da.from_array(data[2], 1000)
    assert_same(dask.compute(*map_blocks(f, *arrays, *point)), f(*data, *point))


def series_likelihood(rate):
    def of_series(series):
        levels = ab.scan(lambda a, h: ab.tanh(rate * h + a), series, 0.0)
        return (levels**2).sum()

    total = ab.map(of_series, X.T).sum()
    return [total, ab.grad(total, rate)]


OVER_ALL_BLOCKS = {
    "reductions": lambda r: [X.max(), X.var(1), X[0].argmax(), ab.logsumexp(r * X)],
    "two passes": lambda r: [X - X.mean(), r * X[0]],
    "a total within a gradient": lambda r: [ab.grad(ab.log(ab.exp(r * X).sum()), r)],
    "a map of scans": series_likelihood,
    "a scan across the blocks": lambda r: [(s := ab.scan(lambda a, h: ab.tanh(r * h + a), X.T, ab.zeros(6))), s.sum()],
    "a scan from the first value": lambda r: [ab.scan(lambda a, h: h + r * (a - h), X.T, X[:, 0])[-1]],
    "a scan from the variance": lambda r: [ab.scan(lambda a, h: r * h + a * a, X[0], X[0].var()).sum()],
    "single values": lambda r: [X.sum() + X[2, 70] * X[1, -1]],
    "running sums": lambda r: [X.cumsum(1), X.shape[1] * r],
}


@pytest.mark.parametrize("name", OVER_ALL_BLOCKS)
def test_outputs_may_need_every_block(name):
    rate = ab.scalar("rate")
    f = ab.function([X, rate], OVER_ALL_BLOCKS[name](rate))
    assert_same(dask.compute(*map_blocks(f, da.from_array(DATA, (6, 64)), 0.7, axis=1)), f(DATA, 0.7))


def test_arguments_and_results_keep_their_structures():
    rate = ab.scalar("rate")
    f = ab.function([x, {"rate": rate}], {"total": (x * rate).sum()})
    assert map_blocks(f, da.ones(4, chunks=2), {"rate": 0.5})["total"].compute() == 2


def test_a_sum_of_nothing_is_zero():
    assert map_blocks(ab.function([x], x.sum()), da.zeros(0)).compute() == 0


def test_bound_data_is_loaded_once():
    loads = []

    def load(block_id):
        loads.append(block_id)
        return DATA[0, 50 * block_id[0] :][:50]

    width = ab.scalar("width", ab.i64)
    f = ab.function([x, width], ab.map(lambda i: x[i : i + width].max(), ab.arange(x.size - width + 1)).sum())
    total = bind(f, x=da.map_blocks(load, chunks=((50,) * 4,), meta=np.empty(0)))
    for _ in range(3):
        assert np.isclose(total(5), f(DATA[0], 5))
    assert len(loads) == 4
    assert np.isclose(total(60), f(DATA[0], 60))
    with pytest.raises(TypeError, match=r"takes \(width\), but was given 2"):
        total(1, 2)
    with pytest.raises(TypeError, match="y must be a Dask array for one of the inputs x, width"):
        bind(f, y=da.zeros(3))
    with pytest.raises(ab.Error, match='would not see "scale" change'):
        bind(ab.function([x], x.sum() * ab.shared(2.0, "scale")), x=da.zeros(3))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_cluster_keeps_the_data_and_outlives_a_worker(device, tmp_path):
    if not ab.Device.named(device).available():
        pytest.skip("no GPU")
    f, data = hierarchical_regression(device=device, threads=1)
    point = np.linspace(-1, 1, 4), np.linspace(0, 1, 7)
    loads, verdict = tmp_path / "loads", tmp_path / "dies"

    def load(block_id):
        with loads.open("a") as log:
            log.write("x")
        return data[0][100 * block_id[0] :][:100]

    def die_in_the_next_block():
        from abreast.dask._pieces import Program

        def run(*_):
            verdict.touch()
            os.kill(os.getpid(), signal.SIGKILL)

        Program.run = run

    def devices_of_pieces(dask_worker):
        return [str(x.tensor.device.kind) for x in dask_worker.data.values() if hasattr(x, "tensor")]

    with two_workers() as client:
        rows = da.map_blocks(load, chunks=((100,) * 10, (4,)), meta=np.empty((0, 0)))
        logp = bind(f, X=rows, y=da.from_array(data[1], 100), group=da.from_array(data[2], 100))
        first = logp(*point)
        assert_same(first, f(*data, *point))
        assert_same(logp(-point[0], point[1]), f(*data, -point[0], point[1]))
        assert loads.read_text() == "x" * 10
        held = client.run(devices_of_pieces)
        assert {kind for kinds in held.values() for kind in kinds} == {device}

        client.run(die_in_the_next_block, workers=[max(held, key=lambda worker: len(held[worker]))])
        again = logp(*point)
        assert_same(again, first)
        # The last is an indexed add, whose order varies on a GPU.
        np.testing.assert_equal(again[:2] if device == "cuda" else again, first[:2] if device == "cuda" else first)
        assert verdict.exists()
        assert len(loads.read_text()) > 10
