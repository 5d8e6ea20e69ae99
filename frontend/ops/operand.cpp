#include "frontend/ops/operand.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "frontend/expr_data.h"

namespace abreast::frontend {
namespace {

/// Beyond any memory, yet small enough that a count of bytes cannot overflow.
constexpr std::int64_t most_elements = std::int64_t{1} << 59;

}  // namespace

Operand::Operand(std::string_view op, const Expr& x, std::string_view role) {
  if (!x.has_value()) fail<Error>(op, "{} is an empty Expr", role);
  const detail::ExprData& data = detail::ExprAccess::data(x);
  value = given = data.value;
  label = data.name.empty() ? std::string(role) : data.name;
  weak = data.weak;
  if (data.imaginary.has_value()) {
    fail<TypeError>(op, "{} is {}, but must be real here; take real, imag or abs of it", label, x.dtype());
  }
}

std::vector<Operand> operands_of(std::string_view op, const std::vector<Expr>& list) {
  std::vector<Operand> operands;
  operands.reserve(list.size());
  for (const Expr& x : list) operands.emplace_back(op, x, "operand " + std::to_string(operands.size()));
  return operands;
}

ir::Values values_of(std::span<const Operand> operands) {
  ir::Values values;
  for (const Operand& x : operands) values.push_back(x.value);
  return values;
}

int axis_of(std::string_view op, int axis, int rank, std::string_view label) {
  if (axis < -rank || axis >= rank) {
    fail<IndexError>(op, "axis {} is out of range for {}, of rank {}", axis, label, rank);
  }
  return axis < 0 ? axis + rank : axis;
}

std::vector<int> axes_of(std::string_view op, const Axes& axes, int rank, std::string_view label) {
  if (!axes.list()) return other_axes({}, rank);
  std::vector<int> list;
  for (const int written : *axes.list()) {
    const int axis = axis_of(op, written, rank, label);
    if (std::ranges::count(list, axis) > 0) fail<IndexError>(op, "axis {} of {} is listed twice", axis, label);
    list.push_back(axis);
  }
  return list;
}

std::vector<int> other_axes(const std::vector<int>& axes, int rank) {
  std::vector<int> others;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(axes, axis) == 0) others.push_back(axis);
  }
  return others;
}

ir::Shape lengths_of(const ir::Shape& shape, const std::vector<int>& axes) {
  ir::Shape lengths;
  for (const int axis : axes) lengths.push_back(shape[axis]);
  return lengths;
}

void expect_same_rank(std::string_view op, const Operand& a, const Operand& b) {
  if (a.rank() == b.rank()) return;
  fail<ShapeError>(op, "{} has shape {} and {} has shape {}, but their ranks must be equal", a.label, a.shape(),
                   b.label, b.shape());
}

void expect_rank_at_least(std::string_view op, const Operand& x, int rank) {
  if (x.rank() < rank)
    fail<ShapeError>(op, "{} has shape {}, but needs a rank of {} or more", x.label, x.shape(), rank);
}

ir::Value integers_of(std::string_view op, const Operand& x) {
  if (!ir::is_integer(x.dtype())) fail<TypeError>(op, "{} must be of an integer type, not {}", x.label, x.dtype());
  if (x.dtype() != u64) return ir::cast(x.value, i64);
  const ir::Value greatest = ir::constant(ir::Literal::highest(i64).cast(u64));
  return ir::cast(ir::apply(ir::Core::Min, {x.value, greatest}), i64);
}

ir::Size size_of(std::string_view op, const Expr& x, std::string_view role) {
  const Operand number(op, x, role);
  if (number.rank() != 0) fail<ShapeError>(op, "{} must be a scalar, but has shape {}", number.label, number.shape());
  return ir::as_size(integers_of(op, number));
}

ir::Size Extents::extent(const Expr& length, std::string_view role) {
  ir::Size size = size_of(op_, length, role);
  if (size.is_nonnegative()) return size;
  demands_.push_back(Demand::at_most(0, size, {op_, "{} is {}, but cannot be negative", role, size}));
  return ir::max(size, 0);
}

ir::Shape Extents::shape(const Sizes& sizes) {
  ir::Shape shape;
  bool from_data = false;
  for (const Expr& length : sizes) {
    const std::size_t before = demands_.size();
    shape.push_back(extent(length, "the length of axis " + std::to_string(shape.size())));
    from_data = from_data || demands_.size() > before;
  }
  ir::Size count = 1;
  for (const ir::Size& length : shape) {
    // The lengths of existing tensors are left alone: a check on each would be a guard on every plan.
    if (from_data || (count.constant() && length.constant())) {
      const ir::Size room = ir::floor_div(most_elements, ir::max(count, 1));
      demands_.push_back(Demand::at_most(length, room, {op_, "the size of shape {} overflows", shape}));
    }
    count = count * length;
  }
  return shape;
}

ir::Value Extents::checked(ir::Value x) const {
  for (const Demand& demand : demands_) x = demand.on(x);
  return x;
}

}  // namespace abreast::frontend
