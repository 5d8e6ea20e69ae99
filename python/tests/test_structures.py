"""Tuples, dicts and dataclasses as states, outputs and arguments."""

import pickle
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import abreast as ab


class Particle(NamedTuple):
    place: object
    speed: object


@dataclass(frozen=True)
class Belief:
    mean: object
    cov: object
    kind: str = "gaussian"

    def __post_init__(self):
        assert self.kind == "gaussian"


XS = np.array([1.0, 2.0, 3.0])
xs = ab.vector("xs")


def run(outputs):
    return ab.function([xs], outputs, device="interpreter")(XS)


def test_a_dict_is_a_state_whatever_the_order_of_its_keys():
    def step(x, state):
        return {"count": state["count"] + 1, "total": state["total"] + x}

    result = run(ab.scan(step, xs, {"total": 0.0, "count": 0}))
    assert list(result) == ["total", "count"]
    assert_array_equal(result["total"], [1.0, 3.0, 6.0], strict=True)
    assert_array_equal(result["count"], [1, 2, 3], strict=True)


def test_a_dataclass_is_a_state_beside_outputs_that_are_not_fed_back():
    def step(x, belief):
        return Belief(belief.mean + x, belief.cov * 2), {"x": x, "more": (x * x, belief.mean)}

    beliefs, seen = run(ab.scan(step, xs, [Belief(ab.zeros(2), ab.eye(2)), None]))
    assert (type(beliefs), beliefs.kind) == (Belief, "gaussian")
    assert_array_equal(beliefs.cov[:, 1, 1], [2, 4, 8])
    assert_array_equal(seen["more"][0], [1, 4, 9])
    assert_array_equal(seen["more"][1][:, 0], [0, 1, 3])


@pytest.mark.parametrize("initial", [(0.0, 1.0), [(0.0, 1.0)], Particle(0.0, 1.0), [Particle(0.0, 1.0)]])
def test_a_tuple_is_one_state_if_the_step_takes_it_so(initial):
    def step(x, state):
        place, speed = state
        return place + speed, speed + x

    places, speeds = run(ab.scan(step, xs, initial))
    assert (places.tolist(), speeds.tolist()) == ([1, 3, 7], [2, 4, 7])


def test_a_tuple_of_different_ranks_is_a_structure():
    (means, covs), doubled = run(ab.scan(lambda x, s: ((s[0] + x, s[1] * 2), 2 * x), xs, [(0.0, ab.eye(2)), None]))
    assert (means.tolist(), covs.shape, doubled.tolist()) == ([1, 3, 6], (3, 2, 2), [2, 4, 6])


def test_lists_and_tuples_that_were_stacks_still_are():
    stacked, pairs = run(ab.scan(lambda x, s: [(s[1], s[0] + x), [x, x]], xs, [(0.0, 1.0), None]))
    assert (stacked.tolist(), pairs.shape) == ([[1, 1], [1, 3], [3, 4]], (3, 2))
    assert isinstance(run(ab.scan(lambda x, a, b: (b, a + x), xs, (0.0, 1.0))), list)


def test_sequences_and_non_sequences_may_be_structures():
    result = ab.map(lambda row, p: row["a"] * p.place + row["b"], {"a": xs, "b": 2 * xs}, None, [Particle(10, 0)])
    assert_array_equal(run(result), [12, 24, 36])


def test_until_and_cond_take_structures():
    def step(x, p):
        moved = ab.cond(x > 1, Particle(p.place + x, p.speed), Particle(p.place, -p.speed))
        return ab.until(moved.place > 1, moved)

    assert run(ab.foldl(step, xs, Particle(0.0, 1.0))) == Particle(2, -1)


def test_while_loop_takes_a_state_whole_or_apart():
    limit = xs.sum()
    whole = ab.while_loop(lambda s: s["x"] < limit, lambda s: {"x": 2 * s["x"], "n": s["n"] + 1}, {"x": 1.0, "n": 0})
    apart = ab.while_loop(lambda x, n: x < limit, lambda x, n: (2 * x, n + 1), (1.0, 0))
    one = ab.while_loop(lambda x: x < limit, lambda x: 2 * x, 1.0)
    assert run({"whole": whole, "apart": apart, "one": one}) == {"whole": {"x": 8, "n": 3}, "apart": (8, 3), "one": 8}


def test_a_function_takes_structures_and_keeps_them_in_its_pickle():
    belief, scale = Belief(ab.vector("mean"), ab.matrix("cov")), ab.scalar("scale")
    f = ab.function([belief, scale], {"mean": belief.mean * scale, "trace": belief.cov.trace()})
    for each in [f, pickle.loads(pickle.dumps(f))]:
        result = each(Belief([1, 2], np.eye(2)), 3)
        assert (result["mean"].tolist(), result["trace"]) == ([3, 6], 2)
    assert ab.from_text(ab.to_text(f))([1, 2], np.eye(2), 3)[1] == 2


def test_a_gradient_has_the_structure_of_its_variables():
    p = {"w": ab.vector("w"), "b": ab.scalar("b")}
    f = ab.function([p], ab.grad((p["w"] ** 2).sum() * p["b"], p), device="interpreter")
    slopes = f({"b": 2, "w": [1, 3]})
    assert_allclose([*slopes["w"], slopes["b"]], [4, 12, 10])


@pytest.mark.parametrize(
    "step, message",
    [
        (lambda x, s: {"a": x}, "scan: the step's result is a dict with 'a', but must be a dict with 'a', 'b'"),
        (lambda x, s: {"a": x, "b": x}, r"the step's result\['b'\] is one value, but must be a tuple of 2"),
        (lambda x, s: s | {"a": x * s["b"][1]}, r"output 0 \(s\['a'\]\) starts with shape \(\), but"),
    ],
)
def test_a_mismatch_names_its_place(step, message):
    with pytest.raises(ab.Error, match=message):
        ab.scan(step, xs, {"a": ab.zeros(()), "b": (0.0, ab.zeros(2))})
