#include "codegen/kernel/registers.h"

#include <functional>
#include <numeric>
#include <set>

#include "codegen/kernel/dead_code.h"

namespace abreast::codegen::kernel {
namespace {

class Hoister {
 public:
  Hoister(const Kernel& kernel, int most_words)
      : kernel_(kernel),
        most_words_(most_words),
        hoisted_(kernel.instructions.size()),
        body_of_(kernel.instructions.size()) {}

  std::vector<bool> run() && {
    visit(kernel_.body);
    return std::move(hoisted_);
  }

 private:
  /// Gives the buffers that may change while the body runs.
  std::set<int> visit(const Body& body) {
    std::set<int> changed;
    for (const Id id : body) {
      const Instruction& instruction = kernel_[id];
      body_of_[id] = instruction.code == Code::For ? &instruction.body : &body;
      std::set<int> inside = visit(instruction.body);
      if (instruction.code == Code::For) hoist(instruction.body, inside);
      changed.merge(inside);
      changed.merge(visit(instruction.otherwise));
      if (instruction.code == Code::Store || instruction.code == Code::Accumulate) changed.insert(instruction.number);
    }
    return changed;
  }

  void hoist(const Body& body, const std::set<int>& changed) {
    const auto is_fixed = [&](Id operand) { return body_of_[operand] != &body || hoisted_[operand]; };
    int held = 0;
    for (const Id id : body) {
      const Instruction& instruction = kernel_[id];
      const bool loads = instruction.code == Code::Load && !changed.contains(instruction.number);
      const bool computes = instruction.code == Code::Scalar || instruction.code == Code::Element;
      hoisted_[id] = (loads || computes) && std::ranges::all_of(instruction.operands, is_fixed);
      if (loads && hoisted_[id]) held += instruction.count * words(instruction.type);
    }
    if (held <= most_words_) return;
    for (const Id id : body) hoisted_[id] = false;
  }

  const Kernel& kernel_;
  int most_words_;
  std::vector<bool> hoisted_;
  std::vector<const Body*> body_of_;
};

}  // namespace

std::vector<bool> find_hoisted(const Kernel& kernel, int most_words) { return Hoister(kernel, most_words).run(); }

int live_words(const Kernel& kernel, const std::vector<bool>& hoisted) {
  std::vector<int> born(kernel.instructions.size(), -1);
  std::vector<int> dies(kernel.instructions.size());
  std::vector<std::vector<Id>> outlive_loop;
  std::vector<int> loop_starts;
  int now = 0;
  const std::function<void(const Body&)> walk = [&](const Body& body) {
    for (const Id id : body) {
      const Instruction& instruction = kernel[id];
      born[id] = dies[id] = ++now;
      if (hoisted[id]) {
        born[id] = dies[id] = loop_starts.back() - 1;
        continue;
      }
      for (Id operand : instruction.operands) {
        if (kernel[operand].code == Code::Read) operand = kernel[operand].operands[0];
        dies[operand] = now;
        const auto loop = std::ranges::upper_bound(loop_starts, born[operand]);
        if (loop != loop_starts.end()) outlive_loop[loop - loop_starts.begin()].push_back(operand);
      }
      if (instruction.code == Code::For) {
        loop_starts.push_back(now);
        outlive_loop.emplace_back();
      }
      walk(instruction.body);
      walk(instruction.otherwise);
      if (instruction.code == Code::For) {
        for (const Id value : outlive_loop.back()) dies[value] = now;
        loop_starts.pop_back();
        outlive_loop.pop_back();
      }
    }
  };
  walk(kernel.body);

  std::vector<int> change(now + 1);
  for (const Id id : instructions_in_order(kernel)) {
    if (!ir::is_float(kernel[id].type) || kernel[id].code == Code::Constant) continue;
    change[born[id]] += words(kernel[id].type);
    change[dies[id]] -= words(kernel[id].type);
  }
  std::partial_sum(change.begin(), change.end(), change.begin());
  return std::ranges::max(change);
}

}  // namespace abreast::codegen::kernel
