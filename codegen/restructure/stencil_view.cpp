#include "codegen/restructure/stencil_view.h"

#include <algorithm>
#include <numeric>

#include "codegen/lower/storage.h"
#include "cost/stencils.h"
#include "ir/build.h"
#include "ir/rewrite.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Core;
using ir::Value;
using ir::Values;

std::vector<int> all_axes(std::size_t rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

template <class Key, class Make>
Value remembered(std::vector<std::pair<Key, Value>>& known, const Key& key, const Make& make) {
  const auto found = std::ranges::find(known, key, &std::pair<Key, Value>::first);
  if (found != known.end()) return found->second;
  const Value made = make();
  known.emplace_back(key, made);
  return made;
}

}  // namespace

Value spread(const Size& size, const Value& model) {
  return ir::broadcast(ir::cast(ir::from_size(size), model.dtype()), model.shape());
}

StencilView::StencilView(const op::Loop& loop, Shape tile, const Index& corner, SizeFacts& facts)
    : loop_(loop), tile_(std::move(tile)), facts_(facts), reach_(tile_.size()) {
  // Narrow positions leave a CPU's vectors as many lanes as the states do. The tiles' middles overhang the states.
  Size room = 1;
  for (std::size_t axis = 0; axis < tile_.size(); ++axis) room = room * (loop.states[0].shape()[axis] + tile_[axis]);
  const DType type = facts.at_most(room, INT32_MAX / 4) ? i32 : i64;
  for (std::size_t axis = 0; axis < tile_.size(); ++axis) {
    const Size& length = loop.states[0].shape()[axis];
    const Value plain = ir::cast(ir::iota(tile_[axis]), type);
    const Value moved = plain + spread(corner[axis], plain);
    const Value period = spread(length, plain);
    positions_.push_back(facts.at_most(tile_[axis], length)
                             ? ir::select(ir::less(moved, spread(0, plain)), moved + period,
                                          ir::select(ir::less(moved, period), moved, moved - period))
                             : moved - ir::apply(Core::FloorDiv, {moved, period}) * period);
  }
  const auto varies = [&](const ir::Node& node) { return node.varies_in(loop.binder()); };
  for (const ir::NodePtr& node : ir::reachable(loop.next, varies)) {
    const bool is_state = std::ranges::count(loop.states, Value(node)) > 0;
    const auto is_known = [&](const Value& input) { return reads_state(input); };
    if (is_state || std::ranges::any_of(ir::strict_inputs(*node), is_known)) from_state_.insert(node.get());
  }
}

Value StencilView::for_elements(const Value& along_axis, std::size_t axis) const {
  return ir::reshape(ir::broadcast(along_axis, tile_, {static_cast<int>(axis)}), {ir::product(tile_)});
}

std::optional<Values> StencilView::step(Values states, std::int64_t margin, std::int64_t radius, const Size& index) {
  states_ = std::move(states);
  margin_ = margin + radius;
  radius_ = radius;
  index_ = index;
  known_.clear();
  visits_ = 0;
  work_ = static_cast<double>(states_.size());
  Values next;
  for (const Value& value : loop_.next) next.push_back(at(value, {all_axes(tile_.size()), Index(tile_.size())}));
  return is_stencil_ ? std::optional(next) : std::nullopt;
}

Value StencilView::inner_part(const Value& whole) const { return ir::slice(whole, 0, margin_, shape()[0]); }

Value StencilView::refuse(const Value& value) {
  is_stencil_ = false;
  return ir::zeros({value.dtype(), shape()});
}

Value StencilView::at(const Value& value, const Window& window) {
  return remembered(known_[value], window, [&] {
    if (++visits_ > cost::most_stencil_nodes) return refuse(value);
    return reads_state(value) ? from_state(value, window) : from_outside(value, window);
  });
}

Value StencilView::from_outside(const Value& value, const Window& window) {
  const Value& source = viewed(value).rank() == 0 ? viewed(value) : value;
  const Value now = ir::substitute(Values{source}, {{loop_.index, ir::from_size(index_)}})[0];
  if (now.rank() == 0) return ir::broadcast(now, shape());
  if (!std::ranges::all_of(now.shape(), [&](const Size& extent) { return facts_.at_most(1, extent); }))
    return refuse(value);
  work_ += source.node().varies_in(loop_.binder()) ? cost::gathered_each_step : 1;
  return inner_part(remembered(gathered_[now], window, [&] {
    other_bytes_ += ir::byte_width(now.dtype());
    Values places;
    for (std::size_t k = 0; k < window.axes.size(); ++k) {
      const int axis = std::max(window.axes[k], 0);
      const Value wide = ir::cast(for_elements(positions_[axis], axis), i64);
      const Value not_below = ir::apply(Core::Max, {wide + spread(window.shifts[axis], wide), ir::from_size(0)});
      places.push_back(ir::apply(Core::Min, {not_below, ir::from_size(now.shape()[k] - 1)}));
    }
    return ir::gather(now, places);
  }));
}

Value StencilView::from_state(const Value& value, const Window& window) {
  const ir::Node& node = value.node();
  if (node.as<op::Param>() != nullptr) return state_at(value, window);
  if (node.as<op::View>() != nullptr) return view_at(value, window);
  if (node.as<op::Concat>() != nullptr) return concat_at(value, window);
  if (node.as<op::Update>() != nullptr) return update_at(value, window);
  if (node.as<op::Scalar>() == nullptr) return refuse(value);
  work_ += node.as<op::Scalar>()->op->cost;
  Values operands;
  for (const Value& operand : node.operands) operands.push_back(at(operand, window));
  return Value(ir::make_node(node.op, operands, {{value.dtype(), shape()}}));
}

Value StencilView::state_at(const Value& state, const Window& window) {
  if (window.axes != all_axes(tile_.size())) return refuse(state);
  ir::Assumptions& sizes = facts_.assumptions();
  Index distances;
  for (std::size_t axis = 0; axis < tile_.size(); ++axis) {
    const Size &shift = window.shifts[axis], &length = state.shape()[axis];
    const std::optional<std::int64_t> turns = sizes.estimate(ir::floor_div(2 * shift + length, 2 * length));
    if (!turns) return refuse(state);
    const Size near = shift - *turns * length;
    if (!sizes.at_most(-cost::widest_reach, near)) return refuse(state);
    const std::optional<std::int64_t> distance = sizes.pin(near, cost::widest_reach);
    if (!distance || *distance > cost::widest_reach) return refuse(state);
    reach_[axis] = std::max(reach_[axis], std::abs(*distance));
    distances.emplace_back(*distance);
  }
  const std::int64_t distance = flatten(distances, tile_).offset();
  reached_radius_ = std::max(reached_radius_, std::abs(distance));
  ++work_;
  return ir::slice(states_[state.as<op::Param>()->position - 1], 0, radius_ + distance, shape()[0]);
}

// An axis of which the view takes one element gets the next of the tile's axes that the value has no use for.
Value StencilView::view_at(const Value& value, Window window) {
  const std::vector<ir::AxisMap>& maps = value.as<op::View>()->axes;
  const auto moves = [&](const ir::AxisMap& map) {
    return map.axis != ir::AxisMap::fixed && value.shape()[map.axis] != Size(1);
  };
  std::vector<bool> is_taken(tile_.size());
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (value.shape()[axis] == Size(1)) continue;
    if (window.axes[axis] == Window::none || std::ranges::count(maps, axis, &ir::AxisMap::axis) != 1)
      return refuse(value);
    is_taken[window.axes[axis]] = true;
  }
  std::vector<int> axes;
  std::size_t free = 0;
  for (const ir::AxisMap& map : maps) {
    if (moves(map) && map.step != 1) return refuse(value);
    while (free < tile_.size() && is_taken[free]) ++free;
    const int axis = moves(map) ? window.axes[map.axis] : free < tile_.size() ? static_cast<int>(free++) : Window::none;
    if (axis == Window::none && value.operand(0).shape()[axes.size()] != Size(1)) return refuse(value);
    if (axis != Window::none) window.shifts[axis] = window.shifts[axis] + map.offset;
    axes.push_back(axis);
  }
  return at(value.operand(0), {axes, window.shifts});
}

Value StencilView::concat_at(const Value& value, Window window) {
  const int along = value.as<op::Concat>()->axis;
  const int axis = window.axes[along];
  if (axis == Window::none) return refuse(value);
  const Values& parts = value.node().operands;
  Value elements = at(parts[0], window);
  for (std::size_t k = 1; k < parts.size(); ++k) {
    window.shifts[axis] = window.shifts[axis] - parts[k - 1].shape()[along];
    elements = choose({{axis, std::nullopt, -window.shifts[axis]}}, elements, at(parts[k], window));
  }
  return elements;
}

Value StencilView::update_at(const Value& value, const Window& window) {
  const auto& update = *value.as<op::Update>();
  const Value& patch = value.operand(1);
  const bool adds = update.combine == ir::Combine::Add && value.dtype() != boolean;
  if (!adds && update.combine != ir::Combine::Set) return refuse(value);
  Window in_patch = {std::vector(patch.rank(), Window::none), window.shifts};
  std::vector<Range> box;
  for (std::size_t k = 0; k < update.axes.size(); ++k) {
    const ir::AxisMap& map = update.axes[k];
    const bool is_fixed = map.axis == ir::AxisMap::fixed;
    const Size length = is_fixed ? 1 : patch.shape()[map.axis];
    const int axis = window.axes[k];
    if (axis == Window::none && length == Size(1)) continue;
    if (axis == Window::none || (!is_fixed && (map.step != 1 || in_patch.axes[map.axis] != Window::none)))
      return refuse(value);
    if (!is_fixed) in_patch.axes[map.axis] = axis;
    const Size& shift = in_patch.shifts[axis] = window.shifts[axis] - map.offset;
    if (length != value.shape()[k]) box.push_back({axis, -shift, length - shift});
  }
  const Value old = at(value.operand(0), window);
  const Value placed = at(patch, in_patch);
  return choose(box, adds ? old + placed : placed, old);
}

Value StencilView::choose(const std::vector<Range>& box, const Value& inside, const Value& outside) {
  if (box.empty() || (inside.node().op == outside.node().op && inside.node().operands == outside.node().operands))
    return inside;
  const auto is_known = [&](const std::optional<Size>& bound) {
    return !bound || facts_.assumptions().estimate(*bound);
  };
  if (!std::ranges::all_of(box, [&](const Range& range) { return is_known(range.first) && is_known(range.end); }))
    return refuse(inside);
  work_ += 2;
  const Value mask = remembered(masks_, box, [&] {
    Value all;
    for (const auto& [axis, first, end] : box) {
      const Value positions = ir::cast(positions_[axis], i64);
      Value holds = ir::less(positions, spread(end, positions));
      if (first) holds = ir::apply(Core::And, {holds, ir::less_equal(spread(*first, positions), positions)});
      all = all ? ir::apply(Core::And, {all, for_elements(holds, axis)}) : for_elements(holds, axis);
    }
    return all;
  });
  return ir::select(inner_part(mask), inside, outside);
}

}  // namespace abreast::codegen
