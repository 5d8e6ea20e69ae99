"""Each family of ops against PyTensor's Python code, both as written and after the mode's rewrites."""

from functools import partial

import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
import pytest
from compare import PYTENSOR_2, compare, normal
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.mode import Mode
from pytensor.ifelse import ifelse
from pytensor.scalar.loop import ScalarLoop
from pytensor.tensor import fft
from pytensor.tensor.elemwise import CAReduce, Elemwise
from pytensor.tensor.math import ProdWithoutZeros
from pytensor.tensor.xlogx import xlogx, xlogy0

MODES = {"rewritten": "ABREAST", "as written": Mode("abreast", "minimum_compile")}


@pytest.fixture(params=MODES)
def check(request):
    return partial(compare, mode=MODES[request.param])


def test_functions_of_one_number(check):
    names = """abs arccos arcsin arcsinh arctan arctanh ceil cos cosh deg2rad erf erfc erfcx erfinv exp exp2 expm1 floor
        gamma gammaln isinf isnan log log10 log1mexp log1p log2 neg psi rad2deg reciprocal round_half_to_even
        round_half_away_from_zero sigmoid sign sin sinh softplus sqr sqrt tan tanh tri_gamma trunc""".split()
    check(
        lambda x: [getattr(pt, name)(x) for name in names] + [pt.arccosh(x + 2), xlogx(abs(x) - 0.5)],
        np.array([-0.5, -0.3, 0.1, 0.49, 0.5, 0.9]),
    )


def test_functions_of_several_numbers(check):
    names = "add arctan2 eq floor_div ge gt le lt maximum minimum mod mul neq pow second sub true_div".split()

    def build(x, y, n):
        others = [pt.clip(x, y, 1), pt.switch(x, y, 2), pt.add(x, y, x), xlogy0(x, y - 1), pt.polygamma(n, y)]
        return [getattr(pt, name)(x, y) for name in names] + others

    check(build, np.array([-2.5, 0.0, 1.5, 7.0]), np.array([2.0, 1.0, 1.5, 0.3]), np.arange(4))


def test_integers_and_bools(check):
    def build(i, j, p, q):
        return [i // j, i % j, i / j, i & j, i | j, i ^ j, ~i, i**2, -i, p + q, p * q, p ^ q, ~p, p + i, pt.sign(i)]

    check(
        build, np.array([-7, 7, 0]), np.array([2, -3, 5]), np.array([True, True, False]), np.array([True, False, False])
    )


def test_types_are_those_that_pytensor_declares(check):
    def build(small, single, whole, unsigned):
        mixed = [single * 2, single * 0.1, single + small, single + whole, small * 100, small + unsigned, small / small]
        return [*mixed, pt.exp(small), pt.floor(whole), single.astype("int16"), whole.astype("int8"), small < unsigned]

    check(build, np.int8([3, -5]), np.float32([1.5, -2.7]), np.int64([-100, 7]), np.uint8([200, 1]))


def test_broadcasting(check):
    check(lambda m, v, s: [m + v, m * v.sum(keepdims=True), v[:, None] - v + s], normal(2, 3), normal(3), 1.5)


def test_expressions_that_are_constant(check):
    check(
        lambda x, m: [0 / (x + 1), x * 0, (m * 0 * x).sum(), x - x, m**0, pt.zeros_like(m) + 0 * x],
        normal(3),
        normal(2, 3),
    )


def test_composite():
    a, b = ps.float64("a"), ps.int32("b")
    op = Elemwise(ps.Composite([a, b], [ps.exp(a) * b + 2, b * b, ps.switch(a > 0, a, b)]))
    compare(lambda x, k: op(x, k[:, None]), normal(3), np.int32([1, 2]))


def test_scalar_loops():
    x, limit = ps.float64("x"), ps.float64("limit")
    counted = ScalarLoop([x], [x * limit + 1], [limit])
    until = ScalarLoop([x], [x * 2], [limit], until=x * 2 > limit)
    compare(
        lambda n, x, limit: [Elemwise(counted)(n, x, limit), *Elemwise(until)(n, x, limit[0])],
        np.array([0, 1, 3, 50]),
        np.array([[1.0, 2.0, 0.1, 0.3], [0.5, 9.0, 4.0, 0.01]]),
        np.array([5.0, 0.5, -1.0, 0.9]),
    )


@pytest.mark.parametrize("axis", [None, 1, (0, 2)])
def test_reductions(check, axis):
    names = "all any argmax argmin logsumexp max mean min prod std sum var".split()

    def build(x):
        counts = (x * 2).astype("int8")
        others = [ProdWithoutZeros(axis)(counts), counts.sum(axis), (x > 0).sum(axis), CAReduce(ps.xor, axis)(x > 0)]
        return [getattr(pt, name)(x, axis=axis) for name in names] + others

    check(build, normal(2, 3, 2))


@pytest.mark.skipif(PYTENSOR_2, reason="it has no `initial`")
def test_extremes_of_nothing(check):
    def build(x):
        return [x.max(0, initial=-np.inf), x.min(initial=np.inf), pt.logsumexp(x, 0), pt.special.softmax(x, axis=0)]

    check(build, normal(3, 2), also=[(np.zeros((0, 2)),)])


def test_sums_accumulate_in_the_declared_type(check):
    check(
        lambda x, k: [x.sum(), k.sum(dtype="int8", acc_dtype="int8"), k.sum()],
        np.float32([1e8, 1, 1, 1, -1e8]),
        np.int8([100, 100]),
    )


def test_softmax_and_its_gradient(check):
    def build(x):
        outputs = [pt.special.softmax(x, axis=0), pt.special.softmax(x, axis=None), pt.special.log_softmax(x, axis=-1)]
        return [*outputs, *(pytensor.grad((y * x).sum(), x) for y in outputs)]

    check(build, normal(3, 4))


def test_running_totals_and_sorting(check):
    def build(x):
        order = pt.argsort(x, 1)
        permuted = [pt.permute_row_elements(x, order), pt.inverse_permutation(order)]
        return [x.cumsum(), x.cumsum(1), x.cumprod(0), pt.sort(x, 0), order, *permuted]

    check(build, normal(3, 4))


def test_allocation(check):
    def build(x, n):
        ranges = [pt.arange(n), pt.arange(n, -2, -2), pt.arange(0.5, n, 0.75), pt.arange(n, dtype="float32")]
        filled = [pt.alloc(x, n, x.shape[0]), pt.zeros((n, 2), "int8"), pt.ones_like(x), pt.full((2, 3), -0.0)]
        return [*ranges, *filled, pt.eye(n, 4, 1), pt.tri(n), pt.empty((n, 2)).shape, pt.stack([n, 2, x[0]])]

    check(build, normal(2), 3, also=[(normal(2), 0)])


def test_shapes(check):
    def build(x, lengths):
        reshaped = [x.reshape((-1, 2)), x.reshape(x.shape[::-1]), x.reshape(lengths, ndim=2), x.reshape(x.shape * 1)]
        axes = [
            x.dimshuffle(2, "x", 0, 1),
            x.T,
            x[:, :1].squeeze(1),
            pt.join_dims(x, 0, 2),
            pt.split_dims(x, (2, 2), 2),
        ]
        return [x.shape, x.size, x.shape[-1], x.flatten(2), pt.specify_shape(x, (2, None, 4)), *reshaped, *axes]

    check(build, normal(2, 3, 4), np.array([6, 4]), also=[(normal(2, 3, 4), np.array([-1, 8]))])


def test_joins_and_splits(check):
    def build(x, k):
        joined = [pt.concatenate([x, k[None]]), pt.concatenate([x, x], -1), pt.stack([x, -x], 1), pt.tile(x, (2, 1))]
        parts = [*pt.split(x, [1, x.shape[1] - 1], n_splits=2, axis=1), *pt.split(x, k, n_splits=3, axis=1)]
        return [*joined, *parts, pt.roll(x, 1, 1), pt.repeat(x, 2, 0), pt.repeat(x, k, 1), pt.pad(x, 1, mode="edge")]

    check(build, normal(2, 3), np.array([2, 0, 1]))


def test_diagonals(check):
    check(
        lambda x, v: [x.diagonal(1), pt.diag(v, -1), pt.trace(x), pt.fill_diagonal(x, 7), pt.tril(x), pt.triu(x, 1)],
        normal(3, 4),
        normal(2),
    )


INDICES = {
    "integers": lambda i, k, mask: (i, -1),
    "slices": lambda i, k, mask: (slice(i, None), slice(None, None, -1), slice(-9, i + 2, 2)),
    "symbolic step": lambda i, k, mask: (slice(None, None, i), 0, slice(3, -9, -i)),
    "vector": lambda i, k, mask: k,
    "vector on a later axis": lambda i, k, mask: (slice(1, None), k),
    "vectors apart": lambda i, k, mask: (k, slice(None), k[::-1]),
    "matrix and new axis": lambda i, k, mask: (None, k[:, None], k),
    "list": lambda i, k, mask: (Ellipsis, [i, i + 1, 0]),
    "mask": lambda i, k, mask: mask,
}


@pytest.mark.parametrize("name", INDICES)
def test_reading_and_writing_parts(check, name):
    def build(x, *index):
        part = x[INDICES[name](*index)]
        return [part, part.set(2), part.inc(part * 3), part.inc(1), pytensor.grad((part**2).sum(), x)]

    x, k = normal(3, 4, 5), np.array([2, -1, 0, 2])
    check(build, x, 1, k, x[..., 0] > 0, also=[(x, -2, k[:2], x[..., 0] > 9)])


def test_increments_that_ignore_duplicates(check):
    check(lambda x, k: pt.inc_subtensor(x[k], 1, ignore_duplicates=True), normal(3), np.array([0, 0, 2]))


def test_nonzero(check):
    check(lambda x: [*pt.nonzero(x > 0), pt.take_along_axis(x, pt.argsort(x), -1)], normal(3, 4))


def test_products(check):
    def build(m, v, t, k):
        dots = [m @ m.T, m @ v, v @ v, pt.dot(t, v), pt.dot(k, m.T), pt.outer(v, k), t @ m.T, t @ t.mT, t @ v]
        return [*dots, pt.tensordot(t, m, 2), pt.einsum("bij,ij,j->b", t, m, v), pt.linalg.kron(m, m)]

    check(build, normal(2, 3), normal(3), normal(4, 2, 3), np.array([1, 2, 3]))


@pytest.mark.parametrize("batch", [(), (2, 3)])
def test_linear_algebra(check, batch):
    linalg = pt.linalg

    def build(a, b):
        v, s = b[..., 0], a @ a.mT + pt.eye(3)
        # Whatever is in the other triangle must not be read.
        lower = pt.tril(s) + pt.triu(a, 1)
        return [
            linalg.inv(a),
            linalg.det(a),
            *linalg.slogdet(a),
            linalg.solve(a, b),
            linalg.solve(a, v, b_ndim=1),
            linalg.solve(a, v.reshape((-1, 3))[0], b_ndim=1),
            linalg.solve(lower, b, assume_a="pos", lower=True),
            linalg.solve(lower.mT, b, assume_a="sym"),
            linalg.solve_triangular(a, v, lower=True, b_ndim=1),
            linalg.solve_triangular(a, b, trans=1, unit_diagonal=True),
            linalg.cholesky(lower),
            linalg.expm(a),
            linalg.pinv(b),
            linalg.svd(b, compute_uv=False),
            abs(linalg.svd(b, full_matrices=False)[0]),
            linalg.cho_solve((linalg.cholesky(s, lower=False), False), b),
            pytensor.grad(linalg.cholesky(s).sum() + linalg.solve(a, b).sum() + linalg.det(a).sum(), a),
        ]

    check(build, normal(*batch, 3, 3) + 2 * np.eye(3), normal(*batch, 3, 2))


@pytest.mark.parametrize("shape", [(4, 2), (2, 3)])
def test_qr(check, shape):
    check(lambda a: [*pt.linalg.qr(a, mode="economic"), *pt.linalg.qr(a), pt.linalg.qr(a, mode="r")], normal(*shape))


def test_symmetric_eigenproblems(check):
    def build(a):
        values, vectors = pt.linalg.eigh(a)
        positive = a @ a.T + pt.eye(3)
        gradient = pytensor.grad(values[0] + (vectors[0] ** 2 * values).sum() + vectors[1, 2] ** 2, a)
        return [values, abs(vectors), gradient, pt.linalg.eigvalsh(a, positive)]

    check(build, normal(3, 3))


def test_least_squares_and_block_diagonals(check):
    check(lambda a, b: [pt.linalg.lstsq(a, b, -1)[0], pt.linalg.block_diag(a, b.T)], normal(5, 3), normal(5, 2))


def test_cholesky_gives_nan_where_it_cannot_factor():
    compare(lambda a: pt.isnan(pt.linalg.cholesky(a)).any((1, 2)), np.stack([np.eye(2), -np.eye(2)]))


def test_blockwise_of_any_op(check):
    def core(m, v, i):
        return pt.concatenate([m[i], v]).cumsum(), pt.diag(v)

    check(pt.vectorize(core, "(m,n),(n),()->(k),(n,n)"), normal(2, 4, 3, 2), normal(4, 2), np.array([0, 2, -1, 1]))


def test_op_from_graph(check):
    a, b = pt.vectors("ab")
    weight = pytensor.shared(2.0) if PYTENSOR_2 else 2.0  # PyTensor 3 captures no shared variables
    op = OpFromGraph([a, b], [a * b * weight, pt.log(1 + a * a).sum()])
    check(lambda x, y: [*op(x, y), pytensor.grad(op(y, x)[0].sum(), x)], normal(3), normal(3) + 1)


def test_if_else_evaluates_one_branch():
    def build(x, i):
        return [ifelse(i < x.shape[0], x[i], np.float64(0)), *ifelse(i > 1, [x, i], [x[1:], -i])]

    compare(build, normal(3), 1, also=[(normal(3), 7)], reference=Mode("vm", "minimum_compile"))


def test_ops_that_only_change_gradients(check):
    gradient = pytensor.gradient
    check(lambda x: [gradient.zero_grad(x), gradient.disconnected_grad(x), gradient.grad_clip(x, -1, 1)], normal(2))


def test_distribution_and_bessel_functions(check):
    def build(a, x):
        of_two = [pt.gammainc, pt.gammaincc, pt.gammaincinv, pt.gammainccinv, pt.ive, pt.kve, pt.owens_t]
        of_one = [pt.erfcinv, pt.i0, pt.i1, pt.j0, pt.j1]
        return [pt.betainc(a, 2, x), pt.betaincinv(a, 2, x), *(f(a, x) for f in of_two), *(f(x) for f in of_one)]

    check(build, np.array([0.5, 3, 12]), np.array([0.2, 0.5, 0.9]))


def test_least_squares_of_any_rank(check):
    a = np.array([[1.0, 1, 0], [1, 1, 0], [1, 0, 1], [1, 0, 1], [1, 0, 1]])
    b = np.array([[1.0], [2], [3], [4], [6]])
    also = [(normal(5, 3), normal(5, 2), -1.0), (normal(5, 3), b, 0.7), (normal(2, 3), b[:2], 1e-9)]
    f = check(lambda a, b, rcond: pt.linalg.lstsq(a, b, rcond)[:3], a, b, 1e-12, also=also)
    np.testing.assert_allclose(f(a, b, -1)[0].ravel(), [1.944, -0.444, 2.389], atol=1e-3)


def test_a_running_sum_of_bools_counts():
    x = pt.vector("x")
    counts = pt.cumsum(x > 0)
    whole, last = pytensor.function([x], [counts * 1.0, counts[-1] * 1.0], mode="ABREAST")([1, 2, -1, 3])
    assert (whole.tolist(), last) == ([1, 2, 2, 3], 3)


def test_index_arrays_and_increments_broadcast_at_the_call(check):
    m, one, two = np.arange(6.0).reshape(2, 3), np.array([1]), np.array([0, 2])
    f = check(lambda m, i, j: [m[i, j], m[i, j].inc(1)], m, one, two, also=[(m, two // 2, one), (m, two // 2, two)])
    assert f(m, one, two)[0].tolist() == [3, 5]
    with pytest.raises((ValueError, IndexError), match="shape mismatch"):
        f(m, [0, 1, 0], two)
    f = check(lambda m, y: [m[:2].inc(y), m[1:].set(y)], np.zeros((3, 2)), m[:1, 1:], also=[(m.T, m[:, :1])])
    assert f(np.zeros((3, 2)), [[1, 2]])[0].tolist() == [[1, 2], [1, 2], [0, 0]]


def test_searching_and_unique(check):
    def build(keys, x):
        found = [pt.searchsorted(pt.sort(keys), x, side) for side in ("left", "right")]
        return [*found, pt.searchsorted(keys, x, sorter=pt.argsort(keys)), *pt.unique(keys, True, True, True)]

    check(build, np.array([3.0, 1, 3, 0]), np.array([-1.0, 1, 3, 9]))


def test_lu(check):
    def build(a, b):
        factors = pt.linalg.lu_factor(a)
        forms = [*pt.linalg.lu(a), *pt.linalg.lu(a, permute_l=True), *pt.linalg.lu(a, p_indices=True)]
        return [*forms, *factors, pt.linalg.lu_solve(factors, b), pt.linalg.lu_solve(factors, b, trans=True)]

    check(build, normal(5, 5), normal(5))


def test_convolutions_and_their_gradients(check):
    def build(a, v, m):
        results = [pt.signal.convolve1d(a, v, mode) for mode in ("full", "valid", "same")]
        results += [pt.signal.convolve1d(m, v, "full"), pt.signal.convolve2d(m, m[:2, :2], "valid")]
        return [*results, *pytensor.grad(sum((x**2).sum() for x in results), [a, v, m])]

    check(build, normal(7), normal(3), normal(3, 4), also=[(normal(3), normal(5), normal(4, 3))])


def test_fourier_transforms(check):
    def build(x, y):
        spectrum = fft.rfft(x)
        return [spectrum, fft.irfft(spectrum), fft.rfft(y), fft.irfft(fft.rfft(y), is_odd=True)]

    check(build, normal(2, 12), normal(2, 4, 5))
