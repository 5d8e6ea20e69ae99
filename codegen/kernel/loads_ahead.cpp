// A load becomes a variable. It is loaded before the loop, and again at the end of the body that read it, when its old
// value is dead and the new one can take the same register.
#include "codegen/kernel/loads_ahead.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "codegen/kernel/dead_code.h"

namespace abreast::codegen::kernel {
namespace {

class Pipeliner {
 public:
  Pipeliner(Kernel& kernel, Id loop, int most) : kernel_(kernel), loop_(loop), room_(most) { classify(loop); }

  /// The instructions that are to precede the loop.
  Body run() {
    const Id first = kernel_[loop_].operands[0];
    const Id runs = scalar(ir::Core::Less, boolean, {first, kernel_[loop_].operands[1]}, variables_);
    Body first_loads = visit(loop_, {{loop_, first}});
    variables_.push_back(add({.code = Code::If, .operands = {runs}, .body = std::move(first_loads)}));
    return variables_;
  }

 private:
  /// What a value inside the loop is computed from, in rising order of dependence.
  enum class Source : std::uint8_t { Outside, Counter, Other };
  using Copies = std::unordered_map<Id, Id>;

  Source source_of(Id value) const {
    if (value == loop_) return Source::Counter;
    const auto found = sources_.find(value);
    return found == sources_.end() ? Source::Outside : found->second;
  }

  void classify(Id parent) {
    for (const Body* body : {&kernel_[parent].body, &kernel_[parent].otherwise}) {
      for (const Id id : *body) {
        const Instruction& instruction = kernel_[id];
        Source source =
            instruction.code == Code::Scalar || instruction.code == Code::Constant ? Source::Outside : Source::Other;
        for (const Id operand : instruction.operands) source = std::max(source, source_of(operand));
        sources_[id] = source;
        classify(id);
      }
    }
  }

  Id add(Instruction instruction) {
    kernel_.instructions.push_back(std::move(instruction));
    return static_cast<Id>(kernel_.instructions.size() - 1);
  }

  Id scalar(ir::Core core, DType type, std::vector<Id> operands, Body& body) {
    return body.emplace_back(
        add({.code = Code::Scalar, .type = type, .operands = std::move(operands), .op = &ir::scalar_op(core)}));
  }

  /// Computes the value again at the end of the body, for the counter that `copies` has.
  Id copy(Id value, Copies& copies, Body& body) {
    if (const auto found = copies.find(value); found != copies.end()) return found->second;
    if (!sources_.contains(value)) return value;
    Instruction instruction = kernel_[value];
    for (Id& operand : instruction.operands) operand = copy(operand, copies, body);
    return copies[value] = body.emplace_back(add(std::move(instruction)));
  }

  /// The last trip loads its own elements again.
  Id next_counter(Body& body) {
    const DType type = kernel_[loop_].type;
    const Id end = kernel_[loop_].operands[1];
    const Id step = kernel_[loop_].operands[2];
    const Id next = scalar(ir::Core::Add, type, {loop_, step}, body);
    return scalar(ir::Core::Min, type, {next, scalar(ir::Core::Sub, type, {end, step}, body)}, body);
  }

  bool can_move(const Instruction& load) const {
    if (load.code != Code::Load || load.count != 1 || room_ == 0) return false;
    const Buffer& buffer = kernel_.buffers[load.number];
    return !buffer.written && !buffer.shared && source_of(load.operands[0]) != Source::Other;
  }

  /// Changes the body of the loop, or of a branch that every trip takes or none. Gives its first loads.
  Body visit(Id parent, Copies at_first) {
    Body first_loads;
    Body next_loads;
    Copies at_next;
    for (const Id id : Body(kernel_[parent].body)) {
      const Instruction instruction = kernel_[id];
      if (instruction.code == Code::If && source_of(instruction.operands[0]) == Source::Outside) {
        Body inner = visit(id, at_first);
        if (inner.empty()) continue;
        const Id condition = copy(instruction.operands[0], at_first, first_loads);
        first_loads.push_back(add({.code = Code::If, .operands = {condition}, .body = std::move(inner)}));
      }
      if (!can_move(instruction)) continue;
      --room_;
      const Id zero =
          add({.code = Code::Constant, .type = instruction.type, .literal = ir::Literal::real(instruction.type, 0)});
      const Id variable = add({.code = Code::Variable, .type = instruction.type, .operands = {zero}});
      variables_.insert(variables_.end(), {zero, variable});
      const auto load_into = [&](Copies& copies, Body& body) {
        const Id loaded = copy(id, copies, body);
        body.push_back(add({.code = Code::Assign, .type = instruction.type, .operands = {variable, loaded}}));
      };
      load_into(at_first, first_loads);
      if (at_next.empty()) at_next[loop_] = next_counter(next_loads);
      // A load whose place is always the same is needed only once.
      if (source_of(instruction.operands[0]) == Source::Counter) load_into(at_next, next_loads);
      kernel_.instructions[id] = {.code = Code::Read, .type = instruction.type, .operands = {variable}};
    }
    Body& body = kernel_.instructions[parent].body;
    body.insert(body.end(), next_loads.begin(), next_loads.end());
    return first_loads;
  }

  Kernel& kernel_;
  Id loop_;
  int room_;
  /// Of the instructions inside the loop.
  std::unordered_map<Id, Source> sources_;
  Body variables_;
};

}  // namespace

void load_a_trip_ahead(Kernel& kernel, Id loop, int most) {
  const std::vector<Id> order = instructions_in_order(kernel);
  if (std::ranges::find(order, loop) == order.end()) return;
  const Body before = Pipeliner(kernel, loop, most).run();
  const auto insert_into = [&](Body& body) {
    if (const auto place = std::ranges::find(body, loop); place != body.end())
      body.insert(place, before.begin(), before.end());
  };
  insert_into(kernel.body);
  for (const Id id : order) {
    insert_into(kernel.instructions[id].body);
    insert_into(kernel.instructions[id].otherwise);
  }
}

}  // namespace abreast::codegen::kernel
