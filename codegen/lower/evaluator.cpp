// Runs a scope's nodes in order, storing those that the storage plan names.
#include "codegen/lower/evaluator.h"

#include <algorithm>
#include <utility>

#include "codegen/lower/linalg.h"
#include "codegen/lower/prefix.h"
#include "codegen/lower/room.h"
#include "codegen/lower/sorting_network.h"
#include "cost/model.h"
#include "cost/sorts.h"

namespace abreast::codegen {

namespace op = ir::op;
using ir::Value;

namespace {

/// Its entries take too few loads for computing them in blocks to save any.
bool is_short_product(const ir::Node& node) {
  return node.as<op::MatMul>() != nullptr &&
         node.operands[0].shape().back().constant().value_or(INT64_MAX) <= cost::short_axis;
}

}  // namespace

Memory unpermute(const Memory& memory, const Permuted& permuted) {
  return memory.view(permuted.inverse, static_cast<int>(permuted.inverse.size()));
}

Evaluator::Evaluator(Group& group, StoragePlanner& storage, Surroundings& surroundings)
    : group_(group), b_(group.builder()), storage_(storage), surroundings_(surroundings) {
  frame_ = &new_frame();
}

std::size_t Evaluator::IndexHash::operator()(const Index& index) const {
  std::size_t hash = 0;
  for (const Size& position : index) hash = (hash * 1000003) + position.hash();
  return hash;
}

Evaluator::Frame& Evaluator::new_frame() {
  return frames_.emplace_back(Frame{.parent = frame_, .marker = b_.marker()});
}

void Evaluator::within(Frame& frame, const Builder::Action& action) {
  Frame* const outer = std::exchange(frame_, &frame);
  action();
  frame_ = outer;
}

const Evaluator::Held* Evaluator::find(const Value& value) const {
  for (const Frame* frame = frame_; frame != nullptr; frame = frame->parent) {
    if (const auto found = frame->held.find(value); found != frame->held.end()) return &found->second;
  }
  return nullptr;
}

const std::vector<ir::Scope>& Evaluator::regions_of(const ir::Node& node) {
  for (const Frame* frame = frame_; frame != nullptr; frame = frame->parent) {
    for (const ir::Scope* scope : frame->scopes) {
      if (const auto found = scope->regions.find(&node); found != scope->regions.end()) return found->second;
    }
  }
  return surroundings_.regions_of(node);
}

void Evaluator::hold(const Value& value, const Index& leading, Tile tile) {
  frame_->held[value] = {leading.size(), std::move(tile)};
}

Size Evaluator::lower_symbol(const ir::Symbol& symbol) {
  SizeFacts& facts = b_.facts();
  if (facts.on_host(symbol)) return Size(symbol);
  const Value value = ir::value_of(symbol);
  const Id id = element(value, {});
  const bool has_range_here = value.as<op::Param>() != nullptr || value.as<op::Index>() != nullptr;
  const std::optional<Size> bound =
      has_range_here || !facts.range_of(symbol) ? std::nullopt : facts.host_bound(Size(symbol));
  return bound ? b_.bounded_size(id, *bound) : b_.as_size(id);
}

Size Evaluator::size(const Size& graph_size) {
  if (b_.facts().on_host(graph_size)) return graph_size;
  // Lowering one symbol may lower other sizes, so none is recorded until all are known.
  std::vector<std::pair<std::uint64_t, Size>> lowered;
  for (const ir::Symbol& symbol : graph_size.symbols()) lowered.emplace_back(symbol.id, lower_symbol(symbol));
  for (const auto& [id, value] : lowered) {
    Size& before = symbols_.try_emplace(id, value).first->second;
    if (std::exchange(before, value) != value) size_rewriter_.reset();
  }
  if (!size_rewriter_) {
    size_rewriter_.emplace([this](const ir::Symbol& symbol) {
      return b_.facts().on_host(symbol) ? std::nullopt : std::optional(symbols_.at(symbol.id));
    });
  }
  return (*size_rewriter_)(graph_size);
}

Shape Evaluator::shape(const Shape& graph_shape) {
  Shape lowered;
  for (const Size& extent : graph_shape) lowered.push_back(size(extent));
  return lowered;
}

Shape Evaluator::part_shape(const Value& value, const Index& leading) {
  return shape({value.shape().begin() + std::ssize(leading), value.shape().end()});
}

Group::Element Evaluator::part(const Value& value, const Index& leading) {
  return [this, value, leading](const Index& index) { return element(value, join(leading, index)); };
}

void Evaluator::run_step(const std::vector<ir::NodePtr>& nodes, const Storage& storage, const Index& step,
                         const std::vector<Destination>& destinations, const Builder::Action& afterwards) {
  within(new_frame(), [&] {
    compute_into(nodes, storage, step, destinations);
    if (afterwards) afterwards();
  });
}

void Evaluator::compute_into(const std::vector<ir::NodePtr>& nodes, const Storage& storage, const Index& step,
                             const std::vector<Destination>& destinations) {
  homes_.clear();
  destination_filled_.assign(destinations.size(), false);
  for (std::size_t k = 0; k < destinations.size(); ++k) {
    homes_.try_emplace(destinations[k].value, Home{destinations[k].memory.at(step), k});
  }
  std::vector<Task> tasks;
  for (const ir::NodePtr& node : nodes) add_task({node, step, &storage}, tasks);
  run(std::move(tasks));
  for (std::size_t k = 0; k < destinations.size(); ++k) {
    if (destination_filled_[k]) continue;
    const Value& value = destinations[k].value;
    Tile tile = Tile::in_memory(destinations[k].memory.at(step), part_shape(value, step));
    group_.fill(tile, part(value, step), find(value) != nullptr ? 1 : storage_.cost_to_compute(value.node()));
  }
}

// A map at one of its steps is just that step's nodes. Listing them among the other tasks lets the reductions of
// sibling maps share a loop.
void Evaluator::add_task(const Task& task, std::vector<Task>& tasks) {
  const op::Loop* map = as_map(*task.node);
  const bool opens =
      map != nullptr && !task.leading.empty() && (task.leading.size() == 1 || has_stored_step(*task.node));
  if (opens) {
    note_loop(*task.node);
    hold(map->index, {}, {i64, {}, {b_.integer(task.leading[0])}});
    for (std::size_t k = 0; k < map->outputs.size(); ++k) {
      const auto home = homes_.find(Value(task.node, static_cast<int>(k)));
      const Permuted output =
          task.leading.size() == 1 ? as_permutation(map->outputs[k]) : Permuted{map->outputs[k], {}};
      if (home == homes_.end() || !output.source.node().varies_in(map->binder())) continue;
      const Memory& memory = home->second.memory;
      homes_.try_emplace(output.source,
                         Home{output.inverse.empty() ? memory : unpermute(memory, output), home->second.destination});
    }
    add_tasks(regions_of(*task.node)[0], {task.leading.begin() + 1, task.leading.end()}, tasks);
  }
  tasks.push_back(task);
}

bool Evaluator::has_stored_step(const ir::Node& map) {
  const auto& stored = storage_.of(regions_of(map)[0]).stored;
  return std::ranges::any_of(stored, [](const ir::Node* node) { return !node->types[0].shape.empty(); });
}

// Scalars are, so that no long chain of them recurses; and a few indices, so that their checks stay out of loops.
bool Evaluator::is_computed_at_once(const ir::Node& node) const {
  const Shape& shape = node.types[0].shape;
  return shape.empty() || (node.as<op::Index>() != nullptr && group_.fits_registers(shape, cost::cheap_step));
}

void Evaluator::add_tasks(const ir::Scope& scope, const Index& leading, std::vector<Task>& tasks) {
  frame_->scopes.push_back(&scope);
  const Storage& storage = storage_.of(scope);
  for (const ir::NodePtr& node : scope.nodes) {
    if (storage.stored.contains(node.get()) || is_computed_at_once(*node) || node->as<op::Require>() != nullptr) {
      const bool is_result = !leading.empty() && node.get() == &scope.results[0].node();
      add_task({node, is_result ? leading : Index{}, &storage}, tasks);
    }
  }
}

void Evaluator::run(const ir::Scope& scope) {
  std::vector<Task> tasks;
  add_tasks(scope, {}, tasks);
  run(std::move(tasks));
}

void Evaluator::run(std::vector<Task> tasks) {
  for (std::size_t k = 0; k < tasks.size(); ++k) {
    if (tasks[k].node == nullptr) continue;
    if (is_tiled_product(tasks[k])) {
      run_tiled_product(tasks, k);
    } else if (is_register_contraction(tasks[k])) {
      run_contractions(tasks, k);
    } else if (fills_memory(tasks[k])) {
      run_sweep(tasks, k);
    } else {
      run_task(tasks[k]);
    }
  }
}

void Evaluator::run_task(const Task& task) {
  const ir::Node& node = *task.node;
  if (const auto* requirement = node.as<op::Require>()) check(*requirement);

  if (node.as<op::Reduce>() != nullptr || node.as<op::MatMul>() != nullptr) {
    run_large_contraction(task);
  } else if (node.as<op::Prefix>() != nullptr) {
    run_prefix(task);
  } else if (node.as<op::Argsort>() != nullptr) {
    run_argsort(task);
  } else if (node.as<op::Linalg>() != nullptr) {
    run_linalg(task);
  } else if (node.as<op::Scatter>() != nullptr) {
    run_scatter(task);
  } else if (node.as<op::Update>() != nullptr && task.storage->overwrites.contains(&node)) {
    run_update(task);
  } else if (node.as<op::Cond>() != nullptr) {
    run_cond(task);
  } else if (as_map(node) != nullptr) {
    run_map(task);
  } else if (node.as<op::Loop>() != nullptr) {
    run_loop(task);
  } else if (task.storage->stored.contains(&node) || is_computed_at_once(node)) {
    run_elementwise(task);
  }
}

void Evaluator::check(const op::Require& requirement) {
  const Size left = size(requirement.left);
  const Size right = size(requirement.right);
  const bool wants_equal = requirement.relation == op::Require::Relation::Equal;
  b_.rarely(wants_equal ? b_.negate(b_.is_equal(left, right)) : b_.is_less(right, left), [&] {
    std::vector<Id> details;
    details.reserve(requirement.details.size());
    for (const Size& detail : requirement.details) details.push_back(b_.integer(size(detail)));
    b_.fail(surroundings_.failure_number(requirement.failure), details);
    b_.exit();
  });
}

bool Evaluator::stays_lazy(const Task& task, double cost) {
  const Value first(task.node);
  const Shape shape = part_shape(first, task.leading);
  if (group_.fits_registers(shape, cost)) return false;
  for (const Value& result : ir::results_of(task.node)) {
    const auto is_bounded = [&](const Size& extent) { return b_.facts().host_bound(extent).has_value(); };
    if (!std::ranges::all_of(part_shape(result, task.leading), is_bounded)) return true;
    if (homes_.contains(result)) return false;
  }
  if (group_.holds_factors()) return false;
  const bool is_constant = constant_shape(shape).has_value();
  if (task.storage->read_once.contains(task.node.get()))
    return !is_constant || !cost::worth_a_tile(ir::product(shape).offset()) || is_short_product(*task.node);
  const Size bytes = ir::product(shape) * ir::byte_width(first.dtype()) * (b_.threads() / group_.lanes());
  const bool fits_on_chip = bytes.constant().value_or(INT64_MAX) <= cost::shared_budget(b_.target());
  return !fits_on_chip && !task.storage->kept.contains(task.node.get()) &&
         cost::recomputes_long_rows(b_.target(), cost);
}

Tile Evaluator::allocate_in_memory(const Value& value, const Index& leading) {
  const Shape shape = part_shape(value, leading);
  const auto home = homes_.find(value);
  if (home == homes_.end()) return group_.in_memory(value.dtype(), shape);
  destination_filled_[home->second.destination] = true;
  return Tile::in_memory(home->second.memory, shape);
}

Tile Evaluator::allocate(const Value& value, const Index& leading, double cost) {
  const Shape shape = part_shape(value, leading);
  return group_.fits_registers(shape, cost) ? group_.in_registers(value.dtype(), shape)
                                            : allocate_in_memory(value, leading);
}

Tile Evaluator::copy_of(const Value& value) {
  Tile tile = group_.allocate(value.dtype(), shape(value.shape()));
  group_.fill(tile, part(value, {}), cost(value));
  return tile;
}

void Evaluator::run_elementwise(const Task& task) {
  const Value value(task.node);
  const double cost = storage_.cost_to_compute(*task.node);
  if (stays_lazy(task, cost)) return;
  // The next joins of a chain read it at places that only the kernel knows, and each would have to try every register.
  const bool is_link = value.as<op::Concat>() != nullptr && task.storage->kept.contains(task.node.get()) &&
                       ir::product(part_shape(value, task.leading)).offset() > cost::largest_walked_tile;
  Tile tile = is_link ? allocate_in_memory(value, task.leading) : allocate(value, task.leading, cost);
  group_.fill(tile, part(value, task.leading), cost);
  hold(value, task.leading, tile);
}

void Evaluator::run_prefix(const Task& task) {
  const ir::Values results = ir::results_of(task.node);
  const Combiner combiner = Combiner::of(*task.node);
  Shape rows = part_shape(results[0], task.leading);
  const bool is_small = group_.fits_registers(rows);
  const Size extent = rows.back();
  rows.pop_back();
  std::map<std::size_t, Tile> tiles;
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (task.storage->used.contains(results[k])) tiles[k] = allocate(results[k], task.leading, 1);
  }

  const auto scan_row = [&](const Index& row) {
    PrefixScan scan = scan_of(*this, *task.node, join(task.leading, row), 0, extent);
    scan.emit = [&](const Size& position, const Tuple& tuple) {
      for (auto& [k, tile] : tiles) group_.set(tile, join(row, {&position, 1}), tuple[k]);
    };
    if (is_small) {
      Group::unroll({extent}, [&](const Index& at) {
        scan.start = at[0] == Size(0) ? scan.term(0) : combiner.append(b_, scan.start, scan.term(at[0]));
        scan.emit(at[0], scan.start);
      });
    } else {
      checked_prefix_scan(group_, scan);
    }
  };
  if (is_small) {
    Group::unroll(rows, scan_row);
  } else {
    group_.barrier();
    for_each_row(rows, extent, scan_row);
    group_.barrier();
  }
  for (const auto& [k, tile] : tiles) hold(results[k], task.leading, tile);
}

void Evaluator::for_each_row(const Shape& rows, const Size& length, const Group::Visit& visit) {
  SizeFacts& facts = b_.facts();
  if (rows.empty()) {
    visit({});
  } else if (cost::lanes_share_each_row(facts.magnitude(ir::product(rows)), facts.magnitude(length), group_.lanes())) {
    b_.loop(ir::product(rows), [&](const Size& row) { visit(unflatten(row, rows)); });
  } else {
    group_.for_each(rows, visit, cost::never_unrolled);
  }
}

void Evaluator::run_argsort(const Task& task) {
  const Value order(task.node);
  const Value& keys = order.operand(0);
  const Shape shape = part_shape(order, task.leading);
  const Shape rows(shape.begin(), shape.end() - 1);
  const std::int64_t room = room_for(b_.facts(), shape.back());
  const bool is_short = room <= cost::longest_register_sort;
  Tile tile;
  if (is_short && group_.fits_registers(shape, cost::sorted_key + cost(keys))) {
    tile = group_.in_registers(i64, shape);
  } else {
    tile = homes_.contains(order) ? allocate_in_memory(order, task.leading)
                                  : group_.in_memory(i64, join(rows, Index{room}));
    tile.shape = shape;
  }

  const auto sort_row = [&](const Index& at) {
    const auto key = [&](const Size& position) { return element(keys, join(join(task.leading, at), {&position, 1})); };
    const auto emit = [&](const Size& place, Id position) { group_.set(tile, join(at, {&place, 1}), position); };
    const RowToSort row{keys.dtype(), shape.back(), room, key, cost(keys), emit};
    if (!is_short) return sort_in_memory(group_, row);
    if (!tile.memory) return sort_in_registers(b_, row);
    group_.on_first_lane([&] { sort_in_registers(b_, row); });
  };
  if (tile.memory) {
    group_.barrier();
    for_each_row(rows, is_short ? Size(1) : shape.back(), sort_row);
    group_.barrier();
  } else {
    Group::unroll(rows, sort_row);
  }
  hold(order, task.leading, tile);
}

void Evaluator::run_linalg(const Task& task) {
  const ir::Node& node = *task.node;
  ir::Values results = ir::results_of(task.node);
  while (results.size() > 1 && !task.storage->used.contains(results.back())) results.pop_back();
  std::vector<bool> wanted;
  for (const Value& result : results) wanted.push_back(task.storage->used.contains(result));
  Shape batch = part_shape(node.operands[0], task.leading);
  batch.resize(batch.size() - 2);

  const auto factor = [&](const Index& item) {
    std::vector<MatrixSource> sources;
    sources.reserve(node.operands.size());
    for (const Value& operand : node.operands) {
      sources.push_back({operand.dtype(), part_shape(operand, item), part(operand, item), cost(operand)});
    }
    return lower_linalg(group_, *node.as<op::Linalg>(), sources, wanted);
  };
  if (batch.empty()) {
    const std::vector<Tile> tiles = factor(task.leading);
    for (std::size_t k = 0; k < results.size(); ++k) hold(results[k], task.leading, tiles[k]);
    return;
  }

  std::vector<Tile> batched;
  for (const Value& result : results)
    batched.push_back(wanted[result.index()] ? allocate_in_memory(result, task.leading) : Tile());
  group_.barrier();
  const auto factor_item = [&](const Index& item) {
    const std::vector<Tile> tiles = factor(join(task.leading, item));
    for (std::size_t k = 0; k < results.size(); ++k) {
      if (!wanted[k]) continue;
      Tile target = batched[k].at(item);
      group_.fill(target, [&](const Index& index) { return group_.get(tiles[k], index); });
    }
  };
  group_.for_each(batch, factor_item, cost::never_unrolled);
  group_.barrier();
  for (std::size_t k = 0; k < results.size(); ++k) hold(results[k], task.leading, batched[k]);
}

PrefixScan scan_of(Evaluator& evaluator, const ir::Node& prefix, const Index& row, const Size& first,
                   const Size& count) {
  const Combiner combiner = Combiner::of(prefix);
  const auto term = [&evaluator, &prefix, combiner, row, first](const Size& position) {
    Index index = row;
    index.push_back(first + position);
    Tuple tuple;
    for (const Value& operand : prefix.operands) tuple.push_back(evaluator.element(operand, index));
    return combiner.term(evaluator.group().builder(), tuple);
  };
  PrefixScan scan{count, combiner, combiner.identity(evaluator.group().builder()), term};
  for (const Value& operand : prefix.operands) scan.cost += evaluator.cost(operand);
  return scan;
}

}  // namespace abreast::codegen
