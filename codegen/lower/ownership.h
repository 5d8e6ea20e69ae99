// Which nodes write in place, in kernels and on the host alike.
//
// A loop's step owns the memory of its states. On the way to its next value a state passes through updates, scatters,
// inner loops and branches, and each of these takes over the memory from the one before, provided that nothing reads
// the old value afterwards. To that end the scope is reordered, and small values read from the old one are set aside.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "codegen/size_facts.h"
#include "ir/scope.h"

namespace abreast::codegen {

/// What one node does in place.
struct Overwrite {
  /// For each result, the value whose memory it may take, or an empty one.
  ir::Values taken;
  /// They are read during or after the node, and must be stored before it.
  ir::Values set_aside = {};
  /// Likewise, but they lie within regions that may not run: see inner_reads.h.
  ir::Values read_ahead = {};
};
using Overwrites = std::unordered_map<const ir::Node*, Overwrite>;

class Ownership {
 public:
  /// A state, and the loop that carries it.
  struct State {
    const ir::Node* loop = nullptr;
    int number = 0;
    /// No view lies on the way from it, so its memory may be passed along.
    bool is_direct = true;
    bool operator==(const State&) const = default;
  };

  /// Plans every region within the scope, and reorders their nodes, which are then no longer by id.
  void plan(ir::Scope& top, SizeFacts& facts);

  const Overwrites& overwrites_in(const ir::Scope& scope) const;
  /// The state that the value is, with some parts written and perhaps viewed. Its loop is null if there is none.
  State state_of(const ir::Value& value) const;
  /// Whether the node updates a value that another overwrites, as a proposal does that may yet be refused. Read by
  /// index it costs nothing, whereas storing it would copy the state.
  bool is_trial(const ir::Node& node) const { return trials_.contains(&node); }

 private:
  void trace_states(const ir::Scope& scope);
  /// The result of one of a cond's branches through which a state reaches the cond's own result.
  const ir::Value& written_side(const ir::op::Cond& cond, int result) const;
  /// The value that a node of the scope changes into `value`, or an empty one.
  ir::Value old_value(const ir::Scope& scope, const ir::Value& value) const;
  /// `goals` are the scope's results that are to end in the memory which their states came in.
  void plan(ir::Scope& scope, const ir::Values& goals, SizeFacts& facts);
  void plan_regions(ir::Scope& scope, SizeFacts& facts);

  std::unordered_map<ir::Value, State> states_;
  std::unordered_map<const ir::Scope*, Overwrites> overwrites_;
  std::unordered_set<const ir::Node*> trials_;
};

}  // namespace abreast::codegen
