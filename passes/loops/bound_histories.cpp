// The loop with `until` stays as it is, so its own results do not rest on the count. Only the loops over the steps that
// it ran see the bound.
#include "passes/loops/bound_histories.h"

#include <algorithm>
#include <unordered_set>

#include "cost/model.h"
#include "ir/op_fields.h"
#include "ir/scope.h"
#include "passes/loops/remarks.h"
#include "passes/loops/sketch.h"
#include "passes/simplify/dead_code.h"

namespace abreast::passes {
namespace {

using Loops = std::unordered_set<const Node*>;

/// The run that counts is other code, which may round otherwise and so stop a little sooner.
Size with_headroom(const Size& steps) { return 2 * ir::max(steps, 0) + 16; }

/// Either may be empty.
Value greater(const Value& a, const Value& b) {
  if (a && b) return ir::apply(Core::Max, {a, b});
  return a ? a : b;
}

bool is_inner(const Node& node) { return !node.open_binders.empty(); }

/// Whether it is computed outside all loops, as a count of steps is.
bool is_count(const ir::Symbol& symbol) {
  const Value value = ir::value_of(symbol);
  return !is_inner(value.node()) && !ir::is_leaf(value.node());
}

/// The elements that `nodes` store for each step that a loop with `until` ran, but for those that a count bounds.
Size history_row(const NodePtr& stopping, const std::vector<NodePtr>& nodes) {
  const ir::Symbol steps = ir::symbol_of(ir::results_of(stopping).back());
  const auto is_unbounded = [&](const Size& extent) {
    if (!extent.depends_on(steps)) return false;
    const auto anything = [&](const ir::Symbol& symbol) {
      return symbol.id == steps.id ? std::optional(ir::Bounds{}) : std::nullopt;
    };
    const std::optional<Size> bound = ir::bounds(extent, anything).upper;
    return !bound || !std::ranges::any_of(bound->symbols(), is_count);
  };
  Size row = 0;
  for (const NodePtr& node : nodes) {
    // A history may have become a map or a prefix scan.
    if (!node->as<op::Loop>() && !node->as<op::Prefix>()) continue;
    for (const ir::Type& type : node->types) {
      Shape others = type.shape;
      if (std::erase_if(others, is_unbounded) > 0) {
        row = row + ir::product(others);
      }
    }
  }
  return row;
}

/// An outermost loop, and the loops within it whose histories have too much room.
class Nest {
 public:
  Nest(const NodePtr& outer, ir::Assumptions& sizes) : outer_(*outer), results_(ir::results_of(outer)), sizes_(sizes) {
    const std::vector<NodePtr> nodes = ir::reachable(results_, [&](const Node& node) { return contains(node); });
    for (const NodePtr& node : nodes) {
      if (has_large_history(node, nodes)) roomy_.insert(node.get());
    }
  }

  std::optional<Values> bounded(Context& context) const {
    if (roomy_.empty()) return std::nullopt;
    const ir::Scope scope = ir::arrange(results_, {.only = [&](const Value& x) { return contains(x.node()); }});
    // These wait until the histories that their counts need have been bounded.
    Loops countable = roomy_;
    std::erase_if(countable, [&](const Node* loop) {
      const Value steps = most_steps(scope, {loop});
      return !steps || counting_stores_histories(steps);
    });
    if (countable.empty()) return std::nullopt;
    const Value most = most_steps(scope, countable);

    const Size limit = with_headroom(ir::as_size(most));
    return ir::rewrite(results_, [&](const NodePtr& node, const Node& original) -> std::optional<Values> {
      if (!countable.contains(&original)) return std::nullopt;
      remark(context, *node, "it may stop early, so its steps are counted before their history is given room");
      Values results = ir::results_of(node);
      results.back() = ir::from_size(ir::min(Size(ir::symbol_of(results.back())), limit));
      return results;
    });
  }

 private:
  bool contains(const Node& node) const { return &node == &outer_ || is_inner(node); }

  /// A loop's own outputs have room for all of its steps, whatever is counted.
  bool has_large_history(const NodePtr& node, const std::vector<NodePtr>& nodes) const {
    const auto* loop = node->as<op::Loop>();
    if (!loop || !loop->until || !loop->outputs.empty() || !is_inner(*node)) return false;
    const Size row = history_row(node, nodes);
    return row != 0 && !sizes_.at_most(loop->trips, ir::floor_div(cost::large_inner_history, ir::max(row, 1)));
  }

  /// The most steps that any of the loops runs in this scope. Empty if it has none of them.
  Value most_steps(const ir::Scope& scope, const Loops& loops) const {
    Value most;
    for (const NodePtr& node : scope.nodes) {
      if (loops.contains(node.get())) most = greater(most, ir::results_of(node).back());
      const auto regions = scope.regions.find(node.get());
      if (regions == scope.regions.end()) continue;
      const Value first = most_steps(regions->second[0], loops);
      if (node->as<op::Loop>()) {
        if (first) most = greater(most, over_steps(*node, first));
      } else if (const Value second = most_steps(regions->second[1], loops); first || second) {
        const Value none = ir::from_size(0);
        most = greater(most, ir::cond(node->operands[0], {first ? first : none}, {second ? second : none})[0]);
      }
    }
    return most;
  }

  static Value over_steps(const Node& loop, const Value& steps) {
    LoopSketch sketch(loop);
    if (sketch.model.parallel) return ir::reduce_axes(Monoid::Max, sketch.stacked({steps})[0], {0});
    sketch.outputs.clear();
    const Value so_far = sketch.add_state(ir::from_size(0), "the most steps");
    sketch.states.back().next = greater(so_far, steps);
    return sketch.build()[sketch.states.size() - 1];
  }

  /// It does if a loop's number of steps depends on the history of an earlier one.
  bool counting_stores_histories(const Value& most) const {
    const Values needed = dead_code(Program{{}, {most}}).outputs;
    const std::vector<NodePtr> nodes = ir::reachable(needed, [&](const Node& node) { return node.id > outer_.id; });
    return std::ranges::any_of(nodes, [&](const NodePtr& node) { return has_large_history(node, nodes); });
  }

  const Node& outer_;
  Values results_;
  ir::Assumptions& sizes_;
  Loops roomy_;
};

}  // namespace

Program bound_histories(const Program& program, ir::Assumptions& sizes, Context& context) {
  constexpr int most_rounds = 4;
  Program current = program;
  for (int round = 0; round < most_rounds; ++round) {
    Program bounded = ir::rewrite(current, [&](const NodePtr& node, const Node& /*original*/) -> std::optional<Values> {
      if (!node->as<op::Loop>() || is_inner(*node)) return std::nullopt;
      return Nest(node, sizes).bounded(context);
    });
    if (bounded.outputs == current.outputs) break;
    current = std::move(bounded);
  }
  return current;
}

}  // namespace abreast::passes
