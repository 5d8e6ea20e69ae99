// What every op does with its arguments: checks them, promotes their types and makes their shapes agree.
// Each function takes the op's name, with which its errors begin.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abreast/expr.h"
#include "frontend/expr_access.h"
#include "frontend/ops/message.h"
#include "ir/build.h"

namespace abreast::frontend {

/// An argument of an op, on its way to becoming the operand of a node.
struct Operand {
  /// `role` names it in errors if the user did not. Throws TypeError if x is complex: see complex_parts.h.
  Operand(std::string_view op, const Expr& x, std::string_view role = "the operand");

  int rank() const { return value.rank(); }
  DType dtype() const { return value.dtype(); }
  const ir::Shape& shape() const { return value.shape(); }
  /// A negative axis counts from the end.
  const ir::Size& length(int axis) const { return shape()[axis < 0 ? axis + rank() : axis]; }

  ir::Value value;
  /// As the user passed it, for errors.
  ir::Value given;
  std::string label;
  bool weak = false;
};

std::vector<Operand> operands_of(std::string_view op, const std::vector<Expr>& list);
ir::Values values_of(std::span<const Operand> operands);
/// An Expr that is weak if `weak`.
Expr wrap(ir::Value value, bool weak);

// Types.

/// NumPy 2's result_type.
DType common_type(std::span<const Operand> operands);
/// The float type that NumPy's elementary functions give for this type, with f32 in place of f16.
DType float_type(DType type);
/// The type itself if it is a float, or else f64.
inline DType float_or_f64(DType type) { return ir::is_float(type) ? type : f64; }
/// A choice between two literals is a tensor of the default type, as in NumPy. One that involves a scan's literal state
/// stays weak, so that the state can still take its type from the rest of the step.
bool choice_is_weak(const Operand& a, const Operand& b);
/// NumPy's rule for a Python scalar: any type of its own kind or a higher one, if the value is in its range.
std::optional<ir::Literal> convert_weak(ir::Literal value, DType dtype);
/// Whether x is not an integer literal, or is one that `dtype` can hold.
bool fits(const Operand& x, DType dtype);
/// Casts, but refuses a literal that does not fit.
void convert(std::string_view op, Operand& x, DType dtype);
void convert(std::string_view op, std::span<Operand> operands, DType dtype);
/// Converts x for storing among elements of `dtype`, which must not be of a lower kind (bool, integer, float).
void convert_for_storing(std::string_view op, Operand& x, DType dtype, std::string_view destination);

// Axes and sizes.

/// From 0 to rank - 1.
int axis_of(std::string_view op, int axis, int rank, std::string_view label);
inline int axis_of(std::string_view op, int axis, const Operand& x) { return axis_of(op, axis, x.rank(), x.label); }
/// In the order given. None may repeat.
std::vector<int> axes_of(std::string_view op, const Axes& axes, int rank, std::string_view label);
/// The axes below `rank` that are not listed, ascending.
std::vector<int> other_axes(const std::vector<int>& axes, int rank);
ir::Shape lengths_of(const ir::Shape& shape, const std::vector<int>& axes);
void expect_same_rank(std::string_view op, const Operand& a, const Operand& b);
void expect_rank_at_least(std::string_view op, const Operand& x, int rank);

/// An integer tensor as i64. A u64 beyond its range becomes the greatest i64, not a negative one.
ir::Value integers_of(std::string_view op, const Operand& x);
ir::Size size_of(std::string_view op, const Expr& x, std::string_view role);

/// Turns the user's numbers into extents, and collects what must hold of them.
class Extents {
 public:
  explicit Extents(std::string_view op) : op_(op) {}

  /// Never negative; a negative number fails `checked`.
  ir::Size extent(const Expr& length, std::string_view role);
  /// Likewise, and its product must not overflow.
  ir::Shape shape(const Sizes& sizes);
  ir::Value checked(ir::Value x) const;

 private:
  std::string op_;
  std::vector<Demand> demands_;
};

// Shapes.

/// Of two sizes that must be equal, the one that later work is better off knowing.
const ir::Size& simpler(const ir::Size& a, const ir::Size& b);
/// x with the axis known to be `length` long, failing with `message` where it is not.
ir::Value with_length(const ir::Value& x, int axis, const ir::Size& length, const Message& message);
/// Gives one length to an axis of a and one of b, neither of which broadcasts. Negative axes count from the end.
void match_axes(std::string_view op, Operand& a, int axis_a, Operand& b, int axis_b);
/// Broadcasts all but the last `core_axes` axes of the operands to one shape, and gives that shape.
ir::Shape broadcast_together(std::string_view op, std::span<Operand> operands, int core_axes = 0);
/// `target` says what has that shape.
ir::Value broadcast_into(std::string_view op, const Operand& x, const ir::Shape& shape, std::string_view target);

/// A reshape, as a view if it only adds or drops axes of length 1.
ir::Value reshaped(const ir::Value& x, const ir::Shape& shape);
ir::Value flattened(const ir::Value& x);
inline ir::Value with_new_axis(const ir::Value& x, int axis) { return ir::repeated(x, axis, 1); }
/// x[..., indices, ...] along one axis, for an i64 vector of indices that are in range.
ir::Value gather_along(const ir::Value& x, int axis, const ir::Value& indices);

}  // namespace abreast::frontend
