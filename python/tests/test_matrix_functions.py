"""The singular value and LU decompositions and the functions of matrices, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.linalg
from backends import assert_all_close, check_derivatives, compiled, on_compiled_backends, on_every_backend, run

import abreast as ab

RNG = np.random.default_rng(0)


def awkward(m, n, dtype="float64"):
    """A plain matrix, then some of low rank, with equal values, graded, huge and tiny."""
    a, info = RNG.normal(size=(m, n)), np.finfo(dtype)
    low = [np.zeros((m, n)), np.ones((m, n)), a[:, :2] @ a[:2][: min(n, 2)] if m > 1 else a, np.triu(a, 1)]
    scaled = [a * np.logspace(0, -30, n), a * (info.max / 64), a * info.tiny]
    return np.array([a, *low, np.eye(m, n), -np.eye(m, n)[::-1], *scaled], dtype)


def assert_decomposes(a, u, s, vh):
    tolerance = 8 * max(a.shape[-2:]) * np.finfo(a.dtype).eps
    expected = np.linalg.svdvals(a.astype("float64"))
    unit, k = np.where(expected[:, :1] > 0, expected[:, :1], 1), s.shape[1]
    assert s.dtype == a.dtype and (np.diff(s) <= 0).all()
    assert abs((s - expected) / unit).max() < tolerance
    assert abs(u[..., :k] * (s / unit)[:, None] @ vh[:, :k] - a / unit[:, None]).max() < tolerance
    for vectors in (u, vh.mT):
        assert abs(vectors.mT @ vectors - np.eye(vectors.shape[-1])).max() < tolerance


@on_every_backend
@pytest.mark.parametrize(
    "dtype, shapes", [("float64", [(3, 3), (1, 4), (13, 10), (50, 70)]), ("float32", [(5, 2), (40, 40)])]
)
def test_svd(device, dtype, shapes):
    f = compiled(device, lambda a: ab.svd(a, full_matrices=False), awkward(3, 3, dtype))
    for m, n in shapes[: 3 if device == "interpreter" else None]:
        a = awkward(m, n, dtype)
        assert_decomposes(a, *f(a))


@on_compiled_backends
@pytest.mark.parametrize("schedule", ["thread", "subwarp", "block", "device"])
def test_svd_in_a_map_under_each_schedule(device, schedule):
    a = awkward(12, 9)
    spoilt = np.concatenate([a, a[:2]])
    spoilt[-2:, 3, 4] = np.nan, np.inf

    def step(x):
        return *ab.svd(x, False), ab.svdvals(2 * x[:, :8] / 4)

    *factors, alone = run(device, lambda a: ab.map(step, sequences=[a]), spoilt, schedule=schedule)
    assert_decomposes(a, *(x[:-2] for x in factors))
    assert all(np.isnan(x[-2:]).all() for x in (*factors, alone))
    assert_all_close([alone[0]], [np.linalg.svdvals(a[0, :, :8] / 2)])
    rows = factors[2][0]
    assert (np.take_along_axis(rows, abs(rows).argmax(1)[:, None], 1) > 0).all()


@on_every_backend
def test_full_matrices_and_empty_ones(device):
    f = compiled(device, ab.svd, awkward(3, 3))
    for m, n in [(4, 2), (2, 3)]:
        u, s, vh = f(a := awkward(m, n))
        assert (u.shape[1:], vh.shape[1:]) == ((m, m), (n, n))
        assert_decomposes(a, u, s, vh)
    assert_all_close(f(np.zeros((1, 2, 0))), np.linalg.svd(np.zeros((1, 2, 0))))


@on_every_backend
def test_rank_pseudoinverse_and_least_squares(device):
    def build(a, b):
        each = ab.map(lambda x: ab.lstsq(x, b), sequences=[a])
        return ab.matrix_rank(a), ab.matrix_rank(a, 1.5), ab.pinv(a), ab.pinv(a, 0.3), each, ab.lstsq(a, b, 0.3)

    f = compiled(device, build, awkward(3, 3), np.ones(3))
    for m, n in [(6, 3), (2, 4)]:
        a, b = awkward(m, n)[:7], RNG.normal(size=m)
        inverses = [np.linalg.pinv(a, rtol=None), np.linalg.pinv(a, 0.3)]
        ranks = [np.linalg.matrix_rank(a), np.linalg.matrix_rank(a, 1.5)]
        assert_all_close(f(a, b), [*ranks, *inverses, inverses[0] @ b, inverses[1] @ b], 1e-11, 1e-11)


def test_least_squares_keeps_columns_of_any_size():
    a, x = RNG.normal(size=(9, 3)) * [1, 1e-30, 1e30], np.array([1, 2e30, 3e-30])
    assert_all_close(run("cpu", lambda a, b: [ab.lstsq(a, b)], a, a @ x), [x], atol=0)


@on_every_backend
def test_lu(device):
    f = compiled(device, ab.lu, awkward(3, 3))
    for m, n in [(4, 4), (6, 3), (2, 5)]:
        a = awkward(m, n)[[0, 1, 2, 6]]
        assert_all_close(f(a), scipy.linalg.lu(a))

    def solved(a, b):
        factors = ab.lu_factor(a)
        return *factors, ab.lu_solve(factors, b), ab.lu_solve(factors, b[:, 0], trans=1)

    a, b = RNG.normal(size=(5, 7, 7)), RNG.normal(size=(7, 2))
    factors, pivots = scipy.linalg.lu_factor(a)
    expected = [factors, pivots.astype("int64"), np.linalg.solve(a, b), np.linalg.solve(a.mT, b[:, 0])]
    assert_all_close(run(device, solved, a, b), expected, 1e-10, 1e-10)


def exponential(a):
    """In extended precision, since SciPy's errors are up to 100 times those allowed here."""
    term = total = np.eye(len(a), dtype=np.longdouble)
    halvings = int(np.log2(1 + np.linalg.norm(a, 1))) + 1
    for k in range(1, 24):
        term = term @ a / (k * 2**halvings)
        total = total + term
    return np.linalg.matrix_power(total, 2**halvings)


@on_every_backend
@pytest.mark.parametrize("dtype, n", [("float64", 4), ("float32", 3), ("float64", 70)])
def test_expm(device, dtype, n):
    a = RNG.normal(size=(n, n)) / n**0.5
    rates = abs(a) - np.diag(abs(a).sum(1))
    matrices = np.array([0 * a, 1e-20 * a, a, 8 * a, 30 * (a - a.T), 100 * rates, a - 50 * np.eye(n)], dtype)
    (results,) = run(device, lambda a: [ab.expm(a)], matrices[: 3 if n > 9 and device == "interpreter" else None])
    assert results.dtype == dtype
    for matrix, result in zip(matrices.astype("float64"), results, strict=False):
        expected = exponential(matrix)
        allowed = 4 * np.finfo(dtype).eps * (1 + np.linalg.norm(matrix, 1))
        assert np.linalg.norm(result - expected) <= allowed * np.linalg.norm(expected)


@on_every_backend
def test_expm_at_extremes(device):
    a = np.array([[[1, 1e12], [0, -1]], [[-1e300, 0], [1, -1e200]], [[-1e20, 0], [0, -1]], [[np.nan, 0], [0, 1]]])
    expected = [
        [[np.e, 1e12 * np.sinh(1)], [0, 1 / np.e]],
        np.zeros((2, 2)),
        np.diag([0, 1 / np.e]),
        np.full((2, 2), np.nan),
    ]
    assert_all_close(run(device, lambda a: [ab.expm(a)], a), [expected])


@on_every_backend
def test_powers_and_products(device):
    def build(m, power, a, k, n):
        powers = [power(a, 0), power(a, 5), power(a, -2), power(a, n), power(k, abs(n))]
        return [*powers, m.kron(a, k), m.kron(k[0], a[0]), m.cross(a, a[0, 1]), m.cross(a[0], a[1], axis=0)]

    a, k = RNG.normal(size=(2, 3, 3)) + 2 * np.eye(3), np.array([[1, 1], [1, 0]])
    f = compiled(device, lambda *x: build(ab, ab.matrix_power, *x), a, k, 0)
    for n in (0, 1, 6, -3):
        assert_all_close(f(a, k, n), build(np, np.linalg.matrix_power, a, k, n), 1e-11, 1e-11)


@on_every_backend
def test_discrete_lyapunov(device):
    f = compiled(device, lambda a, q: [ab.solve_discrete_lyapunov(a, q)], np.ones((1, 1, 1)), np.ones((1, 1)))
    for n in (3, 12):
        a, q = RNG.normal(size=(2, n, n))
        a = a / max(abs(np.linalg.eigvals(a))) * np.array([0, 0.999, 1.5])[:, None, None]
        expected = np.array([scipy.linalg.solve_discrete_lyapunov(x, q) for x in a])
        expected[2] *= 1 if n < 10 else np.nan
        assert_all_close(f(a, q), [expected], 1e-8, 1e-8)


DIFFERENTIATED = {
    "svd": lambda a: [*ab.svd(a, False), *ab.svd(a.T, False), *ab.svd(a[:3])],
    "full svd": lambda a: [(rest := ab.svd(a)[0][:, 3:]) @ rest.T],
    "values of a low rank": lambda a: [ab.svdvals(a[:, :1] @ a[:1])[0]],
    "pinv": lambda a: [ab.pinv(a), ab.pinv(a[:, :1] @ a[:1]), ab.pinv((a[:, :2] @ a[:2]).T)],
    "lstsq": lambda a: [ab.lstsq(a, a[:, 0] ** 2), ab.lstsq(a[:, :2] @ a[:2], a**2)],
    "lu": lambda a: [*ab.lu(a), *ab.lu(a.T), ab.lu_solve(ab.lu_factor(a[:3]), a[4], 1)],
    "batched expm": lambda a: [ab.expm(ab.pad(ab.stack([a[2:], a[:3] / 9]), [(0, 0), (0, 46), (0, 46)]))[:, :3, :3]],
    "expm": lambda a: [ab.expm(a[:3]), ab.expm(ab.stack([a[2:], 0.01 * a[:3]]))],
    "others": lambda a: [ab.matrix_power(a[:3], a.shape[1]), ab.solve_discrete_lyapunov(a[:3] / 4, a[2:])],
    "doubling": lambda a: [ab.solve_discrete_lyapunov(ab.kron(a @ a.T, a[:2, :2]) / 200, ab.eye(10))],
}


@pytest.mark.parametrize("name", DIFFERENTIATED)
def test_derivatives_to_second_order(name):
    check_derivatives("interpreter", DIFFERENTIATED[name], np.random.default_rng(3).normal(size=(5, 3)), tolerance=1e-5)


@on_compiled_backends
def test_gradients_in_a_map_survive_saving(device, tmp_path):
    a = ab.tensor("a", "float64", [None, 3, 3])
    cost = ab.map(lambda x: ab.svdvals(x).sum() + ab.trace(ab.expm(x) + ab.pinv(x)), sequences=[a]).sum()
    ab.save(ab.function([a], ab.grad(cost, a), device=device), tmp_path / "f.ir")
    if not ab.Device.named(device).available():
        pytest.skip("no GPU")
    x = np.concatenate([RNG.normal(size=(40, 3, 3)) + 3 * np.eye(3), [np.eye(3)]])
    u, _, vh = np.linalg.svd(x)
    expected = u @ vh + (scipy.linalg.expm(x) - np.linalg.matrix_power(x, -2)).mT
    assert_all_close(ab.load_function(tmp_path / "f.ir")(x), [expected], 1e-9, 1e-9)


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda a: ab.expm(a), r"expm: x0 has shape \(2, 3\), but must be square"),
        (lambda a: ab.svdvals(a[0]), "svdvals: .* needs a rank of 2"),
        (lambda a: ab.cross(a, a, 0), "cross: .* must have length 3"),
        (lambda a: ab.lu_solve((a[:, :2], [0, 2]), a), "lu_solve: pivot 2 is out of range"),
        (lambda a: ab.matrix_power(a[:, :2], 0.5), "matrix_power: n must be of an integer type"),
        (lambda a: ab.solve_discrete_lyapunov(a[:, :2], a.T @ a), "solve_discrete_lyapunov: "),
    ],
)
def test_errors_name_their_cause(build, message):
    with pytest.raises(ab.Error, match=message):
        run("interpreter", lambda a: [build(a)], np.ones((2, 3)))
