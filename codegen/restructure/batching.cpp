// Ops on whole tensors take leading batch axes, so each becomes the same op on its stacked operands, and so do those
// that treat all steps alike. The others need no rule: a map of them is itself computed by index.
#include "codegen/restructure/batching.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "codegen/lower/fallbacks.h"
#include "codegen/lower/inner_reads.h"
#include "codegen/plan/routing.h"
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
  MapBatcher(const ir::Node& map, Depth depth, SizeFacts& facts)
      : trips_(as_map(map)->trips), map_(*as_map(map)), name_(map.name), depth_(depth), facts_(facts) {}

  /// `whole_ops` are some of the body's nodes, in order.
  Values run(const ir::Scope& body, std::span<const ir::NodePtr> whole_ops) {
    for (const ir::NodePtr& node : body.nodes) {
      if (!whole_ops.empty() && whole_ops.front() == node) {
        whole_ops = whole_ops.subspan(1);
        const Values results = batch(node);
        for (const Value& result : ir::results_of(node)) stacks_[result] = results[result.index()];
      } else if (const std::optional<Value> stacked = batch_by_index(*node)) {
        stacks_[Value(node)] = *stacked;
      }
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
      if (const auto known = stacks_.find(value); known != stacks_.end()) {
        stacked.push_back(known->second);
        continue;
      }
      if (!value.node().varies_in(map_.binder())) {
        stacked.push_back(ir::repeated(value, 0, trips_));
        continue;
      }
      op::Loop loop = ir::begin_loop(trips_, {});
      const Size step(ir::symbol_of(loop.index));
      loop.outputs = at_step({value}, step);
      loop.parallel = true;
      const std::optional<Value> view = as_view(loop.outputs[0], loop);
      stacked.push_back(view ? *view : ir::loop(loop, {})[0]);
    }
    return stacked;
  }

  /// The same window into each step's tensor, if it does not move from step to step.
  std::optional<std::vector<ir::AxisMap>> in_every_step(const std::vector<ir::AxisMap>& window) const {
    std::vector<ir::AxisMap> axes = {{.axis = 0}};
    for (ir::AxisMap axis : window) {
      if (ir::varies_in(axis.offset, map_.binder())) return std::nullopt;
      if (axis.axis != ir::AxisMap::fixed) ++axis.axis;
      axes.push_back(axis);
    }
    return axes;
  }

  std::optional<Value> batch_by_index(const ir::Node& node) const {
    const Shape& shape = node.types[0].shape;
    const auto varies = [&](const Value& operand) { return ir::varies_in(operand.shape(), map_.binder()); };
    if (ir::varies_in(shape, map_.binder()) || std::ranges::any_of(node.operands, varies)) return std::nullopt;
    if (const auto* view = node.as<op::View>(); view != nullptr && stacks_.contains(node.operands[0])) {
      if (const auto axes = in_every_step(view->axes))
        return ir::view(stacks_.at(node.operands[0]), *axes, with_leading(trips_, shape));
    }
    if (const auto* update = node.as<op::Update>()) {
      if (const auto axes = in_every_step(update->axes)) {
        const Values operands = stack(node.operands);
        return ir::update(operands[0], operands[1], *axes, update->combine);
      }
    }
    if (const auto* concat = node.as<op::Concat>()) return ir::concat(stack(node.operands), concat->axis + 1);
    if (node.as<op::Reshape>() != nullptr) return ir::reshape(stack(node.operands)[0], with_leading(trips_, shape));
    // An integer may be a size, which only its own step can give.
    const bool may_be_size = shape.empty() && !ir::is_float(node.types[0].dtype);
    return node.as<op::Scalar>() == nullptr || may_be_size ? std::nullopt : std::optional(batch_scalar(node));
  }

  Value batch_scalar(const ir::Node& node) const {
    // Without its axes of extent 1, the op has the shape of the product that it reads, and can be computed with that.
    const Shape whole = with_leading(trips_, node.types[0].shape);
    std::vector<ir::AxisMap> squeezing(whole.size());
    std::vector<int> placement;
    Shape squeezed;
    for (int axis = 0; axis < std::ssize(whole); ++axis) {
      if (axis > 0 && whole[axis] == Size(1)) continue;
      squeezing[axis].axis = static_cast<int>(squeezed.size());
      squeezed.push_back(whole[axis]);
      placement.push_back(axis);
    }
    Values operands = stack(node.operands);
    for (Value& operand : operands) operand = ir::view(operand, squeezing, squeezed);
    return ir::broadcast(Value(ir::make_node(node.op, operands, {{node.types[0].dtype, squeezed}})), whole, placement);
  }

  /// A library multiplies a batch of matrices as they lie, so there only vectors are joined.
  std::optional<Value> join_products(const ir::Node& node) const {
    const std::optional<std::size_t> shared = shared_factor(node, map_);
    if (!shared) return std::nullopt;
    const auto as_if_right = [&](const Value& x) { return *shared == 1 ? x : ir::transposed(x); };
    const Value matrix = as_if_right(node.operands[*shared]);
    const Size rows = node.types[0].shape[1 - *shared];
    if (rows != Size(1) && depth_ == Depth::Outermost) return std::nullopt;
    const Value own = as_if_right(stack({node.operands[1 - *shared]})[0]);
    if (rows == Size(1)) return as_if_right(ir::repeated(ir::matmul(ir::pick(own, 1, 0), matrix), 1, 1));
    const Value product = ir::matmul(ir::reshape(own, {trips_ * rows, matrix.shape()[0]}), matrix);
    return as_if_right(ir::reshape(product, {trips_, rows, matrix.shape()[1]}));
  }

  Values inner_map(const Size& trips, const std::function<Values(const Size&)>& step,
                   op::Loop::Role role = op::Loop::Role::Plain) const {
    const Values results = ir::map(trips, step, {}, role);
    return depth_ == Depth::All ? batched(results[0].node_ptr(), depth_, facts_) : results;
  }

  Values batch(const ir::NodePtr& whole_op) const {
    const ir::Node& node = *whole_op;
    const auto alone = [&](const Size& step) { return at_step(ir::results_of(whole_op), step); };
    if (is_loop_of_chunks(node) || diverges(node, map_))
      return ir::map(trips_, alone, node.name, op::Loop::Role::Chunks);
    if (const auto* loop = node.as<op::Loop>()) {
      if (loop->parallel) return flatten_maps(*loop);
      if (depth_ != Depth::Loops) return interchange(node, *loop);
      return ir::map(trips_, alone, name_);
    }
    if (!takes_whole_tensors(node)) return stack(ir::results_of(whole_op));
    if (const std::optional<Value> joined = join_products(node)) return {*joined};
    const Values operands = stack(node.operands);
    if (node.as<op::Scatter>() == nullptr)
      return ir::results_of(ir::make_node(node.op, operands, ir::result_types(node.op, operands)));
    return {write_in_batch(node, operands[0], std::span(operands).subspan(1))};
  }

  Values flatten_maps(const op::Loop& inner) const {
    const auto step = [&](const Size& both) {
      const Size outer = ir::floor_div(both, inner.trips);
      return at_step(inner.outputs, outer, {{inner.index, ir::from_size(both - outer * inner.trips)}});
    };
    Values flat = inner_map(trips_ * inner.trips, step, inner.role);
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
    const Values stepped = inner_map(trips_, [&](const Size& step) {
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
  const std::string& name_;
  Depth depth_;
  SizeFacts& facts_;
  ir::Substitution stacks_;
};

}  // namespace

bool diverges(const ir::Node& node, const op::Loop& map) {
  const auto* loop = node.as<op::Loop>();
  return node.as<op::Cond>() != nullptr ||
         (loop != nullptr && (loop->until || ir::varies_in(loop->trips, map.binder())));
}

std::optional<std::vector<ir::NodePtr>> nodes_to_batch(StoragePlanner& storage, const ir::Scope& body,
                                                       const op::Loop& map) {
  const ir::Binder binder = map.binder();
  // Each chunk of a long loop reads a row of these, and must not compute them whole.
  std::unordered_set<const ir::Node*> read_by_chunks;
  for (const auto& [node, regions] : body.regions) {
    if (as_map(*node) == nullptr || as_map(*node)->role != op::Loop::Role::Chunks) continue;
    for (const Value& value : regions[0].captures) {
      if (value.rank() > 0 && !viewed(value).node().operands.empty()) read_by_chunks.insert(&viewed(value).node());
    }
  }
  std::vector<ir::NodePtr> nodes;
  for (const ir::NodePtr& node : body.nodes) {
    const auto* loop = node->as<op::Loop>();
    const bool is_whole_op = loop != nullptr
                                 ? !storage.of(body.regions.at(node.get())[0]).stored.empty() || !loop->parallel
                                 : !storage.is_elementwise(body, *node);
    if (!is_whole_op && !read_by_chunks.contains(node.get())) continue;
    const auto is_fixed = [&](const Shape& shape) { return !ir::varies_in(shape, binder); };
    if (!std::ranges::all_of(node->types, is_fixed, &ir::Type::shape) ||
        !std::ranges::all_of(node->operands, is_fixed, &Value::shape)) {
      return std::nullopt;
    }
    nodes.push_back(node);
  }
  return nodes;
}

std::optional<std::size_t> shared_factor(const ir::Node& node, const op::Loop& map) {
  if (node.as<op::MatMul>() == nullptr || node.types[0].shape.size() != 2) return std::nullopt;
  const auto is_state = [](const ir::NodePtr& source) {
    return source->as<op::Param>() != nullptr && source->as<op::Param>()->position > 0;
  };
  // The loops within the map began after it did. Their states differ from step to step.
  const auto is_within = [&](const ir::Node& source) {
    return !source.open_binders.empty() && source.open_binders.back() >= map.binder();
  };
  const auto is_shared = [&](const Value& factor) {
    return !factor.node().varies_in(map.binder()) &&
           std::ranges::none_of(ir::reachable({&factor, 1}, is_within), is_state);
  };
  for (const std::size_t position : {0, 1}) {
    const Value& factor = node.operands[position];
    const bool is_matrix = factor.shape()[0] != Size(1) && factor.shape()[1] != Size(1);
    if (is_matrix && is_shared(factor) && !is_shared(node.operands[1 - position])) return position;
  }
  return std::nullopt;
}

bool shares_large_matrix(const ir::Scope& scope, const ir::Node& node, const op::Loop& map, SizeFacts& facts) {
  bool shares = false;
  for_each_inner_node(scope, node, [&](const ir::Scope& /*region*/, const ir::Node& inner) {
    const std::optional<std::size_t> shared = shares ? std::nullopt : shared_factor(inner, map);
    if (shared && ir::is_float(inner.types[0].dtype))
      shares = facts.magnitude(ir::product(inner.operands[*shared].shape())) > cost::small_matrix;
  });
  return shares;
}

Values batched(const ir::NodePtr& map, Depth depth, SizeFacts& facts) {
  const op::Loop& loop = *as_map(*map);
  const ir::Scope around =
      ir::arrange(ir::results_of(map), {.runs = [&](const Size& trips) { return trips == loop.trips; }});
  const ir::Scope& body = around.regions.at(map.get())[0];
  StoragePlanner storage;
  const auto whole_ops = nodes_to_batch(storage, body, loop);
  return whole_ops ? MapBatcher(*map, depth, facts).run(body, *whole_ops) : ir::results_of(map);
}

Values some_steps(const op::Loop& map, const Size& first, std::int64_t count) {
  const bool are_whole = ir::mod(map.trips, count) == Size(0);
  return ir::map(count, [&](const Size& step) {
    const Size position = are_whole ? first + step : ir::min(first + step, map.trips - 1);
    return ir::substitute(map.outputs, {{map.index, ir::from_size(position)}});
  });
}

Value joined_steps(const Value& stacks, const Size& trips) {
  const Shape& shape = stacks.shape();
  return ir::slice(ir::reshape(stacks, with_leading(shape[0] * shape[1], {shape.begin() + 2, shape.end()})), 0, 0,
                   trips);
}

}  // namespace abreast::codegen
