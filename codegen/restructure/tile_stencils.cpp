// A stencil is a loop whose every new element depends only on the old ones near it. Launching each step sends the whole
// state through memory, so the state is cut into overlapping tiles instead, and a tile runs many steps on its own. What
// it lacks of its neighbours spoils a few more elements at its edges with each step, and those are thrown away.
#include <algorithm>

#include "codegen/resident/choice.h"
#include "codegen/restructure/passes.h"
#include "codegen/restructure/stencil_view.h"
#include "codegen/rounded_sizes.h"
#include "cost/stencils.h"
#include "ir/build.h"
#include "ir/rewrite.h"
#include "ir/variation.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Core;
using ir::Value;
using ir::Values;

constexpr std::size_t most_axes = 4;

/// Lowers one step for a tile of this shape, to see what it does. False if it is no stencil.
bool try_step(StencilView& view, const op::Loop& loop, const Shape& tile) {
  const std::int64_t radius = flatten(Index(tile.size(), cost::widest_reach), tile).offset();
  Values states;
  for (const Value& state : loop.states) states.push_back(ir::zeros({state.dtype(), {ir::product(tile) + 2 * radius}}));
  return view.step(states, -radius, radius, 0).has_value();
}

/// Between launches the states are held as the tiles' middles, one after another.
class Tiling {
 public:
  Tiling(const ir::Node& node, cost::StencilTiles tiles, SizeFacts& facts)
      : node_(node),
        loop_(*node.as<op::Loop>()),
        whole_(loop_.states[0].shape()),
        tiles_(std::move(tiles)),
        tile_(tiles_.lengths.begin(), tiles_.lengths.end()),
        facts_(facts) {
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      kept_.push_back(tile_[axis] - (2 * tiles_.halos[axis]));
      grid_.push_back(ir::ceil_div(whole_[axis], kept_[axis]));
    }
    StencilView trial(loop_, tile_, Index(rank()), facts);
    try_step(trial, loop_, tile_);
    radius_ = trial.radius();
  }

  Values run() {
    const Size rounds = ir::floor_div(loop_.trips, tiles_.round);
    Values initial;
    for (const Value& state : node_.operands) initial.push_back(cut(state));
    op::Loop outer = ir::begin_loop(ir::ceil_div(rounds, tiles_.rounds), ir::types_of(initial));
    const Size done = Size(ir::symbol_of(outer.index)) * tiles_.rounds;
    const auto middles = [&](const Size& tile) {
      return run_tile(outer.states, tile, done * tiles_.round, ir::max(ir::min(rounds - done, tiles_.rounds), 0));
    };
    outer.next = ir::map(ir::product(grid_), middles, "tiles of a stencil", op::Loop::Role::Tiles);
    Values results = ir::loop(outer, initial);
    for (Value& result : results) result = joined(result);
    return run_last_steps(results, rounds * tiles_.round);
  }

 private:
  std::size_t rank() const { return whole_.size(); }

  Value cut(const Value& state) const {
    Values positions;
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      const Value along = ir::apply(Core::Min, {ir::iota(grid_[axis] * kept_[axis]), ir::from_size(whole_[axis] - 1)});
      positions.push_back(ir::broadcast(ir::reshape(along, {grid_[axis], kept_[axis]}), join(grid_, kept_),
                                        {static_cast<int>(axis), static_cast<int>(rank() + axis)}));
    }
    return ir::reshape(ir::gather(state, positions), join(Shape{ir::product(grid_)}, kept_));
  }

  Value joined(const Value& middles) const {
    std::vector<int> order;
    Shape padded;
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      order.insert(order.end(), {static_cast<int>(axis), static_cast<int>(rank() + axis)});
      padded.push_back(grid_[axis] * kept_[axis]);
    }
    const Value whole = ir::reshape(ir::permute(ir::reshape(middles, join(grid_, kept_)), order), padded);
    return ir::view(whole, ir::identity_axes(whole.rank()), whole_);
  }

  /// Where each of the tile's elements lies among all middles.
  Value places_of(const StencilView& view) const {
    if (rank() == 1) return view.positions(0);
    const std::vector<Size> strides = dense_strides(join(grid_, kept_));
    Value places;
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      const Value& positions = view.positions(axis);
      const Value tile = ir::apply(Core::FloorDiv, {positions, spread(kept_[axis], positions)});
      const Size& inner = strides[rank() + axis];
      const Value along =
          positions * spread(inner, positions) + tile * spread(strides[axis] - kept_[axis] * inner, tile);
      const Value part = view.for_elements(along, axis);
      places = places ? places + part : part;
    }
    return places;
  }

  /// The tile's middles after so many rounds of fused steps from the step `index`.
  Values run_tile(const Values& middles, const Size& tile, const Size& index, const Size& rounds) const {
    Index corner = unflatten(tile, grid_);
    // A lone tile's work must depend on its number too, or it would leave the map, and be launched step by step.
    if (ir::product(grid_) == Size(1)) corner[0] = tile;
    std::vector<ir::AxisMap> middle = ir::identity_axes(static_cast<int>(rank()));
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      middle[axis].offset = tiles_.halos[axis];
      corner[axis] = corner[axis] * kept_[axis] - tiles_.halos[axis];
    }
    StencilView view(loop_, tile_, corner, facts_);
    const Value places = ir::cast(places_of(view), i64);
    Values initial;
    for (const Value& all : middles)
      initial.push_back(ir::gather(ir::reshape(all, {ir::product(all.shape())}), {places}));

    op::Loop inner = ir::begin_loop(rounds, ir::types_of(initial));
    Values current = inner.states;
    for (int k = 0; k < tiles_.round; ++k) {
      const Size step = index + Size(ir::symbol_of(inner.index)) * tiles_.round + k;
      current = view.step(current, k * radius_, radius_, step).value_or(Values());
      ir::expect(!current.empty(), "a stencil could not be tiled");
    }
    for (std::size_t k = 0; k < current.size(); ++k)
      inner.next.push_back(ir::update(inner.states[k], current[k], {{tiles_.round * radius_, 0}}, ir::Combine::Set));
    Values ends = ir::loop(inner, initial);
    for (Value& end : ends) end = ir::view(ir::reshape(end, tile_), middle, kept_);
    return ends;
  }

  /// Those that make no whole round.
  Values run_last_steps(const Values& states, const Size& done) const {
    if (done == loop_.trips) return states;
    op::Loop rest = ir::begin_loop(ir::min(loop_.trips - done, tiles_.round), ir::types_of(loop_.states));
    ir::Substitution params = {{loop_.index, ir::from_size(done + Size(ir::symbol_of(rest.index)))}};
    for (std::size_t k = 0; k < loop_.states.size(); ++k) params[loop_.states[k]] = rest.states[k];
    rest.next = ir::substitute(loop_.next, params);
    return ir::loop(rest, states);
  }

  const ir::Node& node_;
  const op::Loop& loop_;
  const Shape& whole_;
  cost::StencilTiles tiles_;
  /// A tile, its middle, and the tiles along each axis.
  Shape tile_, kept_, grid_;
  SizeFacts& facts_;
  std::int64_t radius_ = 0;
};

bool may_be_stencil(const ir::Scope& body, const op::Loop& loop, SizeFacts& facts) {
  if (loop.states.empty() || loop.until || !loop.outputs.empty()) return false;
  const Shape& shape = loop.states[0].shape();
  const auto is_plain = [&](const ir::NodePtr& inner) {
    return !takes_whole_tensors(*inner) && !ir::varies_in(inner->types[0].shape, loop.binder());
  };
  const auto is_alike = [&](const Value& state) { return state.shape() == shape; };
  const auto has_elements = [&](const Size& extent) {
    return facts.assumptions().estimate(extent) && facts.at_most(1, extent);
  };
  return !shape.empty() && shape.size() <= most_axes && std::ranges::all_of(loop.states, is_alike) &&
         std::ranges::all_of(body.nodes, is_plain) && facts.at_most(cost::register_tile + 1, ir::product(shape)) &&
         std::ranges::all_of(shape, has_elements) && facts.at_most(cost::least_stencil_steps, loop.trips);
}

std::optional<cost::Stencil> as_stencil(const op::Loop& loop, SizeFacts& facts) {
  const Shape& shape = loop.states[0].shape();
  const Shape tile(shape.size(), 4 * cost::widest_reach);
  StencilView trial(loop, tile, Index(shape.size()), facts);
  if (!try_step(trial, loop, tile)) return std::nullopt;
  cost::Stencil stencil{
      .extents = {}, .reach = trial.reach(), .other_bytes = trial.other_bytes(), .work = trial.work()};
  for (const Size& extent : shape) stencil.extents.push_back(static_cast<double>(rounded_up(extent, facts)));
  for (const Value& state : loop.states) {
    stencil.bytes += ir::byte_width(state.dtype());
    stencil.widest = std::max(stencil.widest, ir::byte_width(state.dtype()));
  }
  return stencil;
}

}  // namespace

std::optional<Rewrite> tile_stencils(Survey& survey, const ir::Scope& scope, const ir::Node& node) {
  Routing& routing = survey.routing();
  SizeFacts& facts = routing.facts();
  const auto* loop = node.as<op::Loop>();
  if (loop == nullptr || !may_be_stencil(scope.regions.at(&node)[0], *loop, facts)) return std::nullopt;
  // A step that writes only a small part of its state does so in place.
  if (routing.parallel_work(scope, node) < routing.elements(loop->states[0].shape())) return std::nullopt;
  const std::optional<cost::Stencil> stencil = as_stencil(*loop, facts);
  const std::optional<cost::StencilTiles> tiles =
      stencil ? cost::stencil_tiles(routing.target(), *stencil) : std::nullopt;
  if (!tiles) return std::nullopt;
  const Route route = routing.of(scope, node);
  const double untiled = route == Route::Resident
                             ? routing.resident_choice(node).layout.step_seconds
                             : cost::plain_stencil_seconds(routing.target(), *stencil, route == Route::Host);
  if (untiled <= tiles->step_seconds) return std::nullopt;
  return [&facts, chosen = *tiles](const ir::NodePtr& rewritten) { return Tiling(*rewritten, chosen, facts).run(); };
}

}  // namespace abreast::codegen
