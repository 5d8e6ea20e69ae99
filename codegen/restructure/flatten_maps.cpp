// A map within a map's step has only that step's lanes. Cut out, it is one map over the steps of both, between a map
// for what it reads and a map for the rest.
#include <algorithm>

#include "codegen/kernel/memory.h"
#include "codegen/plan/alignment.h"
#include "codegen/restructure/passes.h"
#include "cost/model.h"
#include "ir/build.h"
#include "ir/rewrite.h"
#include "ir/variation.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;
using ir::Values;

/// An inner map, and the stored values of the outer step that it needs.
struct Cut {
  ir::NodePtr inner;
  Values before;
};

bool has_fixed_shape(const Value& value, const op::Loop& outer) {
  return !ir::varies_in(value.shape(), outer.binder());
}

/// In the order of the step's nodes.
std::vector<Cut> possible_cuts(StoragePlanner& storage, const ir::Scope& body, const op::Loop& outer) {
  const auto is_fixed = [&](const Value& value) { return has_fixed_shape(value, outer); };
  std::vector<Cut> cuts;
  for (const ir::NodePtr& node : body.nodes) {
    if (as_map(*node) == nullptr || !node->varies_in(outer.binder())) continue;
    const Values results = ir::results_of(node);
    const std::vector<ir::NodePtr> needed =
        ir::reachable(results, [&](const ir::Node& x) { return x.varies_in(outer.binder()); });
    Cut cut{node, {}};
    for (const ir::NodePtr& earlier : needed) {
      if (earlier == node || !storage.of(body).stored.contains(earlier.get())) continue;
      std::ranges::copy_if(ir::results_of(earlier), std::back_inserter(cut.before),
                           [&](const Value& value) { return storage.of(body).used.contains(value); });
    }
    if (std::ranges::all_of(results, is_fixed) && std::ranges::all_of(cut.before, is_fixed))
      cuts.push_back(std::move(cut));
  }
  return cuts;
}

Values make_cut(const ir::Node& node, const Cut& cut) {
  const op::Loop& outer = *as_map(node);
  const op::Loop& inner = *as_map(*cut.inner);
  ir::Substitution stacks;
  const auto at_step = [&](const Values& values, const Size& step, ir::Substitution substitution = {}) {
    substitution[outer.index] = ir::from_size(step);
    for (const auto& [value, stack] : stacks) substitution[value] = ir::pick(stack, 0, step);
    return ir::substitute(values, substitution);
  };
  const auto of_all_steps = [&](const Values& values) {
    return ir::map(outer.trips, [&](const Size& step) { return at_step(values, step); }, node.name);
  };

  const Values before = cut.before.empty() ? Values() : of_all_steps(cut.before);
  for (std::size_t k = 0; k < before.size(); ++k) stacks[cut.before[k]] = before[k];
  const auto step_of_both = [&](const Size& both) {
    const Size step = ir::floor_div(both, inner.trips);
    return at_step(inner.outputs, step, {{inner.index, ir::from_size(both - step * inner.trips)}});
  };
  const Values flat = ir::map(outer.trips * inner.trips, step_of_both, cut.inner->name);
  for (const Value& result : ir::results_of(cut.inner))
    stacks[result] = ir::reshape(flat[result.index()], join({&outer.trips, 1}, result.shape()));
  return of_all_steps(outer.outputs);
}

bool pays(Routing& routing, const ir::Scope& body, const op::Loop& outer, const Cut& cut) {
  const ir::Node& inner = *cut.inner;
  if (!routing.facts().at_most(2, as_map(inner)->trips)) return false;
  double stored = 0;
  for (const Value& value : cut.before) stored += routing.elements(value.shape());
  for (const ir::Type& type : inner.types) stored += routing.elements(type.shape);
  return cost::is_worth_flattening(routing.target(), {.outer_steps = routing.facts().magnitude(outer.trips),
                                                      .inner_steps = routing.facts().magnitude(as_map(inner)->trips),
                                                      .work = routing.parallel_work(body, inner, /*is_in_map=*/true),
                                                      .stored_elements = stored,
                                                      .fits_a_lane = routing.storage().is_elementwise(body, inner)});
}

}  // namespace

std::optional<Rewrite> flatten_maps(Survey& survey, const ir::Scope& scope, const ir::Node& node) {
  const op::Loop* outer = as_map(node);
  Routing& routing = survey.routing();
  if (outer == nullptr || outer->role != op::Loop::Role::Plain) return std::nullopt;
  const ir::Scope& body = scope.regions.at(&node)[0];
  const std::vector<Cut> cuts = possible_cuts(routing.storage(), body, *outer);
  // A nest with nothing between its maps already has a step for each of the inner one's.
  if (cuts.empty() || (parallel_axes(routing, scope, node) > 1 && &body.results[0].node() == cuts[0].inner.get()))
    return std::nullopt;
  const auto chosen = std::ranges::find_if(cuts, [&](const Cut& cut) { return pays(routing, body, *outer, cut); });
  if (chosen == cuts.end() || !routing.facts().at_most(1, outer->trips)) return std::nullopt;

  return [which = static_cast<std::size_t>(chosen - cuts.begin())](const ir::NodePtr& rewritten) {
    const op::Loop& current = *as_map(*rewritten);
    const ir::Scope around =
        ir::arrange(ir::results_of(rewritten), {.runs = [&](const Size& trips) { return trips == current.trips; }});
    StoragePlanner storage;
    const std::vector<Cut> found = possible_cuts(storage, around.regions.at(rewritten.get())[0], current);
    return which < found.size() ? make_cut(*rewritten, found[which]) : ir::results_of(rewritten);
  };
}

}  // namespace abreast::codegen
