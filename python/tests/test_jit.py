import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import abreast as ab


@ab.jit(device="interpreter")
def scaled_sum(x, y, scale=2):
    """Adds and scales."""
    return (x + y) * scale


def counting(f, **options):
    traces = []

    def traced(x, y):
        traces.append((x, y))
        return f(x, y)

    return ab.jit(traced, **{"device": "interpreter"} | options), traces


def test_it_is_traced_for_types_ranks_and_ones_but_not_for_lengths_or_numbers():
    f, traces = counting(lambda x, y: x * y)
    for n, y in [(3, 2.0), (5, 0.5), (0, 1.0)]:
        assert_array_equal(f(np.ones(n, np.float32), y), np.full(n, y, np.float32), strict=True)
    assert len(traces) == 1
    assert_array_equal(f(np.ones((2, 3)), np.array([[1, 2, 3]])), [[1, 2, 3]] * 2)
    assert_array_equal(f(np.ones((4, 2)), y=np.array([[1, 2]])), [[1, 2]] * 4)
    assert [x.static_shape for x in traces[1]] == [(None, None), (1, None)]
    assert len(traces) == 2


def test_a_number_that_starts_a_loop_takes_the_type_of_its_step():
    f, _ = counting(lambda x, y: ab.scan(lambda row, total: total + row, x, y))
    for start in (1, 1.0):
        assert_array_equal(f(np.ones((2, 1), np.float32), start), np.array([[2], [3]], np.float32), strict=True)
    with pytest.raises(ab.TypeError, match="scan: y is f64, but what the step makes of it is i64"):
        counting(lambda x, y: ab.scan(lambda row, _: row, x, y))[0](np.arange(3), 0.5)


def test_other_lengths_compile_nothing():
    f, _ = counting(lambda x, y: x * y + 1, device="cpu")
    f(np.ones(5000), np.ones(5000))
    compilations = f.stats().compilations
    assert f(np.ones(5001), np.ones(5001)).sum() == 10002
    assert f.stats().compilations == compilations
    assert "1 kernel" in f.explain()


def test_arguments_and_results_may_be_structures():
    @dataclass
    class Model:
        weights: object
        link: str

    f, traces = counting(lambda m, data: {"y": getattr(ab, m.link)(data[0] @ m.weights), "n": (data[1], None)})
    for link in ["exp", "sin", "exp"]:
        result = f(Model([1.0, 2.0], link), (np.eye(2), 7))
        assert_allclose(result["y"], getattr(np, link)([1, 2]))
        assert result["n"] == (7, None)
    assert len(traces) == 2


def test_static_arguments_and_fixed_shapes_work_in_range():
    def unrolled(x, y):
        return sum(x[i] * y for i in range(x.shape[0] - 1) for _ in range(y))

    with pytest.raises(ab.TypeError, match="use jit's static_argnames or fixed_shapes"):
        ab.jit(unrolled)(np.ones(3), 2)
    f, traces = counting(unrolled, static_argnames="y", fixed_shapes="x")
    assert [f(np.ones(3), 2), f(np.ones(4), 2), f(np.ones(3), 1), f(np.zeros(3), 2)] == [8, 12, 2, 0]
    assert len(traces) == 3


def test_on_expressions_it_is_the_plain_function():
    f = ab.jit(ab.value_and_grad(lambda x: scaled_sum(x, x * x).sum()), device="interpreter")
    value, slopes = f([1.0, 2.0])
    assert (value, slopes.tolist()) == (16, [6, 10])


def test_it_keeps_its_name_and_pickles_and_may_be_a_method():
    assert (scaled_sum.__name__, scaled_sum.__doc__) == ("scaled_sum", "Adds and scales.")
    assert pickle.loads(pickle.dumps(scaled_sum))(1, 2, scale=10) == 30
    assert [x.name for x in scaled_sum.function_for({"a": 1}["a"], y=np.ones(2)).inputs()] == ["x", "y"]

    class Scaler:
        factor = 3

        @ab.jit(device="interpreter")
        def apply(self, x):
            return x * self.factor

    assert Scaler().apply(2.0) == 6


def test_mistakes_are_named():
    with pytest.raises(ab.TypeError, match="jit: <lambda> has no parameter 'n'; it has x"):
        ab.jit(lambda x: x, static_argnames="n")
    with pytest.raises(TypeError, match="devise"):
        ab.jit(lambda x: x, devise="cpu")
    with pytest.raises(ab.TypeError, match="must be hashable"):
        scaled_sum(1, {2})
    with pytest.raises(ab.TypeError, match="float16"):
        scaled_sum(1, np.ones(2, np.float16))
