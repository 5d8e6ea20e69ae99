#include "codegen/kernel/early_loads.h"

#include <algorithm>
#include <unordered_set>

#include "codegen/kernel/dead_code.h"
#include "cost/model.h"

namespace abreast::codegen::kernel {
namespace {

/// Marks the buffers that the body changes, and says whether every thread runs all of it, undisturbed by others.
bool is_straight(const Kernel& kernel, const Body& body, std::vector<bool>& changed) {
  return std::ranges::all_of(body, [&](Id id) {
    const Instruction& instruction = kernel[id];
    if (instruction.code == Code::Store || instruction.code == Code::Accumulate) changed[instruction.number] = true;
    return instruction.code != Code::Exit && instruction.code != Code::Break && instruction.code != Code::Barrier &&
           is_straight(kernel, instruction.body, changed) && is_straight(kernel, instruction.otherwise, changed);
  });
}

void reorder(const Kernel& kernel, Body& body) {
  std::vector<bool> changed(kernel.buffers.size());
  if (!is_straight(kernel, body, changed)) return;

  // Integer arithmetic moves along with the loads, if all that it uses does.
  std::unordered_set<Id> staying;
  std::int64_t elements = 0;
  for (const Id id : body) {
    const Instruction& instruction = kernel[id];
    const bool is_load = instruction.code == Code::Load && !changed[instruction.number] &&
                         !kernel.buffers[instruction.number].shared && elements < cost::most_early_loads;
    const bool is_address =
        instruction.code == Code::Constant || (instruction.code == Code::Scalar && ir::is_integer(instruction.type));
    const bool moves = (is_load || is_address) && std::ranges::none_of(instruction.operands, [&](Id operand) {
                         return staying.contains(operand);
                       });
    if (!moves) staying.insert(id);
    if (moves && is_load) elements += instruction.count;
  }
  if (elements > 0) std::ranges::stable_partition(body, [&](Id id) { return !staying.contains(id); });
}

}  // namespace

void issue_loads_early(Kernel& kernel) {
  for (const Id id : instructions_in_order(kernel)) {
    if (kernel[id].code == Code::For) reorder(kernel, kernel.instructions[id].body);
  }
}

}  // namespace abreast::codegen::kernel
