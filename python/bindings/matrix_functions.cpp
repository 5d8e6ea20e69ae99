// The functions of abreast/matrices.h.
#include "arguments.h"

namespace abreast::python {
namespace {

using Optional = const std::optional<Expr>&;

nb::object decomposed(const Expr& a, bool full_matrices, bool compute_uv) {
  if (!compute_uv) return nb::cast(svdvals(a));
  const auto [u, s, vh] = svd(a, full_matrices);
  return nb::make_tuple(u, s, vh);
}

Expr solved(const std::vector<Expr>& factors, const Expr& b, int trans) {
  if (factors.size() != 2) throw TypeError("lu_solve: the first argument is the pair that lu_factor gives");
  return lu_solve({factors[0], factors[1]}, b, trans != 0);
}

}  // namespace

void bind_matrix_functions(nb::module_& m) {
  m.def(
      "svd", decomposed, "a"_a, "full_matrices"_a = true, "compute_uv"_a = true,
      nb::sig("def svd(a: abreast._types.Operand, full_matrices: bool = True, compute_uv: bool = True) -> typing.Any"),
      "u, s and vh, with a = u @ diag(s) @ vh and s descending; or s alone. With `full_matrices` u and vh are square.");
  m.def("svdvals", svdvals, "a"_a, "The singular values, descending.");
  m.def(
      "pinv", [](const Expr& a, Optional rtol) { return pinv(a, rtol.value_or(Expr())); }, "a"_a, "rtol"_a = nb::none(),
      "The pseudoinverse. Singular values up to `rtol` times the greatest count as zero; by default, eps * max(m, n).");
  m.def(
      "matrix_rank", [](const Expr& a, Optional tol) { return matrix_rank(a, tol.value_or(Expr())); }, "a"_a,
      "tol"_a = nb::none(), "How many singular values exceed `tol`, which by default is the cutoff of `pinv`.");
  m.def(
      "lstsq", [](const Expr& a, const Expr& b, Optional rcond) { return rcond ? lstsq(a, b, *rcond) : lstsq(a, b); },
      "a"_a, "b"_a, "rcond"_a = nb::none(),
      "The shortest x that minimises |a @ x - b|. Singular values up to `rcond` times the greatest count as zero.");
  m.def(
      "lu",
      [](const Expr& a) {
        const auto [p, l, u] = lu(a);
        return tuple_of(std::vector{p, l, u});
      },
      "a"_a, "p, l and u, with a = p @ l @ u: a permutation, a lower triangle with a unit diagonal, and an upper one.");
  m.def("lu_factor", lu_factor, "a"_a,
        "Both triangles of a square matrix in one, and the row that each was swapped with in turn.");
  m.def("lu_solve", solved, "lu_and_piv"_a, "b"_a, "trans"_a = 0,
        "Solves a @ x = b, given `lu_factor(a)`; or a.T @ x = b, if `trans` is not 0.");
  m.def("expm", expm, "a"_a, "The exponential of each matrix.");
  m.def("matrix_power", matrix_power, "a"_a, "n"_a, "The product of n copies of each matrix, or of -n of its inverse.");
  m.def("solve_discrete_lyapunov", solve_discrete_lyapunov, "a"_a, "q"_a,
        "The x of x = a @ x @ a.T + q. From order 10 on, NaN unless the eigenvalues of a lie within the unit circle.");
  m.def("kron", kron, "a"_a, "b"_a, "The Kronecker product, over all axes.");
  m.def("cross", cross, "a"_a, "b"_a, "axis"_a = -1, "The cross product of vectors of length 3 along the axis.");
}

}  // namespace abreast::python
