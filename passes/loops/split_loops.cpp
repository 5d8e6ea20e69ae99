#include "passes/loops/split_loops.h"

#include <algorithm>

#include "passes/loops/accumulation.h"
#include "passes/loops/cost.h"
#include "passes/loops/remarks.h"
#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

class Splitter {
 public:
  Splitter(const Node& loop, ir::Assumptions& sizes, Context& context)
      : node_(loop), loop_(*loop.as<op::Loop>()), sizes_(sizes), context_(context), dependences_(loop_) {}

  /// Whether anything here is heavy. It asks nothing about the sizes of a loop that has no compound op.
  bool has_heavy_work() {
    return std::any_of(dependences_.nodes().begin(), dependences_.nodes().end(),
                       [&](const NodePtr& node) { return is_heavy(*node); });
  }

  std::optional<Values> split() {
    LoopSketch early(node_);
    const bool has_before = batch_before(early);
    LoopSketch late = early;
    const std::vector<bool> is_late = divide(early, late);
    if (std::count(is_late.begin(), is_late.end(), true) == 0) {
      return has_before ? std::optional(early.build()) : std::nullopt;
    }
    remark(context_, node_, "heavy work that no later step needs is done for all steps together, after the loop");

    const Values handed = handed_over(late);
    early.outputs.insert(early.outputs.end(), handed.begin(), handed.end());
    const Values first = early.build();
    for (std::size_t k = 0; k < handed.size(); ++k) {
      late.definitions.emplace_back(handed[k], ir::pick(first[first.size() - handed.size() + k], 0, step_index(loop_)));
    }
    const Values second = late.build();
    Values results;
    std::size_t taken[2] = {};
    for (const bool from_late : is_late) results.push_back((from_late ? second : first)[taken[from_late]++]);
    return results;
  }

 private:
  bool is_heavy(const Node& node) {
    return is_compound(node) && sizes_.at_most(cost::heavy_work(context_.target), work(node));
  }

  bool can_stack(const Value& value) {
    return !varies(value.shape(), loop_) &&
           sizes_.at_most(ir::product(value.shape()) * loop_.trips, cost::largest_history(context_.target));
  }

  bool batch_before(LoopSketch& sketch) {
    const auto sure = surely_evaluated(ir::region_results(node_)[0], loop_);
    Values batched;
    for (const NodePtr& node : dependences_.nodes()) {
      if (!sure.contains(node.get()) || dependences_.reads_state(*node) || !is_heavy(*node)) continue;
      const Values results = ir::results_of(node);
      if (!std::all_of(results.begin(), results.end(), [&](const Value& x) { return can_stack(x); })) continue;
      batched.insert(batched.end(), results.begin(), results.end());
      batched_.insert(node.get());
      remark(
          context_, node_,
          std::string(ir::op_name(*node)) + " reads no state, so it is done for all steps together, before the loop");
    }
    if (batched.empty()) return false;
    // In the order of the rows that are read, so that a gradient shares this work with the forward loop.
    const bool is_reversed = reads_backwards(batched);
    const auto place = [&](const Size& step) { return is_reversed ? loop_.trips - 1 - step : step; };
    const Values stacks =
        ir::map(loop_.trips, [&](const Size& row) { return sketch.at_step(place(row), batched); }, sketch.name);
    for (std::size_t k = 0; k < stacks.size(); ++k)
      sketch.definitions.emplace_back(batched[k], ir::pick(stacks[k], 0, place(step_index(loop_))));
    return true;
  }

  bool reads_backwards(const Values& values) const {
    const auto moves_back = [&](const AxisMap& map) {
      const std::optional<Progression> position = progression(map.offset, loop_);
      return position && position->stride < 0;
    };
    const auto is_in_step = [&](const Node& node) { return node.varies_in(loop_.binder()); };
    return std::ranges::any_of(ir::reachable(values, is_in_step), [&](const NodePtr& node) {
      return node->as<op::View>() && std::ranges::any_of(node->as<op::View>()->axes, moves_back);
    });
  }

  /// Whether the first loop computes this anyway, in a form that is worth storing.
  bool is_handed_over(const Node& node) const {
    const auto is_fixed = [&](const ir::Type& type) { return !varies(type.shape, loop_); };
    if (const auto* param = node.as<op::Param>())
      return param->binder == loop_.binder() && param->position > 0 && !totals_.contains(&node);
    return recurrence_.contains(&node) && dependences_.reads_state(node) && !node.as<op::View>() &&
           std::all_of(node.types.begin(), node.types.end(), is_fixed);
  }

  /// The nodes that a second loop would evaluate for these values.
  std::vector<NodePtr> left_to_do(const Values& values) const {
    return ir::reachable(values, [&](const Node& node) {
      return node.varies_in(loop_.binder()) && !batched_.contains(&node) && !is_handed_over(node);
    });
  }

  Values handed_over(const LoopSketch& late) const {
    Values roots = late.outputs;
    for (const LoopSketch::State& state : late.states) roots.push_back(state.next);
    Values used = roots;
    for (const NodePtr& node : left_to_do(roots)) {
      for (Value& input : all_inputs(*node)) used.push_back(std::move(input));
    }
    std::unordered_set<Value> seen;
    std::erase_if(used, [&](const Value& value) {
      return !varies(value, loop_) || !is_handed_over(value.node()) || !seen.insert(value).second;
    });
    return used;
  }

  /// Leaves in `late` the totals and outputs that have heavy work of their own, and the rest in `early`. Tells for each
  /// result of the loop whether it is late.
  std::vector<bool> divide(LoopSketch& early, LoopSketch& late) {
    Values carried_on;
    for (const Carried& carried : dependences_.carried()) {
      const auto total = carried.is_read ? std::nullopt : find_accumulation(loop_, dependences_, carried);
      if (total && !total->is_sparse(loop_)) {
        totals_.insert(&loop_.states[carried.states[0]].node());
      } else {
        for (const int k : carried.states) carried_on.push_back(loop_.next[k]);
      }
    }
    recurrence_ = surely_evaluated(carried_on, loop_);

    std::unordered_set<const Node*> after_heavy;
    const auto follows_heavy = [&](const Value& value) { return after_heavy.contains(&value.node()); };
    const Values results = ir::region_results(node_)[0];
    for (const NodePtr& node : left_to_do(results)) {
      const Values inputs = all_inputs(*node);
      if (recurrence_.contains(node.get())) continue;
      if (is_heavy(*node) || std::any_of(inputs.begin(), inputs.end(), follows_heavy)) after_heavy.insert(node.get());
    }

    const LoopSketch all = early;
    early.states = late.states = {};
    early.outputs = late.outputs = {};
    std::vector<bool> is_late;
    for (const LoopSketch::State& state : all.states) {
      is_late.push_back(totals_.contains(&state.param.node()) && follows_heavy(state.next));
      (is_late.back() ? late : early).states.push_back(state);
    }
    for (const Value& output : all.outputs) {
      is_late.push_back(follows_heavy(output));
      (is_late.back() ? late : early).outputs.push_back(output);
    }
    const Values handed = handed_over(late);
    if (std::all_of(handed.begin(), handed.end(), [&](const Value& x) { return can_stack(x); })) return is_late;
    early = all;
    return {};
  }

  const Node& node_;
  const op::Loop& loop_;
  ir::Assumptions& sizes_;
  Context& context_;
  Dependences dependences_;
  std::unordered_set<const Node*> batched_;
  /// The Params of the accumulations that no step reads, and the nodes that the other states need.
  std::unordered_set<const Node*> totals_, recurrence_;
};

}  // namespace

Program split_loops(const Program& program, ir::Assumptions& sizes, Context& context) {
  const LoopNest nest(program);
  const std::int64_t fewest_steps = cost::steps_to_pay(context.target, cost::ParallelForm::Map);
  return ir::rewrite(program, [&](const NodePtr& node, const Node& original) -> std::optional<Values> {
    const auto* loop = node->as<op::Loop>();
    if (!loop || loop->states.empty() || loop->until || loop->role != op::Loop::Role::Plain) return std::nullopt;
    Splitter splitter(*node, sizes, context);
    if (!splitter.has_heavy_work() || !sizes.at_most(fewest_steps, loop->trips)) return std::nullopt;
    if (reaches(sizes, nest.around(*original.as<op::Loop>()).lanes, cost::lanes_to_fill(context.target)))
      return std::nullopt;
    return splitter.split();
  });
}

}  // namespace abreast::passes
