// One element of a value. Views and gathers are arithmetic on the index, and elementwise ops compose.
#include <algorithm>

#include "codegen/lower/evaluator.h"

namespace abreast::codegen {

namespace op = ir::op;
using ir::Core;
using ir::Value;

namespace {

/// The same element's index in another shape. The axes that both start with, or end with, need no division.
Index reshaped(std::span<const Size> index, std::span<const Size> from, std::span<const Size> to) {
  if (from.size() > 1 && to.size() > 1 && from.front() == to.front())
    return join(index.first(1), reshaped(index.subspan(1), from.subspan(1), to.subspan(1)));
  if (from.size() > 1 && to.size() > 1 && from.back() == to.back()) {
    const auto but_last = [](std::span<const Size> sizes) { return sizes.first(sizes.size() - 1); };
    return join(reshaped(but_last(index), but_last(from), but_last(to)), index.last(1));
  }
  return unflatten(flatten(index, from), to);
}

}  // namespace

Index apply_axes(std::span<const ir::AxisMap> axes, const Index& index) {
  Index source;
  for (const ir::AxisMap& map : axes) {
    source.push_back(map.axis == ir::AxisMap::fixed ? map.offset : map.offset + map.step * index[map.axis]);
  }
  return source;
}

std::vector<ir::AxisMap> lower_axes(Evaluator& evaluator, std::vector<ir::AxisMap> axes) {
  for (ir::AxisMap& map : axes) map.offset = evaluator.size(map.offset);
  return axes;
}

Index indexed_position(Evaluator& evaluator, std::span<const Value> indices, const Index& index) {
  const auto rest = index.begin() + indices[0].rank();
  Index position;
  for (const Value& along_axis : indices) {
    position.push_back(evaluator.group().builder().as_size(evaluator.element(along_axis, {index.begin(), rest})));
  }
  position.insert(position.end(), rest, index.end());
  return position;
}

Id combine(Builder& builder, ir::Combine how, Id old_value, Id new_value) {
  if (how == ir::Combine::Set) return new_value;
  const Combiner combiner{how == ir::Combine::Add ? ir::Monoid::Sum : ir::Monoid::Max, {builder.type(old_value)}};
  return combiner(builder, {old_value}, {new_value})[0];
}

Id Evaluator::element(const Value& value, const Index& index) {
  if (const Held* held = find(value)) {
    if (held->step_output) return element(held->step_output, {index.begin() + 1, index.end()});
    return group_.get(held->tile, {index.begin() + static_cast<std::ptrdiff_t>(held->leading), index.end()});
  }
  const auto& known = frame_->elements[value];
  if (const auto found = known.find(index); found != known.end() && b_.visible(found->second)) return found->second;
  const Id id = compute(value, index);
  frame_->elements[value][index] = id;
  return id;
}

Id Evaluator::compute(const Value& value, const Index& index) {
  const ir::Node& node = value.node();
  if (const std::optional<Size> known = b_.facts().host_value(value)) return b_.cast(b_.integer(*known), value.dtype());
  if (const auto* constant = node.as<op::Constant>()) {
    const std::optional<std::int64_t> position = flatten(index, value.shape()).constant();
    if (position && *position >= 0 && *position < constant->data->count())
      return b_.constant(constant->data->get(*position));
  }
  if (const std::optional<Id> kept = surroundings_.element_of(value, index)) return *kept;
  if (const std::optional<Memory> memory = surroundings_.memory_of(value)) return group_.load(*memory, index);

  if (const auto* scalar = node.as<op::Scalar>()) {
    std::vector<Id> operands;
    operands.reserve(node.operands.size());
    for (const Value& operand : node.operands) operands.push_back(element(operand, index));
    return b_.apply(*scalar->op, std::move(operands), value.dtype());
  }
  if (const auto* size_value = node.as<op::SizeValue>()) return b_.integer(size(size_value->size));
  if (const auto* view = node.as<op::View>())
    return element(value.operand(0), apply_axes(lower_axes(*this, view->axes), index));
  if (const auto* check = node.as<op::Index>()) return checked_index(*check, element(value.operand(0), index));
  if (node.as<op::Iota>() != nullptr) return b_.integer(index[0]);
  if (node.as<op::Require>() != nullptr) return element(value.operand(0), index);
  if (node.as<op::Concat>() != nullptr) return concat_element(value, index, node.operands, 0);
  if (node.as<op::Update>() != nullptr) return update_element(value, index);
  if (node.as<op::Gather>() != nullptr) {
    return element(value.operand(0), indexed_position(*this, std::span(node.operands).subspan(1), index));
  }
  if (node.as<op::Reshape>() != nullptr) {
    const Shape extents = shape(value.shape());
    b_.needs_range(ir::product(extents));
    return element(value.operand(0), reshaped(index, extents, shape(value.operand(0).shape())));
  }
  if (const op::Loop* map = as_map(node)) {
    Id result = 0;
    within(map_step(node, index[0]),
           [&] { result = element(map->outputs[value.index()], {index.begin() + 1, index.end()}); });
    return result;
  }
  ir::expect(node.as<op::Reduce>() != nullptr || node.as<op::MatMul>() != nullptr,
             "a value was read before it was stored");
  const Tuple tuple = contract({{&node, index}})[0];
  for (const Value& result : ir::results_of(value.node_ptr())) frame_->elements[result][index] = tuple[result.index()];
  return tuple[value.index()];
}

Id Evaluator::concat_element(const Value& value, const Index& index, std::span<const Value> parts, const Size& start) {
  const int axis = value.as<op::Concat>()->axis;
  if (parts.size() == 1) {
    if (parts[0].shape()[axis] == Size(0)) return b_.constant(value.dtype(), 0);
    Index within_part = index;
    within_part[axis] = parts[0].shape()[axis] == Size(1) ? Size(0) : index[axis] - start;
    return element(parts[0], within_part);
  }
  const std::span<const Value> left = parts.first(parts.size() / 2);
  Size middle = start;
  for (const Value& part : left) middle = middle + size(part.shape()[axis]);
  const auto is_plain = [&](const Value& part) {
    return cost(part) <= 1 && b_.facts().at_most(1, size(part.shape()[axis]));
  };
  const Id is_left = b_.is_less(index[axis], middle);
  if (b_.target().is_gpu() && parts.size() == 2 && !b_.constant_of(is_left) && std::ranges::all_of(parts, is_plain)) {
    // Reading both sides, each at the nearest place it has, keeps the loads out of branches, so they can be issued
    // early.
    const auto nearest = [&](std::size_t side, const Size& position) {
      Index moved = index;
      moved[axis] = position;
      return concat_element(value, moved, parts.subspan(side, 1), side == 0 ? start : middle);
    };
    const Id from_left = nearest(0, ir::min(index[axis], middle - 1));
    return b_.select(is_left, from_left, nearest(1, ir::max(index[axis], middle)));
  }
  // Among many parts of unknown lengths, each half counts from its own start, so that no size grows with all of them.
  const auto in_half = [&](std::span<const Value> half, const Size& first) {
    if (value.shape()[axis].terms().size() <= cost::most_argument_terms || half.size() == 1)
      return concat_element(value, index, half, first);
    Size length = 0;
    for (const Value& part : half) length = length + size(part.shape()[axis]);
    Index within_half = index;
    within_half[axis] = b_.position(index[axis] - first, length - 1);
    return concat_element(value, within_half, half, 0);
  };
  return b_.choose(
      is_left, value.dtype(), [&] { return in_half(left, start); },
      [&] { return in_half(parts.subspan(left.size()), middle); });
}

Id Evaluator::update_element(const Value& value, const Index& index) {
  const auto& update = *value.as<op::Update>();
  const Value& patch = value.operand(1);
  const std::vector<ir::AxisMap> axes = lower_axes(*this, update.axes);
  Index in_patch(patch.rank());
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (axes[axis].axis != ir::AxisMap::fixed)
      in_patch[axes[axis].axis] = ir::floor_div(index[axis] - axes[axis].offset, axes[axis].step);
  }

  Id is_patched = b_.constant(boolean, 1);
  const Index back = apply_axes(axes, in_patch);
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    is_patched = b_.both(is_patched, b_.is_equal(back[axis], index[axis]));
    const ir::AxisMap& map = update.axes[axis];
    if (map.axis == ir::AxisMap::fixed || patch.shape()[map.axis] == value.shape()[axis]) continue;
    const Size& position = in_patch[map.axis];
    is_patched =
        b_.both(is_patched, b_.both(b_.is_less(-1, position), b_.is_less(position, size(patch.shape()[map.axis]))));
  }
  if (update.combine == ir::Combine::Set && b_.constant_of(is_patched) == ir::Literal::integer(boolean, 1)) {
    return element(patch, in_patch);
  }
  const Id old_value = element(value.operand(0), index);
  return b_.choose(
      is_patched, value.dtype(), [&] { return combine(b_, update.combine, old_value, element(patch, in_patch)); },
      [&] { return old_value; });
}

// After a failure the thread goes on with index 0, which keeps its group together and its reads in range.
Id Evaluator::checked_index(const op::Index& op, Id raw) {
  SizeFacts& facts = b_.facts();
  const Size bound = size(op.bound);
  const Size window = size(op.window);
  const Size known = b_.as_size(raw);
  if (facts.provably_nonnegative(known) && facts.provably_nonnegative(bound - window - known)) return raw;

  const auto wrapped_and_checked = [&] {
    const Id zero = b_.constant(i64, 0);
    const Id wrapped = b_.select(b_.apply(Core::Less, {raw, zero}), b_.add(raw, b_.integer(bound)), raw);
    const Id is_outside =
        b_.either(b_.apply(Core::Less, {wrapped, zero}), b_.apply(Core::Less, {b_.integer(bound - window), wrapped}));
    // Even a read that is made ahead must stop where index 0 is out of range too.
    b_.rarely(reports_failures_ ? is_outside : b_.is_less(bound, window), [&] {
      std::vector<Id> details = {raw, b_.integer(window), b_.integer(bound)};
      for (const Size& step : op.steps) details.push_back(b_.integer(size(step)));
      b_.fail(surroundings_.failure_number(op.whole_failure()), details);
      if (!facts.at_most(window, bound)) b_.when(b_.is_less(bound, window), [&] { b_.exit(); });
    });
    return b_.select(is_outside, zero, wrapped);
  };
  if (b_.threads() > 1 || b_.constant_of(raw)) return b_.integer(b_.position(wrapped_and_checked(), 0, bound - window));

  // Scalar code gets by with one comparison for an index that is in range and counts from the start.
  const Id index = b_.variable(raw);
  const Id places = b_.cast(b_.integer(ir::max(bound - window + 1, 0)), u64);
  b_.rarely(b_.negate(b_.apply(Core::Less, {b_.cast(raw, u64), places})),
            [&] { b_.assign(index, wrapped_and_checked()); });
  return b_.integer(b_.position(b_.read(index), 0, bound - window));
}

}  // namespace abreast::codegen
