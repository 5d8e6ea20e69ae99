#include "frontend/dividing/windows.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "ir/build.h"
#include "ir/op_fields.h"
#include "ir/variation.h"

namespace abreast::frontend {
namespace {

using ir::Size;
using ir::Value;

struct Reach {
  int axis;
  Value first, end;
};

class Finder {
 public:
  explicit Finder(const ir::op::Loop& loop)
      : binder_(loop.binder()),
        step_(ir::reachable(step_results(loop), [](const ir::Node& node) { return !node.open_binders.empty(); })) {
    for (const Value& state : loop.states) after_states_.insert(&state.node());
    for (const ir::NodePtr& node : step_) {
      ir::for_each_mention(*node, [&](const Value& value) {
        if (after_states_.contains(&value.node())) after_states_.insert(node.get());
      });
      if (const auto* inner = node->as<ir::op::Loop>()) inner_trips_.emplace(inner->index.id(), inner->trips);
      branches_ = branches_ || node->as<ir::op::Cond>() != nullptr;
    }
  }

  const std::vector<ir::NodePtr>& step() const { return step_; }

  std::optional<Reach> reach_of(const ir::Node& reader) const {
    if (const auto* view = reader.as<ir::op::View>()) return reach_of_view(*view, reader.types[0].shape);
    if (reader.as<ir::op::Gather>() == nullptr || !known_ahead(reader.operands[1])) return std::nullopt;
    const Value& indices = reader.operands[1];
    const auto extreme = [&](ir::Monoid monoid) {
      return indices.rank() == 0 ? indices : ir::reduce(monoid, {indices}, indices.rank())[0];
    };
    return Reach{0, extreme(ir::Monoid::Min), extreme(ir::Monoid::Max) + 1};
  }

 private:
  /// Whether the probe can compute it for each step. It must not raise an error that a branch would have avoided.
  bool known_ahead(const Value& value) const {
    const bool only_this_loop =
        std::ranges::all_of(value.node().open_binders, [&](ir::Binder b) { return b == binder_; });
    const bool is_leaf = value.node().operands.empty();
    return only_this_loop && !after_states_.contains(&value.node()) && (is_leaf || !branches_);
  }

  bool known_ahead(const std::optional<Size>& size) const {
    return size &&
           std::ranges::all_of(size->symbols(), [&](const ir::Symbol& s) { return known_ahead(ir::value_of(s)); });
  }

  ir::Bounds over_inner_loops(const Size& size) const {
    return ir::bounds(size, [&](const ir::Symbol& symbol) -> std::optional<ir::Bounds> {
      const auto trips = inner_trips_.find(symbol.id);
      return trips != inner_trips_.end() ? std::optional(ir::Bounds{0, trips->second - 1}) : std::nullopt;
    });
  }

  std::optional<Reach> reach_of_view(const ir::op::View& view, const ir::Shape& shape) const {
    const auto moves = [&](const ir::AxisMap& map) { return ir::varies_in(map.offset, binder_); };
    const auto map = std::ranges::find_if(view.axes, moves);
    if (map == view.axes.end()) return std::nullopt;
    const Size last = map->axis == ir::AxisMap::fixed ? map->offset : map->offset + map->step * (shape[map->axis] - 1);
    const std::optional<Size> lowest = over_inner_loops(map->step < 0 ? last : map->offset).lower;
    const std::optional<Size> highest = over_inner_loops(map->step < 0 ? map->offset : last).upper;
    if (!known_ahead(lowest) || !known_ahead(highest)) return std::nullopt;
    return Reach{static_cast<int>(map - view.axes.begin()), ir::from_size(*lowest), ir::from_size(*highest + 1)};
  }

  ir::Binder binder_;
  std::vector<ir::NodePtr> step_;
  std::unordered_map<std::uint64_t, Size> inner_trips_;
  std::unordered_set<const ir::Node*> after_states_;
  bool branches_ = false;
};

}  // namespace

ir::Values step_results(const ir::op::Loop& loop) {
  ir::Values results = loop.next;
  results.insert(results.end(), loop.outputs.begin(), loop.outputs.end());
  return results;
}

std::vector<Window> find_windows(const ir::op::Loop& loop, const std::function<bool(const Value&)>& wanted) {
  const Finder finder(loop);
  std::vector<Window> windows;
  for (const ir::NodePtr& node : finder.step()) {
    if (node->operands.empty()) continue;
    const Value& source = node->operands[0];
    if (!source.node().open_binders.empty() || !wanted(source)) continue;
    const std::optional<Reach> reach = finder.reach_of(*node);
    if (!reach) continue;
    const auto same = std::ranges::find_if(
        windows, [&](const Window& window) { return window.source == source && window.axis == reach->axis; });
    if (same == windows.end()) {
      windows.push_back({source, reach->axis, {node.get()}, reach->first, reach->end});
    } else {
      same->readers.push_back(node.get());
      same->first = ir::apply(ir::Core::Min, {same->first, reach->first});
      same->end = ir::apply(ir::Core::Max, {same->end, reach->end});
    }
  }
  return windows;
}

Value read_from_part(const ir::Node& reader, const Window& window, const Value& part, const Size& start) {
  if (const auto* view = reader.as<ir::op::View>()) {
    std::vector<ir::AxisMap> axes = view->axes;
    axes[window.axis].offset = axes[window.axis].offset - start;
    return ir::view(part, std::move(axes), reader.types[0].shape);
  }
  ir::Values indices(reader.operands.begin() + 1, reader.operands.end());
  indices[0] = indices[0] - ir::from_size(start);
  return ir::gather(part, indices);
}

}  // namespace abreast::frontend
