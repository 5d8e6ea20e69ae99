#include "codegen/lower/ownership.h"

#include <algorithm>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "codegen/lower/inner_reads.h"
#include "codegen/lower/storage.h"
#include "cost/model.h"
#include "ir/op_traits.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Node;
using ir::NodePtr;
using ir::Value;
using ir::Values;
using Nodes = std::unordered_set<const Node*>;

bool holds(const ir::Scope& scope, const Value& value) {
  return value.as<op::Param>() == nullptr && std::ranges::find(scope.captures, value) == scope.captures.end();
}

bool is_always_in_registers(const Value& value) {
  return ir::product(value.shape()).constant().value_or(INT64_MAX) <= cost::largest_shared_tile;
}

/// Grants the wishes of a scope's nodes to write in place, each after moving the readers of its old values before it.
class WriteOrder {
 public:
  WriteOrder(ir::Scope& scope, SizeFacts& facts) : scope_(scope), facts_(facts) {
    for (const NodePtr& node : scope.nodes) inputs_[node.get()] = ir::inputs_in(scope, *node);
  }

  Overwrites grant(Overwrites wishes) && {
    for (std::size_t place = 0; place < scope_.nodes.size();) {
      if (auto wish = wishes.extract(scope_.nodes[place].get())) {
        consider(place, std::move(wish.mapped()));  // The readers that it moves here are considered next.
      } else {
        ++place;
      }
    }
    return std::move(granted_);
  }

 private:
  void consider(std::size_t place, Overwrite wish) {
    const Node& writer = *scope_.nodes[place];
    const Nodes late = find_late(place);
    Nodes early;
    for (auto old = wish.taken.begin(); old != wish.taken.end(); ++old) {
      if (!*old) continue;
      const Readers readers = find_readers(*old, late);
      const bool is_taken = std::find(wish.taken.begin(), old, *old) != old;
      InnerReads inner;
      const std::optional<Values> aside =
          is_taken ? std::nullopt : find_set_aside(writer, *old, readers, find_read_late(writer, *old, late, inner));
      if (!aside) {
        *old = {};
        continue;
      }
      std::ranges::copy(*aside, std::back_inserter(wish.set_aside));
      std::ranges::copy(inner.views, std::back_inserter(wish.read_ahead));
      early.insert(readers.all.begin(), readers.all.end());
      for (const Value& need : inner.needs) early.insert(&need.node());
    }
    if (std::ranges::count(wish.taken, Value()) == std::ssize(wish.taken)) return;
    std::ranges::sort(wish.set_aside, {}, &Value::id);
    std::ranges::sort(wish.read_ahead, {}, &Value::id);
    granted_[&writer] = std::move(wish);
    move_before(place, std::move(early));
  }

  /// The writer, and the nodes that cannot precede it: those that depend on it, or on a writer which it was moved
  /// before.
  Nodes find_late(std::size_t place) const {
    Nodes late = {scope_.nodes[place].get()};
    const auto is_late = [&](const Value& input) { return late.contains(&input.node()); };
    for (const NodePtr& node : std::span(scope_.nodes).subspan(place + 1)) {
      if (granted_.contains(node.get()) || std::ranges::any_of(inputs_.at(node.get()), is_late))
        late.insert(node.get());
    }
    return late;
  }

  /// The nodes that read a value and are not late, and those of them that may be computed by index, and so read it
  /// whenever they are read themselves.
  struct Readers {
    Nodes all, by_index;
  };

  Readers find_readers(const Value& old, const Nodes& late) const {
    Readers readers;
    const auto reads = [&](const Value& input) { return input == old || readers.by_index.contains(&input.node()); };
    for (const NodePtr& node : scope_.nodes) {
      if (late.contains(node.get()) || std::ranges::none_of(inputs_.at(node.get()), reads)) continue;
      readers.all.insert(node.get());
      if (!is_always_stored(*node)) readers.by_index.insert(node.get());
    }
    return readers;
  }

  bool is_always_stored(const Node& node) const {
    const auto* loop = node.as<op::Loop>();
    const bool can_be_lazy = !takes_whole_tensors(node) || node.as<op::Reduce>() != nullptr ||
                             node.as<op::MatMul>() != nullptr || (loop != nullptr && loop->parallel);
    return !can_be_lazy || granted_.contains(&node);
  }

  /// The values that are read once the writer has begun to write. What regions read of the old one goes to `ahead`
  /// instead, where it can.
  std::unordered_set<Value> find_read_late(const Node& writer, const Value& old, const Nodes& late,
                                           InnerReads& ahead) const {
    const auto is_late = [&](const Value& value) { return late.contains(&value.node()); };
    std::unordered_set<Value> read(scope_.results.begin(), scope_.results.end());
    for (const Node* node : late) {
      // The writer is handed the old value, and a loop or cond is done with its operands before it begins.
      const bool has_regions = scope_.regions.contains(node);
      Values own = node == &writer && has_regions ? Values() : ir::strict_inputs(*node);
      if (node == &writer && std::ranges::count(writer.operands, old) == 1) std::erase(own, old);
      read.insert(own.begin(), own.end());
      if (!has_regions) continue;

      Values captures;
      for (const ir::Scope& region : scope_.regions.at(node))
        std::ranges::copy(region.captures, std::back_inserter(captures));
      const bool captures_old = std::erase(captures, old) > 0;
      read.insert(captures.begin(), captures.end());
      if (!captures_old || (node == &writer && writer.as<op::Cond>() != nullptr)) continue;
      const std::optional<InnerReads> inner = find_inner_reads(scope_, *node, old, facts_);
      if (!inner || std::ranges::any_of(inner->needs, is_late)) return {old};
      std::ranges::copy(inner->views, std::back_inserter(ahead.views));
      std::ranges::copy(inner->needs, std::back_inserter(ahead.needs));
    }
    return read;
  }

  /// The values through which the old one is read too late. Nothing, if they would amount to a copy of it.
  std::optional<Values> find_set_aside(const Node& writer, const Value& old, const Readers& readers,
                                       std::unordered_set<Value> wanted) const {
    Values aside;
    for (auto node = scope_.nodes.rbegin(); node != scope_.nodes.rend(); ++node) {
      if (!readers.by_index.contains(node->get())) continue;
      for (const Value& value : ir::results_of(*node)) {
        if (!wanted.contains(value)) continue;
        if (can_set_aside(value, writer, old)) {
          aside.push_back(value);
        } else {
          wanted.insert(inputs_.at(node->get()).begin(), inputs_.at(node->get()).end());
        }
      }
    }
    return wanted.contains(old) ? std::nullopt : std::optional(aside);
  }

  bool can_set_aside(const Value& value, const Node& writer, const Value& old) const {
    if (viewed(value).as<op::Index>() != nullptr) return false;  // a checked index is never stored
    const bool is_patch = !scope_.regions.contains(&writer) && std::ranges::count(writer.operands, value) > 0;
    if (is_patch || value.rank() == 0) return true;
    return value.as<op::Update>() == nullptr && is_small_part(value, old, facts_);
  }

  /// Moves the nodes, and what they need, before the one at `place`.
  void move_before(std::size_t place, Nodes early) {
    const std::span rest = std::span(scope_.nodes).subspan(place);
    for (auto node = rest.rbegin(); node != rest.rend(); ++node) {
      if (!early.contains(node->get())) continue;
      for (const Value& input : inputs_.at(node->get())) early.insert(&input.node());
    }
    std::ranges::stable_partition(rest, [&](const NodePtr& node) { return early.contains(node.get()); });
  }

  ir::Scope& scope_;
  SizeFacts& facts_;
  std::unordered_map<const Node*, Values> inputs_;
  Overwrites granted_;
};

}  // namespace

const Overwrites& Ownership::overwrites_in(const ir::Scope& scope) const {
  static const Overwrites none;
  const auto found = overwrites_.find(&scope);
  return found == overwrites_.end() ? none : found->second;
}

Ownership::State Ownership::state_of(const Value& value) const {
  const auto found = states_.find(viewed(value));
  if (found == states_.end()) return {};
  State state = found->second;
  state.is_direct = state.is_direct && found->first == value;
  return state;
}

// If both sides come from states, the newer value is the one that was written.
const Value& Ownership::written_side(const op::Cond& cond, int result) const {
  const auto rank = [&](const Value& side) {
    const State state = state_of(side);
    return std::tuple(state.loop != nullptr, state.is_direct, side.id());
  };
  return rank(cond.if_true[result]) >= rank(cond.if_false[result]) ? cond.if_true[result] : cond.if_false[result];
}

void Ownership::trace_states(const ir::Scope& scope) {
  const auto derive = [&](const Value& value, const Value& from) {
    if (const State state = state_of(from); state.loop != nullptr) states_[value] = state;
  };
  for (const NodePtr& node : scope.nodes) {
    if (node->as<op::Update>() != nullptr || node->as<op::Scatter>() != nullptr) derive(Value(node), node->operands[0]);
    if (const auto* loop = node->as<op::Loop>()) {
      for (int k = 0; k < std::ssize(loop->states); ++k) {
        states_[loop->states[k]] = {node.get(), k};
        derive(Value(node, k), node->operands[k]);
      }
    }
    if (const auto regions = scope.regions.find(node.get()); regions != scope.regions.end()) {
      for (const ir::Scope& region : regions->second) trace_states(region);
    }
    if (const auto* cond = node->as<op::Cond>()) {
      for (const Value& result : ir::results_of(node)) derive(result, written_side(*cond, result.index()));
    }
  }
}

Value Ownership::old_value(const ir::Scope& scope, const Value& value) const {
  if (!holds(scope, value)) return {};
  const auto* cond = value.as<op::Cond>();
  if (cond == nullptr) return value.operand(value.index());
  Value side = written_side(*cond, value.index());
  const ir::Scope& branch = scope.regions.at(&value.node())[side == cond->if_true[value.index()] ? 0 : 1];
  while (holds(branch, side)) side = old_value(branch, side);
  return side;
}

void Ownership::plan(ir::Scope& top, SizeFacts& facts) {
  trace_states(top);
  plan_regions(top, facts);
}

void Ownership::plan(ir::Scope& scope, const Values& goals, SizeFacts& facts) {
  Overwrites wishes;
  for (Value value : goals) {
    if (is_always_in_registers(value)) continue;
    while (Value old = old_value(scope, value)) {
      Values& taken = wishes[&value.node()].taken;
      taken.resize(value.node().types.size());
      taken[value.index()] = old;
      value = std::move(old);
    }
  }
  if (!wishes.empty()) {
    const Overwrites& granted = overwrites_[&scope] = WriteOrder(scope, facts).grant(std::move(wishes));
    std::unordered_set<Value> doomed;
    for (const auto& [node, overwrite] : granted) doomed.insert(overwrite.taken.begin(), overwrite.taken.end());
    for (const NodePtr& node : scope.nodes) {
      if (node->as<op::Update>() == nullptr || granted.contains(node.get())) continue;
      const Value& base = viewed(node->operands[0]);
      if (doomed.contains(base) || is_trial(base.node())) trials_.insert(node.get());
    }
  }
  plan_regions(scope, facts);
}

void Ownership::plan_regions(ir::Scope& scope, SizeFacts& facts) {
  const Overwrites& overwrites = overwrites_in(scope);
  for (const NodePtr& node : scope.nodes) {
    const auto regions = scope.regions.find(node.get());
    if (regions == scope.regions.end()) continue;
    const auto overwrite = overwrites.find(node.get());
    for (ir::Scope& region : regions->second) {
      const auto* loop = node->as<op::Loop>();
      Values goals;
      for (int k = 0; k < std::ssize(loop != nullptr ? loop->states : region.results); ++k) {
        const bool is_handed_in = loop != nullptr || (overwrite != overwrites.end() && overwrite->second.taken[k]);
        const State state = state_of(loop != nullptr ? loop->states[k] : Value(node, k));
        if (is_handed_in && state_of(region.results[k]) == state) goals.push_back(region.results[k]);
      }
      plan(region, goals, facts);
    }
  }
}

}  // namespace abreast::codegen
