"""Linear algebra under the names of `numpy.linalg` and `scipy.linalg`."""

from abreast import _core
from abreast._core import Expr
from abreast._types import Operand

cho_solve = _core.cho_solve
cholesky = _core.cholesky
det = _core.det
eigh = _core.eigh
inv = _core.matrix_inverse
lstsq = _core.lstsq
matmul = _core.matmul
matrix_transpose = _core.matrix_transpose
norm = _core.norm
outer = _core.outer
qr = _core.qr
slogdet = _core.slogdet
solve = _core.solve
solve_triangular = _core.solve_triangular
tensordot = _core.tensordot


def eigvalsh(a: Operand, lower: bool = True) -> Expr:
    """The ascending eigenvalues of the symmetric matrix that one triangle describes."""
    return eigh(a, lower)[0]
