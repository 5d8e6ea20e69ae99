// Reading and writing the parts of tensors.
#include <algorithm>

#include "abreast/elementwise.h"
#include "abreast/shapes.h"
#include "frontend/complex/parts.h"
#include "frontend/expr_data.h"
#include "frontend/ops/selection.h"

namespace abreast {

using namespace frontend;

namespace {

/// The shape after the window and the gather.
ir::Shape gathered_shape(const Selection& part) {
  ir::Shape shape = part.indices.empty() ? ir::Shape() : part.indices.front().shape();
  shape.insert(shape.end(), part.window_shape.begin() + std::ssize(part.indices), part.window_shape.end());
  return shape;
}

ir::Shape part_shape(const Selection& part) {
  const ir::Shape gathered = gathered_shape(part);
  ir::Shape shape;
  for (const int axis : part.layout) shape.push_back(axis == Selection::new_axis ? 1 : gathered[axis]);
  return shape;
}

/// One value for every element that a mask selects needs neither the positions nor their count.
ir::Value write_under_mask(std::string_view op, const Selection& part, const Operand& value, ir::Combine combine) {
  const ir::Shape& shape = part.base.shape();
  const ir::Shape item(shape.begin() + part.mask.rank(), shape.end());
  ir::Value fresh = ir::broadcast(broadcast_into(op, value, item, "an item of the part"), shape);
  if (combine == ir::Combine::Add) fresh = part.base + fresh;
  if (combine == ir::Combine::Max) fresh = ir::apply(ir::Core::Max, {part.base, fresh});
  return ir::select(ir::broadcast(part.mask, shape, other_axes({}, part.mask.rank())), fresh, part.base);
}

/// The selected part, which remembers where it came from.
Expr part_of(Selection selection) {
  ir::Value value = selection.read();
  return detail::ExprAccess::make(
      {.value = std::move(value), .selection = std::make_shared<const Selection>(std::move(selection))});
}

Expr write(std::string_view op, const Expr& part, const Expr& value, ir::Combine combine) {
  if (is_complex(part))
    return jointly_by_parts({part, value}, [&](const auto& reals) { return write(op, reals[0], reals[1], combine); });
  const Operand target(op, part, "the part");
  const auto& selection = detail::ExprAccess::data(part).selection;
  if (!selection) fail<Error>(op, "{} does not come straight from indexing, slice or take", target.label);
  if (combine == ir::Combine::Add && target.dtype() == boolean) combine = ir::Combine::Max;
  return wrap(reshaped(selection->write(op, {op, value, "the value"}, combine), selection->whole_shape));
}

}  // namespace

ir::Value Selection::read() const {
  ir::Value part = ir::view(base, window_axes, window_shape);
  if (!indices.empty()) part = ir::gather(part, indices);
  std::vector<int> placement(part.rank());
  for (int axis = 0; axis < std::ssize(layout); ++axis) {
    if (layout[axis] != new_axis) placement[layout[axis]] = axis;
  }
  return ir::broadcast(part, part_shape(*this), placement);
}

ir::Value Selection::write(std::string_view op, Operand value, ir::Combine combine) const {
  convert_for_storing(op, value, base.dtype(), label);
  if (mask && value.rank() < std::ssize(layout)) return write_under_mask(op, *this, value, combine);

  std::vector<ir::AxisMap> axes(layout.size());
  for (std::size_t k = 0; k < layout.size(); ++k) {
    if (layout[k] != new_axis) axes[k].axis = layout[k];
  }
  const ir::Value spread = broadcast_into(op, value, part_shape(*this), "the part of " + label);
  const ir::Value patch = ir::view(spread, std::move(axes), gathered_shape(*this));
  if (indices.empty()) return ir::update(base, patch, window_axes, combine);

  const ir::Value window = ir::scatter(ir::view(base, window_axes, window_shape), patch, indices, {combine, unique});
  std::vector<int> order;
  for (int axis = 0; axis < base.rank(); ++axis) {
    const ir::AxisMap& map = window_axes[axis];
    if (map.offset != 0 || map.step != 1 || window_shape[map.axis] != base.shape()[axis]) {
      return ir::update(base, window, window_axes, ir::Combine::Set);
    }
    order.push_back(map.axis);
  }
  return ir::permute(window, order);
}

Expr Expr::operator[](const Index& index) const { return subtensor(*this, {index}); }

Expr subtensor(const Expr& x, const std::vector<Index>& indices) {
  if (is_complex(x)) return by_parts(subtensor, x, indices);
  return part_of(select("subtensor", {"subtensor", x, "the tensor"}, indices));
}

Expr slice(const Expr& x, int axis, const Expr& start, const Expr& size) {
  if (is_complex(x)) return by_parts(slice, x, axis, start, size);
  const Operand source("slice", x, "the tensor");
  return part_of(select_window("slice", source, axis_of("slice", axis, source), start, size));
}

Expr take(const Expr& x, const Expr& indices, std::optional<int> axis) {
  if (is_complex(x)) return by_parts(take, x, indices, axis);
  Operand source("take", x, "the tensor");
  if (!axis) source.value = flattened(source.value);
  integers_of("take", {"take", indices, "the indices"});  // throws for a mask
  std::vector<Index> list(axis_of("take", axis.value_or(0), source), Slice());
  list.emplace_back(indices);
  Selection selection = select("take", source, list);
  selection.whole_shape = source.given.shape();
  return part_of(std::move(selection));
}

Expr take_along_axis(const Expr& x, const Expr& indices, int axis) {
  if (is_complex(x)) return by_parts(take_along_axis, x, indices, axis);
  constexpr std::string_view op = "take_along_axis";
  std::vector<Operand> both = {{op, x, "the tensor"}, {op, indices, "the indices"}};
  axis = axis_of(op, axis, both[0]);
  expect_same_rank(op, both[0], both[1]);
  const int last = both[0].rank() - 1;
  both[1].value = checked_positions(op, both[1], both[0], axis);
  for (Operand& each : both) each.value = ir::move_axis(each.value, axis, last);
  broadcast_together(op, both, 1);
  return wrap(ir::move_axis(ir::gather_in_batch(both[0].value, both[1].value), last, axis));
}

std::vector<Expr> nonzero(const Expr& x) {
  const Operand source("nonzero", is_complex(x) ? x != 0 : x);
  expect_rank_at_least("nonzero", source, 1);
  return wrap(true_positions(ir::cast(source.value, boolean)));
}

Expr set_subtensor(const Expr& part, const Expr& value) {
  return write("set_subtensor", part, value, ir::Combine::Set);
}
Expr inc_subtensor(const Expr& part, const Expr& value) {
  return write("inc_subtensor", part, value, ir::Combine::Add);
}

}  // namespace abreast
