// Nodes are placed from the newest to the oldest, so all of a node's users are placed before it. The scopes that use
// it are then merged, deepest first: both branches of a cond into their parent, a scope into an ancestor that also
// uses it, and a loop's step into the scope around the loop if the node may leave it.
#include "ir/scope.h"

#include <algorithm>
#include <deque>
#include <string>
#include <unordered_set>
#include <utility>

#include "ir/op_fields.h"

namespace abreast::ir {
namespace {

struct Region {
  Scope* scope = nullptr;
  Region* parent = nullptr;
  int depth = 0;
  /// Set for a loop's step.
  const op::Loop* loop = nullptr;
  /// Set for a branch.
  Region* other_branch = nullptr;
  /// This region or the nearest one around it that is a loop's step.
  Region* step = nullptr;
  /// The node being placed, if this region has it.
  const Node* holds = nullptr;
  /// Whether evaluating a node here could raise an error that would not be raised anyway. Filled in on demand.
  std::optional<std::unordered_map<const Node*, bool>> risky = std::nullopt;
};

struct Use {
  Region* region;
  int result;
};

bool fails_itself(const Node& node) { return node.as<op::Index>() != nullptr || node.as<op::Require>() != nullptr; }

class Arranger {
 public:
  Arranger(std::span<const Value> results, const ScopeOptions& options)
      : options_(options), nodes_(reachable(results)), copies_left_(1'000'000 + 64 * std::ssize(nodes_)) {
    for (const NodePtr& node : nodes_) {
      bool fails = fails_itself(*node);
      if (!is_leaf(*node) && !may_fail_.empty()) {
        for_each_mention(*node, [&](const Value& value) { fails = fails || may_fail_.contains(&value.node()); });
      }
      if (fails) may_fail_.insert(node.get());
    }
    open(top_, {results.begin(), results.end()}, nullptr);
  }

  Scope run() && {
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      auto entry = uses_.extract(node->get());
      if (entry.empty()) continue;
      if (!is_leaf(**node)) {
        for (Region* home : homes(**node, entry.mapped())) place(*node, *home);
      }
      capture(*node, entry.mapped());
    }
    for (Region& region : regions_) {
      std::reverse(region.scope->nodes.begin(), region.scope->nodes.end());
      std::reverse(region.scope->captures.begin(), region.scope->captures.end());
    }
    return std::move(top_);
  }

 private:
  Region& open(Scope& scope, Values results, Region* parent) {
    Region& region = regions_.emplace_back(Region{&scope, parent});
    if (parent != nullptr) {
      region.depth = parent->depth + 1;
      region.step = parent->step;
    }
    if (region.depth > max_region_depth) {
      throw Error("function: loops and branches nest more than " + std::to_string(max_region_depth) + " deep");
    }
    scope.results = std::move(results);
    use(scope.results, region);
    return region;
  }

  void use(const Values& values, Region& region) {
    for (const Value& value : values) {
      if (!options_.only || options_.only(value)) uses_[&value.node()].push_back({&region, value.index()});
    }
  }

  void place(const NodePtr& node, Region& home) {
    if (--copies_left_ < 0) {
      throw Error("function: too many values are needed only by branches, which each need a copy of their own");
    }
    home.scope->nodes.push_back(node);
    use(strict_inputs(*node), home);
    std::vector<Values> results = region_results(*node);
    if (results.empty()) return;
    std::vector<Scope>& scopes = home.scope->regions[node.get()];
    scopes.resize(results.size());
    Region& first = open(scopes[0], std::move(results[0]), &home);
    if (const auto* loop = node->as<op::Loop>()) {
      first.loop = loop;
      first.step = &first;
    } else {
      first.other_branch = &open(scopes[1], std::move(results[1]), &home);
      first.other_branch->other_branch = &first;
    }
  }

  static bool held_above(const Region& region, const Node& node) {
    for (const Region* outer = region.parent; outer != nullptr; outer = outer->parent) {
      if (outer->holds == &node) return true;
    }
    return false;
  }

  std::vector<Region*> homes(const Node& node, const std::vector<Use>& uses) {
    const auto shallower = [](const Region* a, const Region* b) { return a->depth < b->depth; };
    std::vector<Region*> pending;
    const auto want = [&](Region* region) {
      if (std::exchange(region->holds, &node) == &node) return;
      pending.push_back(region);
      std::push_heap(pending.begin(), pending.end(), shallower);
    };
    for (const Use& use : uses) want(use.region);
    std::vector<Region*> settled;
    while (!pending.empty()) {
      std::pop_heap(pending.begin(), pending.end(), shallower);
      Region* region = pending.back();
      pending.pop_back();
      if (Region* outer = held_above(*region, node) ? nullptr : way_out(node, *region)) want(outer);
      settled.push_back(region);
    }
    std::erase_if(settled, [&](Region* region) {
      if (held_above(*region, node)) region->holds = nullptr;
      return region->holds == nullptr;
    });
    return settled;
  }

  /// The outer region that the node moves to, if any.
  Region* way_out(const Node& node, const Region& region) {
    if (region.other_branch != nullptr && region.other_branch->holds == &node) return region.parent;
    Region* step = region.step;
    if (step == nullptr || node.varies_in(step->loop->binder())) return nullptr;
    if (step != &region && options_.leaves_branch) {
      if (!options_.leaves_branch(node)) return nullptr;
      // The step may evaluate it anyway, for a use that does not count.
      if (!is_risky(node, *step)) return step;
    }
    const op::Loop& loop = *step->loop;
    const bool every_step = step == &region && !loop.until;
    if (every_step && (loop.trips - 1).is_nonnegative()) return step->parent;
    if (!is_risky(node, *step->parent)) return step->parent;
    return every_step && !loop.trips.constant() && options_.runs && options_.runs(loop.trips) ? step->parent : nullptr;
  }

  /// Starts the region's table with what it, or a region around it, is plainly sure to evaluate.
  std::unordered_map<const Node*, bool>& risks(Region& region) {
    if (region.risky) return *region.risky;
    std::unordered_map<const Node*, bool>& risky = region.risky.emplace();
    Values pending = region.scope->results;
    while (!pending.empty()) {
      const Node& node = pending.back().node();
      pending.pop_back();
      if (known_safe_above(node, region) || !risky.emplace(&node, false).second) continue;
      for (Value& input : strict_inputs(node)) pending.push_back(std::move(input));
    }
    return risky;
  }

  bool known_safe_above(const Node& node, const Region& region) {
    if (!may_fail_.contains(&node)) return true;
    for (Region* outer = region.parent; outer != nullptr; outer = outer->parent) {
      const std::unordered_map<const Node*, bool>& risky = risks(*outer);
      if (const auto found = risky.find(&node); found != risky.end() && !found->second) return true;
    }
    return false;
  }

  bool is_risky(const Node& root, Region& region) {
    if (!may_fail_.contains(&root)) return false;
    std::unordered_map<const Node*, bool>& risky = risks(region);
    for (std::vector<const Node*> pending{&root}; !pending.empty();) {
      const Node& node = *pending.back();
      if (risky.contains(&node)) {
        pending.pop_back();
      } else if (const bool safe = known_safe_above(node, region); safe || fails_itself(node)) {
        risky.emplace(&node, !safe);
      } else {
        bool any = false;
        for_each_mention(node, [&](const Value& input) {
          const auto found = risky.find(&input.node());
          if (found == risky.end()) pending.push_back(&input.node());
          any = any || (found != risky.end() && found->second);
        });
        if (pending.back() == &node) risky.emplace(&node, any);
      }
    }
    return risky.at(&root);
  }

  /// Lists the node's results in each scope between a use and the node.
  static void capture(const NodePtr& node, std::vector<Use>& uses) {
    if (node->types.size() > 1) {
      std::sort(uses.begin(), uses.end(), [](const Use& a, const Use& b) { return a.result > b.result; });
    }
    const auto* param = node->as<op::Param>();
    const auto defines = [&](const Region& region) {
      if (param == nullptr) return region.holds == node.get();
      return region.loop != nullptr && region.loop->binder() == param->binder;
    };
    for (const Use& use : uses) {
      const Value value(node, use.result);
      for (Region* region = use.region; region != nullptr && !defines(*region); region = region->parent) {
        Values& captures = region->scope->captures;
        if (!captures.empty() && captures.back() == value) break;
        captures.push_back(value);
      }
    }
  }

  const ScopeOptions& options_;
  const std::vector<NodePtr> nodes_;
  std::ptrdiff_t copies_left_;
  /// The nodes that fail, contain one that does, or depend on one.
  std::unordered_set<const Node*> may_fail_;
  std::unordered_map<const Node*, std::vector<Use>> uses_;
  std::deque<Region> regions_;
  Scope top_;
};

}  // namespace

Scope arrange(std::span<const Value> results, const ScopeOptions& options) { return Arranger(results, options).run(); }

Values inputs_in(const Scope& scope, const Node& node) {
  Values inputs = strict_inputs(node);
  const auto regions = scope.regions.find(&node);
  if (regions == scope.regions.end()) return inputs;
  std::unordered_set<Value> listed(inputs.begin(), inputs.end());
  for (const Scope& region : regions->second) {
    for (const Value& capture : region.captures) {
      if (listed.insert(capture).second) inputs.push_back(capture);
    }
  }
  return inputs;
}

}  // namespace abreast::ir
