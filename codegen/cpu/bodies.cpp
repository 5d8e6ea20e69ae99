#include "codegen/cpu/bodies.h"

#include <algorithm>

namespace abreast::codegen::cpu {
namespace {

using kernel::Body;
using kernel::Code;
using kernel::Id;
using kernel::Instruction;

/// Up to this cost, running a body for no lane is cheaper than a branch that may be mispredicted.
constexpr int branch_cost = 16;
/// In instructions.
constexpr int tight_loop_size = 200;
/// A loop with no more does not look whether it should stop, unless it holds one with more.
constexpr std::int64_t few_trips = 1024;

}  // namespace

bool Bodies::is_short_and_flat(const Body& body) const {
  int size = 0;
  bool has_loop = false;
  for_each_instruction(kernel_, body, [&](Id id) {
    ++size;
    has_loop = has_loop || kernel_[id].code == Code::For;
  });
  return size <= tight_loop_size && !has_loop;
}

bool Bodies::has_access(const Body& body, const std::function<bool(Id offset)>& is_wanted) const {
  bool found = false;
  for_each_instruction(kernel_, body, [&](Id id) {
    const Instruction& instruction = kernel_[id];
    const bool is_access = instruction.code == Code::Load || instruction.code == Code::Store;
    found = found || (is_access && is_wanted(instruction.operands[0]));
  });
  return found;
}

bool Bodies::is_tight(const Body& body) const {
  return target_.vector_bytes < masked_bytes && is_short_and_flat(body) &&
         has_access(body, [&](Id offset) { return divergence_.varies(offset); });
}

// A loop ends soon if it has few trips, or is short and soon runs out of memory to walk through.
bool Bodies::may_run_long(Id id) const {
  const Instruction &loop = kernel_[id], &end = kernel_[loop.operands[1]];
  if (end.code == Code::Constant && end.literal.to_integer() <= few_trips) {
    return nested_trips(loop.body) > few_trips;
  }
  const auto walks = [&](Id offset) { return offsets_.pace(offset, id).value_or(0) != 0; };
  return !is_short_and_flat(loop.body) || !has_access(loop.body, walks);
}

// How often the innermost loop of a body runs, up to just past `few_trips`.
std::int64_t Bodies::nested_trips(const Body& body) const {
  std::int64_t most = 1;
  for (const Id id : body) {
    const Instruction& inner = kernel_[id];
    std::int64_t trips = 1;
    if (inner.code == Code::For) {
      const Instruction& end = kernel_[inner.operands[1]];
      trips = end.code == Code::Constant ? std::min(end.literal.to_integer(), few_trips + 1) : few_trips + 1;
    }
    most = std::max(most, trips * std::max(nested_trips(inner.body), nested_trips(inner.otherwise)));
  }
  return std::min(most, few_trips + 1);
}

Odds Bodies::odds_of(const Body& body) const {
  const bool fails = std::any_of(body.begin(), body.end(), [&](Id id) { return kernel_[id].code == Code::Fail; });
  return fails ? Odds::Unlikely : Odds::Even;
}

bool Bodies::is_cheaper_than_branch(const Body& body) const {
  int cost = 0;
  for (const Id id : body) {
    const Instruction& instruction = kernel_[id];
    if (instruction.code == Code::Scalar) {
      cost += instruction.op->cost;
    } else if (instruction.code == Code::Assign) {
      ++cost;
    } else if (instruction.code != Code::Constant && instruction.code != Code::Read) {
      return false;
    }
  }
  return cost <= branch_cost;
}

}  // namespace abreast::codegen::cpu
