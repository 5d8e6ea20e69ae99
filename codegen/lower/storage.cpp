// A forward pass prices each node. A backward pass then hands down access paths: an elementwise op is read along the
// same path as its consumer, and anything else starts a new one. A costly node that is reached by two paths, or by
// one that repeats elements, is stored.
#include "codegen/lower/storage.h"

#include <algorithm>
#include <map>

#include "cost/accesses.h"
#include "cost/model.h"
#include "cost/sorts.h"
#include "ir/build.h"

namespace abreast::codegen {
namespace {

using ir::Node;
using ir::Size;
using ir::Value;
namespace op = ir::op;

double own_cost(const Node& node) {
  if (const auto* scalar = node.as<op::Scalar>()) return scalar->op->cost;
  if (node.as<op::Gather>() != nullptr && std::ssize(node.operands) - 1 == node.operands[0].rank())
    return cost::scattered_load;
  if (node.as<op::Argsort>() != nullptr) return cost::sorted_key;
  return is_view(node) || node.as<op::Constant>() != nullptr ? 0 : 1;
}

bool is_small(const ir::Shape& shape) {
  return ir::product(shape).constant().value_or(cost::register_tile + 1) <= cost::register_tile;
}

/// Restructuring holds a window that several ops read, so that they share one copy of it.
bool is_held_view(const Node& node) { return node.as<op::View>() != nullptr && node.as<op::View>()->held; }

/// Whether it fills up the rows that a loop with `until` gave to their bound, which may be more than any memory holds.
bool pads_history(const Node& node) {
  if (node.as<op::Update>() == nullptr || viewed(node.operands[0]).as<op::Constant>() == nullptr) return false;
  const auto is_count = [](const ir::Symbol& symbol) { return ir::value_of(symbol).as<op::Loop>() != nullptr; };
  return std::ranges::any_of(ir::product(node.operands[1].shape()).symbols(), is_count);
}

/// Whether a product or a factorisation computes each element of an operand only once.
bool reads_once(const Node& node, std::size_t position) {
  const ir::Shape& result = node.types[0].shape;
  if (const auto* linalg = node.as<op::Linalg>()) {
    if (linalg->kind == op::Linalg::Kind::SolveTriangular) return position == 1 || result.back() == Size(1);
    return linalg->kind != op::Linalg::Kind::Eigh;
  }
  // The entries of a small product share one loop, and with it the terms.
  const bool has_long_sums = !is_small(node.operands[position].shape());
  return result[result.size() - 1 - position] == Size(1) || (is_small(result) && has_long_sums);
}

/// Whether the windows that a view takes in different steps of a loop lie apart.
bool advances_past_itself(const op::View& view, const ir::Shape& shape, const op::Loop& loop) {
  const ir::Symbol index = ir::symbol_of(loop.index);
  const auto next_step = [&](const ir::Symbol& symbol) {
    return symbol.id == index.id ? std::optional(Size(symbol) + 1) : std::nullopt;
  };
  return std::ranges::any_of(view.axes, [&](const ir::AxisMap& map) {
    if (!map.offset.depends_on(index)) return false;
    if (map.axis == ir::AxisMap::fixed || Size(map.step) == loop.trips) return true;
    return (map.offset.substitute(next_step) - map.offset - shape[map.axis] * map.step).is_nonnegative();
  });
}

/// How often the regions of `node` read each element of a value that they capture: 0, 1, or 2 for more.
int count_reads(const ir::Scope& scope, const Node& node, const Value& captured, std::vector<const op::Loop*> loops) {
  if (const auto* loop = node.as<op::Loop>()) loops.push_back(loop);
  int reads = 0;
  for (const ir::Scope& region : scope.regions.at(&node)) {
    if (std::ranges::find(region.captures, captured) == region.captures.end()) continue;
    if (std::ranges::find(region.results, captured) != region.results.end()) return 2;
    for (const ir::NodePtr& inner : region.nodes) {
      if (region.regions.contains(inner.get())) reads += count_reads(region, *inner, captured, loops);
      if (std::ranges::find(inner->operands, captured) == inner->operands.end()) continue;
      const auto* view = inner->as<op::View>();
      const ir::Shape& shape = inner->types[0].shape;
      const auto advances = [&](const op::Loop* loop) { return advances_past_itself(*view, shape, *loop); };
      reads += view != nullptr && !repeats_elements(*view, shape) && std::ranges::all_of(loops, advances) ? 1 : 2;
    }
  }
  return std::min(reads, 2);
}

/// Whether the steps of a map, or of the maps within it, hold a reduction.
bool takes_sums(const ir::Scope& scope, const Node& map) {
  const ir::Scope& body = scope.regions.at(&map)[0];
  return std::ranges::any_of(body.nodes, [&](const ir::NodePtr& node) {
    return node->as<op::Reduce>() != nullptr || (as_map(*node) != nullptr && takes_sums(body, *node));
  });
}

}  // namespace

class StorageChoice {
 public:
  StorageChoice(StoragePlanner& planner, const ir::Scope& scope, const StoragePlanner::HostRules* host)
      : planner_(planner), scope_(scope), host_(host) {}

  Storage make() && {
    storage_.overwrites = planner_.ownership_.overwrites_in(scope_);
    for (const ir::NodePtr& node : scope_.nodes) {
      for (const Value& input : distinct_inputs(*node)) ++consumers_[&input.node()];
      const bool must_store = host_ != nullptr ? host_->must_store(*node) : storage_.overwrites.contains(node.get());
      if (must_store || is_held_view(*node) || !planner_.is_elementwise(scope_, *node)) store(*node);
    }
    if (host_ == nullptr) store_small_broadcasts();
    limit_forks();
    for (const Value& result : host_ != nullptr ? host_->results : scope_.results) {
      if (!storage_.used.contains(result)) reach(result, new_path(), Repetition::None);
      if (host_ != nullptr) store(result.node());
    }
    price();
    for (auto node = scope_.nodes.rbegin(); node != scope_.nodes.rend(); ++node) decide(**node);
    price();
    limit_recomputed_chains();
    return std::move(storage_);
  }

 private:
  /// How much an element may cost and still be computed again, in rising order of strictness.
  enum class Repetition : std::uint8_t { None, Some, Many };
  struct Access {
    std::size_t path = 0;
    Repetition repetition = Repetition::None;
  };

  ir::Values distinct_inputs(const Node& node) const {
    ir::Values inputs = ir::inputs_in(scope_, node);
    std::ranges::sort(inputs, {}, &Value::id);
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    return inputs;
  }

  std::size_t new_path() { return ++paths_; }
  void store(const Node& node) { storage_.stored.insert(&node); }

  /// A few registers hold these, and what is computed from them is then cheap enough not to be stored itself.
  void store_small_broadcasts() {
    std::unordered_set<const Node*> sources;
    for (auto node = scope_.nodes.rbegin(); node != scope_.nodes.rend(); ++node) {
      const ir::Shape& shape = (*node)->types[0].shape;
      const auto* view = (*node)->as<op::View>();
      if (view != nullptr && !is_small(shape)) sources.insert(&viewed(Value(*node)).node());
      const bool is_few = ir::product(shape).constant().value_or(INT64_MAX) <= cost::largest_walked_tile;
      if (sources.contains(node->get()) && (*node)->as<op::Scalar>() != nullptr && is_few && !shape.empty())
        store(**node);
    }
  }

  /// Each part of a join is read in a branch of its own, so what several parts compute from an earlier join is written
  /// out for each, and a chain of joins doubles at every link.
  void limit_forks() {
    std::unordered_map<const Node*, int> depths;
    for (const ir::NodePtr& node : scope_.nodes) {
      int depth = 0;
      int joined_operands = 0;
      for (const Value& operand : node->operands) {
        depth = std::max(depth, depths[&operand.node()]);
        joined_operands += depths[&operand.node()] > 0 ? 1 : 0;
      }
      if (node->as<op::Concat>() != nullptr && joined_operands != 1) ++depth;
      if (depth > cost::deepest_fork) {
        store(*node);
        storage_.kept.insert(node.get());
      }
      depths[node.get()] = storage_.stored.contains(node.get()) ? 0 : depth;
    }
  }

  // A shared input's cost is divided among its consumers, so that a diamond is not counted twice.
  void price() {
    std::unordered_map<const Node*, int> depths;
    for (const ir::NodePtr& node : scope_.nodes) {
      double cost = own_cost(*node);
      int depth = 1;
      if (as_map(*node) != nullptr) cost += planner_.cost_of(scope_.regions.at(node.get())[0]);
      for (const Value& input : distinct_inputs(*node)) {
        cost += planner_.cost_to_read(input) / (depths.contains(&input.node()) ? consumers_[&input.node()] : 1);
        if (const auto found = depths.find(&input.node()); found != depths.end())
          depth = std::max(depth, found->second + 1);
      }
      if (depth > cost::deepest_fusion && node->as<op::Index>() == nullptr) store(*node);
      const bool is_stored = storage_.stored.contains(node.get());
      if (!is_stored) depths[node.get()] = depth;
      planner_.compute_costs_[node.get()] = cost;
      planner_.read_costs_[node.get()] = is_stored ? 1 : cost;
    }
  }

  void limit_recomputed_chains() {
    std::unordered_map<const Node*, int> lengths;
    for (const ir::NodePtr& node : scope_.nodes) {
      if (takes_whole_tensors(*node)) continue;
      int length = 0;
      for (const Value& operand : node->operands) length = std::max(length, lengths[&operand.node()]);
      if (storage_.stored.contains(node.get()) && !storage_.read_once.contains(node.get())) ++length;
      if (length > cost::most_recomputed_rows) storage_.kept.insert(node.get());
      lengths[node.get()] = length > cost::most_recomputed_rows ? 0 : length;
    }
  }

  void reach(const Value& value, std::size_t path, Repetition repetition) {
    storage_.used.insert(value);
    Access& access = accesses_.try_emplace(&value.node(), Access{path}).first->second;
    access.repetition =
        std::max({access.repetition, repetition, access.path == path ? Repetition::None : Repetition::Some});
    // A kernel stores in its own fast memory, so there a third path is already too many.
    if (access.path != path && second_paths_.try_emplace(&value.node(), path).first->second != path &&
        host_ == nullptr && !value.shape().empty())
      access.repetition = Repetition::Many;
  }

  void decide(const Node& node) {
    const auto found = accesses_.find(&node);
    if (found == accesses_.end()) return;
    Access access = found->second;
    // A checked index is never stored, so that no kernel trusts what an earlier, failed one left in memory.
    const bool can_store = !is_view(node) && !node.operands.empty() && node.as<op::Index>() == nullptr &&
                           !planner_.ownership_.is_trial(node) && !pads_history(node);
    const double limit = access.repetition == Repetition::Many ? cost::recompute_often : cost::recompute;
    if ((can_store || as_map(node) != nullptr) && access.repetition != Repetition::None &&
        planner_.cost_to_compute(node) > limit) {
      store(node);
    }
    if (storage_.stored.contains(&node)) {
      if (access.repetition == Repetition::None) storage_.read_once.insert(&node);
      access = {new_path(), Repetition::None};
    }
    for (std::size_t k = 0; k < node.operands.size(); ++k) reach_operand(node, k, access);
    for (const Value& input : distinct_inputs(node)) {
      if (input.rank() == 0 && std::ranges::find(node.operands, input) == node.operands.end()) {
        reach(input, access.path, Repetition::Some);
      } else if (scope_.regions.contains(&node)) {
        reach_capture(node, input, access);
      }
    }
  }

  /// Reductions over one shape will most likely share a loop, and so count as one path.
  static std::size_t path_of_sweep(const ir::Shape& shape) { return ~ir::product(shape).hash(); }

  /// The operands of a prefix scan are read together, and so are the tensors that they are the same permutation of.
  std::size_t path_through(const Node& node, const Value& operand, std::size_t path) {
    if (node.as<op::Reduce>() != nullptr) return path_of_sweep(operand.shape());
    if (node.as<op::Prefix>() != nullptr) return shared_path(path, {});
    const auto* view = node.as<op::View>();
    if (view == nullptr || std::ssize(node.types[0].shape) != operand.rank()) return new_path();
    std::vector<int> order;
    for (const ir::AxisMap& map : view->axes) {
      if (map.step != 1 || map.offset != Size(0) || map.axis == ir::AxisMap::fixed) return new_path();
      order.push_back(map.axis);
    }
    return shared_path(path, order);
  }

  std::size_t shared_path(std::size_t from, const std::vector<int>& order) {
    return shared_paths_.try_emplace({from, order}, new_path()).first->second;
  }

  void reach_operand(const Node& node, std::size_t position, Access access) {
    const Value& operand = node.operands[position];
    const auto* view = node.as<op::View>();
    const bool keeps_index = node.as<op::Scalar>() != nullptr || node.as<op::Require>() != nullptr ||
                             node.as<op::Index>() != nullptr || (node.as<op::Update>() != nullptr && position == 0);
    if (node.as<op::MatMul>() != nullptr || node.as<op::Linalg>() != nullptr) {
      access.repetition = reads_once(node, position) ? Repetition::None : Repetition::Many;
    } else if ((view != nullptr && repeats_elements(*view, node.types[0].shape)) ||
               (node.as<op::Gather>() != nullptr &&
                (position == 0 || operand.rank() < std::ssize(node.types[0].shape)))) {
      access.repetition = std::max(access.repetition, Repetition::Some);
    }
    if (!keeps_index) access.path = path_through(node, operand, access.path);
    reach(operand, access.path, access.repetition);
  }

  void reach_capture(const Node& node, const Value& value, Access access) {
    if (host_ != nullptr && host_->runs_on_host(node)) {
      reach(value, new_path(), Repetition::Many);
      return;
    }
    const int reads = count_reads(scope_, node, value, {});
    if (reads == 0) return;
    // Each read of a join tests which part it falls in, and that would be done for every term of every window.
    const bool is_summed_join = host_ != nullptr && viewed(value).as<op::Concat>() != nullptr &&
                                as_map(node) != nullptr && takes_sums(scope_, node);
    const Repetition repeated = is_summed_join ? Repetition::Many : Repetition::Some;
    reach(value, path_of_sweep(value.shape()), std::max(access.repetition, reads > 1 ? repeated : Repetition::None));
  }

  StoragePlanner& planner_;
  const ir::Scope& scope_;
  const StoragePlanner::HostRules* host_;
  Storage storage_;
  std::unordered_map<const Node*, int> consumers_;
  std::unordered_map<const Node*, Access> accesses_;
  std::unordered_map<const Node*, std::size_t> second_paths_;
  std::map<std::pair<std::size_t, std::vector<int>>, std::size_t> shared_paths_;
  std::size_t paths_ = 0;
};

const Storage& StoragePlanner::of(const ir::Scope& scope) {
  const auto found = kernel_scopes_.find(&scope);
  if (found != kernel_scopes_.end()) return found->second;
  Storage storage = StorageChoice(*this, scope, nullptr).make();
  return kernel_scopes_[&scope] = std::move(storage);
}

Storage StoragePlanner::of(const ir::Scope& scope, const HostRules& rules) {
  return StorageChoice(*this, scope, &rules).make();
}

bool StoragePlanner::fits_one_thread(const ir::Scope& scope) {
  const Storage& storage = of(scope);
  return std::ranges::all_of(scope.nodes, [&](const ir::NodePtr& node) {
    if (!storage.stored.contains(node.get())) return true;
    const auto regions = scope.regions.find(node.get());
    const auto fits = [&](const ir::Scope& region) { return fits_one_thread(region); };
    return std::ranges::all_of(node->types, is_small, &ir::Type::shape) &&
           std::ranges::all_of(node->operands, is_small, &Value::shape) &&
           (regions == scope.regions.end() || std::ranges::all_of(regions->second, fits));
  });
}

bool StoragePlanner::is_elementwise(const ir::Scope& scope, const Node& node) {
  if (as_map(node) == nullptr) return !takes_whole_tensors(node);
  const ir::Scope& body = scope.regions.at(&node)[0];
  if (std::ranges::all_of(body.results, [](const Value& result) { return result.rank() == 0; }))
    return fits_one_thread(body);
  // An element of a join of many parts would find its own by a tree of tests, and share no work with the others.
  std::int64_t joined_parts = 0;
  for (const ir::NodePtr& inner : body.nodes)
    joined_parts += inner->as<op::Concat>() != nullptr ? std::ssize(inner->operands) : 0;
  if (joined_parts > cost::unrolled_extent) return false;
  // If the step stores nothing, each element is computed by itself.
  const ir::Shape& shape = body.results[0].shape();
  if (of(body).stored.empty() &&
      std::ranges::all_of(body.results, [&](const Value& x) { return x.shape() == shape; })) {
    const std::int64_t elements = ir::product(shape).constant().value_or(1);
    if (elements <= cost::register_tile * cost::register_tile && !is_small(shape) &&
        cost_of(body) <= cost::recompute * static_cast<double>(elements * std::ssize(body.results)))
      return true;
  }
  // Each element is one step of a nested map, so only the work around that is repeated.
  const Node& last = body.results[0].node();
  const bool is_nest = body.results.size() == 1 && as_map(last) != nullptr && body.regions.contains(&last);
  return cost_of(body, is_nest ? &last : nullptr) <= cost::cheap_step &&
         std::ranges::all_of(of(body).stored, [&](const Node* inner) {
           return inner->types[0].shape.empty() && is_elementwise(body, *inner);
         });
}

double StoragePlanner::cost_to_compute(const Node& node) const {
  const auto found = compute_costs_.find(&node);
  return found == compute_costs_.end() ? 1 : found->second;
}

double StoragePlanner::cost_to_read(const Value& value) const {
  const auto priced = [&](const Value& read) {
    const auto found = read_costs_.find(&read.node());
    return found == read_costs_.end() ? 1 : found->second;
  };
  // A region may have been priced before the outer value that it views.
  return is_view(value.node()) && priced(value) > 0 ? std::max(priced(value), priced(viewed(value))) : priced(value);
}

double StoragePlanner::cost_of(const ir::Scope& scope, const Node* left_out) {
  double total = 0;
  for (const ir::NodePtr& node : scope.nodes) {
    if (node.get() == left_out) continue;
    double cost = own_cost(*node);
    if (const auto regions = scope.regions.find(node.get()); regions != scope.regions.end()) {
      for (const ir::Scope& region : regions->second) cost += cost_of(region);
      if (node->as<op::Loop>() != nullptr && as_map(*node) == nullptr) cost += cost::never_unrolled;
    }
    const std::int64_t count = ir::terms(*node).constant().value_or(1);
    total += cost * static_cast<double>(count <= cost::register_tile * cost::register_tile ? count : 1);
  }
  return total;
}

const Value& viewed(const Value& value) {
  const Value* base = &value;
  while (is_view(base->node())) base = &base->operand(0);
  return *base;
}

bool repeats_elements(const op::View& view, const ir::Shape& shape) {
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const auto moves = [&](const ir::AxisMap& map) { return map.axis == axis && map.step != 0; };
    if (shape[axis] != Size(1) && std::ranges::none_of(view.axes, moves)) return true;
  }
  return false;
}

const op::Loop* as_map(const Node& node) {
  const auto* loop = node.as<op::Loop>();
  return loop != nullptr && loop->parallel ? loop : nullptr;
}

Permuted unpermuted(const Value& value) { return {value, ir::identity_axes(value.rank())}; }

Permuted as_permutation(const Value& value) {
  const std::optional<std::vector<int>> order = ir::permutation_of(value, /*may_reverse=*/true);
  if (!order) return unpermuted(value);
  Permuted permuted{value.operand(0), {}};
  for (const int axis : *order) {
    const ir::AxisMap& map = value.as<op::View>()->axes[axis];
    permuted.inverse.push_back({map.offset, axis, map.step});
  }
  return permuted;
}

}  // namespace abreast::codegen
