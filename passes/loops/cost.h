// The measures of loops that passes compare with the cost model's figures.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "cost/model.h"
#include "ir/assumptions.h"
#include "passes/support/graph.h"

namespace abreast::passes {

/// Whether the node is more than a function of each element's index: a reduction, linear algebra or a loop.
bool is_compound(const Node& node);
/// Roughly, the multiplications of a compound node.
Size work(const Node& node);

/// A size that is not known when the call starts counts as large.
inline bool reaches(ir::Assumptions& sizes, const Size& size, std::int64_t threshold) {
  return !sizes.at_most(size, threshold - 1);
}

/// Where the loops of a program stand among each other.
class LoopNest {
 public:
  struct Place {
    /// The number of loops around it in which it varies.
    int depth = 0;
    /// The product of the trips of the maps among them.
    Size lanes = 1;
  };

  explicit LoopNest(const Program& program);
  const Place& around(const op::Loop& loop) const { return places_.at(loop.binder()); }
  /// -1 if there is no sequential loop.
  int deepest_sequential() const { return deepest_sequential_; }

 private:
  std::unordered_map<ir::Binder, Place> places_;
  int deepest_sequential_ = -1;
};

}  // namespace abreast::passes
