// Writes to a tile in place, where ownership.h allows them.
//
// Every write lies between two barriers. The first waits for the lanes that still read the old value, and the second
// shows them the new one.
#include <algorithm>
#include <utility>

#include "codegen/lower/evaluator.h"
#include "codegen/lower/linalg.h"
#include "codegen/lower/shared_adds.h"
#include "cost/model.h"
#include "cost/scatters.h"

namespace abreast::codegen {

namespace op = ir::op;
using ir::Value;

namespace {

bool is_same_memory(const Tile& a, const Tile& b) {
  return a.memory && b.memory && a.memory->space == b.memory->space && a.memory->buffer == b.memory->buffer &&
         a.dtype == b.dtype && a.memory->offset == b.memory->offset;
}

}  // namespace

void Evaluator::own(const Value& value, Tile tile) {
  if (tile.memory) frame_->owned.insert(value);
  hold(value, {}, std::move(tile));
}

std::vector<std::optional<Tile>> Evaluator::take_over(const Task& task) {
  std::vector<std::optional<Tile>> tiles(task.node->types.size());
  const auto found = task.storage->overwrites.find(task.node.get());
  if (found == task.storage->overwrites.end()) return tiles;
  const auto& [taken, set_aside, read_ahead] = found->second;

  const auto can_take = [&](const Value& old) {
    return frame_->owned.contains(old) && !group_.fits_registers(shape(old.shape()));
  };
  const auto is_stored = [&](const Value& value) {
    return find(value) != nullptr || b_.facts().host_value(value) || surroundings_.memory_of(value);
  };
  const auto is_bounded = [&](const Size& extent) { return b_.facts().host_bound(extent).has_value(); };
  const auto can_store = [&](const Value& value) {
    return is_stored(value) || std::ranges::all_of(shape(value.shape()), is_bounded);
  };
  if (std::ranges::none_of(taken, can_take) || !std::ranges::all_of(set_aside, can_store)) return tiles;

  for (const Value& value : set_aside) {
    if (!is_stored(value)) hold(value, {}, copy_of(value));
  }
  // In a frame of its own, so that a region finds no index that was computed without its check.
  reports_failures_ = false;
  for (const Value& view : read_ahead) {
    Tile copy;
    within(new_frame(), [&] { copy = copy_of(view); });
    hold(view, {}, std::move(copy));
  }
  reports_failures_ = true;
  for (std::size_t k = 0; k < taken.size(); ++k) {
    if (!can_take(taken[k])) continue;
    tiles[k] = find(taken[k])->tile;
    frame_->owned.erase(taken[k]);
  }
  return tiles;
}

void Evaluator::run_in_place(const ir::NodePtr& node, const Storage& storage, const ir::Values& lent,
                             const std::vector<Destination>& destinations) {
  const auto run_node = [&] {
    for (const Value& value : lent) {
      const std::optional<Memory> memory = surroundings_.memory_of(value);
      if (!memory) ir::bug("a value that was lent is not stored");
      b_.will_change(*memory);
      own(value, Tile::in_memory(*memory, shape(value.shape())));
    }
    compute_into({node}, storage, {}, destinations);
    const auto is_left = [&](const Value& value) { return frame_->owned.contains(value); };
    ir::expect(std::ranges::none_of(lent, is_left), "a value that was lent was not overwritten");
  };
  // The block's other groups would repeat the step, and with it the writes.
  b_.when(b_.is_equal(group_.place(), 0), [&] { within(new_frame(), run_node); });
}

void Evaluator::write_patch(const Value& update, const Tile& whole, const Group::Element& patch, double cost) {
  const op::Update& how = *update.as<op::Update>();
  Tile window = whole.view(lower_axes(*this, how.axes), shape(update.operand(1).shape()));
  if (whole.memory && whole.memory->space == Memory::Space::Plan) group_.barrier();  // `fill` waits in any other
  group_.fill(
      window, [&](const Index& index) { return combine(b_, how.combine, group_.get(window, index), patch(index)); },
      cost);
}

void Evaluator::run_update(const Task& task) {
  const Value update(task.node);
  if (const std::optional<Tile> taken = take_over(task)[0]) {
    write_patch(update, *taken, part(update.operand(1), {}), cost(update.operand(1)));
    own(update, *taken);
  } else {
    own(update, copy_of(update));
  }
}

void Evaluator::run_scatter(const Task& task) {
  const ir::Node& node = *task.node;
  const op::Scatter& scatter = *node.as<op::Scatter>();
  const Value& patch = node.operands[1];
  const Shape patch_shape = shape(patch.shape());
  const Shape whole = shape(node.types[0].shape);
  // In registers, each element of the patch costs a select for each element of the whole.
  Workspace workspace(group_, {join(whole, patch_shape), whole, patch_shape});
  const std::optional<Tile> taken = take_over(task)[0];
  Tile tile =
      taken ? *taken : workspace.copy({patch.dtype(), whole, part(node.operands[0], {}), cost(node.operands[0])});

  // Elements that may land on one place are combined atomically, or else by one lane, in order. The others are shared
  // out.
  const auto rows = patch_shape.begin() + node.operands[2].rank();
  const bool is_atomic =
      tile.memory && !scatter.unique && scatter.combine != ir::Combine::Set &&
      has_atomic(b_.target(), scatter.combine, tile.dtype) &&
      cost::adds_atomically_in_step(b_.target(), b_.facts().magnitude(ir::product({patch_shape.begin(), rows})),
                                    b_.facts().magnitude(ir::product({rows, patch_shape.end()})), group_.lanes());
  const auto apart = scatter.unique ? patch_shape.begin() : rows;
  const bool shares_out = tile.memory && group_.lanes() > 1 && apart != patch_shape.end();
  const Shape in_order(patch_shape.begin(), shares_out ? apart : patch_shape.end());
  const auto write_in_order = [&](const Index& rest) {
    group_.repeat(ir::product(in_order), [&](const Size& position) {
      const Index index = join(unflatten(position, in_order), rest);
      const Index place = indexed_position(*this, std::span(node.operands).subspan(2), index);
      group_.set(tile, place, combine(b_, scatter.combine, group_.get(tile, place), element(patch, index)));
    });
  };
  // All of a run is loaded before any of it is added, so that the loads can be wide.
  const auto add_atomically = [&](const std::vector<Size>& positions) {
    std::vector<std::pair<Index, Id>> run;
    for (const Size& position : positions) {
      const Index index = unflatten(position, patch_shape);
      run.emplace_back(indexed_position(*this, std::span(node.operands).subspan(2), index), element(patch, index));
    }
    for (const auto& [place, value] : run) b_.accumulate(tile.memory->at(place), core_of(scatter.combine), value);
  };
  workspace.run([&] {
    group_.barrier();
    if (is_atomic) {
      const Size count = ir::product(patch_shape);
      const double each = b_.facts().magnitude(count) / group_.lanes();
      group_.spread(count, cost::elements_at_once(b_.target(), each, cost(patch) + cost(node.operands[2])),
                    add_atomically);
    } else if (shares_out) {
      group_.for_each({apart, patch_shape.end()}, write_in_order, cost::never_unrolled);
    } else {
      group_.on_first_lane([&] { write_in_order({}); });
    }
    group_.barrier();
  });
  own(Value(task.node), tile);
}

// Every new state is computed before any old one is overwritten. So an update that had to wait for readers of its old
// value can be made in place here.
void Evaluator::advance(const ir::Values& next, std::deque<Carried>& states) {
  const auto lies_in = [&](const Value& value, Carried& state) {
    const Held* held = find(value);
    return held != nullptr && state.in_memory() && is_same_memory(held->tile, state.current());
  };
  const auto is_patch = [&](std::size_t k) {
    return next[k].as<op::Update>() != nullptr && find(next[k]) == nullptr && lies_in(next[k].operand(0), states[k]);
  };
  const auto safe_tile = [&](const Value& value, const Carried& state) {
    const Held* held = find(value);
    const bool is_safe = held != nullptr && held->leading == 0 && held->tile.memory && state.in_memory() &&
                         std::ranges::none_of(states, [&](Carried& other) { return lies_in(value, other); });
    return is_safe ? held->tile : copy_of(value);
  };

  std::vector<std::optional<Tile>> news(states.size());
  for (std::size_t k = 0; k < states.size(); ++k) {
    if (!lies_in(next[k], states[k])) news[k] = safe_tile(is_patch(k) ? next[k].operand(1) : next[k], states[k]);
  }
  for (std::size_t k = 0; k < states.size(); ++k) {
    const std::optional<Tile>& tile = news[k];
    if (!tile) continue;
    if (is_patch(k)) {
      write_patch(next[k], states[k].current(), [&](const Index& index) { return group_.get(*tile, index); }, 1);
    } else {
      if (states[k].in_memory()) {
        surroundings_.note_copy(next[k]);
        group_.barrier();
      }
      states[k].assign(*tile);
    }
  }
}

}  // namespace abreast::codegen
