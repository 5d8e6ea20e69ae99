#include "frontend/grad/replay.h"

#include <algorithm>
#include <unordered_set>

#include "frontend/grad/buffers.h"
#include "ir/op_fields.h"

namespace abreast::autodiff {

Values Replay::run(const Size& first, const Size& count, const Values& initial, const Values& stacked) const {
  std::vector<std::string> names;
  for (const Value& state : loop_.states) names.push_back(state.node().name);
  op::Loop again = ir::begin_loop(count, ir::types_of(loop_.states), names);
  ir::Substitution params{{loop_.index, ir::from_size(first + ir::as_size(again.index))}};
  for (std::size_t k = 0; k < loop_.states.size(); ++k) params[loop_.states[k]] = again.states[k];
  Values step = loop_.next;
  step.insert(step.end(), stacked.begin(), stacked.end());
  step = ir::substitute(step, params);
  again.next.assign(step.begin(), step.begin() + std::ssize(initial));
  again.outputs.assign(step.begin() + std::ssize(initial), step.end());
  return ir::loop(again, initial, name_);
}

Value Replay::stacked_output(std::size_t output) const {
  return Value(node_, static_cast<int>(loop_.states.size() + output));
}

Value Replay::history_from_outputs(std::size_t state) const {
  constexpr std::size_t max_delay = 8;
  Values parts;
  for (std::optional<std::size_t> k = state; k && parts.size() < max_delay;
       k = place_in(loop_.states, loop_.next[*k])) {
    parts.push_back(ir::repeated(node_->operands[*k], 0, 1));
    if (const std::optional<std::size_t> output = place_in(loop_.outputs, loop_.next[*k])) {
      parts.push_back(ir::slice(stacked_output(*output), 0, 0, steps_run(node_)));
      return ir::concat(parts, 0);
    }
  }
  return {};
}

ir::Substitution Replay::next_values_from_outputs() const {
  ir::Substitution stacks;
  for (std::size_t k = 0; k < loop_.next.size(); ++k) {
    const Value& next = loop_.next[k];
    const std::optional<std::size_t> output = place_in(loop_.outputs, next);
    if (output && next.node().varies_in(loop_.binder()) && ir::is_float(next.dtype()) &&
        next.as<op::Param>() == nullptr && next.as<op::View>() == nullptr && !is_buffer(loop_, k)) {
      stacks[next] = stacked_output(*output);
    }
  }
  return stacks;
}

Values Replay::needed(const Values& roots, const ir::Substitution& given) const {
  std::unordered_set<Value> found;
  std::unordered_set<const Node*> entered;
  for (Values pending = roots; !pending.empty();) {
    const Value value = std::move(pending.back());
    pending.pop_back();
    if (!value.node().varies_in(loop_.binder()) || !found.insert(value).second) continue;
    if (given.contains(value) || !entered.insert(&value.node()).second) continue;
    ir::for_each_mention(value.node(), [&](const Value& input) { pending.push_back(input); });
  }
  Values values(found.begin(), found.end());
  std::ranges::sort(values, {}, &Value::id);
  return values;
}

ir::Substitution Replay::values_for(BackwardLoop& backward, const Size& first, const Size& count,
                                    const Values& start) const {
  const Values roots = backward.step_results();
  // Within another loop, the outputs of one with `until` have room for all the steps that it may take.
  const bool reads_outputs = start.empty() && (!loop_.until || node_->open_binders.empty());
  ir::Substitution from_outputs = reads_outputs ? next_values_from_outputs() : ir::Substitution();
  // Each has a stack in `from_outputs`, or else a value to be stacked.
  ir::Substitution given = from_outputs;
  for (std::size_t k = 0; k < loop_.states.size(); ++k) {
    if (!is_buffer(loop_, k)) continue;
    ir::Substitution with_reads = given;
    with_reads.merge(small_reads(*node_, k, roots));
    if (!place_in(needed(roots, with_reads), loop_.states[k])) given = std::move(with_reads);
  }

  Values stacked;
  std::vector<std::pair<Value, std::size_t>> rows;  // with places in `stacked`
  struct Undone {
    std::size_t state = 0, first_entry = 0;
    UndoLog log;
    Value carried = {};
  };
  std::vector<Undone> undone;
  const Values wanted = needed(roots, given);
  for (const Value& value : wanted) {
    const std::optional<std::size_t> state = value.as<op::Param>() ? place_in(loop_.states, value) : std::nullopt;
    if (from_outputs.contains(value) || (!state && !given.contains(value))) continue;
    if (std::optional<UndoLog> log = state ? UndoLog::of(loop_, *state) : std::nullopt) {
      undone.push_back({*state, stacked.size(), *log});
      stacked.insert(stacked.end(), log->entries().begin(), log->entries().end());
    } else if (const Value history = state && reads_outputs ? history_from_outputs(*state) : Value()) {
      from_outputs[value] = history;
    } else {
      rows.emplace_back(value, stacked.size());
      stacked.push_back(ir::look_up(given, value));
    }
  }

  Values rerun;
  if (!rows.empty() || !undone.empty()) rerun = run(first, count, start.empty() ? states_at(first) : start, stacked);
  for (Undone& buffer : undone)
    buffer.carried = backward.add_state(rerun[buffer.state], loop_.states[buffer.state].node().name);
  const Size t = backward.forward_step();
  const auto row_of = [&](const Value& stack, const Size& step) {
    backward.evaluate_before(stack);
    return ir::pick(stack, 0, step);
  };
  const auto row = [&](std::size_t place) { return row_of(rerun[loop_.states.size() + place], t - first); };
  ir::Substitution values;
  for (const Value& value : wanted) {
    if (const auto stack = from_outputs.find(value); stack != from_outputs.end())
      values[value] = row_of(stack->second, t);
  }
  for (const auto& [value, place] : rows) values[value] = row(place);
  for (const Undone& buffer : undone) {
    Values entries;
    for (std::size_t k = 0; k < buffer.log.entries().size(); ++k) entries.push_back(row(buffer.first_entry + k));
    backward.set_next(buffer.carried, values[loop_.states[buffer.state]] = buffer.log.undo(buffer.carried, entries));
  }
  return values;
}

}  // namespace abreast::autodiff
