// Distribution of a map over its body. Ops on whole tensors take leading batch axes, so each becomes the same op on
// its stacked operands. Elementwise ops need no rule: a map of them is itself computed by index.
#include <algorithm>
#include <utility>

#include "codegen/lower/inner_reads.h"
#include "codegen/restructure/passes.h"
#include "codegen/restructure/writes.h"
#include "cost/model.h"
#include "ir/build.h"
#include "ir/rewrite.h"
#include "ir/variation.h"
#include "ir/verify.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;
using ir::Values;

Shape with_leading(const Size& extent, Shape shape) {
  shape.insert(shape.begin(), extent);
  return shape;
}

class MapBatcher {
 public:
  MapBatcher(const op::Loop& map, SizeFacts& facts) : trips_(map.trips), map_(map), facts_(facts) {}

  /// The nodes are those of the step to batch, in order.
  Values run(const std::vector<ir::NodePtr>& nodes) {
    for (const ir::NodePtr& node : nodes) {
      const Values batched = batch(*node);
      for (const Value& result : ir::results_of(node)) stacks_[result] = batched[result.index()];
    }
    return stack(map_.outputs);
  }

 private:
  Values at_step(const Values& values, const Size& step, ir::Substitution substitution = {}) const {
    substitution[map_.index] = ir::from_size(step);
    for (const auto& [value, stacked] : stacks_) substitution[value] = ir::pick(stacked, 0, step);
    return ir::substitute(values, substitution);
  }

  /// The stack as a view, which a library can read in place, if the step's value is a window that moves evenly.
  std::optional<Value> as_view(const Value& in_step, const op::Loop& loop) const {
    const bool is_view = in_step.as<op::View>() != nullptr;
    const Value& base = is_view ? in_step.operand(0) : in_step;
    if (base.node().varies_in(loop.binder())) return std::nullopt;
    std::vector<ir::AxisMap> axes = is_view ? in_step.as<op::View>()->axes : ir::identity_axes(base.rank());
    const Size index(ir::symbol_of(loop.index));
    for (ir::AxisMap& axis : axes) {
      if (axis.axis != ir::AxisMap::fixed) {
        ++axis.axis;
      } else if (!ir::varies_in(axis.offset - index, loop.binder())) {
        axis = {axis.offset - index, 0, 1};
      }
      if (ir::varies_in(axis.offset, loop.binder())) return std::nullopt;
    }
    return ir::view(base, axes, with_leading(trips_, in_step.shape()));
  }

  Values stack(const Values& values) const {
    Values stacked;
    for (const Value& value : values) {
      op::Loop loop = ir::begin_loop(trips_, {});
      const Size step(ir::symbol_of(loop.index));
      loop.outputs = at_step({value}, step);
      loop.parallel = true;
      const std::optional<Value> view = as_view(loop.outputs[0], loop);
      stacked.push_back(view ? *view : ir::loop(loop, {})[0]);
    }
    return stacked;
  }

  Values batch(const ir::Node& node) const {
    if (const auto* loop = node.as<op::Loop>()) return loop->parallel ? flatten_maps(*loop) : interchange(node, *loop);
    const Values operands = stack(node.operands);
    if (node.as<op::Scatter>() == nullptr)
      return ir::results_of(ir::make_node(node.op, operands, ir::result_types(node.op, operands)));
    return {write_in_batch(node, operands[0], std::span(operands).subspan(1))};
  }

  Values flatten_maps(const op::Loop& inner) const {
    Values flat = ir::map(trips_ * inner.trips, [&](const Size& both) {
      const Size outer = ir::floor_div(both, inner.trips);
      return at_step(inner.outputs, outer, {{inner.index, ir::from_size(both - outer * inner.trips)}});
    });
    for (std::size_t k = 0; k < flat.size(); ++k) {
      flat[k] = ir::reshape(flat[k], with_leading(trips_, with_leading(inner.trips, inner.outputs[k].shape())));
    }
    return flat;
  }

  /// The small writes that make a large state's next value of it, first to last. None if it is made in any other way.
  Values writes_to(const op::Loop& loop, std::size_t state) const {
    Values writes;
    Value value = loop.next[state];
    for (; is_write(value); value = Value(value.operand(0))) {
      const Shape& patch = value.operand(1).shape();
      if (ir::varies_in(patch, map_.binder()) || ir::varies_in(patch, loop.binder())) return {};
      if (ir::product(value.shape()).constant().value_or(INT64_MAX) <= cost::register_tile) return {};
      if (!is_small_part(value.operand(1), value, facts_)) return {};
      writes.insert(writes.begin(), value);
    }
    return value == loop.states[state] ? writes : Values();
  }

  /// A map of loops is a loop of maps. For a state that is only written to, the map yields patches and their places.
  Values interchange(const ir::Node& node, const op::Loop& inner) const {
    const Values initial = stack(node.operands);
    std::vector<ir::Type> types;
    std::vector<std::string> names;
    std::vector<Values> writes;
    Values yields;
    for (std::size_t k = 0; k < initial.size(); ++k) {
      types.push_back(initial[k].type());
      names.push_back(inner.states[k].node().name);
      if (writes.emplace_back(writes_to(inner, k)).empty()) yields.push_back(inner.next[k]);
      for (const Value& write : writes[k]) std::ranges::copy(arguments_of(write), std::back_inserter(yields));
    }
    yields.insert(yields.end(), inner.outputs.begin(), inner.outputs.end());

    op::Loop outer = ir::begin_loop(inner.trips, types, names);
    const Values stepped = ir::map(trips_, [&](const Size& step) {
      ir::Substitution params = {{inner.index, outer.index}};
      for (std::size_t k = 0; k < types.size(); ++k) params[inner.states[k]] = ir::pick(outer.states[k], 0, step);
      return at_step(yields, step, params);
    });
    auto yielded = stepped.begin();
    for (std::size_t k = 0; k < types.size(); ++k) {
      Value& next = outer.next.emplace_back(writes[k].empty() ? *yielded++ : outer.states[k]);
      for (const Value& write : writes[k]) {
        const auto first = std::exchange(yielded, yielded + std::ssize(arguments_of(write)));
        next = write_in_batch(write.node(), next, {first, yielded});
      }
    }
    outer.outputs.assign(yielded, stepped.end());
    Values results = ir::loop(outer, initial, node.name);
    for (std::size_t k = types.size(); k < results.size(); ++k) results[k] = ir::move_axis(results[k], 0, 1);
    return results;
  }

  Size trips_;
  const op::Loop& map_;
  SizeFacts& facts_;
  ir::Substitution stacks_;
};

/// The nodes of the map's step that are to be batched, if all can be.
std::optional<std::vector<ir::NodePtr>> nodes_to_batch(StoragePlanner& storage, const ir::Scope& body,
                                                       const op::Loop& map) {
  const ir::Binder binder = map.binder();
  std::vector<ir::NodePtr> nodes;
  for (const ir::NodePtr& node : body.nodes) {
    const auto* loop = node->as<op::Loop>();
    const bool is_whole_op = loop != nullptr
                                 ? !storage.of(body.regions.at(node.get())[0]).stored.empty() || !loop->parallel
                                 : !storage.is_elementwise(body, *node);
    if (!is_whole_op) continue;
    const auto is_fixed = [&](const Shape& shape) { return !ir::varies_in(shape, binder); };
    if (node->as<op::Cond>() != nullptr || (loop != nullptr && (loop->until || ir::varies_in(loop->trips, binder))) ||
        !std::ranges::all_of(node->types, is_fixed, &ir::Type::shape) ||
        !std::ranges::all_of(node->operands, is_fixed, &Value::shape)) {
      return std::nullopt;
    }
    nodes.push_back(node);
  }
  if (nodes.empty()) return std::nullopt;
  return nodes;
}

/// A loop over chunks of the map's steps. The last chunk repeats the last step as often as it must.
Values in_chunks(const op::Loop& map, std::int64_t chunk, const std::string& name) {
  op::Loop chunks = ir::begin_loop(ir::ceil_div(map.trips, chunk), {});
  const Size first = Size(ir::symbol_of(chunks.index)) * chunk;
  chunks.outputs = ir::map(chunk, [&](const Size& step) {
    return ir::substitute(map.outputs, {{map.index, ir::from_size(ir::min(first + step, map.trips - 1))}});
  });
  Values results = ir::loop(chunks, {}, name);
  for (std::size_t k = 0; k < results.size(); ++k) {
    results[k] =
        ir::slice(ir::reshape(results[k], with_leading(chunks.trips * chunk, map.outputs[k].shape())), 0, 0, map.trips);
  }
  return results;
}

}  // namespace

std::optional<Rewrite> distribute_maps(Survey& survey, const ir::Scope& scope, const ir::Node& node) {
  if (as_map(node) == nullptr || as_map(node)->role != op::Loop::Role::Plain) return std::nullopt;
  Routing& routing = survey.routing();
  const op::Loop& map = *as_map(node);
  const ir::Scope& body = scope.regions.at(&node)[0];
  if (!routing.wants_distribution(scope, node)) return std::nullopt;
  const auto nodes = nodes_to_batch(routing.storage(), body, map);
  // A loop that may be empty must not run what a step would have, since that may fail.
  if (!nodes || !routing.facts().at_most(1, map.trips)) return std::nullopt;

  double bytes_a_step = 1;
  for (const ir::NodePtr& inner : *nodes) {
    Values stacked = inner->operands;
    std::erase_if(stacked, [&](const Value& operand) { return !viewed(operand).node().varies_in(map.binder()); });
    for (const Value& result : ir::results_of(inner)) {
      if (std::ranges::find(map.outputs, result) == map.outputs.end()) stacked.push_back(result);
    }
    for (const Value& value : stacked) bytes_a_step += routing.elements(value.shape()) * ir::byte_width(value.dtype());
  }
  const std::int64_t chunk = cost::distributed_steps(bytes_a_step);
  const bool is_too_large = cost::distributes_in_chunks(routing.facts().magnitude(map.trips), chunk);

  return [=, &facts = routing.facts()](const ir::NodePtr& rewritten) {
    const op::Loop& current = *as_map(*rewritten);
    if (is_too_large) return in_chunks(current, chunk, rewritten->name);
    const ir::Scope around =
        ir::arrange(ir::results_of(rewritten), {.runs = [&](const Size& trips) { return trips == current.trips; }});
    StoragePlanner storage;
    const auto batched = nodes_to_batch(storage, around.regions.at(rewritten.get())[0], current);
    return MapBatcher(current, facts).run(batched.value_or(std::vector<ir::NodePtr>()));
  };
}

}  // namespace abreast::codegen
