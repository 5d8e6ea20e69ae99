"""Chains of slices and nests of loops give code whose size is linear in their length."""

import numpy as np
import pytest

import abreast as ab

ROUNDS = {
    "rotate": lambda m, x, k: m.concatenate([x[k:], x[:k]]),
    "shift": lambda m, x, k: m.concatenate([x[1:], x[:1]]),
    "smooth": lambda m, x, k: m.concatenate([x[:1], m.maximum(x[2:], x[:-2]), x[-1:]]),
    "deal": lambda m, x, k: m.concatenate([x[::2], x[1::2]]),
    "drop": lambda m, x, k: x[k:],
}


@pytest.mark.parametrize("names", ["rotate", "shift", "smooth", "deal", "drop rotate", "drop drop smooth deal"])
def test_slices_at_bounds_that_a_kernel_computes(names):
    def chain(m, x, k, rounds):
        y = x[k:]
        for name in (names.split() * rounds)[:rounds]:
            y = ROUNDS[name](m, y, k)
        return (y * m.arange(y.shape[0])).sum()

    x, cuts = ab.vector("x"), ab.vector("cuts", "int64")
    values, positions = np.sin(np.arange(50.0)), [0, 1, 3, -1, -20, 49, 50, 99, -99, 2**63 - 1, -(2**63)]
    sizes = []
    # Sizes are compared under one schedule, since the fastest may differ between lengths.
    for rounds, schedule in [(16, "thread"), (48, "thread"), (16, "automatic")]:
        sums = ab.map(lambda k, n=rounds: chain(ab, x, k, n), [cuts])
        f = ab.function([x, cuts], sums, device="cpu", schedule=schedule)
        expected = [chain(np, values, k, rounds) for k in positions]
        np.testing.assert_allclose(f(values, positions), expected, rtol=1e-12, atol=1e-12)
        sizes.append(len(f.kernels()))
    assert sizes[1] < 4.5 * sizes[0]


@pytest.mark.parametrize("length", [None, 9])
def test_slices_of_slices_at_the_ends_of_int64(length):
    ends = [0, 2, -3, 2**62, -(2**62), 2**63 - 1, -(2**63)]
    pairs = np.array([(a, b) for a in ends for b in ends])

    def sums(x, a, b):
        return [y.sum() for y in (x[a:][a:], x[a:][b:][a:], x[:a][b:], x[a:][:b], x[a:b][b:], x[a::-1][b:])]

    x, starts, values = ab.tensor("x", "float64", [length]), ab.matrix("starts", "int64"), 2.0 ** np.arange(9)
    f = ab.function([x, starts], ab.map(lambda pair: sums(x, pair[0], pair[1]), [starts]), device="cpu")
    np.testing.assert_equal(np.transpose(f(values, pairs)), [sums(values, a, b) for a, b in pairs])


def test_the_two_sides_of_a_cut_have_the_length_of_the_whole():
    x, k = ab.tensor("x", "float64", (2, 5)), ab.scalar("k", "int64")
    assert ab.concatenate([x[:, k:], -x[:, :k]], axis=1).static_shape == (2, None)
    assert ab.concatenate([x[:, k:], x[:, : k + 1]], axis=1).static_shape == (2, None)
    assert ab.concatenate([x[:, k:], x[:, k:]], axis=1).static_shape == (2, None)
    rotated = ab.concatenate([x[..., k:], x[:, :k]], axis=1)
    assert rotated.static_shape == (2, 5)
    f, values = (
        ab.function([x, k], [rotated, ab.grad((rotated * ab.arange(5)).sum(), x)]),
        np.arange(10.0).reshape(2, 5),
    )
    for cut in (-9, -2, 0, 3, 5, 9):
        order = np.r_[np.arange(5)[cut:], np.arange(5)[:cut]]
        np.testing.assert_equal(f(values, cut), [values[:, order], [np.argsort(order)] * 2])


@pytest.mark.parametrize("keeps_rows", [False, True])
def test_the_tangent_of_a_nest_has_each_loop_once(keeps_rows):
    x, v, n = ab.scalar("x"), ab.scalar("v"), ab.scalar("n", "int64")

    def nest(depth, h):
        if depth == 0:
            return ab.sin(h)
        if keeps_rows:
            return ab.sin(ab.scan(lambda s: nest(depth - 1, s), outputs_info=[h], n_steps=n)[-1])
        return ab.sin(ab.foldl(lambda s: nest(depth - 1, s), outputs_info=[h], n_steps=n))

    f = ab.function([x, v, n], ab.jvp(nest(6, x), x, v), device="cpu")
    assert f.ir(False).count("loop(") <= 2 * 6
    value, slope = 0.5, 3.0
    for _ in range(2**7 - 1):
        value, slope = np.sin(value), slope * np.cos(value)
    np.testing.assert_allclose(f(0.5, 3.0, 2), slope, rtol=1e-12)
