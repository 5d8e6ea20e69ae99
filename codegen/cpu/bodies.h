// What the size and contents of a branch or a loop mean for the form in which it is emitted.
#pragma once

#include <cstdint>
#include <functional>

#include "codegen/cpu/offsets.h"
#include "codegen/cpu/writer.h"
#include "codegen/divergence.h"
#include "ir/target.h"

namespace abreast::codegen::cpu {

class Bodies {
 public:
  Bodies(const kernel::Kernel& kernel, const ir::Target& target, const Divergence& divergence, const Offsets& offsets)
      : kernel_(kernel), target_(target), divergence_(divergence), offsets_(offsets) {}

  bool is_short_and_flat(const kernel::Body& body) const;
  /// Whether masks would be much of a body's cost: they are dear, and it is short and reads or writes vectors. It then
  /// has a second copy, for when all lanes are active.
  bool is_tight(const kernel::Body& body) const;
  /// Whether a body is short, and does no harm if it runs with no lane active.
  bool is_cheaper_than_branch(const kernel::Body& body) const;
  Odds odds_of(const kernel::Body& body) const;
  /// Whether a For must look in each trip if it should stop.
  bool may_run_long(kernel::Id id) const;

 private:
  bool has_access(const kernel::Body& body, const std::function<bool(kernel::Id offset)>& is_wanted) const;
  std::int64_t nested_trips(const kernel::Body& body) const;

  const kernel::Kernel& kernel_;
  const ir::Target& target_;
  const Divergence& divergence_;
  const Offsets& offsets_;
};

}  // namespace abreast::codegen::cpu
