// Decides where, and in what order, a graph's nodes are evaluated.
//
// A node belongs to the outermost scope that is sure to need it. One that only regions need is evaluated in each such
// region, with one exception: if it does not vary in a loop, it moves out of that loop (from branches within it too),
// provided that neither it nor anything that must move with it can fail, or that it is sure to be evaluated.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace abreast::ir {

struct Scope {
  /// By id, which is an order of evaluation. Inputs, Extents and Params are in no scope.
  std::vector<NodePtr> nodes;
  Values results;
  /// For each loop or cond in `nodes`, its scopes, in the order of `region_results`.
  std::unordered_map<const Node*, std::vector<Scope>> regions;
  /// The values of outer scopes (Inputs, Extents and outer Params too) that this scope or one within it uses, by id.
  Values captures;
};

struct ScopeOptions {
  /// Whether a loop of this many trips is sure to run a step. Asked only where the answer matters and is not plain.
  std::function<bool(const Size& trips)> runs = nullptr;
  /// If set, which invariant nodes may leave a branch within the loop.
  std::function<bool(const Node& node)> leaves_branch = nullptr;
  /// If set, only these values are placed, and only their uses count. The others are in no scope and no captures.
  std::function<bool(const Value& value)> only = nullptr;
};

/// Regions that nest deeper are refused, so a walk may recurse on scopes.
inline constexpr int max_region_depth = 500;

/// Throws Error if regions nest too deeply, or share so much that their copies would outnumber the graph many times.
Scope arrange(std::span<const Value> results, const ScopeOptions& options = {});

/// The node's strict inputs and the captures of its regions.
Values inputs_in(const Scope& scope, const Node& node);

}  // namespace abreast::ir
