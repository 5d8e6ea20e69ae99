"""Products and dense linear algebra. Leading axes are a batch, so these serve a Blockwise as they are."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from pytensor.graph.basic import Apply

import abreast as ab
from abreast.pytensor._scope import Scope, Value, dtype_of, kind_of, translates, unsupported

_MOST_SYLVESTER_UNKNOWNS = 1024


def _symmetric(a: ab.Expr, lower: bool) -> ab.Expr:
    """The matrix that one triangle describes."""
    half = a if lower else a.mT
    return ab.tril(half) + ab.tril(half, -1).mT


def _solver(solve: Callable[[Any, ab.Expr, ab.Expr], ab.Expr]) -> Callable[[Any, ab.Expr, ab.Expr], ab.Expr]:
    """Abreast would take a batch of vectors for a matrix."""
    return lambda op, a, b: solve(op, a, b[..., None])[..., 0] if op.b_ndim == 1 < b.ndim else solve(op, a, b)


def _solve(op: Any, a: ab.Expr, b: ab.Expr) -> ab.Expr:
    if op.assume_a == "pos":
        return ab.cho_solve(ab.cholesky(a, op.lower), b, op.lower)
    if op.assume_a in ("sym", "her"):
        a = _symmetric(a, op.lower)
    if op.assume_a == "tridiagonal":
        a = ab.tril(ab.triu(a, -1), 1)
    return ab.solve(a, b)


def _qr(op: Any, a: ab.Expr) -> list[ab.Expr]:
    if op.pivoting or op.mode == "raw":
        raise unsupported(op, "with pivoting or in raw mode")
    if op.mode == "economic":
        return list(ab.qr(a))
    # Columns of zeros complete Q to a square.
    rows, columns = a.shape[-2:]
    q, r = ab.qr(ab.concatenate([a, ab.zeros([*a.shape[:-1], ab.maximum(rows - columns, 0)], a.dtype)], -1))
    return [q, r[..., :columns]] if op.mode == "full" else [r[..., :columns]]


def _lu(op: Any, a: ab.Expr) -> list[ab.Expr]:
    p, lower, upper = ab.lu(a)
    if op.permute_l:
        return [p @ lower, upper]
    return [ab.argmax(p, -1) if op.p_indices else p, lower, upper]


def _eigh(op: Any, a: ab.Expr, b: ab.Expr | None = None) -> tuple[ab.Expr, ab.Expr]:
    lower = op.lower if hasattr(op, "lower") else op.UPLO == "L"
    if b is None:
        return ab.eigh(a, lower)
    factor = ab.cholesky(_symmetric(b, lower))
    half = ab.solve_triangular(factor, _symmetric(a, lower), lower=True)
    values, vectors = ab.eigh(ab.solve_triangular(factor, half.mT, lower=True))
    return values, ab.solve_triangular(factor, vectors, lower=True, trans=True)


def _eigh_grad(
    op: Any, _: ab.Expr, values: ab.Expr, vectors: ab.Expr, by_values: ab.Expr, by_vectors: ab.Expr
) -> Value:
    """The gradient of a symmetric matrix, folded into the triangle that was read."""
    gaps = values[..., None, :] - values[..., :, None]
    middle = ab.where(ab.eye(values.shape[-1]), by_values[..., None], (vectors.mT @ by_vectors) / gaps)
    gradient = vectors @ middle @ vectors.mT
    if op.UPLO == "L":
        return ab.tril(gradient) + ab.triu(gradient, 1).mT
    return ab.triu(gradient) + ab.tril(gradient, -1).mT


BATCHED: dict[str, Callable[..., Value]] = {
    "Cholesky": lambda op, a: ab.cholesky(a, op.lower),
    "CholeskySolve": _solver(lambda op, factor, b: ab.cho_solve(factor, b, op.lower)),
    "Det": lambda op, a: ab.det(a),
    "Dot": lambda op, a, b: a @ b,
    "Eigh": _eigh,
    "EighGrad": _eigh_grad,
    "Eigvalsh": lambda op, *matrices: _eigh(op, *matrices)[0],
    "Expm": lambda op, a: ab.expm(a),
    "LU": _lu,
    "LUFactor": lambda op, a: ab.lu_factor(a),
    "MatrixInverse": lambda op, a: ab.matrix_inverse(a),
    "MatrixPinv": lambda op, a: ab.pinv(a, 1e-15),
    "QR": _qr,
    "SLogDet": lambda op, a: ab.slogdet(a),
    "Solve": _solver(_solve),
    "SolveTriangular": _solver(
        lambda op, a, b: ab.solve_triangular(a, b, lower=op.lower, unit_diagonal=op.unit_diagonal)
    ),
    "SVD": lambda op, a: ab.svd(a, op.full_matrices, op.compute_uv),
}


@translates(*BATCHED)
def batched(scope: Scope, node: Apply) -> Value:
    op = getattr(node.op, "core_op", node.op)
    # Pivots come before the factors of LU.
    dtype = dtype_of(node.outputs[-1 if type(op).__name__ == "LU" else 0])
    operands = [scope.cast(operand, dtype) for operand in node.inputs]
    return BATCHED[kind_of(op, BATCHED)](op, *operands)


@translates("BatchedDot")
def _batched_dot(scope: Scope, node: Apply) -> ab.Expr:
    return ab.matmul(*(scope.cast(operand, dtype_of(node.outputs[0])) for operand in node.inputs))


@translates("Lstsq")
def _lstsq(scope: Scope, node: Apply) -> list[Value]:
    a, b, rcond = (scope.cast(operand, ab.f64) for operand in node.inputs)
    # LAPACK takes its own rounding unit for a cutoff that is not between 0 and 1.
    rcond = ab.where((rcond > 0) & (rcond < 1), rcond, 2.0**-53)
    x, values = ab.lstsq(a, b, rcond), ab.svdvals(a)
    rank = ab.sum(values > rcond * ab.sum(values[:1]))
    residuals = ab.atleast_1d(ab.sum((a @ x - b) ** 2, 0))
    is_overdetermined = (rank == a.shape[1]) & (a.shape[0] > a.shape[1])
    return [x, residuals[: residuals.size * is_overdetermined], rank, values]


@translates("SolveSylvester")
def _sylvester(scope: Scope, node: Apply) -> ab.Expr:
    """a x + x b = q, as one linear system."""
    a, b, q = (scope.cast(operand, dtype_of(node.outputs[0])) for operand in node.inputs)
    if math.prod(length or 1 for length in q.static_shape) > _MOST_SYLVESTER_UNKNOWNS:
        raise unsupported(node.op, f"for over {_MOST_SYLVESTER_UNKNOWNS} unknowns")
    rows, columns = (ab.eye(length, dtype=q.dtype) for length in q.shape)
    return ab.solve(ab.kron(a, columns) + ab.kron(rows, b.T), q.ravel()).reshape(q.shape)


@translates("PivotToPermutations")
def _pivots_to_permutation(scope: Scope, node: Apply) -> ab.Expr:
    pivots = scope[node.inputs[0]]
    rows = ab.arange(pivots.size)
    order = ab.foldl(lambda i, j, order: order.at[i].set(order[j]).at[j].set(order[i]), [rows, pivots], rows)
    return order if node.op.inverse else ab.zeros_like(order).at[order].set(rows)


@translates("BlockDiagonal")
def _block_diagonal(scope: Scope, node: Apply) -> ab.Expr:
    blocks = [scope.cast(operand, dtype_of(node.outputs[0])) for operand in node.inputs]
    edges = list(accumulate((block.shape[1] for block in blocks), ab.add, initial=ab.constant(0)))
    return ab.concatenate(
        [ab.pad(block, [(0, 0), (edges[k], edges[-1] - edges[k + 1])]) for k, block in enumerate(blocks)]
    )


# These two are PyMC's.


@translates("LogDet")
def _log_det(scope: Scope, node: Apply) -> ab.Expr:
    return ab.slogdet(scope[node.inputs[0]])[1]


@translates("PosDefMatrix")
def _is_positive_definite(scope: Scope, node: Apply) -> ab.Expr:
    return ~ab.any(ab.isnan(ab.cholesky(scope[node.inputs[0]])), (-2, -1))
