"""Ops that have no translation, and so run their own Python code between compiled stages."""

import pickle

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from compare import compare, normal, scan
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.tensor.math import Dot

import abreast as ab
from abreast.pytensor import HostOpWarning, compiled


class EveryOther(Op):
    __props__ = ()

    def make_node(self, x):
        return Apply(self, [x], [pt.vector(dtype=x.dtype)])

    def perform(self, node, inputs, outputs):
        outputs[0][0] = inputs[0][::2].copy()


class OwnDot(Dot):
    def perform(self, node, inputs, outputs):
        outputs[0][0] = -np.dot(*inputs)


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (lambda x, m: pt.exp(EveryOther()(pt.sin(x))).sum() + pt.sin(x), "EveryOther"),
        (lambda x, m: [EveryOther()(EveryOther()(x + 1) * 2), x, EveryOther()(x)], "EveryOther"),
        (lambda x, m: OwnDot()(m, m + 1).T, "OwnDot"),
        (lambda x, m: pt.jv(0.5, m**2) + pt.hyp2f1(1, 2, 3, pt.sigmoid(x[0])), "Jv"),
        (lambda x, m: pt.real((x * 1j + 1) ** 2) + x, "complex"),
        (lambda x, m: scan(lambda row: EveryOther()(row).sum(), m * 2) + 1, "EveryOther"),
    ],
)
def test_results_and_one_warning(build, name):
    with pytest.warns(HostOpWarning, match=name) as caught:
        compare(build, normal(5), normal(3, 3), also=[(normal(8), normal(2, 2))])
    assert [warning.category for warning in caught].count(HostOpWarning) == 1


def test_the_rest_stays_compiled_and_runs_once_and_cannot_be_saved(tmp_path):
    x = pt.vector("x")
    smoothed = scan(lambda x, h: pt.tanh(x + h), x, pt.zeros(()), name="smoothing")
    with pytest.warns(HostOpWarning):
        f = pytensor.function([x], EveryOther()(smoothed).sum() + smoothed, mode="ABREAST")
        assert pickle.loads(pickle.dumps(f))([0, 1]).tolist() == f([0, 1]).tolist()
    assert compiled(f).explain().count("Loop smoothing") == 1
    for save in (lambda g: ab.save(g, tmp_path / "f.ir"), ab.to_text, pickle.dumps):
        with pytest.raises(ab.Error, match=r"runs Python code, which cannot be saved.*EveryOther"):
            save(compiled(f))


def test_a_generator_passes_through_the_host():
    rng = pytensor.shared(np.random.default_rng(1))
    second_rng, first = pt.random.normal(rng=rng, size=3).owner.outputs
    third_rng, rows = pt.random.permutation(first * pt.ones((2, 1)), rng=second_rng).owner.outputs
    batch = type(rows.owner.op)(signature="(x)->(x)", dtype="float64")
    fourth_rng, shuffled = batch(rows, rng=third_rng).owner.outputs
    last_rng, last = pt.random.normal(rng=fourth_rng, size=3).owner.outputs
    with pytest.warns(HostOpWarning, match="PermutationRV"):
        f = pytensor.function([], [first, shuffled, last], updates={rng: last_rng}, mode="ABREAST")
    (a, b, c), (d, _, e) = f(), f()
    np.testing.assert_array_equal(np.sort(b), np.sort([a, a]))
    assert len(np.unique([a, c, d, e])) == 12
