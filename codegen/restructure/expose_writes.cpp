// A state is changed in place only by a chain of writes to the state itself, each the last to read the one before. The
// rules here give that form to a write under `where`, through a view or a check, at a few listed indices, or on
// trial, and narrow what an inner loop reads of the state before it.
#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "codegen/kernel/memory.h"
#include "codegen/restructure/passes.h"
#include "codegen/restructure/writes.h"
#include "cost/model.h"
#include "ir/build.h"
#include "ir/rewrite.h"
#include "ir/variation.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;
using ir::Values;

bool is_select(const Value& value) { return ir::core_of(value) == ir::Core::Select; }
Values indices_of(const Value& scatter) { return {scatter.node().operands.begin() + 2, scatter.node().operands.end()}; }

/// The values of which this one may be a version with some parts written.
Values earlier_versions(const Value& value) {
  if (const auto* cond = value.as<op::Cond>()) return {cond->if_true[value.index()], cond->if_false[value.index()]};
  if (is_select(value)) return {value.operand(1), value.operand(2)};
  const bool is_state = value.as<op::Loop>() != nullptr && value.index() < std::ssize(value.node().operands);
  return is_state || is_write(value) || is_view(value.node()) ? Values{value.operand(value.index())} : Values();
}

/// The tensors that are on their way to a loop's next state, and too large for registers to serve as well.
std::unordered_set<Value> find_carried(const ir::Program& program) {
  Values pending;
  for (const ir::NodePtr& node : ir::reachable(program.outputs)) {
    if (const auto* loop = node->as<op::Loop>()) pending.insert(pending.end(), loop->next.begin(), loop->next.end());
  }
  std::unordered_set<Value> carried;
  while (!pending.empty()) {
    const Value value = pending.back();
    pending.pop_back();
    const bool is_small = ir::product(value.shape()).constant().value_or(INT64_MAX) <= cost::largest_walked_tile;
    if (is_small || value.node().open_binders.empty() || !carried.insert(value).second) continue;
    for (const Value& earlier : earlier_versions(value)) pending.push_back(earlier);
  }
  return carried;
}

/// Two values as writes to a third.
struct Fork {
  Value base;
  /// For each of the two, from its last write to its first.
  std::array<Values, 2> writes;
};

/// `follows` says which values are writes to the operand with their own number.
std::optional<Fork> find_fork(std::array<Value, 2> sides, bool (*follows)(const Value&) = is_write) {
  Fork fork;
  while (sides[0] != sides[1]) {
    const std::size_t newer = sides[0].id() > sides[1].id() ? 0 : 1;
    if (!follows(sides[newer])) return std::nullopt;
    const Value& write = fork.writes[newer].emplace_back(sides[newer]);
    sides[newer] = write.operand(write.index());
  }
  fork.base = sides[0];
  return fork;
}

/// The elements of x at the places that a write changes.
Value part_of(const Value& x, const Value& write) {
  const auto* update = write.as<op::Update>();
  return update != nullptr ? ir::view(x, update->axes, write.operand(1).shape()) : ir::gather(x, indices_of(write));
}

/// The write, made to `base` instead, and only where `mask` is `wanted`.
Value masked(const Value& write, const Value& base, const Value& mask, bool wanted) {
  const ir::Combine how = scatter_for(write).combine;
  const DType dtype = write.dtype();
  Value harmless = part_of(base, write);
  if (how == ir::Combine::Add) harmless = ir::like(harmless, -0.0);
  if (how == ir::Combine::Max) harmless = ir::full(harmless.shape(), ir::identity_of(ir::Monoid::Max, {&dtype, 1})[0]);
  Values operands = write.node().operands;
  operands[0] = base;
  operands[1] = ir::select(part_of(mask, write), wanted ? operands[1] : harmless, wanted ? harmless : operands[1]);
  return Value(ir::make_node(write.node().op, operands, write.node().types));
}

/// where(c, write(x), x) writes to x the old or the new values. If a loop does the writing, it is skipped instead.
Value choose_patches(const Value& select) {
  const Value& condition = select.operand(0);
  if (const std::optional<Fork> fork = find_fork({select.operand(1), select.operand(2)})) {
    Value result = fork->base;
    for (const std::size_t side : {0, 1}) {
      const Values& writes = fork->writes[side];
      for (auto write = writes.rbegin(); write != writes.rend(); ++write)
        result = masked(*write, result, condition, side == 0);
    }
    return result;
  }
  const auto follows_loops = [](const Value& value) {
    return is_write(value) || (value.as<op::Loop>() != nullptr && !earlier_versions(value).empty());
  };
  const bool is_uniform = condition.as<op::View>() != nullptr && condition.operand(0).rank() == 0;
  if (!is_uniform || !find_fork({select.operand(1), select.operand(2)}, follows_loops)) return {};
  return ir::cond(condition.operand(0), {select.operand(1)}, {select.operand(2)})[0];
}

/// Each branch gets updates of its own. The originals stay only if others read them, as a test of a proposal does.
Values write_in_branches(const ir::Node& node, const ir::Node& original, const std::unordered_set<Value>& carried) {
  op::Cond cond = *node.as<op::Cond>();
  const op::Cond& before = *original.as<op::Cond>();
  for (std::size_t k = 0; k < node.types.size(); ++k) {
    const bool is_carried = carried.contains(before.if_true[k]) && carried.contains(before.if_false[k]);
    const std::optional<Fork> fork = is_carried ? find_fork({cond.if_true[k], cond.if_false[k]}) : std::nullopt;
    for (const std::size_t side : {0, 1}) {
      if (!fork || fork->writes[side].empty() || fork->writes[side].back().as<op::Update>() == nullptr) continue;
      const Value& first = fork->writes[side].back();
      const Value twin(ir::make_node(first.node().op, first.node().operands, first.node().types));
      Value& result = side == 0 ? cond.if_true[k] : cond.if_false[k];
      result = ir::substitute({&result, 1}, {{first, twin}})[0];
    }
  }
  if (cond == *node.as<op::Cond>()) return {};
  return ir::results_of(ir::make_node(std::move(cond), node.operands, node.types, node.name));
}

/// A scatter at a few indices as an update for each, which needs no ordering on a GPU and can be read by index.
Value as_updates(const Value& scatter) {
  const Values indices = indices_of(scatter);
  if (indices.empty()) return scatter;
  const Shape& listed = indices[0].shape();
  const std::int64_t count = ir::product(listed).constant().value_or(0);
  if (count == 0 || count > cost::largest_shared_tile) return scatter;
  const Value& patch = scatter.operand(1);
  const Shape row(patch.shape().begin() + std::ssize(listed), patch.shape().end());
  const auto part_at = [](const Index& leading, int rank) {
    std::vector<ir::AxisMap> axes;
    for (const Size& offset : leading) axes.push_back({.offset = offset});
    for (int axis = 0; axis < rank; ++axis) axes.push_back({.axis = axis});
    return axes;
  };
  const int rank = static_cast<int>(row.size());
  Value result = scatter.operand(0);
  for (std::int64_t k = 0; k < count; ++k) {
    const Index entry = unflatten(k, listed);
    Index place;
    for (const Value& index : indices) place.push_back(ir::as_size(ir::view(index, part_at(entry, 0), {})));
    result = ir::update(result, ir::view(patch, part_at(entry, rank), row), part_at(place, rank),
                        scatter.as<op::Scatter>()->combine);
  }
  return result;
}

/// The write at other places, which are a tensor of positions for each axis of `base`.
Value moved(const Value& write, const Value& base, const Values& places) {
  return as_updates(ir::scatter(base, write.operand(1), places, scatter_for(write)));
}

/// A write to the view `window` of `base`, made to the base itself.
Value write_through_view(const Value& write, const Value& base, const std::vector<ir::AxisMap>& window) {
  const Value& patch = write.operand(1);
  if (const auto* update = write.as<op::Update>()) {
    const std::vector<ir::AxisMap> axes = ir::compose(window, update->axes);
    const auto appears = [&](int axis) { return std::ranges::count(axes, axis, &ir::AxisMap::axis) > 0; };
    if (std::ranges::all_of(std::views::iota(0, patch.rank()), appears))
      return ir::update(base, patch, axes, update->combine);
  }
  return moved(write, base, apply_to_positions(window, places_written(write), patch.shape()));
}

Value write_through_reshape(const Value& write, const Value& base) {
  const Values written = places_written(write);
  Value flat = ir::zeros({i64, write.operand(1).shape()});
  for (int axis = 0; axis < write.rank(); ++axis) flat = flat * ir::from_size(write.shape()[axis]) + written[axis];
  Values places(base.rank());
  for (int axis = base.rank() - 1; axis > 0; --axis) {
    const Value length = ir::from_size(base.shape()[axis]);
    const Value outer = ir::apply(ir::Core::FloorDiv, {flat, length});
    places[axis] = flat - outer * length;
    flat = outer;
  }
  places[0] = flat;
  return moved(write, base, places);
}

/// Takes the writes off the value, which is left as what they were made to. Gives them from first to last.
Values peel_writes(Value& value) {
  Values writes;
  for (; is_write(value); value = Value(value.operand(0))) writes.push_back(value);
  std::ranges::reverse(writes);
  return writes;
}

/// `outer` puts a view of some tensor back, with parts of it written. Gives that tensor with those parts written.
Value write_behind_view(const Value& outer) {
  const auto* update = outer.as<op::Update>();
  if (update == nullptr && outer.as<op::View>() == nullptr) return {};
  Value taken = outer.operand(update != nullptr ? 1 : 0);
  const Values writes = peel_writes(taken);
  const auto* view = taken.as<op::View>();
  if (writes.empty() || view == nullptr || taken.operand(0).type() != outer.type()) return {};

  Value base = taken.operand(0);
  const bool puts_back =
      update != nullptr ? update->combine == ir::Combine::Set && outer.operand(0) == base && update->axes == view->axes
                        : ir::product(taken.shape()) == ir::product(base.shape()) &&
                              ir::view(taken, outer.as<op::View>()->axes, outer.shape()) == base;
  if (!puts_back) return {};
  for (const Value& write : writes) base = write_through_view(write, base, view->axes);
  return base;
}

/// A reshape, or a view from the first corner, as restates a length that a reshape has checked. None adds elements, so
/// a chain of them that ends in the shape it began with has kept every element in its place.
bool keeps_order(const Value& value) {
  const auto* view = value.as<op::View>();
  return value.as<op::Reshape>() != nullptr || (view != nullptr && view->axes == ir::identity_axes(value.rank()));
}

/// Likewise where `outer` undoes a reshape.
Value write_behind_reshape(const Value& outer) {
  Value base = outer;
  while (keeps_order(base)) base = Value(base.operand(0));
  if (base == outer) return {};
  const Values writes = peel_writes(base);
  if (writes.empty() || !keeps_order(base)) return {};
  while (keeps_order(base)) base = Value(base.operand(0));
  if (base.type() != outer.type()) return {};
  for (const Value& write : writes) base = write_through_reshape(write, base);
  return base;
}

/// A user's check of the value before or after a write guards no memory, and so can as well be made on the patch.
Value check_patch(const Value& value) {
  if (!is_write(value) && value.as<op::Require>() == nullptr) return {};
  const Value& write = is_write(value) ? value : value.operand(0);
  const Value& check = is_write(value) ? value.operand(0) : value;
  const auto* requirement = check.as<op::Require>();
  if (!is_write(write) || requirement == nullptr || requirement->failure.kind != ir::Failure::Kind::Assertion)
    return {};
  Values operands = write.node().operands;
  operands[0] = value.operand(0).operand(0);
  operands[1] = ir::require(operands[1], *requirement);
  return Value(ir::make_node(write.node().op, operands, write.node().types));
}

/// For each version of a state that inner loops go on from, and would overwrite, those loops.
using Heirs = std::unordered_multimap<Value, ir::Binder>;

Heirs find_heirs(const std::unordered_set<Value>& carried) {
  Heirs heirs;
  for (const Value& value : carried) {
    const auto* loop = value.as<op::Loop>();
    if (loop == nullptr || earlier_versions(value).empty()) continue;
    for (Value version = value.operand(value.index());; version = Value(version.operand(0))) {
      heirs.emplace(version, loop->binder());
      if (!is_write(version)) break;
    }
  }
  return heirs;
}

/// An inner loop that walks along one row of an old table reads a view of that row, which can then be set aside.
Value read_through_row(const Value& read, const ir::Node& original, const Heirs& heirs) {
  const auto [first, last] = heirs.equal_range(original.operands[0]);
  const Value& table = read.operand(0);
  std::vector<ir::AxisMap> to_row, in_row;
  Shape row;
  for (int axis = 0; axis < table.rank(); ++axis) {
    const ir::AxisMap& map = read.as<op::View>()->axes[axis];
    const auto moves = [&](const auto& heir) { return ir::varies_in(map.offset, heir.second); };
    if (map.axis == ir::AxisMap::fixed && std::none_of(first, last, moves)) {
      to_row.push_back(map);
      continue;
    }
    to_row.push_back({.axis = static_cast<int>(row.size())});
    in_row.push_back(map);
    row.push_back(table.shape()[axis]);
  }
  const auto is_inside = [&](const auto& heir) { return original.varies_in(heir.second); };
  if (std::ssize(row) == table.rank() || std::none_of(first, last, is_inside)) return {};
  // The builders would compose the two views again.
  const Value whole_row(ir::make_node(op::View{to_row}, {table}, {{table.dtype(), row}}));
  return Value(ir::make_node(op::View{in_row}, {whole_row}, read.node().types));
}

Value expose(const Value& value) {
  if (is_select(value)) return choose_patches(value);
  if (const Value checked = check_patch(value)) return expose(checked);
  if (value.as<op::Scatter>() != nullptr) return as_updates(value);
  if (const Value direct = write_behind_view(value)) return direct;
  const Value direct = write_behind_reshape(value);
  return direct ? direct : value;
}

}  // namespace

ir::Program expose_writes(const ir::Program& program) {
  const std::unordered_set<Value> carried = find_carried(program);
  std::unordered_set<const ir::Node*> nodes;
  for (const Value& value : carried) nodes.insert(&value.node());
  if (nodes.empty()) return program;
  const Heirs heirs = find_heirs(carried);
  return ir::rewrite(program, [&](const ir::NodePtr& node, const ir::Node& original) -> std::optional<Values> {
    if (node->as<op::View>() != nullptr && heirs.contains(original.operands[0])) {
      if (const Value read = read_through_row(Value(node), original, heirs)) return Values{read};
    }
    if (!nodes.contains(&original)) return std::nullopt;
    if (node->as<op::Cond>() != nullptr) {
      Values results = write_in_branches(*node, original, carried);
      return results.empty() ? std::nullopt : std::optional(std::move(results));
    }
    const Value exposed = node->types.size() == 1 ? expose(Value(node)) : Value();
    return exposed && exposed != Value(node) ? std::optional(Values{exposed}) : std::nullopt;
  });
}

}  // namespace abreast::codegen
