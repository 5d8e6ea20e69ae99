#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "ir/assumptions.h"
#include "ir/graph.h"

namespace abreast::codegen {

using ir::Shape;
using ir::Size;

/// All that codegen knows of sizes: the call's own (at the price of guards), the ranges of indices, and which symbols
/// have their values on the host.
class SizeFacts {
 public:
  explicit SizeFacts(ir::Assumptions assumptions) : assumptions_(std::move(assumptions)) {}

  ir::Assumptions& assumptions() { return assumptions_; }

  /// A symbol that no graph value defines.
  ir::Symbol new_symbol(bool nonnegative, ir::Bounds range = {});
  /// The number of a kernel's block.
  const ir::Symbol& block() const { return block_; }
  /// Learns the ranges of the graph's loop indices, checked indices and counts.
  void learn_ranges(std::span<const ir::Value> roots);
  std::optional<ir::Bounds> range_of(const ir::Symbol& symbol) const;

  void add_host_symbol(const ir::Symbol& symbol) { host_.try_emplace(symbol.id, symbol); }
  void forget_host_value(const ir::Value& value) { host_.erase(value.id()); }
  /// The host's symbol for a scalar of the graph, if it has one.
  std::optional<Size> host_value(const ir::Value& value) const;
  bool on_host(const ir::Symbol& symbol) const { return host_.contains(symbol.id); }
  bool on_host(const Size& size) const;
  /// An upper bound that the host can evaluate.
  std::optional<Size> host_bound(const Size& size) const;

  /// Whether a part of the size is neither the call's own nor an index.
  bool depends_on_data(const Size& size) const;
  /// Bounds over the ranges alone, so with no guard.
  ir::Bounds bounds(const Size& size) const;
  bool provably_nonnegative(const Size& size) const;
  /// Whether a <= b at every index, in the calls that the plan serves.
  bool at_most(const Size& a, const Size& b);
  /// Likewise, whether every term of the size but its constant is a multiple of `divisor`.
  bool terms_divisible(const Size& size, std::int64_t divisor);

  /// The size for the cost model: exact if constant, or else its greatest value rounded up to a power of four. Guards
  /// keep the answer the same for all calls that the plan serves, so no choice depends on which call came first.
  double magnitude(const Size& size);
  /// Its greatest value in the call that is being planned, with no guard: for reports only.
  double estimate(const Size& size) const;

 private:
  std::optional<Size> estimable_bound(const Size& size) const;

  ir::Assumptions assumptions_;
  std::unordered_map<std::uint64_t, ir::Bounds> ranges_;
  std::unordered_map<std::uint64_t, ir::Symbol> host_;
  std::uint64_t next_id_ = std::uint64_t{1} << 62U;
  ir::Symbol block_ = new_symbol(true);
};

/// The extents, if all are constant.
std::optional<std::vector<std::int64_t>> constant_shape(std::span<const Size> shape);

}  // namespace abreast::codegen
