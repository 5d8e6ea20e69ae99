// Every slice, transpose and broadcast is one View, and a view of a view is one View too.
#include <numeric>
#include <utility>

#include "ir/build.h"
#include "ir/verify.h"

namespace abreast::ir {
namespace {

std::size_t checked_axis(const Value& x, int axis) {
  expect(axis >= 0 && axis < x.rank(), "no such axis");
  return static_cast<std::size_t>(axis);
}

bool changes_nothing(const Value& x, const std::vector<AxisMap>& axes, const Shape& shape) {
  if (shape != x.shape()) return false;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const bool stays = axes[k].axis == static_cast<int>(k) && axes[k].step == 1;
    if (axes[k].offset != 0 || (!stays && shape[k] != 1)) return false;
  }
  return true;
}

std::vector<int> first_axes(int count, int start = 0) {
  std::vector<int> axes(static_cast<std::size_t>(count));
  std::iota(axes.begin(), axes.end(), start);
  return axes;
}

}  // namespace

Value view(const Value& x, std::vector<AxisMap> axes, Shape shape) {
  expect(axes.size() == x.shape().size(), "a view needs one map for each axis of its operand");
  if (changes_nothing(x, axes, shape)) return x;
  if (const auto* inner = x.as<op::View>(); inner != nullptr && !inner->held) {
    return view(x.operand(0), compose(inner->axes, axes), std::move(shape));
  }
  for (AxisMap& map : axes) {
    if (map.axis == AxisMap::fixed || map.step == 0) map = {map.offset};
  }
  const NodePtr node = make_node(op::View{std::move(axes)}, {x}, {{x.dtype(), std::move(shape)}});
  verify(*node);
  return Value(node);
}

Value hold(const Value& x) {
  const auto* window = x.as<op::View>();
  if (window == nullptr || window->held || !is_float(x.dtype())) return x;
  return Value(make_node(op::View{window->axes, true}, x.node().operands, x.node().types, x.node().name));
}

std::vector<AxisMap> compose(std::vector<AxisMap> inner, const std::vector<AxisMap>& outer) {
  for (AxisMap& map : inner) {
    if (map.axis == AxisMap::fixed) continue;
    const AxisMap& through = outer[static_cast<std::size_t>(map.axis)];
    map = {map.offset + through.offset * map.step, through.axis, (Size(map.step) * through.step).offset()};
  }
  return inner;
}

std::vector<AxisMap> identity_axes(int rank) {
  std::vector<AxisMap> axes(static_cast<std::size_t>(rank));
  for (std::size_t k = 0; k < axes.size(); ++k) axes[k].axis = static_cast<int>(k);
  return axes;
}

Value permute(const Value& x, const std::vector<int>& order) {
  expect(order.size() == x.shape().size(), "a permutation names each axis once");
  std::vector<AxisMap> axes(order.size());
  Shape shape;
  for (const int from : order) {
    const std::size_t axis = checked_axis(x, from);
    expect(axes[axis].axis == AxisMap::fixed, "a permutation names each axis once");
    axes[axis].axis = static_cast<int>(shape.size());
    shape.push_back(x.shape()[axis]);
  }
  return view(x, std::move(axes), std::move(shape));
}

std::optional<std::vector<int>> permutation_of(const Value& value, bool may_reverse) {
  const auto* viewed = value.as<op::View>();
  if (viewed == nullptr || value.operand(0).rank() != value.rank()) return std::nullopt;
  std::vector<int> order(value.shape().size(), -1);
  for (int axis = 0; axis < value.rank(); ++axis) {
    const AxisMap& map = viewed->axes[axis];
    const Size& extent = value.operand(0).shape()[axis];
    const bool is_whole = map == AxisMap{0, map.axis, 1} || (may_reverse && map == AxisMap{extent - 1, map.axis, -1});
    if (map.axis == AxisMap::fixed || !is_whole || order[map.axis] >= 0 || value.shape()[map.axis] != extent)
      return std::nullopt;
    order[map.axis] = axis;
  }
  return order;
}

Value last_with_same_place(const Values& indices) {
  const Size count = product(indices[0].shape());
  const Shape pairs = {count, count};
  Value rivals = positions(pairs, 1);
  for (const Value& index : indices) {
    const Value flat = reshape(index, {count});
    rivals = select(equal(broadcast(flat, pairs, {0}), broadcast(flat, pairs, {1})), rivals, like(rivals, 0));
  }
  return reduce(Monoid::Max, {rivals}, 1)[0];
}

Values stacked_places(const std::vector<AxisMap>& axes, std::span<const Value> offsets, const Shape& stack) {
  Values places;
  for (const AxisMap& map : axes) {
    const Value first = broadcast(offsets[places.size()], stack, {0});
    places.push_back(map.axis == AxisMap::fixed ? first : first + positions(stack, map.axis + 1) * from_size(map.step));
  }
  return places;
}

Value move_axis(const Value& x, int from, int to) {
  std::vector<int> order = first_axes(x.rank());
  order.erase(order.begin() + static_cast<std::ptrdiff_t>(checked_axis(x, from)));
  order.insert(order.begin() + static_cast<std::ptrdiff_t>(checked_axis(x, to)), from);
  return permute(x, order);
}

Value transposed(const Value& x) { return move_axis(x, x.rank() - 1, x.rank() - 2); }

Value broadcast(const Value& x, const Shape& shape, const std::vector<int>& placement) {
  expect(placement.size() == x.shape().size(), "a broadcast places each axis of its operand");
  std::vector<AxisMap> axes(placement.size());
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const auto place = static_cast<std::size_t>(placement[k]);
    expect(place < shape.size(), "no such axis");
    const bool stretched = x.shape()[k] == 1 && shape[place] != 1;
    if (!stretched) axes[k].axis = placement[k];
  }
  return view(x, std::move(axes), shape);
}

Value broadcast(const Value& x, const Shape& shape) {
  return broadcast(x, shape, first_axes(x.rank(), static_cast<int>(shape.size()) - x.rank()));
}

Value repeated(const Value& x, int axis, const Size& extent) {
  std::vector<int> placement = first_axes(x.rank() + 1);
  placement.erase(placement.begin() + axis);
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, extent);
  return broadcast(x, shape, placement);
}

Value slice(const Value& x, int axis, const Size& start, const Size& length, std::int64_t step) {
  std::vector<AxisMap> axes = identity_axes(x.rank());
  Shape shape = x.shape();
  const std::size_t place = checked_axis(x, axis);
  axes[place] = {start, axis, step};
  shape[place] = length;
  return view(x, std::move(axes), std::move(shape));
}

Value pick(const Value& x, int axis, const Size& position) {
  const auto place = static_cast<std::ptrdiff_t>(checked_axis(x, axis));
  std::vector<AxisMap> axes = identity_axes(x.rank() - 1);
  Shape shape = x.shape();
  axes.insert(axes.begin() + place, AxisMap{position});
  shape.erase(shape.begin() + place);
  return view(x, std::move(axes), std::move(shape));
}

}  // namespace abreast::ir
