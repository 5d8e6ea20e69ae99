#include "codegen/plan/routing.h"

#include <algorithm>
#include <limits>

#include "codegen/lower/evaluator.h"
#include "codegen/lower/fallbacks.h"
#include "codegen/lower/inner_reads.h"
#include "codegen/lower/room.h"
#include "codegen/lower/shared_adds.h"
#include "codegen/plan/long_prefix.h"
#include "codegen/resident/choice.h"
#include "codegen/typical_sizes.h"
#include "cost/distribution.h"
#include "cost/model.h"
#include "cost/sorts.h"
#include "cost/tiling.h"
#include "ir/variation.h"

namespace abreast::codegen {

namespace op = ir::op;

namespace {

bool makes_attempts(const ir::Node& node) {
  return node.as<op::Loop>() != nullptr && node.as<op::Loop>()->role == op::Loop::Role::Attempts;
}

/// The host has the verdict at hand, and one branch fills the device.
bool branches_on_attempts(const ir::Node& node) {
  return node.as<op::Cond>() != nullptr &&
         std::ranges::any_of(node.operands[0].node().operands, makes_attempts, &ir::Value::node);
}

}  // namespace

void for_each_inner_node(const ir::Scope& scope, const ir::Node& node,
                         const std::function<void(const ir::Scope&, const ir::Node&)>& visit) {
  const auto regions = scope.regions.find(&node);
  if (regions == scope.regions.end()) return;
  for (const ir::Scope& region : regions->second) {
    for (const ir::NodePtr& inner : region.nodes) {
      visit(region, *inner);
      for_each_inner_node(region, *inner, visit);
    }
  }
}

namespace {

/// A length that is read from data has the whole tensor for its bound, but the steps of a loop are taken to share that
/// out. This is the part of a step's parallel work that so falls to the others.
double work_of_other_steps(Routing& routing, const ir::Scope& scope, const ir::Node& node) {
  const auto* loop = node.as<op::Loop>();
  if (loop == nullptr) return 0;
  const auto is_ragged = [&](const Shape& shape) {
    const Size elements = ir::product(shape);
    return ir::varies_in(elements, loop->binder()) && routing.facts().depends_on_data(elements);
  };
  double work = 0;
  for_each_inner_node(scope, node, [&](const ir::Scope& region, const ir::Node& inner) {
    if (region.regions.contains(&inner)) return;
    if (is_ragged(inner.types[0].shape) || std::ranges::any_of(inner.operands, is_ragged, &ir::Value::shape))
      work += routing.parallel_work(region, inner);
  });
  return work == 0 ? 0 : work * (1 - (1 / routing.facts().magnitude(loop->trips)));
}

}  // namespace

ir::Scope Routing::arrange(std::span<const ir::Value> results) {
  facts_.learn_ranges(results);
  ir::Scope scope = ir::arrange(results, {.runs = [&](const Size& trips) { return facts_.at_most(1, trips); }});
  storage_.ownership().plan(scope, facts_);
  return scope;
}

Route Routing::of(const ir::Scope& scope, const ir::Node& node) {
  if (const auto found = routes_.find(&node); found != routes_.end()) return found->second;
  const Route route = choose(scope, node);
  return routes_[&node] = route;
}

Storage Routing::storage_of(const ir::Scope& scope, const ir::Values& results) {
  const auto may_overwrite = [&](const ir::Node& node) {
    return of(scope, node) != Route::Kernel && of(scope, node) != Route::Resident;
  };
  std::unordered_set<const ir::Node*> set_aside;
  const Overwrites& overwrites = storage_.ownership().overwrites_in(scope);
  for (const ir::NodePtr& node : scope.nodes) {
    if (!may_overwrite(*node) || !overwrites.contains(node.get())) continue;
    for (const ir::Value& value : overwrites.at(node.get()).set_aside) set_aside.insert(&value.node());
  }
  const auto must_store = [&](const ir::Node& node) {
    const bool computes = !is_view(node) && !node.operands.empty() && node.as<op::Index>() == nullptr;
    return of(scope, node) != Route::Kernel || set_aside.contains(&node) || (computes && !options_.fuse) ||
           deserves_own_lanes(scope, node);
  };
  const auto reads_captures_often = [&](const ir::Node& node) {
    return of(scope, node) == Route::Host || of(scope, node) == Route::Resident;
  };
  Storage storage = storage_.of(scope, {results, must_store, reads_captures_often});
  // Fusion reorders the nodes of kernels, so only one that is launched alone may overwrite what others read.
  std::erase_if(storage.overwrites, [&](const auto& entry) { return !may_overwrite(*entry.first); });
  // Its kernel sees only what the node itself reads. Other kernels have stored the rest, or else it gets no buffer.
  for (auto& [node, overwrite] : storage.overwrites) {
    std::unordered_set<const ir::Node*> inside;
    for_each_inner_node(scope, *node, [&](const ir::Scope&, const ir::Node& inner) { inside.insert(&inner); });
    std::erase_if(overwrite.read_ahead, [&](const ir::Value& view) { return !inside.contains(&view.node()); });
    overwrite.set_aside.clear();
  }
  return storage;
}

bool Routing::deserves_own_lanes(const ir::Scope& scope, const ir::Node& node) {
  if (as_map(node) == nullptr || !storage_.is_elementwise(scope, node)) return false;
  const double steps = elements(node.types[0].shape);
  return cost::deserves_own_lanes(target_, steps, parallel_work(scope, node) / steps);
}

Route Routing::choose(const ir::Scope& scope, const ir::Node& node) {
  if (node.as<op::Scatter>() != nullptr || is_patch(node)) return Route::Patch;
  if (sorts_by_digits(node, 1)) return Route::RadixSort;
  if (suits_library(node, 1, {})) return Route::Library;
  if (node.as<op::Prefix>() != nullptr)
    return split_of_prefix(*this, node).length > 0 ? Route::LongPrefix : Route::Kernel;
  if (!scope.regions.contains(&node)) return Route::Kernel;
  if (makes_attempts(node) || branches_on_attempts(node)) return Route::Host;
  const Route plain = plain_route(scope, node);
  return stays_resident(scope, node, plain) ? Route::Resident : plain;
}

bool Routing::stays_resident(const ir::Scope& scope, const ir::Node& node, Route otherwise) {
  const auto* loop = node.as<op::Loop>();
  if (loop == nullptr || loop->states.empty() || loop->role != op::Loop::Role::Plain) return false;
  if (!options_.keeps_loops_resident || !options_.fuse || options_.schedule != Schedule::Automatic) return false;
  const auto rival = otherwise == Route::Host ? resident::Rival::HostLoop : resident::Rival::OneBlock;
  return (resident_[&node] = resident::choose(scope, node, rival, parallel_work(scope, node), target_, facts_)) !=
         nullptr;
}

bool Routing::holds_resident_loop(const ir::Scope& scope, const ir::Node& node) {
  if (!target_.is_gpu()) return false;
  return std::ranges::any_of(scope.regions.at(&node), [&](const ir::Scope& region) {
    const auto launches =
        std::ranges::count_if(region.nodes, [](const ir::NodePtr& inner) { return takes_whole_tensors(*inner); });
    return std::ranges::any_of(region.nodes, [&](const ir::NodePtr& inner) {
      if (!region.regions.contains(inner.get()) || as_map(*inner) != nullptr) return false;
      if (of(region, *inner) != Route::Resident)
        return of(region, *inner) == Route::Host && holds_resident_loop(region, *inner);
      return resident_choice(*inner).saved_seconds > cost::host_region_seconds(static_cast<double>(launches));
    });
  });
}

Route Routing::plain_route(const ir::Scope& scope, const ir::Node& node) {
  const auto* loop = node.as<op::Loop>();
  if (!fits_in_kernel(scope, node) || (loop != nullptr && loop->role == op::Loop::Role::Rounds)) return Route::Host;

  // A map that is still whole at this point could not be distributed. One step at a time pays only for huge steps.
  if (const op::Loop* map = as_map(node)) {
    if (map->role == op::Loop::Role::Tiles) return Route::Kernel;
    // SIMD lanes cannot divide, as they would have to for their series and their chunk.
    if (!target_.is_gpu() && holds_chunks(scope.regions.at(&node)[0])) return Route::Host;
    const bool is_huge = parallel_work(scope.regions.at(&node)[0]) > cost::work_to_serialise_map(target_);
    return is_huge && library_savings(scope, node) > 0 && facts_.magnitude(map->trips) < cost::steps_to_fill(target_)
               ? Route::Host
               : Route::Kernel;
  }
  const bool is_wide =
      parallel_work(scope, node) - work_of_other_steps(*this, scope, node) > cost::device_wide_work(target_);
  const bool calls_library =
      (options_.schedule == Schedule::Device || !target_.is_gpu()) && library_savings(scope, node) > 0;
  if (is_wide || calls_library || holds_resident_loop(scope, node)) return Route::Host;
  return overwrites_large_state(scope, node) ? Route::Patch : Route::Kernel;
}

bool Routing::is_worth_patching(const ir::Value& value) { return elements(value.shape()) > cost::launch_work(target_); }

bool Routing::overwrites_large_state(const ir::Scope& scope, const ir::Node& node) {
  const Overwrites& overwrites = storage_.ownership().overwrites_in(scope);
  const auto is_large = [&](const ir::Value& old_value) { return old_value && is_worth_patching(old_value); };
  return overwrites.contains(&node) && std::ranges::any_of(overwrites.at(&node).taken, is_large);
}

bool Routing::is_patch(const ir::Node& update) {
  if (update.as<op::Update>() == nullptr || storage_.ownership().is_trial(update)) return false;
  const ir::Node& base = update.operands[0].node();
  const auto known = routes_.find(&base);
  const bool has_buffer = base.as<op::Param>() != nullptr || takes_whole_tensors(base) ||
                          (known != routes_.end() && known->second == Route::Patch);
  if (!has_buffer) return false;
  return is_worth_patching(update.operands[0]) && is_small_part(update.operands[1], update.operands[0], facts_);
}

bool Routing::suits_library(const ir::Node& node, double steps, const std::vector<ir::Binder>& binders) {
  if (node.as<op::Fourier>() != nullptr) return true;  // the others have been lowered
  const auto* linalg = node.as<op::Linalg>();
  if ((linalg == nullptr && node.as<op::MatMul>() == nullptr) || !ir::is_float(node.operands[0].dtype())) return false;
  if (target_.is_bare) return false;
  if (options_.schedule == Schedule::Device) return true;

  const Shape& first = node.operands[0].shape();
  const double batch = steps * elements({first.begin(), first.end() - 2});
  const double rows = facts_.magnitude(first.end()[-2]);
  const double inner = facts_.magnitude(first.back());
  const double columns = facts_.magnitude(node.operands.back().shape().back());
  if (options_.schedule != Schedule::Automatic && std::max({rows, inner, columns}) <= cost::largest_forced_order)
    return false;
  if (linalg != nullptr)
    return cost::library_factorises(target_, linalg->kind, node.operands[0].dtype(), batch, rows, inner, columns);

  if (product_chunk(node, steps) > 0) return false;
  const DType dtype = node.types[0].dtype;
  // Steps that share a large factor are together one product.
  const auto is_shared = [&](const ir::Value& factor) {
    return !binders.empty() && !factor.node().varies_in(binders.back());
  };
  if (is_shared(node.operands[1]) && cost::is_worth_sharing(inner * columns))
    return cost::library_multiplies(target_, 1, {dtype, batch * rows, columns, inner});
  if (is_shared(node.operands[0]) && cost::is_worth_sharing(inner * rows))
    return cost::library_multiplies(target_, 1, {dtype, rows, batch * columns, inner});
  return cost::library_multiplies(target_, batch, {dtype, rows, columns, inner},
                                  binders.empty() ? cost::Factors::Stored : cost::Factors::InSteps);
}

bool Routing::sorts_by_digits(const ir::Node& node, double steps) {
  if (node.as<op::Argsort>() == nullptr) return false;
  const ir::Value& keys = node.operands[0];
  const double rows = steps * elements({keys.shape().begin(), keys.shape().end() - 1});
  const auto length = static_cast<double>(room_for(facts_, keys.shape().back()));
  return !cost::sorts_by_network(target_, ir::byte_width(keys.dtype()), rows, length);
}

std::int64_t Routing::product_chunk(const ir::Node& product, double steps) {
  const Shape& shape = product.types[0].shape;
  const auto matrix = constant_shape(std::span(shape).last(2));
  if (!matrix || product.types[0].dtype == boolean) return 0;
  return cost::split_product(target_, steps * elements({shape.begin(), shape.end() - 2}), matrix->front(),
                             matrix->back(), facts_.magnitude(product.operands[0].shape().back()));
}

int Routing::lanes_to_multiply(const ir::Scope& scope, const ir::Node& node) {
  if (as_map(node) == nullptr || as_map(node)->role != op::Loop::Role::Tiles) return 0;
  TypicalSizes typical(facts_);
  int lanes = 0;
  for (const ir::Node* product : matrix_products_in(scope.regions.at(&node)[0])) {
    const auto& [dtype, shape] = product->types[0];
    const double depth = typical(product->operands[0].shape()[1]);
    const cost::ProductSize size = {dtype, typical(shape[0]), typical(shape[1]), depth};
    lanes = std::max(lanes, cost::lanes_to_multiply(target_, size, has_processors_for(as_map(node)->trips)));
  }
  return lanes;
}

double Routing::library_savings(const ir::Scope& scope, const ir::Node& node, double steps,
                                std::vector<ir::Binder> binders) {
  const auto regions = scope.regions.find(&node);
  if (regions == scope.regions.end()) {
    if (!sorts_by_digits(node, steps) && !suits_library(node, steps, binders)) return 0;
    const bool is_product = node.as<op::MatMul>() != nullptr;
    return is_product ? cost::saved_by_library(target_, parallel_work(scope, node))
                      : std::numeric_limits<double>::infinity();
  }
  if (const op::Loop* map = as_map(node)) {
    steps *= facts_.magnitude(map->trips);
    binders.push_back(map->binder());
  }
  double savings = 0;
  for (const ir::Scope& region : regions->second) {
    for (const ir::NodePtr& inner : region.nodes) savings += library_savings(region, *inner, steps, binders);
  }
  return node.as<op::Loop>() != nullptr ? savings * expected_trips(*node.as<op::Loop>()) : savings;
}

double Routing::expected_trips(const op::Loop& loop) {
  if (!loop.parallel && !facts_.host_bound(loop.trips)) return cost::unknown_length;
  const double trips = facts_.magnitude(loop.trips);
  return loop.until ? std::min<double>(trips, cost::unknown_length) : trips;
}

bool Routing::wants_distribution(const ir::Scope& scope, const ir::Node& map) {
  if (options_.schedule == Schedule::Device)
    return !storage_.is_elementwise(scope, map) || library_savings(scope, map) > 0;
  if (storage_.is_elementwise(scope, map)) return false;
  if (holds_chunks(scope.regions.at(&map)[0])) return target_.is_gpu();
  const double steps = facts_.magnitude(as_map(map)->trips);
  const auto is_long_prefix = [&](const ir::NodePtr& node) {
    return node->as<op::Prefix>() != nullptr && split_of_prefix(*this, *node, steps).length > 0;
  };
  if (options_.schedule == Schedule::Automatic && std::ranges::any_of(scope.regions.at(&map)[0].nodes, is_long_prefix))
    return true;
  return cost::repays_distribution(library_savings(scope, map), parallel_work(scope, map)) ||
         (options_.schedule == Schedule::Automatic &&
          cost::spreads_steps(target_, steps, parallel_work(scope.regions.at(&map)[0])));
}

double Routing::parallel_work(const ir::Scope& scope, const ir::Node& node, bool is_in_map) {
  if (const auto regions = scope.regions.find(&node); regions != scope.regions.end()) {
    is_in_map = is_in_map || as_map(node) != nullptr;
    double work = 0;
    for (const ir::Scope& region : regions->second) work = std::max(work, parallel_work(region, is_in_map));
    const auto* loop = node.as<op::Loop>();
    if (loop == nullptr || !is_in_map) return work;
    return work * expected_trips(*loop);
  }
  if (is_view(node) || node.operands.empty()) return 0;
  const Ownership& ownership = storage_.ownership();
  const bool is_in_place = ownership.overwrites_in(scope).contains(&node);
  if (node.as<op::Update>() != nullptr &&
      (is_in_place || ownership.is_trial(node) || node.operands[0].as<op::Param>() != nullptr)) {
    return elements(node.operands[1].shape());
  }
  if (const auto* scatter = node.as<op::Scatter>(); scatter != nullptr && is_in_place) {
    // Within a GPU's kernel, all of a block's threads wait while one takes the indices in order.
    const bool is_atomic =
        scatter->combine != ir::Combine::Set && has_atomic(target_, scatter->combine, node.types[0].dtype);
    const double waiting = target_.is_gpu() && !scatter->unique && !is_atomic ? cost::warp * cost::warp : 0;
    return std::min(elements(node.operands[1].shape()) + (waiting * elements(node.operands[2].shape())),
                    elements(node.types[0].shape));
  }
  const auto* scalar = node.as<op::Scalar>();
  return facts_.magnitude(ir::terms(node)) * (scalar != nullptr ? scalar->op->cost : 1);
}

double Routing::parallel_work(const ir::Scope& scope, bool is_in_map) {
  double work = 0;
  for (const ir::NodePtr& node : scope.nodes) work += parallel_work(scope, *node, is_in_map);
  for (const ir::Value& result : scope.results) {
    if (is_view(result.node())) work += elements(result.shape());
  }
  return work;
}

bool Routing::fits_in_kernel(const ir::Scope& scope, const ir::Node& node) {
  std::unordered_set<std::uint64_t> inside;
  std::vector<const ir::Node*> holders;
  const auto note = [&](const ir::Node& inner) {
    const auto* loop = inner.as<op::Loop>();
    if (loop == nullptr) return;
    inside.insert(loop->index.id());
    for (const ir::Value& state : loop->states) inside.insert(state.id());
  };
  note(node);
  for_each_inner_node(scope, node, [&](const ir::Scope& region, const ir::Node& inner) {
    note(inner);
    for (std::size_t k = 0; k < inner.types.size(); ++k) inside.insert(inner.id + k);
    const bool can_be_lazy =
        inner.as<op::Reduce>() != nullptr || inner.as<op::MatMul>() != nullptr || as_map(inner) != nullptr;
    if (!can_be_lazy && !storage_.is_elementwise(region, inner)) holders.push_back(&inner);
  });

  const auto range_inside = [&](const ir::Symbol& symbol) -> std::optional<ir::Bounds> {
    if (!inside.contains(symbol.id)) return std::nullopt;
    return facts_.range_of(symbol).value_or(ir::Bounds{});
  };
  const auto is_bounded = [&](const Shape& shape) {
    return std::ranges::all_of(shape,
                               [&](const Size& extent) { return ir::bounds(extent, range_inside).upper.has_value(); });
  };
  const auto is_long_sort = [&](const ir::Node& holder) {
    if (holder.as<op::Argsort>() == nullptr) return false;
    const ir::Value& keys = holder.operands[0];
    return !facts_.at_most(keys.shape().back(), cost::longest_network_sort(target_, ir::byte_width(keys.dtype())));
  };
  // A kernel takes room for the bound of a length that depends on data. The host can wait for the length itself.
  const auto is_roomy = [&](const ir::Type& type) {
    return node.as<op::Cond>() != nullptr && !facts_.on_host(ir::product(type.shape)) &&
           elements(type.shape) * ir::byte_width(type.dtype) * cost::warp > cost::scratch_budget;
  };
  return std::ranges::all_of(holders, [&](const ir::Node* holder) {
    return !is_long_sort(*holder) && std::ranges::none_of(holder->types, is_roomy) &&
           holder->as<op::Fourier>() == nullptr && !makes_attempts(*holder) &&
           std::ranges::all_of(holder->types, is_bounded, &ir::Type::shape) &&
           (holder->as<op::Linalg>() == nullptr || is_bounded(holder->operands[0].shape()));
  });
}

}  // namespace abreast::codegen
