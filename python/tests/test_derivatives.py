"""Python's spelling of the derivatives of functions. tests/frontend/grad/ tests the derivatives themselves."""

import numpy as np
import pytest
from backends import assert_all_close, inputs_for, run
from numpy.testing import assert_allclose

import abreast as ab


def evaluate(f, *arguments):
    return ab.jit(f, device="interpreter")(*arguments)


def test_grad_of_a_function_is_a_function():
    def loss(p, x, scale=1.0):
        return scale * (p["w"] @ x) ** 2, {"seen": x.size}

    p, x = {"w": [1.0, 2.0]}, [3.0, 1.0]
    (value, more), (by_p, by_x) = evaluate(ab.value_and_grad(loss, argnums=(0, 1), has_aux=True), p, x)
    assert (value, more, by_p["w"].tolist(), by_x.tolist()) == (25, {"seen": 2}, [30, 10], [10, 20])
    by_x, more = evaluate(lambda p, x: ab.grad(loss, 1, has_aux=True)(p, x, scale=2.0), p, x)
    assert by_x.tolist() == [20, 40]
    assert_allclose(evaluate(ab.grad(ab.grad(ab.sin)), 1.0), -np.sin(1))
    with pytest.raises(ab.TypeError, match="set has_aux=True"):
        evaluate(ab.grad(loss), p, x)


def test_derivatives_at_a_point_are_partial():
    def all_of_them(s):
        u = 3 * s

        def f(z):
            return z * z * u

        return ab.jacobian(f, s), ab.jvp(f, s, s), ab.vjp(f, s, s), ab.hessian(lambda z: f(z).sum(), s)

    jacobian, pushed, pulled, hessian = evaluate(all_of_them, [1.0, 2.0])
    assert_allclose([np.diag(jacobian), pushed, pulled, np.diag(hessian)], [[6, 24], [6, 48], [6, 48], [6, 12]])


def test_custom_rules_take_structures():
    def scaled(p, n):
        return {"y": ab.round(p["x"]) * p["a"] * n}

    def forward(arguments, result, tangents):
        (p, n), (dp, _) = arguments, tangents
        return {"y": dp["x"] * p["a"] * n + dp["a"] * result["y"] / p["a"]}

    straight_through = ab.custom_derivative(scaled, jvp=forward)
    slopes = evaluate(ab.grad(lambda p, n: straight_through(p, n)["y"]), {"x": 2.2, "a": 3.0}, 5)
    assert slopes == {"x": 15, "a": 10}

    clipped = ab.custom_derivative(lambda x, limit: x, vjp=lambda args, _, g: (ab.clip(g, -args[1], args[1]), None))
    assert evaluate(ab.grad(lambda x, limit: 10 * clipped(x, limit), (0, 1)), 1.0, 0.5) == (0.5, 0)


def test_solvers_take_structures():
    def solutions(a):
        root = ab.root(lambda s: {"x": s["x"] ** 2 - a, "v": s["v"] - s["x"]}, {"x": 1.0, "v": ab.zeros(2)})
        x, _ = ab.fixed_point(lambda s: ((s[0] + a / s[0]) / 2, s[1] / 2), (1.0, 0.0))
        given = ab.as_root(lambda z: z * z - a, ab.stop_gradient(ab.sqrt(a)))
        return ab.stack([root["x"], root["v"][1], x, given])

    assert_allclose(evaluate(lambda a: [solutions(a), ab.jacobian(solutions, a)], 4.0), [[2] * 4, [0.25] * 4])


def test_debug_print_writes_each_step(capfd):
    evaluate(lambda xs: ab.foldl(lambda x, h: ab.debug_print(h + x, "h", when=x != 2), xs, 0.0), [1.0, 2.0, 3.5])
    assert capfd.readouterr().err == "h, step 0: 1\nh, step 2: 6.5\n"


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_map_of_recurrences_sums_the_gradient_of_a_small_matrix_as_it_goes(device):
    def gradient(X, A):
        def fit(series):
            return (ab.scan(lambda x, h: ab.tanh(A @ h + A.T @ (A @ x)), series, ab.zeros(A.shape[0])) ** 2).sum()

        return [ab.grad(ab.map(fit, X).sum(), A)]

    rng = np.random.default_rng(0)
    arrays = rng.normal(size=(300, 20, 3)), rng.normal(size=(3, 3)) / 2
    inputs = inputs_for(arrays)
    if ab.Device.named(device).available():
        f = ab.function(inputs, gradient(*inputs), device=device)
        f(*arrays)
        stored = ab.function(inputs, gradient(*inputs), device=device, disabled_passes=["sum_products"])
        stored(*arrays)
        assert f.stats().launches < stored.stats().launches
    assert_all_close(run(device, gradient, *arrays), run("interpreter", gradient, *arrays), rtol=1e-11)


def test_a_product_over_the_steps_may_have_a_factor_that_they_all_share():
    def products(X, w):
        def of_series(series):
            states = ab.scan(lambda x, h: ab.tanh(h[::-1] + x), series, ab.zeros(3))
            return states.T @ ab.broadcast_to(ab.specify_shape(w, (1, 3)), (states.shape[0], 3))

        return [ab.map(of_series, X)]

    arrays = np.random.default_rng(0).normal(size=(64, 50, 3)), np.array([[1.0, 2, 3]])
    assert_all_close(run("cpu", products, *arrays), run("interpreter", products, *arrays), rtol=1e-11)
