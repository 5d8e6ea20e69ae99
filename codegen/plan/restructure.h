// Rewrites of the graph that depend on the target and on sizes. They apply to scopes that the host runs.
#pragma once

#include <functional>
#include <optional>

#include "codegen/plan/routing.h"

namespace abreast::codegen {

/// Gives the values that replace a node.
using Rewrite = std::function<ir::Values(const ir::NodePtr&)>;
/// The axis along which a value's sources lie closest in memory, or AxisMap::fixed.
using FastestAxis = std::function<int(const ir::Value&)>;

inline bool is_users(const ir::Node& loop) { return loop.as<ir::op::Loop>()->role == ir::op::Loop::Role::Plain; }

struct Restructured {
  ir::Values outputs;
  std::vector<Compiled::Remark> remarks;
};

/// Applies the rewrites below until none applies. `unit_axes` gives each input's axis of stride 1.
Restructured restructure(ir::Values outputs, const std::unordered_map<ir::Value, int>& unit_axes,
                         const ir::Target& target, const Options& options, SizeFacts& facts);

/// A product with a vector becomes a Reduce. A Reduce over several axes walks them in the order of memory. A long
/// Reduce or product with few results becomes a map over chunks, and a Reduce of that.
std::optional<Rewrite> reshape_reduction(Routing& routing, const ir::Node& node, const FastestAxis& fastest_axis);

/// A map whose steps hold large work becomes one batched op after another, a chunk of steps at a time.
std::optional<Rewrite> distribute(Routing& routing, const ir::Scope& scope, const ir::Node& node);

/// A loop over long vectors whose elements depend only on their neighbours runs many steps for each launch.
std::optional<Rewrite> tile_stencil(Routing& routing, const ir::Scope& scope, const ir::Node& node);

/// A GPU's threads write in no order, so a Scatter that sets one place twice first finds the last writer.
std::optional<Rewrite> order_scatter(const Routing& routing, const ir::Node& node);

}  // namespace abreast::codegen
