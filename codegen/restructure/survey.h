// A graph as the planner would run it if it stayed as it stands.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "codegen/plan/routing.h"

namespace abreast::codegen {

/// Gives the values that replace a node, from its copy whose inputs are already rewritten.
using Rewrite = std::function<ir::Values(const ir::NodePtr&)>;
/// For each input, its axis of stride 1.
using UnitAxes = std::unordered_map<ir::Value, int>;

class Survey {
 public:
  using Rule = std::function<std::optional<Rewrite>(const ir::Scope&, const ir::Node&)>;

  Survey(ir::Program program, UnitAxes unit_axes, const ir::Target& target, const Options& options, SizeFacts& facts);

  Routing& routing() { return routing_; }
  /// The axis along which the sources of a Reduce's terms lie closest in memory, or AxisMap::fixed.
  int fastest_axis(const ir::Node& reduction) const;

  /// The program with the rule applied to the nodes of each scope that the host runs, but not within one it replaces.
  ir::Program rewrite(const Rule& rule);
  /// For a rule that replaces several nodes together, by values built from the graph as it stands. The search then
  /// ends, and nothing else changes, so those values stay part of the graph.
  void replace_only(std::unordered_map<const ir::Node*, ir::Value> replacements) { only_ = std::move(replacements); }

 private:
  using Rewrites = std::unordered_map<const ir::Node*, Rewrite>;

  void find(const ir::Scope& scope, const Rule& rule, Rewrites& found);
  void study(const ir::Scope& scope);
  void trace_axis(const ir::NodePtr& node);
  int axis_of(const ir::Value& value) const;

  ir::Program program_;
  Routing routing_;
  ir::Scope top_;
  std::unordered_set<const ir::Scope*> studied_;
  std::unordered_map<ir::Value, int> fastest_;
  std::unordered_map<const ir::Node*, ir::Value> only_;
};

}  // namespace abreast::codegen
