// Numbers for sizes, for estimates of time. An index stands at the middle of its range, in a kernel's first block.
// Unlike magnitudes, these keep their proportions: that of n / 8 is an eighth of that of n.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "codegen/size_facts.h"
#include "cost/machine.h"

namespace abreast::codegen {

class TypicalSizes {
 public:
  /// A call that the plan serves, whose sizes are this `part` of their magnitudes. Choices use these, which add guards.
  explicit TypicalSizes(SizeFacts& facts, double part = cost::parts_of_magnitude[1]) : facts_(facts), part_(part) {}
  /// For reports alone.
  static TypicalSizes of_present_call(SizeFacts& facts);

  double operator()(const Size& size);
  /// Whether the answers so far are the same for every part.
  bool are_exact() const { return are_exact_; }

 private:
  double remembered(const std::shared_ptr<const ir::Atom>& atom);
  double of_atom(const ir::Atom& atom);
  double as_a_whole(const Size& size);

  SizeFacts& facts_;
  std::optional<double> part_;
  bool are_exact_ = true;
  std::unordered_map<std::shared_ptr<const ir::Atom>, double> atoms_;
};

}  // namespace abreast::codegen
