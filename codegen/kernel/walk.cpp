#include "codegen/kernel/walk.h"

#include <numeric>

#include "codegen/kernel/registers.h"

namespace abreast::codegen::kernel {

Walk::Walk(const Built& built, const ir::Target& target, TypicalSizes& sizes, const Spread& spread, int threads)
    : built_(built),
      kernel_(built.kernel),
      sizes_(sizes),
      samples_(take_samples(built, sizes, threads, spread)),
      traffic_(built, target, sizes, spread.blocks * kernel_.threads / threads, spread.lanes),
      hoisted_(find_hoisted(kernel_, cost::pipeline(target).hoisted_words)),
      notes_(kernel_.instructions.size()) {
  std::vector<int> all(threads);
  std::iota(all.begin(), all.end(), 0);
  count(kernel_.body, all, 1);
}

double Walk::runs(Id id) const { return built_.runs.contains(id) ? std::max(sizes_(built_.runs.at(id)), 0.0) : 1; }

void Walk::count(const Body& body, const std::vector<int>& active, double entries, double trips) {
  if (active.empty() || entries * trips == 0) return;
  for (const Id id : body) {
    const Instruction& instruction = kernel_[id];
    Note& note = notes_[id];
    note.body_times = entries * trips;
    note.times = hoisted_[id] ? entries : note.body_times;
    if (is_access(instruction))
      note.cache_cycles =
          traffic_.add(instruction, samples_[instruction.operands[0]], active, note.times, {body[0], entries});
    if (instruction.code == Code::For) count(instruction.body, active, note.times, runs(id));
    if (instruction.code == Code::If) count_branches(id, active);
  }
}

void Walk::count_branches(Id id, const std::vector<int>& active) {
  const Instruction& branch = kernel_[id];
  const Sample& condition = samples_[branch.operands[0]];
  std::vector<int> takers;
  std::vector<int> others;
  for (const int thread : active) {
    if (condition.is_data || condition.values[thread] != 0) takers.push_back(thread);
    if (condition.is_data || condition.values[thread] == 0) others.push_back(thread);
  }
  count(branch.body, takers, times(id) * runs(id));
  count(branch.otherwise, others, times(id));
}

DType Walk::working_type(Id id) const {
  const Instruction& instruction = kernel_[id];
  return instruction.code == Code::Scalar && instruction.op->predicate ? kernel_[instruction.operands[0]].type
                                                                       : instruction.type;
}

// A constant is added as part of an address, and a product as part of a multiply-add.
double Walk::operations(Id id) const {
  const Instruction& instruction = kernel_[id];
  const bool adds = instruction.op->core == Core::Add || instruction.op->core == Core::Sub;
  const auto is_constant = [&](Id operand) { return kernel_[operand].code == Code::Constant; };
  if (ir::is_integer(instruction.type) && std::ranges::any_of(instruction.operands, is_constant)) return adds ? 0 : 1;
  const auto is_product = [&](Id operand) {
    return kernel_[operand].op != nullptr && kernel_[operand].op->core == Core::Mul;
  };
  return adds && std::ranges::any_of(instruction.operands, is_product) ? 0 : instruction.op->cost;
}

Chain Walk::extend(const Body& body, Id id, Chain start, double delay, bool is_far_load) {
  const Instruction& instruction = kernel_[id];
  const bool assigns = instruction.code == Code::Assign;
  Chain chain = start;
  for (const Id operand : std::span(instruction.operands).subspan(assigns ? 1 : 0)) {
    if (notes_[operand].body == &body) chain.wait_for(notes_[operand].chain);
  }
  if (instruction.code == Code::Read) chain.carried = std::max(chain.carried, 0.0);
  chain.cycles += delay;
  if (chain.carried >= 0) chain.carried += delay;
  if (is_far_load) ++chain.far_loads;
  Note& note = notes_[assigns ? instruction.operands[0] : id];
  note.chain = chain;
  note.body = &body;
  return chain;
}

cost::Usage Walk::usage() const {
  cost::Usage usage = {.live_words = static_cast<double>(live_words(kernel_, hoisted_))};
  traffic_.report(usage);
  return usage;
}

}  // namespace abreast::codegen::kernel
