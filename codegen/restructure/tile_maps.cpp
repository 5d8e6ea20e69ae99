// Steps that multiply by the same matrix are the rows of a matrix product. A block takes a tile of them through the
// whole step, inner loops and all, so it reads the matrix once for the tile and keeps what the steps hold on chip.
#include <algorithm>

#include "codegen/restructure/batching.h"
#include "codegen/restructure/passes.h"
#include "codegen/restructure/row_chunks.h"
#include "codegen/typical_sizes.h"
#include "cost/model.h"
#include "cost/tiling.h"
#include "ir/build.h"
#include "ir/variation.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;
using ir::Values;

/// Measures one step of a map.
class StepGauge {
 public:
  StepGauge(Routing& routing, const op::Loop& map) : routing_(routing), typical_(routing.facts()), map_(map) {}

  /// Nothing, if the step has an op that a tile would run badly.
  std::optional<cost::Tileable> measure(const ir::Scope& body) && {
    if (!add(body, {})) return std::nullopt;
    work_.length = steps();
    for (const Value& output : map_.outputs) work_.moved_bytes += bytes(output.type());
    return std::move(work_);
  }

 private:
  /// Where a scope stands in the step.
  struct Nesting {
    /// The steps of the inner maps around it, and of the sequential loops.
    double abreast = 1, runs = 1;
    const op::Loop* loop = nullptr;
  };

  /// A tile that leaves a few for a second wave doubles the time, so calls that fill a GPU once share plans more
  /// finely.
  double steps() {
    const auto fill = [&](std::int64_t tile) { return routing_.has_processors_for(ir::ceil_div(map_.trips, tile)); };
    const auto* const least = std::ranges::find_if(cost::tile_sizes, fill);
    if (map_.trips.constant() || least == cost::tile_sizes.begin() || least == cost::tile_sizes.end())
      return typical_(map_.trips);
    return static_cast<double>(*least * routing_.target().processors);
  }

  double elements(const Shape& shape) { return typical_(ir::product(shape)); }
  double bytes(const ir::Type& type) { return elements(type.shape) * ir::byte_width(type.dtype); }

  bool add(const ir::Scope& scope, Nesting nesting) {
    const Storage& storage = routing_.storage().of(scope);
    return std::ranges::all_of(scope.nodes, [&](const ir::NodePtr& node) {
      const auto is_known = [&](const ir::Type& type) { return is_known_shape(type.shape, routing_.facts()); };
      if (!std::ranges::all_of(node->types, is_known)) return false;
      if (const auto* loop = node->as<op::Loop>()) return add_loop(*loop, scope.regions.at(node.get())[0], nesting);
      const bool is_sum = node->as<op::MatMul>() != nullptr || node->as<op::Reduce>() != nullptr;
      if (!is_sum && (takes_whole_tensors(*node) || storage.overwrites.contains(node.get()))) return false;
      if (storage.stored.contains(node.get())) add_stored(node->types[0], nesting);
      if (is_view(*node) && node->operands[0].as<op::Input>() != nullptr && node->varies_in(map_.binder()))
        work_.moved_bytes += nesting.abreast * nesting.runs * bytes(node->types[0]);
      const std::optional<std::size_t> shared = shared_factor(*node, map_);
      if (shared && ir::is_float(node->types[0].dtype)) {
        add_product(*node, *shared, nesting);
      } else {
        work_.other_work += nesting.abreast * nesting.runs * typical_(instructions_of(*node));
      }
      return true;
    });
  }

  void add_stored(const ir::Type& type, Nesting nesting) {
    work_.phases += nesting.runs;
    work_.stored_bytes += nesting.abreast * nesting.runs * bytes(type);
    work_.held_bytes += nesting.abreast * bytes(type);
  }

  bool add_loop(const op::Loop& loop, const ir::Scope& body, Nesting nesting) {
    if (loop.until || !routing_.facts().on_host(loop.trips) || loop.role != op::Loop::Role::Plain) return false;
    if (loop.parallel && !routing_.facts().at_most(1, loop.trips)) return false;
    (loop.parallel ? nesting.abreast : nesting.runs) *= typical_(loop.trips);
    if (!loop.parallel) nesting.loop = &loop;
    for (const Value& state : loop.states) {
      add_stored(state.type(), nesting);
      work_.held_bytes += nesting.abreast * bytes(state.type());  // for its next value
    }
    return add(body, nesting);
  }

  void add_product(const ir::Node& node, std::size_t shared, Nesting nesting) {
    const Value& matrix = node.operands[shared];
    const Shape& result = node.types[0].shape;
    const bool is_kept = nesting.loop != nullptr && !matrix.node().varies_in(nesting.loop->binder());
    work_.products.push_back({.size = {matrix.dtype(), nesting.abreast * typical_(result[1 - shared]),
                                       typical_(result[shared]), typical_(node.operands[0].shape()[1])},
                              .run = run_of_factor(node, shared),
                              .runs = nesting.runs,
                              .runs_a_copy = is_kept ? nesting.runs : 1});
  }

  Routing& routing_;
  TypicalSizes typical_;
  const op::Loop& map_;
  cost::Tileable work_;
};

cost::MapForm form_of(Routing& routing, const ir::Scope& scope, const ir::Node& node) {
  const op::Loop* map = as_map(node);
  if (map == nullptr || map->role != op::Loop::Role::Plain || routing.options().schedule != Schedule::Automatic ||
      !shares_large_matrix(scope, node, *map, routing.facts()))
    return {};
  const std::optional<cost::Tileable> work = StepGauge(routing, *map).measure(scope.regions.at(&node)[0]);
  // A loop that may be empty must not run what a step would have, since that may fail.
  if (!work || !routing.facts().at_most(1, map->trips)) return {};
  return cost::form_of_map(routing.target(), *work, !routing.wants_distribution(scope, node));
}

}  // namespace

bool is_faster_op_by_op(Routing& routing, const ir::Scope& scope, const ir::Node& map) {
  return form_of(routing, scope, map).op_by_op;
}

std::optional<Rewrite> tile_maps(Survey& survey, const ir::Scope& scope, const ir::Node& node) {
  Routing& routing = survey.routing();
  const std::int64_t tile = form_of(routing, scope, node).tile;
  if (tile == 0) return std::nullopt;
  return [tile, &facts = routing.facts()](const ir::NodePtr& rewritten) {
    const op::Loop& steps = *as_map(*rewritten);
    const auto take_tile = [&](const Size& number) {
      return batched(some_steps(steps, number * tile, tile)[0].node_ptr(), Depth::All, facts);
    };
    Values results = ir::map(ir::ceil_div(steps.trips, tile), take_tile, rewritten->name, op::Loop::Role::Tiles);
    for (Value& result : results) result = joined_steps(result, steps.trips);
    return results;
  };
}

}  // namespace abreast::codegen
