// A stencil is a loop whose every new element depends only on the old ones near it. Launching each step sends the whole
// state through memory, so the state is cut into overlapping tiles instead, and a tile runs many steps on its own. What
// it lacks of its neighbours spoils a few more elements at its edges with each step, and those are thrown away.
//
// Positions wrap around, so that `roll` is a stencil too. At any other boundary the step itself selects what it needs.
#include <algorithm>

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

Size length_of(const Value& value) { return ir::product(value.shape()); }

Value spread(const Size& size, const Value& model) { return ir::broadcast(ir::from_size(size), model.shape()); }

/// A tile's view of the values in a step. A scalar counts as a vector of one element.
class TileView {
 public:
  TileView(const op::Loop& loop, const Size& first, SizeFacts& facts) : loop_(loop), facts_(facts) {
    const Value plain = ir::iota(cost::stencil_tile);
    const Value moved = plain + spread(first, plain);
    const Value period = spread(length(), plain);
    positions_ = ir::select(ir::less(moved, spread(0, plain)), moved + period,
                            ir::select(ir::less(moved, period), moved, moved - period));
    for (const ir::NodePtr& node : ir::reachable(loop.next, [&](const ir::Node& n) { return varies(n); })) {
      const bool is_state = std::ranges::count(loop.states, Value(node)) > 0;
      const auto is_known = [&](const Value& input) { return reads_state(input); };
      if (is_state || std::ranges::any_of(ir::strict_inputs(*node), is_known)) from_state_.insert(node.get());
    }
  }

  const Value& positions() const { return positions_; }
  /// How far the steps so far have reached.
  std::int64_t reach() const { return reach_; }

  /// The next states, given those without `margin` elements at each edge. They lack `radius` more. Nothing if the step
  /// is not a stencil.
  std::optional<Values> step(Values states, std::int64_t margin, std::int64_t radius, const Size& index) {
    states_ = std::move(states);
    margin_ = margin + radius;
    radius_ = radius;
    index_ = index;
    known_.clear();
    visits_ = 0;
    Values next;
    for (const Value& value : loop_.next) next.push_back(at(value, 0));
    return is_stencil_ ? std::optional(next) : std::nullopt;
  }

 private:
  const Size& length() const { return loop_.states[0].shape()[0]; }
  bool varies(const ir::Node& node) const { return node.varies_in(loop_.binder()); }
  bool reads_state(const Value& value) const { return from_state_.contains(&value.node()); }
  Shape shape() const { return {cost::stencil_tile - (2 * margin_)}; }
  Value inner_part(const Value& whole) const { return ir::slice(whole, 0, margin_, shape()[0]); }

  Value refuse(const Value& value) {
    is_stencil_ = false;
    return ir::zeros({value.dtype(), shape()});
  }

  /// The value's elements at the tile's positions plus `shift`. Those that it does not have may be anything.
  Value at(const Value& value, const Size& shift) {
    if (const auto found = known_[value].find(shift); found != known_[value].end()) return found->second;
    if (++visits_ > cost::largest_stencil || value.rank() > 1) return refuse(value);
    const Value elements = reads_state(value) ? from_state(value, shift) : from_outside(value, shift);
    return known_[value][shift] = elements;
  }

  Value from_outside(const Value& value, const Size& shift) {
    const Value& source = viewed(value).rank() == 0 ? viewed(value) : value;
    const Value now = ir::substitute(Values{source}, {{loop_.index, ir::from_size(index_)}})[0];
    if (now.rank() == 0) return ir::broadcast(now, shape());
    if (!facts_.at_most(1, length_of(now))) return refuse(value);
    Value& gathered = gathered_[now][shift];
    if (!gathered) {
      const Value not_below = ir::apply(ir::Core::Max, {positions_ + spread(shift, positions_), ir::from_size(0)});
      gathered = ir::gather(now, {ir::apply(ir::Core::Min, {not_below, ir::from_size(length_of(now) - 1)})});
    }
    return inner_part(gathered);
  }

  Value from_state(const Value& value, const Size& shift) {
    const ir::Node& node = value.node();
    if (node.as<op::Param>() != nullptr) return state_at(value, shift);
    if (node.as<op::Concat>() != nullptr) return concat_at(node.operands, shift);
    if (const auto* update = node.as<op::Update>()) return update_at(value, *update, shift);
    if (const auto* view = node.as<op::View>(); view != nullptr && view->axes.size() <= 1) {
      const bool is_slice = !view->axes.empty() && view->axes[0].axis == 0 && view->axes[0].step == 1;
      if (!is_slice && length_of(value) != Size(1)) return refuse(value);
      return at(value.operand(0), view->axes.empty() ? shift : shift + view->axes[0].offset);
    }
    if (node.as<op::Scalar>() == nullptr) return refuse(value);
    Values operands;
    for (const Value& operand : node.operands) operands.push_back(at(operand, shift));
    return Value(ir::make_node(node.op, operands, {{value.dtype(), shape()}}));
  }

  Value state_at(const Value& state, const Size& shift) {
    ir::Assumptions& sizes = facts_.assumptions();
    const std::optional<std::int64_t> turns = sizes.estimate(ir::floor_div(2 * shift + length(), 2 * length()));
    if (!turns) return refuse(state);
    const Size near = shift - *turns * length();
    if (!sizes.at_most(-radius_, near)) return refuse(state);
    const std::optional<std::int64_t> distance = sizes.pin(near, radius_);
    if (!distance || *distance > radius_) return refuse(state);
    reach_ = std::max(reach_, std::abs(*distance));
    return ir::slice(states_[state.as<op::Param>()->position - 1], 0, radius_ + *distance, shape()[0]);
  }

  /// Chooses by whether the shifted position is below `bound`.
  Value choose(const Size& shift, const Size& bound, const Value& below, const Value& others) {
    if (below.node().op == others.node().op && below.node().operands == others.node().operands) return below;
    if (!facts_.assumptions().estimate(bound - shift)) return refuse(below);
    Value& mask = masks_[bound - shift];
    if (!mask) mask = ir::less(positions_, spread(bound - shift, positions_));
    return ir::select(inner_part(mask), below, others);
  }

  Value concat_at(const Values& parts, const Size& shift) {
    Value elements = at(parts[0], shift);
    Size start = 0;
    for (std::size_t k = 1; k < parts.size(); ++k) {
      start = start + length_of(parts[k - 1]);
      elements = choose(shift, start, elements, at(parts[k], shift - start));
    }
    return elements;
  }

  Value update_at(const Value& value, const op::Update& update, const Size& shift) {
    const Value& patch = value.operand(1);
    const bool adds = update.combine == ir::Combine::Add && value.dtype() != boolean;
    if (value.rank() == 0 || update.axes[0].step != 1 || !(adds || update.combine == ir::Combine::Set))
      return refuse(value);
    const Size& start = update.axes[0].offset;
    const Value old = at(value.operand(0), shift);
    const Value placed = at(patch, shift - start);
    return choose(shift, start, old, choose(shift, start + length_of(patch), adds ? old + placed : placed, old));
  }

  const op::Loop& loop_;
  SizeFacts& facts_;
  Value positions_;
  std::unordered_set<const ir::Node*> from_state_;
  /// For the whole tile, so that all steps share them.
  std::unordered_map<Size, Value> masks_;
  std::unordered_map<Value, std::unordered_map<Size, Value>> gathered_;
  std::int64_t reach_ = 0;
  bool is_stencil_ = true;

  // The step that is being built.
  Values states_;
  std::int64_t margin_ = 0, radius_ = 0;
  Size index_;
  std::unordered_map<Value, std::unordered_map<Size, Value>> known_;
  int visits_ = 0;
};

Values gather_each(const Values& states, const Value& positions) {
  Values tiles;
  for (const Value& state : states) tiles.push_back(ir::gather(state, {positions}));
  return tiles;
}

/// The tile at `first`, after so many rounds of fused steps from the step `index`.
Values run_tile(const op::Loop& loop, std::int64_t radius, const Values& states, const Size& first, const Size& index,
                const Size& rounds, SizeFacts& facts) {
  TileView view(loop, first, facts);
  const Values initial = gather_each(states, view.positions());
  op::Loop inner = ir::begin_loop(rounds, ir::types_of(initial));
  Values current = inner.states;
  for (int k = 0; k < cost::stencil_round; ++k) {
    const Size step = index + Size(ir::symbol_of(inner.index)) * cost::stencil_round + k;
    current = view.step(current, k * radius, radius, step).value_or(Values());
    ir::expect(!current.empty(), "a stencil could not be tiled");
  }
  for (std::size_t k = 0; k < current.size(); ++k) {
    inner.next.push_back(
        ir::update(inner.states[k], current[k], {{cost::stencil_round * radius, 0}}, ir::Combine::Set));
  }
  return ir::loop(inner, initial);
}

Values tiled(const ir::Node& node, std::int64_t radius, SizeFacts& facts) {
  const op::Loop& loop = *node.as<op::Loop>();
  const Size length = loop.states[0].shape()[0];
  const std::int64_t rounds_a_launch = cost::stencil_halo / (radius * cost::stencil_round);
  const std::int64_t kept = cost::stencil_tile - (2 * cost::stencil_halo);
  const Size rounds = ir::floor_div(loop.trips, cost::stencil_round);
  const Size tiles = ir::ceil_div(length, kept);

  // Held as whole tiles, a launch's result is the next one's state as it stands.
  Values padded;
  for (const Value& initial : node.operands) {
    const Value positions = ir::apply(ir::Core::Min, {ir::iota(tiles * kept), ir::from_size(length - 1)});
    padded.push_back(ir::reshape(ir::gather(initial, {positions}), {tiles, kept}));
  }
  op::Loop outer = ir::begin_loop(ir::ceil_div(rounds, rounds_a_launch), ir::types_of(padded));
  const Size done = Size(ir::symbol_of(outer.index)) * rounds_a_launch;
  const auto joined = [&](Values stacks) {
    for (Value& stack : stacks) stack = ir::slice(ir::reshape(stack, {tiles * kept}), 0, 0, length);
    return stacks;
  };
  const Values states = joined(outer.states);
  const auto middles = [&](const Size& tile) {
    Values ends = run_tile(loop, radius, states, tile * kept - cost::stencil_halo, done * cost::stencil_round,
                           ir::max(ir::min(rounds - done, rounds_a_launch), 0), facts);
    for (Value& end : ends) end = ir::slice(end, 0, cost::stencil_halo, kept);
    return ends;
  };
  outer.next = ir::map(tiles, middles, "tiles of a stencil", op::Loop::Role::Tiles);
  Values results = joined(ir::loop(outer, padded));
  const Size whole_rounds = rounds * cost::stencil_round;
  if (whole_rounds == loop.trips) return results;

  op::Loop rest = ir::begin_loop(ir::min(loop.trips - whole_rounds, cost::stencil_round), ir::types_of(loop.states));
  ir::Substitution params = {{loop.index, ir::from_size(whole_rounds + Size(ir::symbol_of(rest.index)))}};
  for (std::size_t k = 0; k < loop.states.size(); ++k) params[loop.states[k]] = rest.states[k];
  rest.next = ir::substitute(loop.next, params);
  return ir::loop(rest, results);
}

}  // namespace

std::optional<Rewrite> tile_stencils(Survey& survey, const ir::Scope& scope, const ir::Node& node) {
  const auto* loop = node.as<op::Loop>();
  if (loop == nullptr || loop->states.empty() || loop->until || !loop->outputs.empty()) return std::nullopt;
  if (survey.routing().of(scope, node) != Route::Host) return std::nullopt;
  const Shape& shape = loop->states[0].shape();
  const auto is_plain = [&](const ir::NodePtr& inner) {
    return !takes_whole_tensors(*inner) && !ir::varies_in(inner->types[0].shape, loop->binder());
  };
  const auto is_alike = [&](const Value& state) { return state.shape() == shape; };
  SizeFacts& facts = survey.routing().facts();
  if (shape.size() != 1 || !std::ranges::all_of(loop->states, is_alike) ||
      !std::ranges::all_of(scope.regions.at(&node)[0].nodes, is_plain) ||
      !facts.at_most(cost::shortest_stencil, shape[0]) || !facts.at_most(cost::fewest_stencil_steps, loop->trips)) {
    return std::nullopt;
  }
  TileView trial(*loop, 0, facts);
  const std::int64_t widest = cost::stencil_halo / cost::stencil_round;
  if (!trial.step(gather_each(loop->states, trial.positions()), 0, widest, 0)) return std::nullopt;
  return [&facts, radius = std::max<std::int64_t>(trial.reach(), 1)](const ir::NodePtr& rewritten) {
    return tiled(*rewritten, radius, facts);
  };
}

}  // namespace abreast::codegen
