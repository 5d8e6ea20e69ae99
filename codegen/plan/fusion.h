// Groups a host scope's stored nodes into kernels.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "codegen/plan/routing.h"

namespace abreast::codegen {

/// One kernel, library call, host loop or host value.
struct Unit {
  Route route = Route::Kernel;
  /// In order. A kernel may have several, and so may a patch: its last node is the Scatter.
  std::vector<ir::NodePtr> nodes;
  /// A kernel's steps: the leading axes of all its nodes.
  Shape domain;
  /// The stored values that it reads, other than its own.
  std::unordered_set<ir::Value> reads;
};

class Fusion {
 public:
  /// `host_values` are the nodes that the host evaluates or reads back.
  Fusion(Routing& routing, const ir::Scope& scope, const Storage& storage,
         const std::unordered_set<const ir::Node*>& host_values);

  /// The units, in the order in which to run them.
  std::vector<Unit> units();
  /// The stored values and outer values that computing `value` reads; itself, if it is one.
  std::unordered_set<ir::Value> sources_of(const ir::Value& value) const;

 private:
  struct Reads {
    /// For each source, the leading axes on which it is read at the reader's own position.
    std::unordered_map<ir::Value, int> aligned;
    /// The tensors that are computed on the way, and the count of all nodes.
    std::vector<const ir::Node*> computed;
    double size = 1;
  };
  struct Candidate {
    Unit unit;
    double size = 0;
    std::unordered_set<const ir::Node*> computed = {};
    std::vector<Unit> host_values_after = {};
  };

  bool is_source(const ir::Node& node) const;
  Reads reads_of(const ir::Node& node) const;
  /// The first candidate that a reader of these could join, which is the last of those that it reads.
  std::size_t earliest(const Reads& reads) const;
  void add_stored(const ir::NodePtr& node);
  void add_host_value(const ir::NodePtr& node);
  /// The number of axes that the kernel would have with the node in it, if that is worth while.
  std::optional<std::size_t> joined_axes(std::size_t candidate, const ir::Node& node, const Shape& domain,
                                         const Reads& reads);
  /// Whether each step of the kernel is to scatter its own part of the patch, which then need not be stored.
  bool scatters_from(std::size_t candidate, const ir::Node& scatter, const Reads& reads);
  double work_of(const ir::Node& node);
  bool suits_step(const ir::Node& node, const Shape& domain);

  Routing& routing_;
  const ir::Scope& scope_;
  const Storage& storage_;
  const std::unordered_set<const ir::Node*>& host_values_;
  std::unordered_set<const ir::Node*> own_nodes_;
  /// The first is empty, and precedes all work.
  std::vector<Candidate> candidates_;
  /// For each node: the candidate that computes it, the one after which the host has it, and the first that may read
  /// it.
  std::unordered_map<const ir::Node*, std::size_t> candidate_of_, host_after_, available_from_;
};

}  // namespace abreast::codegen
