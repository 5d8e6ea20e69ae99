#include "frontend/grad/reverse.h"

#include <algorithm>
#include <utility>

#include "frontend/grad/activity.h"
#include "frontend/grad/rules.h"
#include "ir/origin.h"
#include "ir/rewrite.h"

namespace abreast::autodiff {
namespace {

/// `observe` sees each cotangent when it is complete.
template <class Observe>
void sweep_observing(const ir::Scope& scope, const Activity& activity, Cotangents& cotangents, const Observe& observe) {
  for (auto position = scope.nodes.rbegin(); position != scope.nodes.rend(); ++position) {
    const NodePtr& node = *position;
    const ir::OnBehalfOf origin(node);
    std::vector<Cotangent> results;
    for (const Value& result : ir::results_of(node)) observe(results.emplace_back(cotangents.take(result)));
    if (std::all_of(results.begin(), results.end(), std::mem_fn(&Cotangent::empty))) continue;
    if (node->as<op::Loop>() != nullptr) {
      pull_back_loop(node, scope.regions.at(node.get())[0], std::move(results), activity, cotangents);
    } else if (node->as<op::Cond>() != nullptr) {
      pull_back_cond(node, scope.regions.at(node.get()), results, activity, cotangents);
    } else if (node->as<op::StopGradient>() == nullptr) {
      pull_back(node, results, activity, cotangents);
    }
  }
}

/// The tensors of which each step of a loop reads its own part. To differentiate one within a branch of the step would
/// take a pass over all of it in every step.
std::unordered_map<const Node*, Values> sampled_by_steps(const Values& outputs) {
  std::unordered_map<const Node*, Values> sampled;
  for (const NodePtr& reader : ir::reachable(outputs)) {
    if (reader->as<op::View>() == nullptr && reader->as<op::Gather>() == nullptr) continue;
    for (Value read = reader->operands[0];; read = Value(read.operand(0))) {
      if (read.node().open_binders != reader->open_binders) sampled[&read.node()].push_back(read);
      if (read.as<op::View>() == nullptr && read.as<op::Require>() == nullptr) break;
    }
  }
  return sampled;
}

}  // namespace

void sweep(const ir::Scope& scope, const Activity& activity, Cotangents& cotangents) {
  sweep_observing(scope, activity, cotangents, [](const Cotangent&) {});
}

Values reverse_mode(const Values& outputs, const Values& variables, const Values& cotangents) {
  const std::unordered_set<Value> active = active_values(outputs, variables);
  const auto is_active = [&](const Value& value) { return active.contains(value); };

  // What only a branch passes a derivative to is differentiated in that branch, where its NaNs stay. What a loop's
  // step captures is differentiated once, outside. The variables are wanted at the top.
  Values roots = outputs;
  roots.insert(roots.end(), variables.begin(), variables.end());
  const std::unordered_map<const Node*, Values> sampled = sampled_by_steps(outputs);
  Values lifted;
  const auto leaves_branch = [&](const Node& node) {
    const auto found = sampled.find(&node);
    if (found != sampled.end()) lifted.insert(lifted.end(), found->second.begin(), found->second.end());
    return found != sampled.end();
  };
  const ir::Scope top =
      ir::arrange(roots, {.runs = [](const Size&) { return true; }, .leaves_branch = leaves_branch, .only = is_active});
  // Outside its branch, a value keeps its NaNs to itself as a side of a `where` does.
  const std::unordered_set<Value> masked = masked_values(outputs, active, std::move(lifted));
  const Activity activity{is_active, [&](const Value& value) { return masked.contains(value); }};

  Cotangents pending;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (activity.is_active(outputs[k])) pending[outputs[k]].add(cotangents[k]);
  }
  ir::Substitution totals;
  for (const Value& variable : variables) totals.try_emplace(variable);
  const auto record = [&](const Cotangent& cotangent) {
    if (const auto total = totals.find(cotangent.target); total != totals.end()) total->second = cotangent.total();
  };
  sweep_observing(top, activity, pending, record);
  for (const Cotangent& of_leaf : pending.take_all()) record(of_leaf);

  Values results;
  for (const Value& variable : variables) results.push_back(or_zeros(totals[variable], variable.type()));
  return results;
}

}  // namespace abreast::autodiff
