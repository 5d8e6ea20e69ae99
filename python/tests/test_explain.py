import numpy as np

import abreast as ab


def test_a_state_with_no_name_takes_that_of_the_parameter():
    x = ab.vector("x")
    levels = ab.scan(lambda before, now, level: ab.tanh(level + now - before), [{"input": x, "taps": [-1, 0]}], [0.0])
    assert "each step needs level from" in ab.function([x], levels, device="cpu").explain()


def test_a_name_of_its_own_comes_first():
    x, start = ab.vector("x"), ab.scalar("start")
    levels = ab.scan(lambda v, level: ab.tanh(level + v), [x], [start])
    assert "each step needs start from" in ab.function([x, start], levels, device="cpu").explain()


def test_naming_a_state_leaves_the_gradient_by_its_initial_value():
    x = ab.vector("x")
    initial = x[0] + 1
    product = ab.foldl(lambda v, so_far: so_far * v, [x], [initial])
    np.testing.assert_array_equal(ab.function([x], ab.grad(product, initial), device="cpu")([2.0, 3.0]), 6)
