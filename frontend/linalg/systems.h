// The arguments of solvers and factorisations, and the small steps that many of them take.
#pragma once

#include "frontend/ops/operand.h"

namespace abreast::frontend {

Operand matrices_of(std::string_view op, const Expr& a);
Operand squares_of(std::string_view op, const Expr& a);
ir::Value in_floats(const Operand& x);

/// The two sides of a x = b, as batches of matrices of one float type with equally many rows.
struct System {
  System(std::string_view op, const Operand& matrices, const Expr& right);
  Expr solution(const ir::Value& x) const { return wrap(is_vector ? ir::pick(x, x.rank() - 1, 0) : x); }

  ir::Value a, b;
  bool is_vector = false;
};

inline const ir::Size& rows_of(const ir::Value& a) { return a.shape().end()[-2]; }
inline const ir::Size& columns_of(const ir::Value& a) { return a.shape().back(); }
inline ir::Shape batch_of(const ir::Value& a) { return {a.shape().begin(), a.shape().end() - 2}; }
/// An axis of x, counted from the end if negative, under another formula for its length.
ir::Value with_known_length(const ir::Value& x, int axis, const ir::Size& length);
/// Ones on the diagonal of each matrix, in the type and shape of a.
ir::Value identity_like(const ir::Value& a);

ir::Value triangular_solve(const ir::Value& triangle, const ir::Value& b, bool lower, bool unit = false);

/// The greatest of values that are not negative, which is 0 if there are none.
Expr greatest(const Expr& x, int axis);
/// A magnitude to divide by, so that powers stay in range. Results do not depend on it, so neither do gradients.
Expr as_unit(const Expr& size);
inline double epsilon_of(DType dtype) { return dtype == f32 ? 0x1p-23 : 0x1p-52; }

}  // namespace abreast::frontend
