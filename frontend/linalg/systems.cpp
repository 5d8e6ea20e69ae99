#include "frontend/linalg/systems.h"

#include "abreast/elementwise.h"

namespace abreast::frontend {

Operand matrices_of(std::string_view op, const Expr& a) {
  Operand x(op, a, "the matrix");
  expect_rank_at_least(op, x, 2);
  return x;
}

Operand squares_of(std::string_view op, const Expr& a) {
  Operand x = matrices_of(op, a);
  const ir::Size order = simpler(x.length(-2), x.length(-1));
  const Message message(op, "{} has shape {}, but must be square", x.label, x.shape());
  x.value = with_length(with_length(x.value, -2, order, message), -1, order, message);
  return x;
}

ir::Value in_floats(const Operand& x) { return ir::cast(x.value, float_or_f64(x.dtype())); }

System::System(std::string_view op, const Operand& matrices, const Expr& right) {
  std::vector<Operand> both = {matrices, {op, right, "the right-hand side"}};
  expect_rank_at_least(op, both[1], 1);
  convert(op, both, float_or_f64(common_type(both)));
  is_vector = both[1].rank() == 1;
  if (is_vector) both[1].value = with_new_axis(both[1].value, 1);
  const bool square = matrices.length(-2) == matrices.length(-1);
  match_axes(op, both[0], -2, both[1], -2);
  if (square) match_axes(op, both[0], -1, both[1], -2);
  broadcast_together(op, both, 2);
  a = both[0].value;
  b = both[1].value;
}

ir::Value with_known_length(const ir::Value& x, int axis, const ir::Size& length) {
  return with_length(x, axis, length, {"linear algebra", "a factor has shape {}, in the wrong branch", x.shape()});
}

ir::Value identity_like(const ir::Value& a) {
  return ir::cast(ir::equal(ir::positions(a.shape(), a.rank() - 2), ir::positions(a.shape(), a.rank() - 1)), a.dtype());
}

ir::Value triangular_solve(const ir::Value& triangle, const ir::Value& b, bool lower, bool unit) {
  return ir::linalg({.kind = ir::op::Linalg::Kind::SolveTriangular, .lower = lower, .unit = unit}, {triangle, b})[0];
}

Expr greatest(const Expr& x, int axis) {
  return maximum(wrap(ir::reduce_axes(ir::Monoid::Max, unwrap(x), {axis < 0 ? axis + x.ndim() : axis})), 0);
}

Expr as_unit(const Expr& size) { return wrap(ir::stop_gradient(unwrap(where(size > 0 && isfinite(size), size, 1)))); }

}  // namespace abreast::frontend
