"""Complex numbers, against NumPy and SciPy."""

import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from backends import assert_all_close, check_derivatives, on_every_backend, run
from numpy.testing import assert_allclose, assert_array_equal

import abreast as ab

both_precisions = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
ANGULAR = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
FUNCTIONS = ["exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", *ANGULAR, *("arc" + name for name in ANGULAR)]


def noise(*shape, seed=0, dtype=np.complex128):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(dtype)


def grid(parts, dtype):
    z = np.empty((len(parts), len(parts)), dtype)
    z.real, z.imag = np.meshgrid(parts, parts)
    return z.ravel()


def agree(device, build, *arrays, tolerance=1e-12):
    """`build` takes the module, NumPy or Abreast, and then the arrays."""
    expected = build(np, *arrays)
    assert_all_close(run(device, lambda *x: build(ab, *x), *arrays), expected, tolerance, tolerance)


@on_every_backend
@both_precisions
def test_functions_are_within_a_few_ulp_on_both_sides_of_their_cuts(device, dtype):
    limits = np.finfo(dtype)
    sizes = [0.0, limits.tiny, 1e-20, 1e-5, 0.3, 0.999, 1.0, 1.001, 2.0, 30.0, 1e15, limits.max / 4]
    z = grid(sizes + [-size for size in sizes], dtype)
    results = run(device, lambda z: [getattr(ab, name)(z) for name in FUNCTIONS], z)
    for name, actual in zip(FUNCTIONS, results, strict=True):
        with np.errstate(all="ignore"):
            wide = z.astype(np.clongdouble)
            expected = getattr(np, name)(wide)
            if name == "log1p":  # NumPy's cancels
                expected = np.where(abs(z) < 1e-4, wide * (1 - wide * (1 / 2 - wide * (1 / 3 - wide / 4))), expected)
            is_wrong = ~(abs(actual - expected) <= 8 * limits.eps * abs(expected) + limits.tiny)
        is_wrong &= abs(expected) < limits.max
        assert actual.dtype == dtype
        assert not is_wrong.any(), (name, z[is_wrong], actual[is_wrong], expected[is_wrong])


@on_every_backend
@both_precisions
def test_quotients_and_magnitudes_do_not_overflow(device, dtype):
    limits = np.finfo(dtype)
    z = grid([limits.tiny * 8, -3.0, limits.max / 8], dtype)
    quotient, size, by_zero = run(device, lambda z: [z / (z * (1 + 1j)), abs(z), z / ab.zeros_like(z)], z)
    assert_allclose(quotient, 0.5 - 0.5j, rtol=4 * limits.eps)
    assert_allclose(size, abs(z), rtol=2 * limits.eps, strict=True)
    assert np.isinf(by_zero).all()


@on_every_backend
def test_arithmetic_promotes_as_numpy_does(device):
    def build(m, z, x, n):
        z0 = m.where(x > 0, z, 0)
        return [
            *[z + x, x - z, 2j - z, z * n, x / z, z / 2, 1j * x, n + 1j, -z, m.conj(z), z.real * z.imag, m.angle(z)],
            *[z**3, z**-2, z0**0.5, 2**z, z**z, z0 ** x.astype(m.int8).clip(0, 2), m.square(z), m.sign(z0), m.round(z)],
            *[
                z == z0,
                z != 1j,
                m.isnan(z),
                m.isfinite(z),
                z.astype(m.complex128),
                x.astype(m.complex64),
                z0.astype(bool),
            ],
        ]

    x = np.array([-1.5, 0.25, 2.0], np.float32)
    agree(device, build, noise(3, dtype=np.complex64), x, np.arange(3), tolerance=2e-6)


@on_every_backend
def test_ops_that_move_or_sum_elements(device):
    def build(m, z):
        row = z[0]
        return [
            *[z.T[::-1, None], z[z.real > 0], z[[2, 0], 1:], z.reshape(2, -1), m.roll(z, 1, 1), m.tile(row, 2)],
            *[m.concatenate([row, row.real]), m.stack([row, row * 1j], 1), *m.split(z, 2, -1), m.diag(row), m.tril(z)],
            *[
                m.pad(row, 1, constant_values=2j),
                m.full((2,), 1j),
                m.ones_like(z),
                m.eye(2, dtype=complex),
                m.nonzero(row)[0],
            ],
            *[z.sum(0), z.mean(), z.var(1), z.std(), z.prod(1, keepdims=True), z.prod(), z.cumsum(1), z.cumprod(0)],
            *[z.trace(), z.any(0), m.diff(z), m.isclose(z, z + 1e-9j), m.full_like(row, 1j)],
        ]

    agree(device, build, noise(3, 4))
    agree(
        device,
        lambda m, a, v: [m.convolve(a, v.real, "same"), m.correlate(v, a), m.correlate(a.real, v)],
        noise(6),
        noise(3),
    )
    a, v = noise(4, 3), noise(2, 2)
    actual = run(device, lambda a, v: [ab.correlate2d(a, v, fillvalue=2), ab.convolve2d(a.real, v)], a, v)
    assert_all_close(actual, [scipy.signal.correlate2d(a, v, fillvalue=2), scipy.signal.convolve2d(a.real, v)])


@on_every_backend
def test_writes(device):
    z = noise(4)
    actual = run(device, lambda z: [z.at[1:3].set(2), z.at[[0, 0]].add(1j), z.at[abs(z) > 0].set(z * z)], z)
    assert_all_close(actual, [np.array([z[0], 2, 2, z[3]]), z + np.array([2j, 0, 0, 0]), z * z])


@on_every_backend
def test_products_and_solvers(device):
    def build(m, a, b):
        la = m.linalg
        gram = a @ m.conj(a).mT
        return [
            *[
                a @ b,
                a.real @ b,
                m.vdot(b, b),
                m.einsum("bij,jk,bkl->il", a, b @ b.T, a),
                m.tensordot(a, b, 1),
                m.kron(b, b),
            ],
            *[la.solve(a, b), la.solve(a, b[:, 0]), la.solve(a.real, b), la.solve(a, b.real), la.inv(a), la.det(a)],
            *[
                *la.slogdet(a),
                la.cholesky(gram),
                la.norm(b),
                la.norm(b, 1),
                la.norm(b, 2),
                la.pinv(b),
                la.matrix_power(a, 3),
            ],
        ]

    a, b = noise(2, 3, 3), noise(3, 2, seed=1)
    agree(device, build, a, b, tolerance=1e-11)

    def others(a, b):
        factor = ab.cholesky(a @ a.conj().T, lower=False)
        triangles = [ab.solve_triangular(a, b, lower=True), ab.solve_triangular(a, b[:, 0], trans=True)]
        return [*triangles, ab.cho_solve(factor, b, lower=False), ab.lstsq(b, a), ab.expm(a)]

    a = a[0]
    triangles = [scipy.linalg.solve_triangular(a, b, lower=True), scipy.linalg.solve_triangular(a, b[:, 0], trans="T")]
    expected = [*triangles, np.linalg.solve(a @ a.conj().T, b), np.linalg.lstsq(b, a)[0], scipy.linalg.expm(a)]
    assert_all_close(run(device, others, a, b), expected, 1e-11, 1e-11)


@on_every_backend
def test_loops_and_branches(device):
    def escape(c):
        return ab.while_loop(lambda z, n: (abs(z) < 2) & (n < 20), lambda z, n: (z * z + c, n + 1), (0, 0))[1]

    def build(z, x):
        filtered, turned = ab.scan(lambda x, h: (0.5j * h + x, ab.exp(1j * x)), x, [0, None])
        pairs = ab.map(lambda a, b: ab.cond(a.real > 0, a * b, 1), [ab.Tapped(z, [0, 1])])
        return filtered, turned, pairs, ab.map(escape, z), ab.root(lambda w: w * w - z[0], 1 + 1j) ** 2

    z, x = np.array([0.5 + 0.5j, -1, 2j], np.complex64), np.array([1, 2, 4], np.float32)
    expected = [[1, 2 + 0.5j, 3.75 + 1j], np.exp(1j * x), [-z[0], 1], np.array([5, 20, 1]), z[0]]
    expected = [np.array(y, np.complex64) if isinstance(y, list) else y for y in expected]
    assert_all_close(run(device, build, z, x), expected, 1e-6, 1e-6)


@on_every_backend
def test_derivatives_by_the_parts(device):
    def build(a, b):
        z = ab.complex(a, b)
        square = z.reshape(2, 2)
        values = [getattr(ab, name)(z / 2 + 2 * (name == "arccosh")) for name in FUNCTIONS] + [
            z**z,
            1 / z,
            z.prod(),
            ab.det(square),
            ab.inv(square),
        ]
        return [abs(z), ab.angle(z), *(y.real + 2 * y.imag for y in values)]

    # Both axes are among the points, since the formulas have kinks there.
    check_derivatives(device, build, np.array([0.7, 0.0, -0.4, 1.1]), np.array([0.0, 0.9, 0.6, -0.8]), tolerance=1e-5)


def test_the_gradient_by_a_complex_variable_points_uphill():
    def derivatives(z):
        shifted = z + 1
        return [
            ab.grad(lambda w: (abs(w) ** 2).sum(), z),
            ab.grad((shifted.imag + 5 * z.imag).sum(), shifted),
            ab.jvp(ab.sin(z), z, 1j * ab.ones_like(z)),
            ab.vjp(z * z, z, ab.ones_like(z)),
            ab.jacobian(lambda x: ab.exp(1j * x), z.real).diagonal(),
        ]

    z = noise(2)
    expected = [2 * z, np.full(2, 1j), 1j * np.cos(z), 2 * z.conj(), 1j * np.exp(1j * z.real)]
    assert_all_close(run("interpreter", derivatives, z), expected)


def test_variables_and_functions_save_and_pickle():
    total, z = ab.shared(np.array([1j, 2], np.complex64), "total"), ab.vector("z", ab.c64)
    f = ab.function([z], total * z, updates={total: total + z}, device="interpreter")
    assert_array_equal(f([1, 1j]), np.array([1j, 2j], np.complex64), strict=True)
    for copy in [pickle.loads(pickle.dumps(f)), ab.from_text(ab.to_text(f), device="interpreter")]:
        assert [x.dtype for x in [*copy.inputs(), *copy.outputs()]] == [np.complex64] * 2
        out = np.zeros(2, np.complex64)
        copy.call([[1, 1]], outputs=[out])
        assert out.tolist() == [1 + 1j, 2 + 1j]
        assert copy.shared_variables()[0].get().numpy().tolist() == [2 + 1j, 3 + 1j]


@both_precisions
def test_arrays_cross_in_any_layout(dtype, tmp_path):
    z = noise(3, 4, dtype=dtype)
    records = np.zeros(4, [("pad", z.real.dtype), ("z", dtype)])
    records["z"] = z[0]
    double = ab.jit(lambda z: 2 * z, device="cpu")
    for given in [z.T[::-1], records["z"], z.astype(z.dtype.newbyteorder(">"))]:
        assert_array_equal(double(given), 2 * given)
        np.save(tmp_path / "given.npy", given)
        ab.save(ab.load_tensor(tmp_path / "given.npy"), tmp_path / "again.npy")
        assert_array_equal(np.load(tmp_path / "again.npy"), given)
    assert np.shares_memory(np.from_dlpack(ab.Tensor(z)), z)
    assert ab.jit(lambda z, k: z * k, device="interpreter")(z, 1j).dtype == dtype


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda z: z < 1, "less: z is c128, but must be real here; take real, imag or abs of it"),
        (ab.sort, "sort: z is c128"),
        (ab.erf, "erf: it does not take complex numbers"),
        (ab.rfft, "rfft: z is c128"),
        (lambda z: z.astype(float), "cast: c128 cannot become f64"),
        (lambda z: ab.zeros(3).at[0].set(z[0]), "set_subtensor: .* is c128"),
        (lambda z: ab.grad(z.sum(), z), "grad: the cost is c128"),
        (
            lambda z: ab.scan(lambda x, h: h + x, z, ab.zeros(())),
            "scan: output 0 starts as f64, but the step makes it c128",
        ),
        (lambda z: ab.function([z], z)(np.ones(2, np.clongdouble)), "has type complex128, but was given"),
    ],
)
def test_what_needs_real_numbers_says_so(mistake, message):
    with pytest.raises(ab.TypeError, match=message):
        mistake(ab.vector("z", complex))
