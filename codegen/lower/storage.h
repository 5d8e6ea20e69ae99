// Which values are stored. Every other value is a function of its index, computed where it is read, so chains of
// elementwise ops and views fuse into whatever consumes them.
#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "codegen/lower/ownership.h"
#include "ir/op_traits.h"
#include "ir/scope.h"

namespace abreast::codegen {

/// The choices for one scope.
struct Storage {
  /// Ops on whole tensors, and elementwise ops that would cost more to compute again than to store.
  std::unordered_set<const ir::Node*> stored;
  /// The stored nodes of which each element is read at most once.
  std::unordered_set<const ir::Node*> read_once;
  /// The stored nodes that a kernel may not compute again instead, since it may do so for too many that they read.
  std::unordered_set<const ir::Node*> kept;
  std::unordered_set<ir::Value> used;
  /// The nodes that may write in place.
  Overwrites overwrites;
};

class StoragePlanner {
 public:
  /// What a scope that the host runs adds to the rules.
  struct HostRules {
    /// Stored, in place of the scope's own results.
    ir::Values results;
    std::function<bool(const ir::Node&)> must_store;
    /// Whether the node is a loop or branch that the host runs, and so reads its captures in many kernels.
    std::function<bool(const ir::Node&)> runs_on_host;
  };

  Ownership& ownership() { return ownership_; }
  /// For a scope inside a kernel.
  const Storage& of(const ir::Scope& scope);
  Storage of(const ir::Scope& scope, const HostRules& rules);

  /// Whether the node's elements are cheap enough, and independent enough, to be computed one by one.
  bool is_elementwise(const ir::Scope& scope, const ir::Node& node);
  /// Instructions to compute one element of a node in a scope that has been planned, and to read one.
  double cost_to_compute(const ir::Node& node) const;
  double cost_to_read(const ir::Value& value) const;
  /// Instructions in one run of a scope whose tensors are small.
  double cost_of(const ir::Scope& scope, const ir::Node* left_out = nullptr);

 private:
  friend class StorageChoice;
  bool fits_one_thread(const ir::Scope& scope);

  Ownership ownership_;
  std::unordered_map<const ir::Scope*, Storage> kernel_scopes_;
  std::unordered_map<const ir::Node*, double> compute_costs_, read_costs_;
};

/// The value under all nodes that only rearrange or check it.
const ir::Value& viewed(const ir::Value& value);
/// Whether a view that has this shape is a broadcast.
bool repeats_elements(const ir::op::View& view, const ir::Shape& shape);
const ir::op::Loop* as_map(const ir::Node& node);

/// A value as a permutation of another's axes, some perhaps reversed; that is the value itself if it is no such view.
struct Permuted {
  ir::Value source;
  /// The view of the value that gives the source back.
  std::vector<ir::AxisMap> inverse;
};
Permuted unpermuted(const ir::Value& value);
Permuted as_permutation(const ir::Value& value);

}  // namespace abreast::codegen
