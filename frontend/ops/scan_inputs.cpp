#include "frontend/ops/scan_inputs.h"

#include <algorithm>

namespace abreast::frontend {
namespace {

/// Each past value is a state of its own, so a much deeper history belongs in a tensor.
constexpr int deepest_tap = 4096;

std::string describe_entry(std::string_view kind, std::size_t position, const Expr& x) {
  const std::string entry = std::string(kind) + " " + std::to_string(position);
  return x.has_value() && !x.name().empty() ? entry + " (" + x.name() + ")" : entry;
}

std::vector<int> taps_of(std::string_view op, const Tapped& entry, int fallback, const std::string& label) {
  std::vector<int> taps = entry.taps.value_or(std::vector<int>{fallback});
  if (taps.empty()) fail<Error>(op, "{} has an empty list of taps", label);
  for (const int tap : taps) {
    if (std::ranges::count(taps, tap) > 1) fail<Error>(op, "{} lists tap {} twice", label, tap);
  }
  return taps;
}

Sequence sequence_of(std::string_view op, const Tapped& entry, std::size_t position) {
  const std::string label = describe_entry("sequence", position, entry.value);
  Sequence sequence = {{op, entry.value, label}, taps_of(op, entry, 0, label), 0, 0};
  if (sequence.rows.rank() == 0) fail<ShapeError>(op, "{} is a scalar, so it has no axis to step along", label);
  sequence.lowest = std::min(std::ranges::min(sequence.taps), 0);
  const int highest = std::max(std::ranges::max(sequence.taps), 0);
  sequence.steps = ir::max(sequence.rows.length(0) - highest + sequence.lowest, 0);
  return sequence;
}

Feedback feedback_of(std::string_view op, const Tapped& entry, std::size_t position) {
  Feedback state;
  state.output = position;
  state.label = describe_entry("output", position, entry.value);
  const Operand start(op, entry.value, state.label);
  state.name = start.label;
  state.taps = taps_of(op, entry, -1, state.label);
  for (const int tap : state.taps) {
    if (tap >= 0 || tap < -deepest_tap) {
      fail<Error>(op, "{} has tap {}, but an output's taps are from -{} to -1", state.label, tap, deepest_tap);
    }
  }
  const int depth = -std::ranges::min(state.taps);
  state.literal = state.weak =
      start.weak && (ir::uniform_value(start.value) || start.value.as<ir::op::Input>() != nullptr);
  if (depth == 1 || state.literal) {
    state.initial.assign(depth, start.value);
  } else {
    const Message message(op, "{} has tap -{}, so it needs {} initial rows, but its initial value has shape {}",
                          state.label, depth, depth, start.shape());
    if (start.rank() == 0) throw ShapeError(message.text());
    const ir::Value rows = Demand::at_most(depth, start.length(0), message).on(start.value);
    for (int row = 0; row < depth; ++row) state.initial.push_back(ir::pick(rows, 0, row));
  }
  state.type = state.initial.front().type();
  return state;
}

}  // namespace

ir::Value Sequence::at(const ir::Size& step, int tap, bool backwards) const {
  const ir::Size position = (backwards ? steps - 1 - step : step) + tap - lowest;
  return rows.given.as<ir::op::Iota>() != nullptr ? ir::from_size(position) : ir::pick(rows.value, 0, position);
}

ScanInputs::ScanInputs(std::string_view op, const ScanOptions& options) {
  for (const Tapped& entry : options.sequences) sequences.push_back(sequence_of(op, entry, sequences.size()));
  for (std::size_t k = 0; k < options.outputs_info.size(); ++k) {
    const Tapped& entry = options.outputs_info[k];
    if (entry.value.has_value() || entry.taps) feedback.push_back(feedback_of(op, entry, k));
  }
  for (const Expr& x : options.non_sequences) {
    non_sequences.emplace_back(op, x, "non-sequence " + std::to_string(non_sequences.size()));
  }

  if (!options.n_steps.has_value()) {
    if (sequences.empty()) fail<Error>(op, "it needs a sequence or n_steps");
    trips = sequences.front().steps;
    for (const Sequence& sequence : sequences) trips = ir::min(trips, sequence.steps);
    return;
  }
  const ir::Size asked = size_of(op, options.n_steps, "n_steps");
  demands.push_back(Demand::at_most(0, asked, {op, "n_steps is {}, but cannot be negative", asked}));
  trips = ir::max(asked, 0);
  for (std::size_t k = 0; k < sequences.size(); ++k) {
    Operand& rows = sequences[k].rows;
    const Message message(op, "{} has {} rows, enough for {} steps, but n_steps is {}",
                          describe_entry("sequence", k, options.sequences[k].value), rows.length(0), sequences[k].steps,
                          asked);
    demands.push_back(Demand::at_most(trips, sequences[k].steps, message));
    rows.value = demands.back().on(rows.value);
  }
}

std::vector<std::string> ScanInputs::argument_names() const {
  std::vector<std::string> names;
  for (const Sequence& sequence : sequences) {
    for (const int tap : sequence.taps) names.push_back(tap_name(sequence.rows.label, tap));
  }
  for (const Feedback& state : feedback) {
    for (const int tap : state.taps) names.push_back(tap_name(state.name, tap));
  }
  for (const Operand& x : non_sequences) names.push_back(x.label);
  return names;
}

std::string tap_name(const std::string& name, int tap) {
  if (tap == 0) return name + "[t]";
  return name + (tap > 0 ? "[t+" : "[t") + std::to_string(tap) + "]";
}

}  // namespace abreast::frontend
