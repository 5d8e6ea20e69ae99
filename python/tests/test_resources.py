"""Running out of memory, and keeping only so many plans."""

import itertools

import numpy as np
import pytest

import abreast as ab


@pytest.mark.parametrize("device", ["cpu", "interpreter"])
def test_no_room_for_a_tensor_is_also_the_built_in_memory_error(device):
    n = ab.scalar("n", "int64")
    f = ab.function([n], ab.arange(n), device=device)
    with pytest.raises(MemoryError, match="out of memory") as caught:
        f(1 << 55)
    assert isinstance(caught.value, ab.DeviceError)
    assert f(2).tolist() == [0, 1]


def test_a_function_keeps_a_bounded_number_of_plans():
    a, b = ab.tensor("a", "float64", [None] * 3), ab.tensor("b", "float64", [None] * 3)
    f = ab.function([a, b], a @ b, device="cpu")
    shapes = list(itertools.product(range(2, 8), repeat=3))

    def plans_made_for(shapes):
        before = f.stats().plans
        for m, k, n in shapes:
            np.testing.assert_array_equal(f(np.ones((2, m, k)), np.ones((2, k, n))), np.full((2, m, n), k))
        return f.stats().plans - before

    assert plans_made_for(shapes[:128]) == 128
    assert plans_made_for(shapes[:128]) == 0
    # A few shapes too many cost a few plans at each round, not all of them.
    assert 4 < plans_made_for(shapes[:132] * 2) < 64
