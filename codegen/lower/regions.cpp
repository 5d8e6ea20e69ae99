// Maps, sequential loops and branches inside a kernel.
#include <algorithm>

#include "codegen/lower/evaluator.h"
#include "codegen/lower/fallbacks.h"
#include "cost/model.h"
#include "ir/build.h"

namespace abreast::codegen {

namespace op = ir::op;
using ir::Value;

void Evaluator::note_loop(const ir::Node& node) {
  if (std::ranges::find(loops_, &node) == loops_.end()) loops_.push_back(&node);
}

Evaluator::Frame& Evaluator::map_step(const ir::Node& node, const Size& position) {
  Frame*& step = frame_->map_steps[&node][position];
  if (step == nullptr || !b_.visible(step->marker)) {
    note_loop(node);
    step = &new_frame();
    within(*step, [&] {
      hold(as_map(node)->index, {}, {i64, {}, {b_.integer(position)}});
      run(regions_of(node)[0]);
    });
  }
  return *step;
}

void Evaluator::run_map(const Task& task) {
  const op::Loop& map = *as_map(*task.node);
  const ir::Values results = ir::results_of(task.node);
  if (!task.leading.empty()) {
    // If the step was opened its nodes have run; if not, the map is read by index.
    if (find(map.index) == nullptr) return;
    for (const Value& result : results) frame_->held[result] = {.tile = {}, .step_output = map.outputs[result.index()]};
    return;
  }
  const double cost = storage_.cost_to_compute(*task.node);
  // Beside a tiled product, a lane for each step would leave most lanes idle.
  if (group_.holds_factors() && results.size() == 1 && cost <= cost::cheap_step && !has_stored_step(*task.node))
    return run_elementwise(task);
  if (stays_lazy(task, cost)) return;

  const auto fits = [&](const Value& result) { return group_.fits_registers(part_shape(result, {}), cost); };
  const bool is_small = std::ranges::all_of(results, fits) && map.trips.constant();
  std::vector<Tile> tiles;
  for (const Value& result : results)
    tiles.push_back(is_small ? allocate(result, {}, cost) : allocate_in_memory(result, {}));
  if (is_small) {
    for (const Value& result : results) group_.fill(tiles[result.index()], part(result, {}));
  } else {
    const auto store_step = [&](const Index& step) {
      within(map_step(*task.node, step[0]), [&] {
        for (std::size_t k = 0; k < tiles.size(); ++k) {
          Tile row = tiles[k].at(step);
          group_.fill(row, part(map.outputs[k], {}), this->cost(map.outputs[k]));
        }
      });
    };
    group_.barrier();
    group_.for_each({size(map.trips)}, store_step, cost);
    group_.barrier();
  }
  for (const Value& result : results) hold(result, {}, tiles[result.index()]);
}

// Only what a later step reads directly is fetched, so every address exists.
void Evaluator::prefetch_sequences(const ir::Node& node, int distance) {
  const op::Loop& loop = *node.as<op::Loop>();
  const ir::Symbol index = ir::symbol_of(loop.index);
  const auto later = [&](const ir::Symbol& symbol) {
    return symbol.id == index.id ? std::optional(ir::min(Size(symbol) + distance, loop.trips - 1)) : std::nullopt;
  };
  const std::int64_t most = group_.holds_factors() ? cost::neighbouring_elements * group_.lanes() : cost::register_tile;
  for (const ir::NodePtr& inner : regions_of(node)[0].nodes) {
    // A tile of steps whose last may be repeated reads its rows through a map.
    const op::Loop* rows = group_.holds_factors() ? as_map(*inner) : nullptr;
    const Value window = rows != nullptr ? rows->outputs[0] : Value(inner);
    const auto* view = window.as<op::View>();
    if (view == nullptr || (rows != nullptr && regions_of(*inner)[0].nodes.size() != 1)) continue;
    const Shape& extents = inner->types[0].shape;
    const std::int64_t count = ir::product(extents).constant().value_or(0);
    const auto moves = [&](const ir::AxisMap& map) { return map.offset.depends_on(index); };
    const std::optional<Memory> source = surroundings_.memory_of(window.operand(0));
    if (count < 1 || count > most || std::ranges::none_of(view->axes, moves) || !source) continue;
    std::vector<ir::AxisMap> axes = view->axes;
    for (ir::AxisMap& map : axes) map.offset = map.offset.substitute(later);
    const std::int64_t spacing = (count + group_.lanes() - 1) / group_.lanes();
    Index place = unflatten(b_.position(ir::min(group_.lane() * spacing, count - 1), count - 1), extents);
    within(new_frame(), [&] {
      if (rows != nullptr) {
        hold(rows->index, {}, {i64, {}, {b_.integer(place[0])}});
        place.erase(place.begin());
      }
      b_.prefetch(source->at(apply_axes(lower_axes(*this, axes), place)));
    });
  }
}

void Evaluator::run_loop_step(const ir::Node& node, const Size& counter, std::deque<Carried>& states,
                              std::vector<Tile>& stacks, int prefetch_distance) {
  const op::Loop& loop = *node.as<op::Loop>();
  within(new_frame(), [&] {
    hold(loop.index, {}, {i64, {}, {b_.integer(counter)}});
    for (std::size_t k = 0; k < states.size(); ++k) own(loop.states[k], states[k].current());
    run(regions_of(node)[0]);
    if (prefetch_distance > 0) prefetch_sequences(node, prefetch_distance);
    for (std::size_t k = 0; k < stacks.size(); ++k) {
      Tile row = stacks[k].at({counter});
      group_.fill(row, part(loop.outputs[k], {}), cost(loop.outputs[k]));
    }
    const std::optional<Id> ends = loop.until ? std::optional(element(loop.until, {})) : std::nullopt;
    advance(loop.next, states);
    if (ends) b_.break_if(*ends);
  });
}

// Loads cannot be moved out of a loop that may be empty, so small tensors that it reads whole are fetched before it.
// A larger one that is the step's own lies badly for the lanes, and crowds those of other steps out of the cache.
void Evaluator::fetch_captures(const ir::Scope& body) {
  std::unordered_set<Value> read_whole;
  for (const ir::NodePtr& node : body.nodes) {
    if (is_view(*node) || node->as<op::Gather>() != nullptr) continue;
    read_whole.insert(node->operands.begin(), node->operands.end());
  }
  for (const Value& value : body.captures) {
    if (find(value) != nullptr || !(value.rank() == 0 || read_whole.contains(value)) || b_.facts().host_value(value))
      continue;
    const Shape extents = shape(value.shape());
    if (group_.fits_registers(extents, cost(value))) {
      hold(value, {}, copy_of(value));
      continue;
    }
    const std::int64_t count = ir::product(extents).constant().value_or(0);
    const auto* view = value.as<op::View>();
    const bool is_own = view != nullptr && !value.node().open_binders.empty() && find(viewed(value)) == nullptr &&
                        !repeats_elements(*view, value.shape());
    if (!is_own || count == 0) continue;
    std::int64_t& most = group_.profile().reread_bytes;
    most = std::max(most, count * ir::byte_width(value.dtype()));
    if (!group_.layout().keeps_operands) continue;
    Tile tile = group_.in_memory(value.dtype(), extents, /*padded=*/true);
    group_.fill(tile, part(value, {}));
    hold(value, {}, tile);
  }
}

bool Evaluator::has_nothing_to_share(const ir::Scope& scope) {
  const auto is_small = [&](const Shape& graph_shape) {
    return constant_shape(graph_shape) && group_.fits_registers(graph_shape);
  };
  const auto is_unshared = [&](const ir::Node* node) {
    if (!std::ranges::all_of(node->types, is_small, &ir::Type::shape) ||
        !std::ranges::all_of(node->operands, is_small, &Value::shape))
      return false;
    const bool contracts = node->as<op::Reduce>() != nullptr || node->as<op::MatMul>() != nullptr;
    if (contracts) return ir::product(reduced_shape(*node)).offset() <= cost::unrolled_extent;
    return !scope.regions.contains(node) && node->as<op::Linalg>() == nullptr;
  };
  return std::ranges::all_of(scope.results, is_small, &Value::shape) &&
         std::ranges::all_of(storage_.of(scope).stored, is_unshared);
}

// Neighbouring steps in one body let their reads of a sequence become wide loads, issued before they are needed.
void Evaluator::run_all_steps(const ir::Node& node, const Size& trips, std::deque<Carried>& states,
                              std::vector<Tile>& stacks) {
  const ir::Scope& body = regions_of(node)[0];
  const bool streams =
      !stacks.empty() || std::ranges::any_of(body.captures, [](const Value& x) { return x.rank() > 0; });
  const bool is_simple = streams && std::ranges::none_of(states, &Carried::in_memory) &&
                         (group_.lanes() == 1 || has_nothing_to_share(body));
  const int run = is_simple ? cost::steps_at_once(b_.target(), b_.facts().magnitude(trips), storage_.cost_of(body)) : 1;
  if (run == 1) {
    const int ahead = cost::prefetch_distance(b_.target(), b_.facts().magnitude(trips));
    b_.loop(trips, [&](const Size& counter) { run_loop_step(node, counter, states, stacks, ahead); });
    return;
  }
  const Size runs = ir::floor_div(trips, run);
  const auto take_run = [&](const Size& counter) {
    for (int k = 0; k < run; ++k) run_loop_step(node, counter * run + k, states, stacks);
  };
  const auto take_step = [&](const Size& counter) { run_loop_step(node, runs * run + counter, states, stacks); };
  // Every lane runs the loop by itself, and all store the same values.
  group_.barrier();
  group_.apart([&] {
    b_.loop(runs, take_run);
    b_.loop(ir::min(trips - runs * run, run), take_step, 1);
  });
  group_.barrier();
}

void Evaluator::run_loop(const Task& task) {
  const ir::Node& node = *task.node;
  const op::Loop& loop = *node.as<op::Loop>();
  const ir::Values results = ir::results_of(task.node);
  const Size trips = size(loop.trips);
  note_loop(node);
  group_.profile().has_recurrence = true;

  fetch_captures(regions_of(node)[0]);
  pack_invariant_factors(regions_of(node)[0]);
  std::deque<Carried> states;
  const std::vector<std::optional<Tile>> taken = take_over(task);
  for (std::size_t k = 0; k < node.operands.size(); ++k)
    states.emplace_back(group_, taken[k] ? *taken[k] : copy_of(node.operands[k]));
  std::vector<Tile> stacks;
  for (std::size_t k = 0; k < loop.outputs.size(); ++k)
    stacks.push_back(allocate_in_memory(results[states.size() + k], {}));

  if (loop.until) {
    const Id steps = b_.variable(b_.constant(i64, 0));
    const auto step = [&](const Size& counter) {
      b_.assign(steps, b_.integer(counter + 1));
      run_loop_step(node, counter, states, stacks);
    };
    b_.loop(trips, step, std::nullopt, ir::min(trips, cost::unknown_length));
    const Size count = b_.bounded_size(b_.read(steps), trips);
    for (const Tile& stack : stacks) {
      std::vector<ir::AxisMap> axes = ir::identity_axes(static_cast<int>(stack.shape.size()));
      axes[0].offset = count;
      Tile rest = stack.view(axes, stack.shape);
      rest.shape[0] = trips - count;
      group_.fill(rest, [&](const Index&) { return b_.constant(stack.dtype, 0); });
    }
    hold(results.back(), {}, {i64, {}, {b_.integer(count)}});
  } else {
    run_all_steps(node, trips, states, stacks);
  }

  for (std::size_t k = 0; k < states.size(); ++k) own(results[k], states[k].current());
  for (std::size_t k = 0; k < stacks.size(); ++k) hold(results[states.size() + k], {}, stacks[k]);
}

// A result that takes over an old value's tile is a state, which the branch advances as a loop's step would.
void Evaluator::run_cond(const Task& task) {
  const ir::Values results = ir::results_of(task.node);
  const std::vector<std::optional<Tile>> taken = take_over(task);
  std::deque<Carried> chosen, states;
  for (const Value& result : results) {
    const std::optional<Tile>& tile = taken[result.index()];
    chosen.emplace_back(group_, tile ? *tile : allocate(result, {}, 1));
    if (tile) states.emplace_back(group_, *tile);
  }

  const auto run_branch = [&](const ir::Scope& branch) {
    within(new_frame(), [&] {
      ir::Values next;
      for (std::size_t k = 0; k < results.size(); ++k) {
        if (!taken[k]) continue;
        own(task.storage->overwrites.at(task.node.get()).taken[k], *taken[k]);
        next.push_back(branch.results[k]);
      }
      run(branch);
      for (std::size_t k = 0; k < results.size(); ++k) {
        if (taken[k]) continue;
        Tile tile = chosen[k].current();
        group_.fill(tile, part(branch.results[k], {}), cost(branch.results[k]));
        if (!tile.memory) chosen[k].assign(tile);
      }
      advance(next, states);
    });
  };
  const std::vector<ir::Scope>& branches = regions_of(*task.node);
  const Id condition = element(task.node->operands[0], {});
  if (is_fallback(*task.node)) {
    b_.when(condition, [&] { run_branch(branches[0]); });
    b_.rarely(b_.negate(condition), [&] { run_branch(branches[1]); });
  } else {
    b_.when(condition, [&] { run_branch(branches[0]); }, [&] { run_branch(branches[1]); });
  }
  for (const Value& result : results) own(result, chosen[result.index()].current());
}

}  // namespace abreast::codegen
