#include "codegen/plan/slot_map.h"

#include <algorithm>
#include <unordered_set>

namespace abreast::codegen {
namespace {

Size slot_size(int slot) { return Size(ir::Symbol{.id = static_cast<std::uint64_t>(slot)}); }

/// Visits each symbol that the call's arguments give a value, with its slot.
void for_each_measure(const Call& call, const std::function<void(const ir::Symbol&, int slot)>& visit) {
  for (std::size_t k = 0; k < call.inputs.size(); ++k) {
    const ir::Value& input = call.inputs[k];
    if (call.arguments[k].by_value) visit({.id = input.id(), .owner = input.node_ptr()}, call.arguments[k].detail());
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (const ir::Symbol* symbol = input.shape()[axis].symbol()) visit(*symbol, call.arguments[k].extent(axis));
    }
  }
}

/// The scalars that sizes or branches are computed from.
std::unordered_set<const ir::Node*> size_sources(const ir::Program& program) {
  ir::Values roots;
  for (const ir::NodePtr& node : ir::reachable(program.outputs)) {
    const ir::Values inputs = ir::strict_inputs(*node);
    const auto is_operand = [&](const ir::Value& input) {
      return std::ranges::count(node->operands, input) >= std::ranges::count(inputs, input);
    };
    for (const ir::Value& input : inputs) {
      if (!is_operand(input) || node->as<ir::op::Cond>() != nullptr) roots.push_back(input);
    }
  }
  const auto is_arithmetic = [](const ir::Node& node) {
    return node.as<ir::op::Loop>() == nullptr && node.as<ir::op::Cond>() == nullptr && node.types[0].shape.empty();
  };
  std::unordered_set<const ir::Node*> sources;
  for (const ir::NodePtr& node : ir::reachable(roots, is_arithmetic)) sources.insert(node.get());
  return sources;
}

}  // namespace

std::vector<runtime::ArgumentSlots> argument_slots(const ir::Program& program) {
  const std::unordered_set<const ir::Node*> sources = size_sources(program);
  std::vector<runtime::ArgumentSlots> arguments;
  for (const ir::Value& input : program.inputs) {
    arguments.push_back({.first = arguments.empty() ? 0 : arguments.back().end(),
                         .rank = input.rank(),
                         .by_value = ir::is_integer(input.dtype()) && sources.contains(&input.node())});
  }
  return arguments;
}

ir::Assumptions assumptions_for(const Call& call) {
  ir::Assumptions assumptions;
  for_each_measure(call, [&](const ir::Symbol& symbol, int slot) {
    if (call.knows(slot)) {
      assumptions.suppose(symbol, call.slots[slot]);
    } else if (call.slots[slot] > 0) {
      assumptions.add_guard(Size(symbol) - call.slots[slot]);
    }
  });
  return assumptions;
}

SlotMap::SlotMap(const Call& call, SizeFacts& facts)
    : call_(call), facts_(facts), count_(call.arguments.empty() ? 0 : call.arguments.back().end()) {
  for_each_measure(call, [&](const ir::Symbol& symbol, int slot) { bind(symbol, slot); });
}

Size SlotMap::bind(const ir::Symbol& symbol, int slot) {
  facts_.add_host_symbol(symbol);
  if (call_.knows(slot)) facts_.assumptions().suppose(symbol, call_.slots[slot]);
  meanings_[symbol.id] = slot_size(slot);
  return Size(symbol);
}

// Dense strides are written as products of extents, so that index arithmetic cancels against them.
Memory SlotMap::argument_memory(std::size_t number, const ir::Type& type) {
  const runtime::ArgumentSlots& argument = call_.arguments[number];
  Memory memory = Memory::dense(static_cast<int>(number), type);
  memory.misalignment = bind_new(argument.detail(), true);
  if (type.shape.empty() || call_.is_dense) return memory;

  ir::Assumptions& assumptions = facts_.assumptions();
  std::vector<Size> strides;
  bool is_dense = true;
  for (int axis = 0; axis < argument.rank; ++axis) {
    strides.push_back(bind_new(argument.stride(axis), false));
    const bool matters = type.shape[axis] != Size(1);
    if (is_dense && matters && !assumptions.equal(strides[axis], memory.strides[axis])) is_dense = false;
  }
  if (is_dense) return memory;

  memory.span = 0;
  for (int axis = 0; axis < argument.rank; ++axis) {
    memory.strides[axis] = assumptions.equal(strides[axis], 1) ? Size(1) : strides[axis];
    memory.span = memory.span + ir::max(strides[axis], -strides[axis]) * type.shape[axis];
  }
  return memory;
}

int SlotMap::add(const ir::Symbol& symbol) {
  facts_.add_host_symbol(symbol);
  meanings_[symbol.id] = slot_size(count_);
  return count_++;
}

void SlotMap::define(const ir::Symbol& symbol, const Size& value) {
  facts_.add_host_symbol(symbol);
  meanings_[symbol.id] = (*this)(value);
  if (const auto estimate = facts_.assumptions().estimate(value)) facts_.assumptions().suppose(symbol, *estimate);
}

Size SlotMap::operator()(const Size& size) const {
  return size.substitute([&](const ir::Symbol& symbol) -> std::optional<Size> {
    const auto found = meanings_.find(symbol.id);
    if (found == meanings_.end()) ir::bug("the host needs a size that it does not have");
    return found->second;
  });
}

std::vector<Size> SlotMap::operator()(const std::vector<Size>& sizes) const {
  std::vector<Size> results;
  results.reserve(sizes.size());
  for (const Size& size : sizes) results.push_back((*this)(size));
  return results;
}

}  // namespace abreast::codegen
