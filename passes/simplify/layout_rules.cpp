// Identities of the ops that only move elements.
#include <algorithm>

#include "passes/simplify/rules.h"
#include "passes/support/index_pattern.h"

namespace abreast::passes {
namespace {

Value view_of_concat(const Value& value) {
  const Value& whole = value.operand(0);
  const int axis = whole.as<op::Concat>()->axis;
  auto axes = value.as<op::View>()->axes;
  const auto [first, last] = span_of(axes[axis], value.shape());
  Size start = 0;
  for (const Value& part : whole.node().operands) {
    if (!(first - start).is_nonnegative()) break;
    const Size end = start + part.shape()[axis];
    if ((end - 1 - last).is_nonnegative()) {
      axes[axis].offset = axes[axis].offset - start;
      return ir::view(part, std::move(axes), value.shape());
    }
    start = end;
  }
  return {};
}

Value view_of_update(const Value& value) {
  const auto& read = value.as<op::View>()->axes;
  const auto& update = *value.operand(0).as<op::Update>();
  const Value& base = value.operand(0).operand(0);
  const Value& patch = value.operand(0).operand(1);
  if (update.combine == Combine::Set && read == update.axes && value.shape() == patch.shape()) return patch;
  for (std::size_t k = 0; k < read.size(); ++k) {
    const auto [first_read, last_read] = span_of(read[k], value.shape());
    const auto [first_written, last_written] = span_of(update.axes[k], patch.shape());
    if ((first_read - last_written - 1).is_nonnegative() || (first_written - last_read - 1).is_nonnegative()) {
      return ir::view(base, read, value.shape());
    }
  }
  return {};
}

/// One element of evenly spaced integers as arithmetic on its position, which sizes can see through.
Value view_of_indices(const Value& value) {
  const auto& axes = value.as<op::View>()->axes;
  const Value& source = value.operand(0);
  if (source.as<op::Iota>()) return ir::from_size(axes[0].offset);
  const auto pattern = index_pattern(source);
  if (!pattern) return {};
  if (source.as<op::Constant>()) return ir::from_size(pattern->offset + axes[0].offset * pattern->steps[0]);
  if (!source.as<op::Scalar>()) return {};
  Values operands;
  for (const Value& operand : source.node().operands) {
    const Value element = ir::view(operand, axes, {});
    const Value simpler = simplify_layout(element);
    operands.push_back(simpler ? simpler : element);
  }
  return reapply(source.node(), std::move(operands));
}

Value simplify_view(const Value& value) {
  const Value& source = value.operand(0);
  if (source.as<op::Concat>()) return view_of_concat(value);
  if (source.as<op::Update>()) return view_of_update(value);
  return value.rank() == 0 ? view_of_indices(value) : Value();
}

Value simplify_reshape(const Value& value) {
  const Value& source = value.operand(0);
  if (source.as<op::Reshape>()) return ir::reshape(source.operand(0), value.shape());
  if (source.as<op::View>() && source.operand(0).rank() == 0) return ir::broadcast(source.operand(0), value.shape());

  // A reshape that only adds and drops axes of length 1 is a view.
  std::vector<AxisMap> axes;
  int next = 0;
  const auto skip_ones = [&] {
    while (next < value.rank() && value.shape()[next] == 1) ++next;
  };
  for (const Size& extent : source.shape()) {
    axes.emplace_back();
    if (extent == 1) continue;
    skip_ones();
    if (next == value.rank() || value.shape()[next] != extent) return {};
    axes.back().axis = next++;
  }
  skip_ones();
  return next == value.rank() ? ir::view(source, std::move(axes), value.shape()) : Value();
}

/// Neighbouring positions of one tensor, joined again in order, as the two parts of complex numbers are.
Value rejoined(const Value& value, const Values& parts, int axis) {
  const auto* first = parts[0].as<op::View>();
  const auto* second = parts[1].as<op::View>();
  if (!first || !second || parts[0].operand(0) != parts[1].operand(0)) return {};
  const auto moving = std::ranges::mismatch(first->axes, second->axes).in1 - first->axes.begin();
  if (moving == std::ssize(first->axes) || first->axes[moving].axis != AxisMap::fixed) return {};
  if (std::ranges::count(first->axes, axis, &AxisMap::axis) > 0) return {};
  std::vector<AxisMap> axes = first->axes;
  for (const Value& part : parts) {
    const auto* view = part.as<op::View>();
    if (!view || part.operand(0) != parts[0].operand(0) || part.shape()[axis] != 1 || view->axes != axes) return {};
    axes[moving].offset = axes[moving].offset + 1;
  }
  axes[moving] = {first->axes[moving].offset, axis};
  return ir::view(parts[0].operand(0), std::move(axes), value.shape());
}

Value simplify_concat(const Value& value) {
  const int axis = value.as<op::Concat>()->axis;
  const Values& all = value.node().operands;
  Values parts;
  std::copy_if(all.begin(), all.end(), std::back_inserter(parts), [&](const Value& x) { return x.shape()[axis] != 0; });
  if (parts.size() <= 1) return parts.empty() ? all[0] : parts[0];
  const auto literal = ir::uniform_value(parts[0]);
  const auto is_same = [&](const Value& part) { return ir::uniform_value(part) == literal; };
  if (literal && std::all_of(parts.begin(), parts.end(), is_same)) return ir::full(value.shape(), *literal);
  return parts.size() < all.size() ? ir::concat(parts, axis) : rejoined(value, parts, axis);
}

Value simplify_update(const Value& value) {
  const auto& update = *value.as<op::Update>();
  const Value& base = value.operand(0);
  const Value& patch = value.operand(1);
  if (ir::product(patch.shape()) == 0) return base;
  const auto* read = patch.as<op::View>();
  if (update.combine == Combine::Set && read && patch.operand(0) == base && read->axes == update.axes) return base;
  if (patch.shape() != base.shape() || update.axes != ir::identity_axes(base.rank())) return {};
  if (update.combine == Combine::Set) return patch;
  return update.combine == Combine::Add && base.dtype() != boolean ? base + patch : Value();
}

/// The view that reads what gathering these indices from a tensor of this rank would.
std::optional<std::vector<AxisMap>> as_view(std::span<const Value> indices, int rank) {
  std::vector<AxisMap> axes;
  for (const Value& index : indices) {
    const auto pattern = index_pattern(index);
    if (!pattern) return std::nullopt;
    AxisMap map{.offset = pattern->offset};
    for (int axis = 0; axis < index.rank(); ++axis) {
      if (pattern->steps[axis] == 0) continue;
      if (map.axis != AxisMap::fixed) return std::nullopt;
      map.axis = axis;
      map.step = pattern->steps[axis];
    }
    axes.push_back(map);
  }
  for (int axis = indices[0].rank(); std::ssize(axes) < rank; ++axis) axes.push_back({.axis = axis});
  return axes;
}

Value simplify_gather(const Value& value) {
  const Values& operands = value.node().operands;
  if (operands.size() == 1) return operands[0];
  const auto axes = as_view(std::span(operands).subspan(1), operands[0].rank());
  return axes ? ir::view(operands[0], *axes, value.shape()) : Value();
}

Value simplify_scatter(const Value& value) {
  const Values& operands = value.node().operands;
  const Combine combine = value.as<op::Scatter>()->combine;
  const Values indices(operands.begin() + 2, operands.end());
  const Node& earlier = operands[0].node();
  if (combine == Combine::Add && value.dtype() != boolean && earlier.op == value.node().op &&
      Values(earlier.operands.begin() + 2, earlier.operands.end()) == indices) {
    return ir::scatter(earlier.operands[0], earlier.operands[1] + operands[1], indices, *value.as<op::Scatter>());
  }
  if (operands.size() == 2 || combine == Combine::Max) return {};
  const auto axes = as_view(std::span(operands).subspan(2), value.rank());
  if (!axes) return {};
  for (int axis = 0; axis < operands[1].rank(); ++axis) {
    const auto moves = [&](const AxisMap& map) { return map.axis == axis; };
    if (std::none_of(axes->begin(), axes->end(), moves)) return {};
  }
  return ir::update(operands[0], operands[1], *axes, combine);
}

}  // namespace

Value simplify_layout(const Value& value) {
  if (value.as<op::View>()) return simplify_view(value);
  if (value.as<op::Reshape>()) return simplify_reshape(value);
  if (value.as<op::Concat>()) return simplify_concat(value);
  if (value.as<op::Update>()) return simplify_update(value);
  if (value.as<op::Gather>()) return simplify_gather(value);
  if (value.as<op::Scatter>()) return simplify_scatter(value);
  return {};
}

}  // namespace abreast::passes
