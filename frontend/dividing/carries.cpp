// The Chunker's rules for scans. A chunk runs its own steps from the states that the one before left. If its part
// reaches further, as that of y[1:] - y[:-1] does, it runs on, and the next chunk runs those steps again.
#include <algorithm>

#include "frontend/dividing/chunker.h"
#include "ir/build.h"

namespace abreast::frontend {
namespace {

using ir::Size;
using ir::Value;
using ir::Values;

/// As the axis of a Part of a loop: its states after the chunk.
constexpr int no_axis = -1;

/// The results of `count` steps from `first` on. `step` is what the loop's step gives, in its Params.
Values run_steps(const ir::Node& node, const Values& step, const Size& first, const Size& count, const Values& states) {
  const ir::op::Loop& loop = *node.as<ir::op::Loop>();
  std::vector<std::string> names;
  for (const Value& state : loop.states) names.push_back(state.node().name);
  ir::op::Loop part = ir::begin_loop(count, ir::types_of(states), names);
  ir::Substitution params = {{loop.index, ir::from_size(first + Size(ir::symbol_of(part.index)))}};
  for (std::size_t k = 0; k < states.size(); ++k) params.emplace(loop.states[k], part.states[k]);
  const Values results = ir::substitute(step, params);
  part.next.assign(results.begin(), results.begin() + std::ssize(states));
  part.outputs.assign(results.begin() + std::ssize(states), results.end());
  part.must_be_parallel = loop.must_be_parallel;
  return ir::loop(std::move(part), states, node.name);
}

}  // namespace

std::optional<Chunker::Steps> Chunker::steps_for(const Part& part, const Size& trips) const {
  if (order_ != Order::InTurn) return std::nullopt;
  const auto start_at = [&](std::int64_t position) {
    return part.start.substitute([&](const ir::Symbol& symbol) {
      return symbol.id == numbers_[0].id() ? std::optional<Size>(position) : std::nullopt;
    });
  };
  const Size lead = start_at(0);
  const std::int64_t pace = (start_at(1) - lead).constant().value_or(0);
  const auto moves_lead = [&](const Value& number) { return lead.depends_on(ir::symbol_of(number)); };
  if (pace < 1 || part.start != lead + start_ * pace || !lead.is_nonnegative() ||
      std::ranges::any_of(numbers_, moves_lead))
    return std::nullopt;
  const Size first = start_ * pace;
  const Size own = pace == 1 && part.length == length_ ? length_ : ir::min(length_ * pace, ir::max(trips - first, 0));
  return Steps{pace, first, own, ir::max(own, lead + part.length)};
}

std::pair<Values, std::size_t> Chunker::states_of(const ir::Node& scan, std::int64_t pace, const Values& initial) {
  const auto [entry, is_new] = states_.try_emplace({scan.id, pace}, Values(), carries_.size());
  for (std::size_t k = 0; is_new && k < initial.size(); ++k) {
    const auto [input, state] = input_like(initial[k].type(), "state");
    carries_.push_back({input, initial[k], {}});
    entry->second.first.push_back(state);
  }
  return entry->second;
}

std::optional<Chunker::Recipe> Chunker::of_prefix(const Part& part, ir::Monoid monoid) {
  const ir::Node& node = part.value.node();
  const std::optional<Steps> steps = steps_for(part, part.value.shape().back());
  if (!steps || node.operands.size() != 1) return std::nullopt;
  return Recipe{{{node.operands[0], part.axis, steps->first, steps->all}},
                [this, &node, part, monoid, steps = *steps](const Values& terms) {
                  const DType dtype = part.value.dtype();
                  const ir::Shape rows(part.value.shape().begin(), part.value.shape().end() - 1);
                  const auto [before, place] =
                      states_of(node, steps.pace, {ir::full(rows, ir::identity_of(monoid, {&dtype, 1})[0])});
                  const Value running =
                      ir::prefix(monoid, {ir::concat({ir::repeated(before[0], part.axis, 1), terms[0]}, part.axis)})[0];
                  carries_[place].next = ir::pick(running, part.axis, steps.own);
                  return Values{ir::slice(running, part.axis, part.start - steps.first + 1, part.length)};
                }};
}

std::optional<Chunker::Recipe> Chunker::of_sequential_loop(const Part& part, const ir::op::Loop& loop) {
  const std::optional<Steps> steps = steps_for(part, loop.trips);
  const bool is_state = part.value.index() < std::ssize(loop.states);
  if (!steps || loop.until || is_state != (part.axis == no_axis)) return std::nullopt;
  const Reading reading = reading_of(loop, steps->first, steps->all);
  return Recipe{reading.needs, [this, part, reading, is_state, steps = *steps](const Values& parts) {
                  const ir::Node& node = part.value.node();
                  const Values step = reading.step(parts);
                  const auto [before, place] = states_of(node, steps.pace, node.operands);
                  Values results = run_steps(node, step, steps.first, steps.own, before);
                  Values after(results.begin(), results.begin() + std::ssize(before));
                  for (std::size_t k = 0; k < after.size(); ++k) carries_[place + k].next = after[k];
                  if (is_state) return after;
                  const Values further = run_steps(node, step, steps.first + steps.own, steps.all - steps.own, after);
                  std::fill_n(results.begin(), after.size(), Value());
                  for (std::size_t k = after.size(); k < results.size(); ++k) {
                    const Value rows = steps.all == steps.own ? results[k] : ir::concat({results[k], further[k]}, 0);
                    results[k] = ir::slice(rows, 0, part.start - steps.first, part.length);
                  }
                  return results;
                }};
}

std::size_t Chunker::carry_states(const ir::NodePtr& loop) {
  make({Value(loop), no_axis, start_, length_});
  return states_of(*loop, 1, loop->operands).second;
}

std::size_t Chunker::carry_position(const Value& value, int axis, const Size& position) {
  const Value rows = chunk(value, axis);
  const Value nearest = ir::pick(rows, axis, ir::max(ir::min(position - start_, length_ - 1), 0));
  const auto [input, kept] = input_like(nearest.type(), "row");
  const Value has_passed = ir::less(ir::from_size(position), ir::from_size(start_));
  carries_.push_back({input, ir::zeros(nearest.type()), ir::select(has_passed, kept, nearest)});
  return carries_.size() - 1;
}

}  // namespace abreast::frontend
