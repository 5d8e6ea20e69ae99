// How the offsets of a kernel's accesses run across the lanes, which decides what instructions can serve them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/cpu/mask.h"
#include "codegen/cpu/writer.h"
#include "codegen/kernel/kernel.h"

namespace abreast::codegen::cpu {

/// An integer as base + stride * lane, or as base + irregular[lane], in wrapping arithmetic.
struct Offset {
  /// A part that only the running kernel knows.
  struct Irregular {
    Value lanes;
    /// Whether its active lanes hold origin + lane. That is tested once, where the part is made, unless it cannot hold.
    std::optional<Value> consecutive;
    Value origin;
  };

  Value base;
  std::int64_t stride = 0;
  std::optional<Irregular> irregular = {};

  bool is_uniform() const { return stride == 0 && !irregular; }
  /// What each of so many lanes adds to the base.
  Value spread(int lanes) const { return irregular ? irregular->lanes : ramp(base.type.with_lanes(lanes), stride); }
};

/// Follows the integers that offsets are made of, as their instructions are emitted.
class Offsets {
 public:
  Offsets(const kernel::Kernel& kernel, Writer& out);

  /// Notes that an instruction has just given `value`.
  void record(kernel::Id id, const Value& value, const Mask& mask);
  /// Likewise for a For's counter, which is `moved` past its first value.
  void record_counter(kernel::Id id, const Value& value, const Value& moved, const Mask& mask);
  const Offset& operator[](kernel::Id id) const { return offsets_[id]; }

  /// Whether an If's condition is that consecutive integers lie below one limit.
  bool is_bound(kernel::Id condition) const;
  /// For such a condition, a scalar that is true only if it holds in all lanes.
  Value all_within(kernel::Id condition);

  /// Whether an instruction divides consecutive integers by one that only the running kernel knows.
  bool divides_run(kernel::Id id) const;

  /// How far one step of a For moves an offset, if that is known.
  std::optional<std::int64_t> pace(kernel::Id id, kernel::Id loop) const;

 private:
  struct Pace {
    /// The innermost For that the value depends on.
    kernel::Id loop = -1;
    std::optional<std::int64_t> amount = 0;
  };

  bool is_on_indices(kernel::Id id, ir::Core core) const;
  /// Whether its first operand is consecutive across the lanes, and its second is the same in all.
  bool takes_run(kernel::Id id) const;
  bool is_linear(const kernel::Instruction& instruction) const;
  std::optional<std::int64_t> constant_factor(const kernel::Instruction& instruction, kernel::Id& other) const;
  Pace find_pace(kernel::Id id, const std::vector<int>& position) const;
  std::optional<Offset> combine(const kernel::Instruction& instruction, const Mask& mask);
  Offset sum(const Offset& a, const Offset& b, const Mask& mask);
  Offset scaled(const Offset& a, std::int64_t factor);
  Offset tested(const Value& base, const Value& lanes, const Mask& mask);

  const kernel::Kernel& kernel_;
  Writer& out_;
  std::vector<bool> wanted_;
  std::vector<Offset> offsets_;
  std::vector<Pace> paces_;
};

}  // namespace abreast::codegen::cpu
