// Instructions, bodies and memory. Scalar ops and sizes have files of their own.
#include "codegen/kernel/builder.h"

#include <algorithm>

#include "codegen/kernel/dead_code.h"
#include "codegen/typical_sizes.h"
#include "cost/model.h"
#include "ir/interruption.h"

namespace abreast::codegen::kernel {

Builder::Builder(const ir::Target& target, SizeFacts& facts, int threads, DType index_type)
    : target_(target), facts_(facts), bodies_(1), open_{0} {
  built_.kernel.threads = threads;
  built_.kernel.index_type = index_type;
}

Id Builder::create(Instruction instruction, int body) {
  if (instruction.code != Code::Constant) {
    work_ += bodies_[body].frequency * (instruction.op != nullptr ? instruction.op->cost : 1);
  }
  built_.kernel.instructions.push_back(std::move(instruction));
  body_of_.push_back(body);
  return static_cast<Id>(body_of_.size() - 1);
}

Id Builder::append(Instruction instruction) {
  ir::heed_interruption();
  const Code code = instruction.code;
  if (code == Code::Store || code == Code::Accumulate || code == Code::Barrier) fresh_loads_.clear();
  const Id id = create(std::move(instruction), open_.back());
  bodies_[open_.back()].instructions.push_back(id);
  return id;
}

std::size_t Builder::KeyHash::operator()(const Key& key) const {
  std::size_t hash = key.bits ^ std::hash<const ir::ScalarOp*>()(key.op);
  for (const int part : {static_cast<int>(key.type), key.number, key.operands[0], key.operands[1], key.operands[2]}) {
    hash = (hash * 1000003) + part;
  }
  return hash;
}

// A For or an If joins its parent's body only once it is complete, so the end of an outer body is still before it.
Id Builder::numbered(Instruction instruction, std::size_t depth) {
  Key key = {instruction.code, instruction.type, instruction.number, instruction.op, instruction.literal.bits(), {}};
  ir::expect(instruction.operands.size() <= key.operands.size(), "an instruction has too many operands to number");
  std::ranges::copy(instruction.operands, key.operands.begin());
  const auto [entry, is_new] = numbers_.try_emplace(key);
  if (is_new || !visible(entry->second)) {
    entry->second = create(std::move(instruction), open_[depth]);
    bodies_[open_[depth]].instructions.push_back(entry->second);
  }
  return entry->second;
}

Body Builder::build_body(bool is_branch, double frequency, const Action& action) {
  const int body = static_cast<int>(bodies_.size());
  const std::size_t floor = is_branch ? open_.size() : bodies_[open_.back()].floor;
  bodies_.push_back({.instructions = {}, .depth = open_.size(), .floor = floor, .frequency = frequency});
  open_.push_back(body);
  fresh_loads_.clear();
  action();
  fresh_loads_.clear();
  open_.pop_back();
  bodies_[body].open = false;
  return std::move(bodies_[body].instructions);
}

int Builder::buffer_of(const Memory& memory) {
  needs_range(memory.span);
  const auto found = std::ranges::find_if(built_.buffers, [&](const Memory& known) {
    return known.space == memory.space && known.buffer == memory.buffer && known.dtype == memory.dtype;
  });
  if (found != built_.buffers.end()) return static_cast<int>(found - built_.buffers.begin());
  built_.buffers.push_back(memory);
  built_.kernel.buffers.push_back({.type = memory.dtype, .shared = memory.space == Memory::Space::Shared});
  return static_cast<int>(built_.buffers.size() - 1);
}

Id Builder::load(const Memory& place) {
  const Memory memory = redirect_ ? redirect_(place) : place;
  const int buffer = buffer_of(memory);
  Instruction load{.code = Code::Load, .type = memory.dtype, .operands = {index(memory.offset)}, .number = buffer};
  const bool may_change = built_.kernel.buffers[buffer].written || memory.space != Memory::Space::Plan;
  const std::pair key(buffer, load.operands[0]);
  if (may_change && !fresh_loads_.contains(key)) fresh_loads_.emplace(key, append(load));
  const Id id = may_change ? fresh_loads_.at(key) : numbered(std::move(load), open_.size() - 1);
  built_.offsets.try_emplace(id, memory.offset);
  return id;
}

void Builder::store(const Memory& place, Id value) {
  const Memory memory = redirect_ ? redirect_(place) : place;
  ir::expect(type(value) == memory.dtype, "a store of the wrong type");
  const int buffer = buffer_of(memory);
  built_.kernel.buffers[buffer].written = true;
  const Id id =
      append({.code = Code::Store, .type = memory.dtype, .operands = {index(memory.offset), value}, .number = buffer});
  built_.offsets.try_emplace(id, memory.offset);
}

void Builder::accumulate(const Memory& memory, Core how, Id value) {
  const int buffer = buffer_of(memory);
  built_.kernel.buffers[buffer].written = true;
  append({.code = Code::Accumulate,
          .type = memory.dtype,
          .operands = {index(memory.offset), value},
          .op = &ir::scalar_op(how),
          .number = buffer});
}

void Builder::will_poll(const Memory& memory) {
  Buffer& buffer = built_.kernel.buffers[buffer_of(memory)];
  buffer.written = buffer.polled = true;
}

void Builder::prefetch(const Memory& memory) {
  append(
      {.code = Code::Prefetch, .type = memory.dtype, .operands = {index(memory.offset)}, .number = buffer_of(memory)});
}

Id Builder::variable(Id initial) {
  return append({.code = Code::Variable, .type = type(initial), .operands = {initial}});
}

Id Builder::read(Id variable) { return append({.code = Code::Read, .type = type(variable), .operands = {variable}}); }

void Builder::assign(Id variable, Id value) {
  ir::expect(type(value) == type(variable), "an assignment of the wrong type");
  append({.code = Code::Assign, .type = type(value), .operands = {variable, value}});
}

void Builder::when(Id condition, const Action& then, const Action& otherwise) {
  if (const auto known = constant_of(condition)) {
    if (const Action& taken = known->bits() != 0 ? then : otherwise) taken();
    return;
  }
  Instruction branch{.code = Code::If, .operands = {condition}};
  branch.body = build_body(true, frequency(), then);
  if (otherwise) branch.otherwise = build_body(true, frequency(), otherwise);
  append(std::move(branch));
}

void Builder::rarely(Id condition, const Action& then) {
  if (constant_of(condition)) {
    when(condition, then);
  } else {
    built_.runs[append({.code = Code::If, .operands = {condition}, .body = build_body(true, 0, then)})] = 0;
  }
}

Id Builder::choose(Id condition, DType type, const std::function<Id()>& then, const std::function<Id()>& otherwise) {
  if (const auto known = constant_of(condition)) return known->bits() != 0 ? then() : otherwise();
  const Id chosen = variable(constant(type, 0));
  when(condition, [&] { assign(chosen, then()); }, [&] { assign(chosen, otherwise()); });
  return read(chosen);
}

void Builder::loop(const Size& trips, const std::function<void(const Size&)>& body, std::optional<int> unroll,
                   const std::optional<Size>& expected) {
  if (facts_.provably_nonnegative(-trips)) return;
  needs_range(trips);
  Instruction header{
      .code = Code::For, .type = built_.kernel.index_type, .operands = {index(0), index(trips), index(1)}};
  const Size& runs = expected ? *expected : trips;
  Id counter = 0;
  Body instructions = build_body(false, frequency() * std::max(TypicalSizes(facts_, 1)(runs), 1.0), [&] {
    counter = create(std::move(header), open_.back());
    built_.runs[counter] = runs;
    body(symbol_for(counter, true, {Size(0), trips - 1}));
  });
  const auto count = [&](Code code) {
    return std::ranges::count(built_.kernel.instructions.begin() + counter + 1, built_.kernel.instructions.end(), code,
                              &Instruction::code);
  };
  const bool is_innermost = count(Code::For) + count(Code::Barrier) == 0;
  built_.kernel.instructions[counter].count =
      unroll.value_or(is_innermost ? cost::unroll_factor(target_, count(Code::Scalar), count(Code::Load)) : 1);
  built_.kernel.instructions[counter].body = std::move(instructions);
  bodies_[open_.back()].instructions.push_back(counter);
}

void Builder::break_if(Id condition) { append({.code = Code::Break, .operands = {condition}}); }

void Builder::repeat_until(const std::function<Id()>& body) {
  Instruction loop{.code = Code::For, .type = built_.kernel.index_type, .operands = {index(0), index(1), index(0)}};
  loop.body = build_body(false, frequency(), [&] { break_if(body()); });
  built_.runs[append(std::move(loop))] = 1;
}

void Builder::fail(int failure, std::vector<Id> details) {
  append({.code = Code::Fail, .operands = std::move(details), .number = failure});
}

void Builder::exit() { append({.code = Code::Exit}); }

Id Builder::shuffle(Id value, const Size& lane, int lanes) {
  if (constant_of(value)) return value;
  return append(
      {.code = Code::Shuffle, .type = type(value), .operands = {value, materialise(lane, i32)}, .count = lanes});
}

Id Builder::shuffle_xor(Id value, int bits, int lanes) {
  if (constant_of(value)) return value;
  return append({.code = Code::ShuffleXor, .type = type(value), .operands = {value}, .number = bits, .count = lanes});
}

void Builder::barrier(int lanes) {
  const Body& body = bodies_[open_.back()].instructions;
  const bool repeats =
      !body.empty() && built_.kernel[body.back()].code == Code::Barrier && built_.kernel[body.back()].count == lanes;
  if (lanes > 1 && !repeats) append({.code = Code::Barrier, .count = lanes});
}

Built Builder::finish() && {
  built_.kernel.body = std::move(bodies_[0].instructions);
  remove_dead_code(built_);
  return std::move(built_);
}

}  // namespace abreast::codegen::kernel
