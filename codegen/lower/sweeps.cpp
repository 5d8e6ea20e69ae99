// Stored elementwise values of one shape share a loop, and so do the sums over them. What they have in common is then
// computed once, and a value that only they read is never stored.
#include <algorithm>
#include <utility>

#include "codegen/lower/evaluator.h"
#include "cost/model.h"

namespace abreast::codegen {

namespace op = ir::op;
using ir::Value;

namespace {

bool is_scalar_op(const ir::Node& node) { return node.as<op::Scalar>() != nullptr; }

/// The values that something other than the members reads.
std::unordered_set<const ir::Node*> read_by_others(const ir::Scope& scope, const Storage& storage,
                                                   const std::unordered_set<const ir::Node*>& members) {
  std::unordered_set<const ir::Node*> read;
  for (const Value& result : scope.results) read.insert(&result.node());
  for (auto node = scope.nodes.rbegin(); node != scope.nodes.rend(); ++node) {
    if (members.contains(node->get()) || !(read.contains(node->get()) || storage.stored.contains(node->get())))
      continue;
    for (const Value& input : ir::inputs_in(scope, **node)) read.insert(&input.node());
  }
  return read;
}

}  // namespace

bool Evaluator::fills_memory(const Task& task) {
  if (!is_scalar_op(*task.node) || !task.leading.empty() || !task.storage->stored.contains(task.node.get()))
    return false;
  const double cost = storage_.cost_to_compute(*task.node);
  return !group_.fits_registers(shape(task.node->types[0].shape), cost) && !stays_lazy(task, cost);
}

Evaluator::Sweep Evaluator::gather_sweep(std::vector<Task>& tasks, std::size_t first) {
  const Shape extents = tasks[first].node->types[0].shape;
  const Storage& storage = *tasks[first].storage;
  const bool takes_sums = extents.size() == 1 && extents[0].constant().value_or(INT64_MAX) > cost::register_tile;
  Sweep sweep;
  // A member is known only at the loop's own position, which scalar ops alone keep to.
  std::unordered_map<const ir::Node*, bool> ready, in_place;
  const std::function<bool(const Value&)> is_at_hand = [&](const Value& value) {
    if (const auto found = in_place.find(&value.node()); found != in_place.end()) return found->second;
    const bool answer = is_ready(value, ready) ||
                        (is_scalar_op(value.node()) && std::ranges::all_of(value.node().operands, is_at_hand));
    return in_place[&value.node()] = answer;
  };

  std::size_t searched = 0;
  for (Task& task : std::span(tasks).subspan(first)) {
    if (searched == cost::sibling_search) break;
    if (task.node == nullptr) continue;
    const ir::Node& node = *task.node;
    const bool is_stored = task.storage->stored.contains(&node);
    const bool is_own = task.storage == &storage && task.leading.empty();
    const bool is_number = node.types[0].shape.empty();
    if (is_own && is_number && (is_scalar_op(node) || is_view(node)) && is_ready(Value(task.node), ready)) {
      run_task(std::exchange(task, {}));
      continue;
    }
    if (!is_stored && node.as<op::Require>() == nullptr) continue;
    ++searched;
    const bool is_sum = takes_sums && is_number && node.as<op::Reduce>() != nullptr &&
                        node.operands[0].shape() == extents && std::ssize(sweep.sums) < cost::most_accumulators;
    const bool has_shape = is_sum || (is_scalar_op(node) && node.types[0].shape == extents);
    const bool joins = is_own && has_shape && std::ranges::all_of(ir::strict_inputs(node), is_at_hand);
    if (joins && !is_sum && !fills_memory(task)) continue;
    ready[&node] = false;
    in_place[&node] = joins && !is_sum;
    if (joins) (is_sum ? sweep.sums : sweep.values).push_back(std::exchange(task, {}));
  }
  return sweep;
}

void Evaluator::run_sweep(std::vector<Task>& tasks, std::size_t first) {
  const auto is_own = [&](const ir::Scope* scope) { return &storage_.of(*scope) == tasks[first].storage; };
  const auto found = std::ranges::find_if(frame_->scopes, is_own);
  if (found == frame_->scopes.end() || group_.holds_factors()) return run_task(tasks[first]);
  const ir::Scope& scope = **found;
  const auto [values, sums] = gather_sweep(tasks, first);
  if (values.size() == 1 && sums.empty()) return run_elementwise(values[0]);

  std::unordered_set<const ir::Node*> members;
  double cost = 0;
  for (const Task& task : values) {
    members.insert(task.node.get());
    cost += storage_.cost_to_compute(*task.node);
  }
  std::vector<Entry> entries;
  for (const Task& task : sums) {
    members.insert(task.node.get());
    entries.push_back({task.node.get(), {}});
  }
  const std::unordered_set<const ir::Node*> wanted = read_by_others(scope, *values[0].storage, members);
  std::vector<std::pair<Value, Tile>> tiles;
  for (const Task& task : values) {
    if (wanted.contains(task.node.get()))
      tiles.emplace_back(Value(task.node), allocate_in_memory(Value(task.node), {}));
  }
  // With no store between them, neighbouring elements share their loads.
  const auto store = [&](std::span<const Index> run) {
    std::vector<Id> elements;
    for (const auto& [value, tile] : tiles) {
      for (const Index& index : run) elements.push_back(element(value, index));
    }
    for (auto next = elements.begin(); auto& [value, tile] : tiles) {
      for (const Index& index : run) group_.set(tile, index, *next++);
    }
  };

  group_.barrier();
  if (sums.empty()) {
    group_.for_each_run(shape(values[0].node->types[0].shape), store, cost);
  } else {
    Fold reductions = fold_of(entries);
    reductions.cost += cost;
    reductions.beside = [&](std::span<const Size> positions) {
      std::vector<Index> run;
      for (const Size& position : positions) run.push_back({position});
      store(run);
    };
    const std::vector<Tuple> totals = fold(group_, reductions);
    for (std::size_t k = 0; k < sums.size(); ++k) {
      for (const Value& result : ir::results_of(sums[k].node))
        hold(result, {}, {result.dtype(), {}, {totals[k][result.index()]}});
    }
  }
  group_.barrier();
  for (const auto& [value, tile] : tiles) hold(value, {}, tile);
}

}  // namespace abreast::codegen
