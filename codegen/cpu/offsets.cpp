// The parts of an offset are computed beside its plain vector form. LLVM drops whichever is not used.
#include "codegen/cpu/offsets.h"

#include <algorithm>

#include "codegen/divergence.h"

namespace abreast::codegen::cpu {
namespace {

using ir::Core;
using kernel::Code;
using kernel::Id;
using kernel::Instruction;

std::int64_t wrapping_product(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

std::int64_t wrapping_sum(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}

bool is_access(Code code) { return code == Code::Load || code == Code::Store || code == Code::Accumulate; }

}  // namespace

Offsets::Offsets(const kernel::Kernel& kernel, Writer& out)
    : kernel_(kernel),
      out_(out),
      wanted_(kernel.instructions.size()),
      offsets_(wanted_.size()),
      paces_(wanted_.size()) {
  std::vector<Id> order;
  std::vector<int> position(wanted_.size());
  for_each_instruction(kernel, kernel.body, [&](Id id) {
    position[id] = static_cast<int>(order.size());
    order.push_back(id);
    paces_[id] = find_pace(id, position);
  });
  std::reverse(order.begin(), order.end());
  for (const Id id : order) {
    const Instruction& instruction = kernel[id];
    if (is_access(instruction.code) || instruction.code == Code::For) wanted_[instruction.operands[0]] = true;
    if (!(wanted_[id] && is_linear(instruction)) && !is_on_indices(id, Core::Less) &&
        !is_on_indices(id, Core::FloorDiv))
      continue;
    for (const Id operand : instruction.operands) wanted_[operand] = true;
  }
}

bool Offsets::is_on_indices(Id id, Core core) const {
  const Instruction& instruction = kernel_[id];
  if (instruction.code != Code::Scalar || instruction.op->core != core) return false;
  const DType type = kernel_[instruction.operands[0]].type;
  return type == i32 || type == i64 || (core == Core::FloorDiv && (type == u32 || type == u64));
}

bool Offsets::takes_run(Id id) const {
  return offsets_[kernel_[id].operands[0]].stride == 1 && offsets_[kernel_[id].operands[1]].is_uniform();
}

bool Offsets::is_bound(Id condition) const { return is_on_indices(condition, Core::Less) && takes_run(condition); }

bool Offsets::divides_run(Id id) const {
  return is_on_indices(id, Core::FloorDiv) && takes_run(id) && kernel_[kernel_[id].operands[1]].code != Code::Constant;
}

// The room below the limit may not fit a signed integer.
Value Offsets::all_within(Id condition) {
  const Value& first = offsets_[kernel_[condition].operands[0]].base;
  const Value& limit = offsets_[kernel_[condition].operands[1]].base;
  const Value has_room =
      out_.compare("icmp uge", out_.binary("sub", limit, first), constant(first.type, kernel_.threads));
  return out_.binary("and", out_.compare("icmp slt", first, limit), has_room);
}

/// Whether it can keep the form of an Offset. A widening cast does not, since its operand may wrap between two lanes.
bool Offsets::is_linear(const Instruction& instruction) const {
  if (instruction.code != Code::Scalar || !ir::is_integer(instruction.type)) return false;
  const Core core = instruction.op->core;
  const DType from = kernel_[instruction.operands[0]].type;
  if (core == Core::Cast) return ir::is_integer(from) && ir::byte_width(from) >= ir::byte_width(instruction.type);
  return core == Core::Add || core == Core::Sub || core == Core::Mul || core == Core::Neg || core == Core::ShiftLeft;
}

/// The constant, if any, by which a linear instruction multiplies its `other` operand.
std::optional<std::int64_t> Offsets::constant_factor(const Instruction& instruction, Id& other) const {
  const Core core = instruction.op->core;
  other = instruction.operands.front();
  if (core == Core::Neg) return -1;
  Id factor = instruction.operands.back();
  if (core == Core::Mul && kernel_[other].code == Code::Constant) std::swap(other, factor);
  if (kernel_[factor].code != Code::Constant) return std::nullopt;
  const std::int64_t amount = kernel_[factor].literal.to_integer();
  if (core == Core::Mul) return amount;
  const int bits = Type::of(instruction.type).bits;
  if (core == Core::ShiftLeft && amount >= 0 && amount < bits - 1) return std::int64_t{1} << amount;
  return std::nullopt;
}

Offsets::Pace Offsets::find_pace(Id id, const std::vector<int>& position) const {
  const Instruction& instruction = kernel_[id];
  if (instruction.code == Code::For) {
    const Instruction& step = kernel_[instruction.operands[2]];
    return {id, step.code == Code::Constant ? std::optional(step.literal.to_integer()) : std::nullopt};
  }
  Id loop = -1;
  for (const Id operand : instruction.operands) {
    const Id other = paces_[operand].loop;
    if (other >= 0 && (loop < 0 || position[other] > position[loop])) loop = other;
  }
  if (loop < 0) return {};
  if (!is_linear(instruction)) return {loop, std::nullopt};

  Id other = 0;
  const std::optional<std::int64_t> factor = constant_factor(instruction, other);
  const std::optional<std::int64_t> a = pace(other, loop);
  const std::optional<std::int64_t> b = pace(instruction.operands.back(), loop);
  const Core core = instruction.op->core;
  if (a && factor) return {loop, wrapping_product(*a, *factor)};
  if (a && b && core == Core::Add) return {loop, wrapping_sum(*a, *b)};
  if (a && b && core == Core::Sub) return {loop, wrapping_sum(*a, wrapping_product(*b, -1))};
  return {loop, core == Core::Cast ? a : std::nullopt};
}

std::optional<std::int64_t> Offsets::pace(Id id, Id loop) const {
  return paces_[id].loop == loop ? paces_[id].amount : 0;
}

void Offsets::record(Id id, const Value& value, const Mask& mask) {
  if (!wanted_[id]) return;
  const Instruction& instruction = kernel_[id];
  const Value none = zero(value.type.with_lanes(0));
  if (!value.is_vector()) {
    offsets_[id] = {value};
  } else if (instruction.code == Code::Thread) {
    offsets_[id] = {none, 1};
  } else {
    const std::optional<Offset> linear = is_linear(instruction) ? combine(instruction, mask) : std::nullopt;
    offsets_[id] = linear ? *linear : tested(none, value, mask);
  }
}

void Offsets::record_counter(Id id, const Value& value, const Value& moved, const Mask& mask) {
  if (wanted_[id] && value.is_vector() && !moved.is_vector()) {
    offsets_[id] = sum(offsets_[kernel_[id].operands[0]], {moved}, mask);
  } else {
    record(id, value, mask);
  }
}

std::optional<Offset> Offsets::combine(const Instruction& instruction, const Mask& mask) {
  if (Id other = 0; const auto factor = constant_factor(instruction, other)) return scaled(offsets_[other], *factor);
  const Offset& a = offsets_[instruction.operands.front()];
  const Offset& b = offsets_[instruction.operands.back()];
  switch (instruction.op->core) {
    case Core::Add: return sum(a, b, mask);
    case Core::Sub: return sum(a, scaled(b, -1), mask);
    case Core::Mul: {
      if (!a.is_uniform() && !b.is_uniform()) return std::nullopt;
      const Offset& varying = a.is_uniform() ? b : a;
      const Value& factor = a.is_uniform() ? a.base : b.base;
      const Value base = out_.binary("mul", varying.base, factor);
      return tested(base, out_.binary("mul", varying.spread(mask.lanes()), factor), mask);
    }
    case Core::Cast: {
      const int bits = Type::of(instruction.type).bits;
      const Value base = out_.resize(a.base, bits, true);
      return a.irregular ? tested(base, out_.resize(a.irregular->lanes, bits, true), mask) : Offset{base, a.stride};
    }
    default: return std::nullopt;
  }
}

Offset Offsets::sum(const Offset& a, const Offset& b, const Mask& mask) {
  const Value base = out_.binary("add", a.base, b.base);
  if (!a.irregular && !b.irregular) return {base, wrapping_sum(a.stride, b.stride)};
  if (a.is_uniform() || b.is_uniform()) return {base, 0, a.irregular ? a.irregular : b.irregular};
  return tested(base, out_.binary("add", a.spread(mask.lanes()), b.spread(mask.lanes())), mask);
}

Offset Offsets::scaled(const Offset& a, std::int64_t factor) {
  if (factor == 1) return a;
  const Value by = constant(a.base.type, factor);
  Offset result{out_.binary("mul", a.base, by), wrapping_product(a.stride, factor)};
  if (a.irregular) result.irregular = {out_.binary("mul", a.irregular->lanes, by), std::nullopt, {}};
  return result;
}

Offset Offsets::tested(const Value& base, const Value& lanes, const Mask& mask) {
  const Value origins = out_.binary("sub", lanes, ramp(lanes.type));
  const Value origin = out_.lane(origins, mask.first(out_));
  const Mask strays = mask.where(out_, out_.compare("icmp ne", origins, origin));
  return {base, 0, Offset::Irregular{lanes, out_.invert(strays.any(out_)), origin}};
}

}  // namespace abreast::codegen::cpu
