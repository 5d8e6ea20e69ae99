#include "codegen/kernel/dead_code.h"

#include <algorithm>
#include <unordered_map>

namespace abreast::codegen::kernel {
namespace {

bool has_effect(Code code) {
  return code == Code::Store || code == Code::Accumulate || code == Code::Fail || code == Code::Exit ||
         code == Code::Barrier || code == Code::Prefetch || code == Code::Fence;
}

bool names_buffer(Code code) {
  return code == Code::Load || code == Code::Store || code == Code::Accumulate || code == Code::Prefetch;
}

void list_body(const Kernel& kernel, const Body& body, std::vector<Id>& order) {
  for (const Id id : body) {
    order.push_back(id);
    list_body(kernel, kernel[id].body, order);
    list_body(kernel, kernel[id].otherwise, order);
  }
}

std::vector<bool> find_live(const Kernel& kernel) {
  // Beyond its operands, an instruction needs the For or If around it; a variable, its assignments; a For, its Breaks.
  constexpr Id none = -1;
  std::vector<Id> around(kernel.instructions.size(), none);
  std::unordered_map<Id, std::vector<Id>> needs;
  std::vector<Id> pending;
  for (const Id id : instructions_in_order(kernel)) {
    const Instruction& instruction = kernel[id];
    const bool polls = instruction.code == Code::Load && kernel.buffers[instruction.number].polled;
    if (has_effect(instruction.code) || polls) pending.push_back(id);
    if (instruction.code == Code::Assign) needs[instruction.operands[0]].push_back(id);
    for (const Body* body : {&instruction.body, &instruction.otherwise}) {
      for (const Id inner : *body) {
        around[inner] = id;
        if (kernel[inner].code == Code::Break) needs[id].push_back(inner);
      }
    }
  }
  std::vector<bool> live(kernel.instructions.size());
  while (!pending.empty()) {
    const Id id = pending.back();
    pending.pop_back();
    if (live[id]) continue;
    live[id] = true;
    for (const Id operand : kernel[id].operands) pending.push_back(operand);
    if (around[id] != none) pending.push_back(around[id]);
    if (const auto more = needs.find(id); more != needs.end()) {
      pending.insert(pending.end(), more->second.begin(), more->second.end());
    }
  }
  return live;
}

/// The place of `number` in `kept`, to which it is added if it is new.
int keep(std::vector<int>& kept, int number) {
  const auto found = std::ranges::find(kept, number);
  if (found != kept.end()) return static_cast<int>(found - kept.begin());
  kept.push_back(number);
  return static_cast<int>(kept.size() - 1);
}

template <class T>
std::vector<T> pick(const std::vector<T>& items, const std::vector<int>& numbers) {
  std::vector<T> picked;
  picked.reserve(numbers.size());
  for (const int number : numbers) picked.push_back(items[number]);
  return picked;
}

}  // namespace

std::vector<Id> instructions_in_order(const Kernel& kernel) {
  std::vector<Id> order;
  list_body(kernel, kernel.body, order);
  return order;
}

void remove_dead_code(Built& built) {
  Kernel& kernel = built.kernel;
  const std::vector<bool> live = find_live(kernel);
  const auto sweep = [&](Body& body) { std::erase_if(body, [&](Id id) { return !live[id]; }); };
  sweep(kernel.body);
  for (Instruction& instruction : kernel.instructions) {
    sweep(instruction.body);
    sweep(instruction.otherwise);
  }

  std::vector<int> arguments;
  std::vector<int> buffers;
  for (const Id id : instructions_in_order(kernel)) {
    Instruction& instruction = kernel.instructions[id];
    if (instruction.code == Code::Argument) instruction.number = keep(arguments, instruction.number);
    if (names_buffer(instruction.code)) instruction.number = keep(buffers, instruction.number);
  }
  built.arguments = pick(built.arguments, arguments);
  built.buffers = pick(built.buffers, buffers);
  kernel.buffers = pick(kernel.buffers, buffers);
  kernel.argument_count = static_cast<int>(arguments.size());
}

}  // namespace abreast::codegen::kernel
