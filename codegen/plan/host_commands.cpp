// What the host itself does: sizes, checks, and the loops and branches that are too large for one kernel.
#include <algorithm>
#include <utility>

#include "codegen/plan/planner.h"
#include "ir/build.h"
#include "ir/size_evaluate.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
namespace command = runtime::command;
using ir::Core;
using ir::Value;

Size one_if_positive(const Size& size) { return ir::min(ir::max(size, 0), 1); }

ir::Symbol host_symbol(const Value& value) {
  return value.dtype() == i64 ? ir::symbol_of(value) : ir::Symbol{.id = value.id(), .owner = value.node_ptr()};
}

/// The sizes that must be on the host before a node, or any kernel that holds it, can start.
std::vector<Size> sizes_of(const ir::Node& node) {
  std::vector<Size> sizes;
  for (const ir::Type& type : node.types) sizes.insert(sizes.end(), type.shape.begin(), type.shape.end());
  if (const auto* loop = node.as<op::Loop>()) sizes.push_back(loop->trips);
  if (const auto* index = node.as<op::Index>()) {
    sizes.insert(sizes.end(), {index->bound, index->window});
    sizes.insert(sizes.end(), index->steps.begin(), index->steps.end());
  }
  return sizes;
}

/// Whether a shape or a check in the scope, or in one within it, depends on the value.
bool is_size_in(const ir::Scope& scope, const Value& value) {
  if (value.rank() != 0 || value.dtype() != i64) return false;
  const auto depends = [symbol = ir::symbol_of(value)](const Size& size) { return size.depends_on(symbol); };
  bool found = false;
  const auto look = [&](const ir::Scope&, const ir::Node& node) {
    found = found || std::ranges::any_of(sizes_of(node), depends);
    if (const auto* check = node.as<op::Require>())
      found = found || depends(check->left) || depends(check->right) || std::ranges::any_of(check->details, depends);
  };
  for (const ir::NodePtr& node : scope.nodes) {
    look(scope, *node);
    for_each_inner_node(scope, *node, look);
  }
  return found;
}

}  // namespace

std::unordered_set<const ir::Node*> Planner::find_host_values(const ir::Scope& scope) {
  std::unordered_set<const ir::Node*> nodes;
  std::unordered_set<Value> wanted;
  const auto want = [&](const std::vector<Size>& sizes) {
    for (const Size& size : sizes) {
      for (const ir::Symbol& symbol : size.symbols()) wanted.insert(ir::value_of(symbol));
    }
  };
  for (const ir::NodePtr& node : scope.nodes) {
    want(sizes_of(*node));
    for_each_inner_node(scope, *node, [&](const ir::Scope&, const ir::Node& inner) {
      want(sizes_of(inner));
      const auto* requirement = inner.as<op::Require>();
      if (requirement != nullptr && routing_.of(scope, *node) == Route::Host) {
        want({requirement->left, requirement->right});
        want(requirement->details);
      }
    });
    if (const auto* requirement = node->as<op::Require>()) {
      want({requirement->left, requirement->right});
      want(requirement->details);
      nodes.insert(node.get());
    }
  }

  // An index that the host can check costs the kernels nothing.
  std::unordered_set<Value> arithmetic;
  const auto is_arithmetic = [&](const Value& input) {
    return arithmetic.contains(input) || facts_.host_value(input) || input.as<op::Constant>() != nullptr;
  };
  for (const ir::NodePtr& node : scope.nodes) {
    const Value value(node);
    const bool is_integer_scalar = value.rank() == 0 && value.dtype() == i64 && !scope.regions.contains(node.get());
    const bool is_simple = node->as<op::SizeValue>() != nullptr || node->as<op::Index>() != nullptr ||
                           (node->as<op::Scalar>() != nullptr && node->as<op::Scalar>()->op->core == Core::Cast &&
                            ir::is_integer(value.operand(0).dtype()));
    if (is_integer_scalar && is_simple && std::ranges::all_of(ir::strict_inputs(*node), is_arithmetic)) {
      arithmetic.insert(value);
      if (node->as<op::Index>() != nullptr) wanted.insert(value);
    }
    for (const Value& result : ir::results_of(node)) {
      if (!wanted.contains(result)) continue;
      wanted_on_host_.insert(result);
      nodes.insert(node.get());
      arithmetic.insert(result);
    }
  }
  return nodes;
}

std::optional<Size> Planner::host_expression(const Value& value, int depth) try {
  if (const std::optional<Size> known = facts_.host_value(value)) return known;
  if (depth == 0 || ir::is_float(value.dtype())) return std::nullopt;
  if (const auto literal = ir::uniform_value(value)) return literal->to_integer();
  const auto resolved = [&](const Size& size) -> std::optional<Size> {
    bool is_known = true;
    Size result = size.substitute([&](const ir::Symbol& symbol) {
      const std::optional<Size> known =
          facts_.on_host(symbol) ? Size(symbol) : host_expression(ir::value_of(symbol), depth - 1);
      is_known = is_known && known;
      return known;
    });
    return is_known ? std::optional(result) : std::nullopt;
  };
  if (const auto* size = value.as<op::SizeValue>()) return resolved(size->size);
  if (value.as<op::Require>() != nullptr) return host_expression(value.operand(0), depth - 1);
  const auto* scalar = value.as<op::Scalar>();
  if (scalar == nullptr) return std::nullopt;

  std::vector<Size> x;
  for (const Value& operand : value.node().operands) {
    const std::optional<Size> known = operand.dtype() == u64 ? std::nullopt : host_expression(operand, depth - 1);
    if (!known) return std::nullopt;
    x.push_back(*known);
  }
  const bool is_logic = value.dtype() == boolean;
  switch (scalar->op->core) {
    case Core::Cast: return value.dtype() == i64 ? std::optional(x[0]) : std::nullopt;
    case Core::Less: return one_if_positive(x[1] - x[0]);
    case Core::LessEqual: return 1 - one_if_positive(x[0] - x[1]);
    case Core::Equal: return 1 - one_if_positive(ir::max(x[0] - x[1], x[1] - x[0]));
    case Core::NotEqual: return one_if_positive(ir::max(x[0] - x[1], x[1] - x[0]));
    case Core::And: return is_logic ? std::optional(ir::min(x[0], x[1])) : std::nullopt;
    case Core::Or: return is_logic ? std::optional(ir::max(x[0], x[1])) : std::nullopt;
    case Core::Not: return is_logic ? std::optional(1 - x[0]) : std::nullopt;
    default: break;
  }
  if (value.dtype() != i64) return std::nullopt;
  const Size size = ir::as_size(value);
  if (size.symbol() != nullptr && size.symbol()->id == value.id()) return std::nullopt;
  const std::optional<Size> exact = resolved(size);
  return exact && !ir::may_wrap(*exact, facts_.assumptions()) ? exact : std::nullopt;
} catch (const ShapeError&) {
  return std::nullopt;  // A constant overflows as a size, so a kernel must compute the value.
}

Size Planner::read_back(const Memory& scalar) {
  const ir::Symbol symbol = facts_.new_symbol(false);
  emit(command::ReadBack{scalar.buffer, slots_.add(symbol)});
  return Size(symbol);
}

Size Planner::read_back(const std::function<Id(Evaluator&)>& scalar) {
  const Memory memory = allocate({i64, {}}, "size");
  const auto store = [&](Evaluator& evaluator, const Index&) {
    Builder& b = evaluator.group().builder();
    b.store(memory, b.cast(scalar(evaluator), i64));
  };
  launch({.domain = {}, .step = store, .summary = "a value for the host", .lanes = 1});
  Size size = read_back(memory);
  release(memory.buffer);
  return size;
}

Size Planner::on_host(const Value& value, std::string_view purpose) {
  if (const std::optional<Size> known = host_expression(value, 8)) return *known;
  note_read_back(purpose);
  const auto stored = memories_.find(value);
  if (stored != memories_.end() && value.dtype() == i64 && stored->second.offset == Size(0))
    return read_back(stored->second);
  return read_back([&](Evaluator& evaluator) { return evaluator.element(value, {}); });
}

void Planner::plan_host_value(const ir::NodePtr& node) {
  if (const auto* requirement = node->as<op::Require>()) {
    const Size slack = requirement->right - requirement->left;
    const bool wants_equal = requirement->relation == op::Require::Relation::Equal;
    emit(command::Check{slots_(wants_equal ? ir::min(slack, -slack) : slack), requirement->failure,
                        slots_(requirement->details)});
  }
  for (const Value& value : ir::results_of(node)) {
    if (!wanted_on_host_.contains(value) || facts_.host_value(value)) continue;
    const auto* index = node->as<op::Index>();
    if (index == nullptr) {
      slots_.define(host_symbol(value),
                    on_host(node->as<op::Require>() != nullptr ? value.operand(0) : value, "a size"));
      continue;
    }
    const Size raw = on_host(value.operand(0), "an index");
    const Size near = raw.constant() ? std::clamp(raw.offset(), -ir::far_size, ir::far_size) : raw;
    const Size wrapped = near + index->bound * one_if_positive(-near);
    Shape details = {raw, index->window, index->bound};
    details.insert(details.end(), index->steps.begin(), index->steps.end());
    emit(command::Check{slots_(ir::min(wrapped, index->bound - index->window - wrapped)), index->whole_failure(),
                        slots_(details)});
    slots_.define(host_symbol(value), wrapped);
  }
}

// Doubling the rows copies each at most once, on average.
Memory Planner::allocate_growing(const ir::Type& stack, const Size& row, runtime::Commands& each_step) {
  const Size rows(facts_.new_symbol(true, {Size(1), stack.shape[0]}));
  const int slot = slots_.add(*rows.symbol());
  const auto with_rows = [&](const Size& count) {
    ir::Type type = stack;
    type.shape[0] = count;
    return type;
  };
  emit(command::SetSlot{slot, 1});
  const Memory memory = Memory::dense(allocate(with_rows(rows), "scan").buffer, stack);

  command::Branch if_full{.condition = slots_(rows - row), .if_nonzero = {}, .if_zero = {}};
  runtime::Commands* const outside = std::exchange(open_->commands, &if_full.if_zero);
  emit(command::SetSlot{slot, slots_(ir::min(rows * 2, stack.shape[0]))});
  const Memory larger = Memory::dense(allocate(with_rows(rows), "scan").buffer, stack);
  copy(with_rows(row), larger,
       [&](Evaluator& evaluator, const Index& index) { return evaluator.group().load(memory, index); });
  release(memory.buffer);
  emit(command::Move{{larger.buffer}, {memory.buffer}});
  open_->commands = outside;
  each_step.push_back({std::move(if_full)});
  return memory;
}

void Planner::plan_loop(const ir::NodePtr& node) {
  const op::Loop& loop = *node->as<op::Loop>();
  const ir::Values results = ir::results_of(node);
  const std::size_t states = loop.states.size();
  if (!node->name.empty()) {
    compiled_.remarks.push_back(
        {node->name, "each step is large enough to be launched across the device, one after another"});
  }

  std::vector<Memory> memories;
  const ir::Values taken = take_buffers(*node);
  for (std::size_t k = 0; k < states; ++k) {
    if (!taken[k]) note_copy(node->operands[k]);
    bind(loop.states[k], memories.emplace_back(taken[k] ? memories_.at(taken[k]) : dense_copy(node->operands[k])));
  }
  const ir::Symbol index = ir::symbol_of(loop.index);
  command::Loop planned{.index_slot = slots_.add(index), .trips = slots_(loop.trips), .body = {}};
  std::vector<std::optional<Memory>> destinations(states);
  for (std::size_t k = states; k < states + loop.outputs.size(); ++k) {
    memories.push_back(loop.role == op::Loop::Role::Rounds
                           ? allocate_growing(results[k].type(), Size(index), planned.body)
                           : allocate(results[k].type(), "scan", static_cast<bool>(loop.until)));
    destinations.emplace_back(memories.back().at(Index{Size(index)}));
  }

  host_loops_.push_back(node.get());
  const std::size_t first_launch = compiled_.launches.size();
  runtime::Commands* const outside = std::exchange(open_->commands, &planned.body);
  for (const Value& state : loop.states) {
    if (is_size_in(regions_of(*node)[0], state)) slots_.define(host_symbol(state), on_host(state, "a size"));
  }
  open_->commands = outside;
  const std::vector<int> buffers = plan(regions_of(*node)[0], destinations, loop.states, planned.body);
  for (const Value& state : loop.states) facts_.forget_host_value(state);
  open_->commands = &planned.body;
  command::Move hand_over;
  for (std::size_t k = 0; k < states; ++k) {
    hand_over.from.push_back(buffers[k]);
    hand_over.to.push_back(memories[k].buffer);
  }
  emit(hand_over);
  planned.attempts = loop.role == op::Loop::Role::Attempts;
  if (planned.attempts) {
    // One wait gives both the `until` and the condition of the branch that follows.
    const Size verdict = read_back(memories[states - 1]);
    planned.stop = slots_(verdict);
    release(buffers.back());
    slots_.define(ir::symbol_of(results[states - 1]), verdict);
  } else if (loop.until) {
    const Memory ends = Memory::dense(buffers.back(), loop.until.type());
    note_read_back("its `until`");
    planned.stop = slots_(read_back([&](Evaluator& evaluator) { return evaluator.group().load(ends, {}); }));
    release(ends.buffer);
    slots_.define(ir::symbol_of(results.back()), Size(index));
  }
  for (Compiled::Launch& each : std::span(compiled_.launches).subspan(first_launch))
    each.seconds *= planned.attempts ? 1 : facts_.estimate(loop.trips);
  host_loops_.pop_back();
  open_->commands = outside;
  emit(std::move(planned));
  for (std::size_t k = 0; k < memories.size(); ++k) adopt(results[k], memories[k]);
}

void Planner::plan_branch(const ir::NodePtr& node) {
  const ir::Values results = ir::results_of(node);
  command::Branch branch{
      .condition = slots_(on_host(node->operands[0], "the condition of a cond")), .if_nonzero = {}, .if_zero = {}};
  ir::Values owned = take_buffers(*node);
  std::erase(owned, Value());
  std::vector<int> joined;
  for (std::size_t k = 0; k < results.size(); ++k) joined.push_back(new_buffer());
  for (runtime::Commands* commands : {&branch.if_nonzero, &branch.if_zero}) {
    const std::vector<int> buffers =
        plan(regions_of(*node)[commands == &branch.if_nonzero ? 0 : 1], {}, owned, *commands);
    commands->push_back({command::Move{buffers, joined}});
  }
  emit(std::move(branch));
  for (const Value& result : results) adopt(result, Memory::dense(joined[result.index()], result.type()));
}

}  // namespace abreast::codegen
