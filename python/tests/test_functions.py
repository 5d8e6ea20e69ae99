import copy
import inspect
import json
import multiprocessing
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import abreast as ab


def test_the_gram_loop_is_one_kernel():
    X, starts = ab.matrix("X"), ab.vector("starts", ab.i64)

    def step(i):
        Y = X[:, [i, i + 1, i + 2]]
        return ab.matrix_inverse(Y.T @ Y).sum()

    f = ab.function([X, starts], ab.scan(step, starts))
    x = [[1, 0, 0, 1, 2], [0, 1, 0, 1, 0], [0, 0, 1, 1, 1], [1, 1, 1, 0, 3]]
    np.testing.assert_allclose(f(x, range(3)), [3 / 4, 5 / 7, 6 / 7])
    assert f.stats().launches == 1


def test_a_slice_that_may_clamp_needs_no_room_for_its_whole_axis():
    X, starts = ab.matrix("X"), ab.vector("starts", ab.i64)
    sums = ab.scan(lambda i: ab.matrix_inverse(X[:, i : i + 3].T @ X[:, i : i + 3]).sum(), starts)
    f = ab.function([X, starts], [sums, ab.grad(sums.sum(), X)], device="cpu")
    # Any three adjacent columns are orthonormal.
    x = np.tile(np.eye(3), 100_000)
    values, gradient = f(x, np.arange(x.shape[1]))
    assert values.tolist() == [3] * (x.shape[1] - 2) + [2, 1]
    np.testing.assert_array_equal(gradient[:, 2:-2], -6)
    assert "sequential" not in f.explain()


@pytest.fixture
def difference():
    a, b = ab.scalar("a"), ab.scalar("b")
    return ab.function([a, b], a - b, device="cpu")


def test_arguments_go_by_position_or_name(difference):
    assert difference(5, 3) == difference(5, b=3) == difference(b=3, a=5) == 2
    for arguments, named, cause in [
        ([1], {}, r'input 1 \("b"\) is missing'),
        ([], {"b": 1}, r'input 0 \("a"\) is missing'),
        ([1, 2, 3], {}, "takes 2 arguments, but was given 3"),
        ([1], {"a": 2}, "given twice"),
        ([1, 2], {"c": 3}, 'no input named "c"'),
    ]:
        with pytest.raises(TypeError, match=cause):
            difference(*arguments, **named)


def test_shared_variables_updates_and_givens():
    w, step, x = ab.shared([1.0, 2.0], "w"), ab.scalar("step"), ab.scalar("x")
    f = ab.function([x], [w.sum()], updates={w: w + step}, givens=[(step, 2 * x)], device="cpu")
    assert f(1) == [3]
    assert w.get().numpy().tolist() == [3, 4]
    w.set([1, 1, 1])
    assert f(0) == [3]
    assert [variable.name for variable in f.shared_variables()] == ["w"]
    with pytest.raises(TypeError, match='"w" has type float64, which cannot take the str'):
        w.set(["a"])
    with pytest.raises(ValueError, match='"v" has rank 1 and shape'):
        ab.shared([1.0], "v", sizes=[1]).set([1, 2])


def test_errors_are_pythons_own_and_leave_the_function_usable():
    x, y, i = ab.vector("x"), ab.vector("y"), ab.scalar("i", ab.i64)
    f = ab.function([x, y, i], ab.check(x + y, x > 0, "x must be positive")[i], device="cpu")
    for arguments, kind, cause in [
        (([1], [1, 2], 0), ValueError, "do not match"),
        (([1], [1], 5), IndexError, "5"),
        (([0], [1], 0), AssertionError, "x must be positive"),
    ]:
        with pytest.raises(kind, match=cause) as raised:
            f(*arguments)
        assert isinstance(pickle.loads(pickle.dumps(raised.value)), ab.Error)
    assert f([1], [2], 0) == 3
    with pytest.raises(RuntimeError, match="abacus"):
        ab.function([x], x, device="abacus")
    with pytest.raises(ValueError, match="must be one of automatic, thread"):
        ab.function([x], x, schedule="lane")


def test_the_first_nan_is_traced_to_its_line_of_python():
    x = ab.vector("x")
    ab.record_source_lines()
    try:
        root, line = ab.sqrt(x - 1), inspect.currentframe().f_lineno
        f = ab.function([x], ab.exp(root), check_finite=True, device="cpu")
        with pytest.raises(AssertionError, match=f"sqrt: made 1 NaN.*test_functions.py:{line}$"):
            f([0, 1])
    finally:
        ab.record_source_lines(False)


def test_other_threads_run_during_a_call():
    n = ab.scalar("n", ab.i64)
    f = ab.function([n], ab.foldl(ab.cos, None, 0.0, n_steps=n), device="cpu")
    f.compile(1)
    # With no switching by the clock, this thread can get the GIL back only if the call lets it go.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    seen = threading.Event()

    def call_until_seen():
        for _ in range(1000):
            if not seen.is_set():
                f(100_000)

    try:
        (worker := threading.Thread(target=call_until_seen)).start()
        seen.set()
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert f.stats().calls < 1000


def test_threads_share_a_function():
    x, count = ab.vector("x"), ab.shared(0)
    f = ab.function([x], x.sum(), updates={count: count + 1}, device="cpu")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: f(np.ones(n)), range(200))) == list(range(200))
    assert count.get().item() == 200


def test_a_pickle_keeps_options_and_has_variables_of_its_own():
    x, total = ab.vector("x"), ab.shared(1.0, "total")
    options = {"check_finite": True, "device": "interpreter"}
    f = ab.function([x], ab.log(x) + total, updates={total: total + x.size}, **options)
    f([1, 1])
    for twin in [pickle.loads(pickle.dumps(f)), copy.deepcopy(f)]:
        assert (twin(x=[1]).tolist(), twin([1]).tolist()) == ([3], [4])
        assert twin.stats().launches == 0
        with pytest.raises(AssertionError, match="log"):
            twin([-1])
    assert total.get().item() == 3


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_workers_run_a_function_that_the_parent_has_called(method):
    x = ab.vector("x")
    f = ab.function([x], ab.exp(x).sum(), device="cpu")
    # Long enough for the parent to start its threads.
    arrays = [np.zeros(n) for n in (2_000_000, 3, 1_000_000)]
    assert f(arrays[0]) == 2_000_000
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map_async(f, arrays).get(timeout=120) == [2_000_000, 3, 1_000_000]


def test_files_and_text(difference, tmp_path):
    ab.save(difference, tmp_path / "f.ir")
    assert ab.load_function(tmp_path / "f.ir", device="interpreter")(5, 3) == [2]
    assert ab.from_text(ab.to_text(difference))(5, 3) == [2]
    ab.save([[1, 2]], tmp_path / "x.npy")
    assert np.load(tmp_path / "x.npy").tolist() == ab.load_tensor(tmp_path / "x.npy").numpy().tolist() == [[1, 2]]
    with pytest.raises(ab.Error, match="load_function"):
        ab.load_function(tmp_path / "x.npy")


def test_reports_and_timing():
    x = ab.vector("x")
    f = ab.function([x], ab.map(ab.tanh, x, name="squash"), device="cpu", threads=1)
    with ab.Profiler() as profiler:
        f([1, 2])
    f([1, 2])
    assert [event.kind for event in profiler.events()].count("kernel") == 1
    assert "compile" in profiler.table()
    assert json.loads(profiler.chrome_trace())
    assert "squash" in f.ir(optimised=False)
    assert ("define" in f.kernels(), "digraph" in f.graphviz(), "Device: cpu" in f.explain()) == (True, True, True)
    timing = ab.time_calls(f, [[1, 2]], repeats=3)
    assert timing.median >= timing.least > 0
    assert repr(f.stats()).startswith("Stats(calls=")


def test_profilers_must_nest():
    with ab.Profiler() as outer, ab.Profiler(), pytest.raises(ab.Error, match="after those begun inside it"):
        outer.__exit__()


def test_a_function_can_be_applied_to_expressions():
    x, z, rows = ab.vector("x"), ab.scalar("z", ab.c128), ab.matrix("rows")
    inner = ab.from_text(ab.to_text(ab.function([x, z], [x.cumsum()[-1] * x.size, z * 1j])))
    totals = ab.map(lambda row: inner.apply(row, 2)[0], rows)
    outer = ab.function([rows, z], [totals, ab.grad(totals.sum(), rows), inner.apply(rows[0], z)[1]])
    assert [result.tolist() for result in outer([[1, 2], [3, 4]], 1j)] == [[6, 14], [[2, 2], [2, 2]], -1]
    assert ab.function([z], ab.grad(inner.apply([1.0], z)[1].real, z))(2) == -1j
    with pytest.raises(ab.ShapeError, match='the argument for "x" has shape'):
        inner.apply(rows, z)
    count = ab.shared(0)
    with pytest.raises(ab.Error, match="with updates cannot be applied"):
        ab.function([], [], updates={count: count + 1}).apply()
