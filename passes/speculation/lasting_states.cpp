#include "passes/speculation/lasting_states.h"

#include <algorithm>
#include <set>
#include <utility>

#include "cost/model.h"
#include "passes/loops/accumulation.h"
#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

/// A buffer that is written and read may well forget.
std::optional<Accumulation> lasting(const op::Loop& loop, const Dependences& dependences, const Carried& carried) {
  std::optional<Accumulation> accumulation = find_accumulation(loop, dependences, carried);
  return accumulation && accumulation->write && carried.is_read ? std::nullopt : accumulation;
}

/// The other states that this one depends on, in any number of steps.
std::set<int> states_behind(const op::Loop& loop, int state) {
  std::set<int> found;
  std::unordered_set<const Node*> seen;
  const auto is_new = [&](const Node& node) { return node.varies_in(loop.binder()) && !seen.contains(&node); };
  for (Values pending = {loop.next[state]}; !pending.empty();) {
    for (const NodePtr& node : ir::reachable(std::exchange(pending, {}), is_new)) {
      seen.insert(node.get());
      const auto* param = node->as<op::Param>();
      if (!param || param->binder != loop.binder() || param->position == 0) continue;
      found.insert(param->position - 1);
      pending.push_back(loop.next[param->position - 1]);
    }
  }
  found.erase(state);
  return found;
}

/// The results of a loop that may need cutting again.
Values build_and_cut(const LoopSketch& sketch, ir::Assumptions& sizes) {
  if (sketch.states.empty() && sketch.outputs.empty()) return {};
  const Values results = sketch.build();
  return cut_at_accumulations(results[0].node(), sizes).value_or(results);
}

/// The patches become outputs, and are put in place afterwards.
Values fill_afterwards(const Node& node, int state, const Accumulation& accumulation, ir::Assumptions& sizes) {
  const op::Loop& loop = *node.as<op::Loop>();
  Stacker stack(loop.trips);
  const Value total = accumulation.total(node.operands[state], loop, stack);
  LoopSketch sketch(node);
  sketch.states.erase(sketch.states.begin() + state);
  sketch.outputs.insert(sketch.outputs.end(), stack.wanted().begin(), stack.wanted().end());
  Values results = build_and_cut(sketch, sizes);
  const auto patches = results.end() - std::ssize(stack.wanted());
  const Value filled = stack.resolve({total}, {patches, results.end()})[0];
  results.erase(patches, results.end());
  results.insert(results.begin() + state, filled);
  return results;
}

/// A first loop runs the `early` states, and a second reads their histories.
Values cut_after(const Node& node, const std::set<int>& early, ir::Assumptions& sizes) {
  const LoopSketch whole(node);
  LoopSketch first = whole, second = whole;
  first.states = second.states = {};
  first.outputs = {};
  for (int k = 0; k < std::ssize(whole.states); ++k) {
    (early.contains(k) ? first : second).states.push_back(whole.states[k]);
    if (early.contains(k)) first.outputs.push_back(whole.states[k].param);
  }
  const Values of_first = build_and_cut(first, sizes);
  for (std::size_t k = 0; k < early.size(); ++k)
    second.definitions.emplace_back(first.outputs[k], ir::pick(of_first[early.size() + k], 0, step_index(whole.model)));
  Values results = build_and_cut(second, sizes);
  for (auto result = of_first.begin(); const int k : early) results.insert(results.begin() + k, *result++);
  return results;
}

}  // namespace

bool has_recurrence(const op::Loop& loop) {
  const Dependences dependences(loop);
  return std::ranges::any_of(dependences.carried(), [&](const Carried& carried) {
    return carried.is_cycle && !lasting(loop, dependences, carried);
  });
}

std::optional<Values> cut_at_accumulations(const Node& node, ir::Assumptions& sizes) {
  const op::Loop& loop = *node.as<op::Loop>();
  if (!has_recurrence(loop)) return std::nullopt;
  const Dependences dependences(loop);
  std::set<int> accumulations;
  for (const Carried& carried : dependences.carried()) {
    const std::optional<Accumulation> accumulation = lasting(loop, dependences, carried);
    if (!accumulation) continue;
    const int state = carried.states[0];
    accumulations.insert(state);
    if (carried.is_read) {
      const std::set<int> behind = states_behind(loop, state);
      if (!std::ranges::includes(accumulations, behind)) return cut_after(node, behind, sizes);
    } else if (accumulation->write || (accumulation->is_sparse(loop) &&
                                       !sizes.at_most(ir::product(loop.states[state].shape()), cost::register_tile))) {
      return fill_afterwards(node, state, *accumulation, sizes);
    }
  }
  return std::nullopt;
}

NodePtr with_accumulations_ahead(const NodePtr& node) {
  const op::Loop& loop = *node->as<op::Loop>();
  const Dependences dependences(loop);
  LoopSketch sketch(*node);
  std::set<int> known;
  for (const Carried& carried : dependences.carried()) {
    const std::optional<Accumulation> accumulation = lasting(loop, dependences, carried);
    if (accumulation && accumulation->write) return nullptr;
    if (!accumulation || !carried.is_read) continue;
    const int k = carried.states[0];
    const bool is_small = ir::product(loop.states[k].shape()).constant().value_or(INT64_MAX) <= cost::unrolled_extent;
    if (!is_small || !std::ranges::includes(known, states_behind(loop, k))) return nullptr;
    known.insert(k);

    Stacker stack(loop.trips);
    const Value running = accumulation->running(node->operands[k], loop, stack);
    const Value rows = stack.resolve({running}, sketch.stacked(stack.wanted()))[0];
    const Size index = step_index(loop);
    const Value before = ir::pick(rows, 0, ir::max(index - 1, 0));
    sketch.definitions.emplace_back(loop.states[k],
                                    ir::select(ir::equal(loop.index, ir::from_size(0)), node->operands[k], before));
    // Its place goes to a state that holds the final value throughout.
    sketch.add_state(ir::pick(rows, 0, loop.trips - 1), {});
    sketch.states[k] = sketch.states.back();
    sketch.states.pop_back();
  }
  return known.empty() ? node : sketch.build()[0].node_ptr();
}

}  // namespace abreast::passes
