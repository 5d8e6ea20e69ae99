"""Linear algebra under the names of `numpy.linalg` and `scipy.linalg`."""

from abreast import _core
from abreast._core import Expr
from abreast._types import Operand

cho_solve = _core.cho_solve
cholesky = _core.cholesky
cross = _core.cross
det = _core.det
eigh = _core.eigh
expm = _core.expm
inv = _core.matrix_inverse
kron = _core.kron
lstsq = _core.lstsq
lu = _core.lu
lu_factor = _core.lu_factor
lu_solve = _core.lu_solve
matmul = _core.matmul
matrix_power = _core.matrix_power
matrix_rank = _core.matrix_rank
matrix_transpose = _core.matrix_transpose
norm = _core.norm
outer = _core.outer
pinv = _core.pinv
qr = _core.qr
slogdet = _core.slogdet
solve = _core.solve
solve_discrete_lyapunov = _core.solve_discrete_lyapunov
solve_triangular = _core.solve_triangular
svd = _core.svd
svdvals = _core.svdvals
tensordot = _core.tensordot


def eigvalsh(a: Operand, lower: bool = True) -> Expr:
    """The ascending eigenvalues of the symmetric matrix that one triangle describes."""
    return eigh(a, lower)[0]
