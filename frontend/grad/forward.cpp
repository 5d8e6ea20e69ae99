// Forward mode. The graph does not say where nodes are evaluated, so one pass in the order of ids serves every region:
// a tangent that only a branch needs ends up in that branch. A loop is copied with a state for each state's tangent.
// Within such a copy the copies of inner loops serve for their originals too, or a nest would grow with each level.
#include "frontend/grad/forward.h"

#include <algorithm>

#include "frontend/grad/activity.h"
#include "frontend/grad/rules.h"
#include "ir/origin.h"
#include "ir/rewrite.h"
#include "passes/loops/step.h"

namespace abreast::autodiff {
namespace {

/// The stack of the steps that ran, in the type of a stack for all steps. The others are never read or stored.
Value with_zero_rows(const Value& stack, const Size& rows) {
  Type type = stack.type();
  type.shape[0] = rows;
  return ir::update(ir::zeros(type), stack, ir::identity_axes(stack.rank()), Combine::Set);
}

class ForwardMode {
 public:
  ForwardMode(const Values& outputs, const Values& variables, const Values& seeds)
      : active_(active_values(outputs, variables)) {
    for (std::size_t k = 0; k < variables.size(); ++k) add(variables[k], seeds[k]);
    const std::vector<NodePtr> nodes = ir::reachable(outputs);
    for (const NodePtr& node : nodes) {
      if (const auto* loop = node->as<op::Loop>()) begin(*loop);
    }
    for (const NodePtr& node : nodes) {
      const Values results = ir::results_of(node);
      if (std::none_of(results.begin(), results.end(), [&](const Value& x) { return is_wanted(x); })) continue;
      const ir::OnBehalfOf origin(node);
      const Values changes = through(node);
      for (std::size_t k = 0; k < changes.size(); ++k) add(results[k], changes[k]);
    }
  }

  Value dense_tangent(const Value& x) const { return or_zeros(tangent(x), x.type()); }

 private:
  bool is_wanted(const Value& x) const { return active_.contains(x) && ir::is_float(x.dtype()); }

  Value tangent(const Value& x) const {
    const auto found = tangents_.find(x);
    return found == tangents_.end() ? Value() : found->second;
  }

  void add(const Value& x, const Value& change) {
    if (change && is_wanted(x)) tangents_[x] = plus(tangent(x), change);
  }

  /// Until the loop is copied, the tangents of its states are further Params of the same loop.
  void begin(op::Loop loop) {
    for (const Value& state : Values(loop.states)) {
      if (is_wanted(state)) tangents_[state] = add_state(loop, state.type(), derived_name("tangent", state));
    }
  }

  Values through(const NodePtr& node) {
    if (node->as<op::Loop>() != nullptr) return through_loop(node);
    if (node->as<op::Cond>() != nullptr) return through_cond(node);
    if (node->as<op::StopGradient>() != nullptr) return {};
    Values changes;
    for (const Value& x : node->operands) {
      if (active_.contains(x) && !is_wanted(x)) throw NoDerivative(*node);
      changes.push_back(tangent(x));
    }
    const bool moves = std::any_of(changes.begin(), changes.end(), [](const Value& x) { return bool(x); });
    return moves ? push_forward(node, changes) : Values();
  }

  /// Spreads `changes`, which has an entry for each wanted result, over all the node's results.
  Values by_result(const NodePtr& node, Values::const_iterator changes) const {
    Values all;
    for (const Value& result : ir::results_of(node)) all.push_back(is_wanted(result) ? *changes++ : Value());
    return all;
  }

  Values through_cond(const NodePtr& node) const {
    const op::Cond& cond = *node->as<op::Cond>();
    op::Cond changes;
    for (const Value& result : ir::results_of(node)) {
      if (!is_wanted(result)) continue;
      changes.if_true.push_back(dense_tangent(cond.if_true[result.index()]));
      changes.if_false.push_back(dense_tangent(cond.if_false[result.index()]));
    }
    const Values chosen = ir::cond(node->operands[0], changes.if_true, changes.if_false);
    return by_result(node, chosen.begin());
  }

  /// The values of a step, with no inner loop that its joint copy can stand for. One in a branch stays, since a branch
  /// and its tangent are apart, and would each run the copy.
  Values with_joint_loops(Values step, const op::Loop& loop) const {
    const std::unordered_set<const Node*> sure = passes::surely_evaluated(step, loop);
    // The latest first, since its copy may use the results of the others.
    for (auto inner = joint_results_.rbegin(); inner != joint_results_.rend(); ++inner) {
      if (sure.contains(&inner->begin()->first.node())) step = ir::substitute(step, *inner);
    }
    return step;
  }

  Values through_loop(const NodePtr& node) {
    const op::Loop& loop = *node->as<op::Loop>();
    const Value counts = ir::less_equal(ir::from_size(first_differentiated_step(node)), loop.index);
    const auto after_step = [&](const Value& x) {
      return loop.truncate_gradient == 0 ? dense_tangent(x) : ir::select(counts, dense_tangent(x), ir::zeros(x.type()));
    };
    op::Loop joint = ir::begin_loop(steps_run(node), {});
    joint.parallel = loop.parallel;
    joint.checkpoint = loop.checkpoint;
    ir::Substitution params{{loop.index, joint.index}};
    for (const Value& state : loop.states) params[state] = add_state(joint, state.type(), state.node().name);
    Values initial = node->operands;
    Values step = loop.next;
    std::vector<std::size_t> sources;  // for each wanted result, its place in `step`, and so in the new results
    for (const Value& result : ir::results_of(node)) {
      const auto k = static_cast<std::size_t>(result.index());
      const bool is_state = k < loop.states.size();
      if (is_wanted(result)) sources.push_back(step.size());
      if (is_state && is_wanted(loop.states[k])) {
        params[tangent(loop.states[k])] = add_state(joint, result.type(), derived_name("tangent", loop.states[k]));
        initial.push_back(dense_tangent(node->operands[k]));
        step.push_back(after_step(loop.next[k]));
      } else if (is_wanted(result)) {
        step.push_back(after_step(loop.outputs[k - loop.states.size()]));
      }
    }
    const bool replaces_original = !loop.until && loop.truncate_gradient == 0 && !node->open_binders.empty();
    if (replaces_original) step.insert(step.end(), loop.outputs.begin(), loop.outputs.end());
    step = ir::substitute(with_joint_loops(std::move(step), loop), params);
    joint.next.assign(step.begin(), step.begin() + std::ssize(initial));
    joint.outputs.assign(step.begin() + std::ssize(initial), step.end());
    const Values results = ir::loop(joint, initial, node->name.empty() ? "" : "tangent of " + node->name);
    if (replaces_original) {
      ir::Substitution& same = joint_results_.emplace_back();
      for (const Value& result : ir::results_of(node)) {
        const auto k = static_cast<std::size_t>(result.index());
        if (is_wanted(result))
          same[result] = results[k < loop.states.size() ? k : results.size() - node->types.size() + k];
      }
    }
    Values changes;
    for (const std::size_t source : sources) {
      const bool stops_short = loop.until && source >= initial.size();
      changes.push_back(stops_short ? with_zero_rows(results[source], loop.trips) : results[source]);
    }
    return by_result(node, changes.begin());
  }

  std::unordered_set<Value> active_;
  ir::Substitution tangents_;
  /// For each inner loop in turn, its results as its joint copy gives them.
  std::vector<ir::Substitution> joint_results_;
};

}  // namespace

Values forward_mode(const Values& outputs, const Values& variables, const Values& tangents) {
  const ForwardMode mode(outputs, variables, tangents);
  Values results;
  for (const Value& output : outputs) results.push_back(mode.dense_tangent(output));
  return results;
}

}  // namespace abreast::autodiff
