"""Sequential loops that stay on the GPU for all their steps, against the same loops on the CPU."""

import numpy as np
import pytest

import abreast as ab

pytestmark = pytest.mark.skipif(ab.Device.cuda_count() == 0, reason="needs a GPU")
rng = np.random.default_rng(5)


def normal(*shape, dtype=np.float64):
    return rng.standard_normal(shape).astype(dtype)


def weights(rows, columns, dtype=np.float64):
    return normal(rows, columns, dtype=dtype) / dtype(rows**0.5)


def check(program, *arguments, resident=1, fixed=True):
    inputs = [ab.tensor(f"a{k}", a.dtype, a.shape if fixed else (None,) * a.ndim) for k, a in enumerate(arguments)]
    outputs = list(program(*inputs))
    on_gpu = ab.function(inputs, outputs, device="cuda")
    got = [np.asarray(x) for x in on_gpu(*arguments)]
    assert on_gpu.explain().count("resident loop") == resident
    tolerance = 2e-4 if arguments[0].dtype == np.float32 else 1e-10
    for result, expected in zip(got, ab.function(inputs, outputs, device="cpu")(*arguments), strict=True):
        np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance * np.abs(expected).max())
    for result, again in zip(got, on_gpu(*arguments), strict=True):
        np.testing.assert_array_equal(result, again)


def lstm(w, u, xs):
    n = u.shape[0]

    def step(x, h, c):
        z = x @ w + h @ u
        c = ab.sigmoid(z[:, :n]) * c + ab.sigmoid(z[:, n : 2 * n]) * ab.tanh(z[:, 2 * n : 3 * n])
        return [ab.sigmoid(z[:, 3 * n : 4 * n]) * ab.tanh(c), c]

    zero = ab.zeros((xs.shape[1], n), xs.dtype)
    return ab.scan(step, sequences=[xs], outputs_info=[zero, zero])


@pytest.mark.parametrize(
    ("width", "batch", "dtype"),
    [(72, 1, np.float32), (131, 1, np.float32), (160, 6, np.float32), (101, 7, np.float64), (144, 45, np.float32)],
)
def test_lstm(width, batch, dtype):
    check(lstm, weights(9, 4 * width, dtype), weights(width, 4 * width, dtype), normal(20, batch, 9, dtype=dtype))


@pytest.mark.parametrize("fixed", [True, False])
def test_gradient_of_lstm(fixed):
    def gradient(w, u, xs):
        return ab.grad((lstm(w, u, xs)[0] ** 2).sum(), [w, u])

    check(gradient, weights(130, 520), weights(130, 520), normal(12, 5, 130), resident=2, fixed=fixed)


def test_layers_with_a_time_of_their_own():
    def flow(first, second, y):
        def step(y, t):
            halfway = y + 0.05 * ab.tanh(y @ first + t) @ second
            return [y + 0.1 * ab.tanh(halfway @ first + t) @ second, t + 0.1]

        return ab.foldl(step, outputs_info=[y, ab.zeros((), y.dtype)], n_steps=30)

    check(flow, weights(70, 330), weights(330, 70), normal(9, 70))


def test_matrix_on_the_left_and_an_older_state():
    def chebyshev(a, start):
        history = {"initial": start, "taps": [-2, -1]}
        return [ab.scan(lambda old, new: ab.tanh(a @ new) - 0.5 * old, outputs_info=[history], n_steps=25)]

    check(chebyshev, weights(300, 300), normal(2, 300, 3))


def test_rows_that_mix():
    def centred(w, h):
        return [ab.scan(lambda h: ab.tanh((h - h.mean(axis=0)) @ w), outputs_info=[h], n_steps=20)]

    check(centred, weights(200, 200), normal(6, 200))


def test_rows_that_are_normalised():
    def normalised(w, h):
        def step(h):
            z = h @ w
            return z / ab.sqrt((z * z).mean(axis=1, keepdims=True))

        return [ab.scan(step, outputs_info=[h], n_steps=20)]

    check(normalised, weights(260, 260), normal(5, 260))


def test_power_iteration_keeps_the_steps_that_ran():
    def power(a, v):
        def step(v):
            w = a @ v
            w = w / ab.sqrt(w @ w)
            return ab.until(abs(w - v).max() < 1e-6, [w, ab.argmax(w)])

        return ab.scan(step, outputs_info=[v, None], n_steps=50)

    check(power, np.abs(normal(310, 310)), np.abs(normal(310)))


@pytest.mark.parametrize(("shape", "fixed"), [((60, 50), True), ((170, 211), False)])
def test_conjugate_gradients(shape, fixed):
    def solve(b):
        def step(u, r, p, rr):
            q = 6 * p - ab.roll(p, 1, 0) - ab.roll(p, -1, 0) - ab.roll(p, 1, 1) - ab.roll(p, -1, 1)
            rate = rr / (p * q).sum()
            r = r - rate * q
            left = (r * r).sum()
            return ab.until(left < 1e-12, [u + rate * p, r, r + left / rr * p, left])

        return ab.foldl(step, outputs_info=[ab.zeros_like(b), b, b, (b * b).sum()], n_steps=1000)[:1]

    check(solve, normal(*shape), fixed=fixed)


def test_index_out_of_range_is_an_error():
    u, places = ab.vector("u"), ab.vector("places", "int64")
    last = ab.foldl(lambda u: ab.tanh(u[places] + u), outputs_info=[u], n_steps=40)
    f = ab.function([u, places], last, device="cuda")
    values, indices = normal(30000), rng.permutation(30000)
    np.testing.assert_allclose(f(values, indices), ab.function([u, places], last, device="cpu")(values, indices))
    assert "resident loop" in f.explain()
    indices[77] = 30000
    with pytest.raises(IndexError, match="30000"):
        f(values, indices)
