// States are solved level by level. Each level's histories come from one map, in which the states of earlier levels
// are rows of their own histories. A last map gives the outputs and the terms of the totals that no step reads.
#include "passes/loops/distribute.h"

#include <algorithm>

#include "passes/loops/affine.h"
#include "passes/loops/cost.h"
#include "passes/loops/step.h"

namespace abreast::passes {

Distribution::Distribution(const Node& loop, const ir::Target& target, ir::Assumptions& sizes)
    : node_(loop), loop_(*loop.as<op::Loop>()), target_(target), sizes_(sizes), dependences_(loop_) {
  for (const Carried& carried : dependences_.carried()) {
    auto piece = classify(carried);
    if (!piece) return;
    pieces_.push_back(std::move(*piece));
  }
}

std::optional<Distribution::Piece> Distribution::classify(const Carried& carried) const {
  if (!carried.is_cycle) return Piece{&carried, Form::Delay};
  if (auto accumulation = find_accumulation(loop_, dependences_, carried)) {
    if (!carried.is_read) return Piece{&carried, Form::Total, std::move(accumulation)};
    if (!accumulation->write) return Piece{&carried, Form::Running, std::move(accumulation)};
  }
  if (is_affine(dependences_, carried) && order_of(loop_, carried, sizes_) > 0) return Piece{&carried, Form::Affine};
  return std::nullopt;
}

bool Distribution::needs_prefix() const {
  return std::any_of(pieces_.begin(), pieces_.end(),
                     [](const Piece& piece) { return piece.form == Form::Running || piece.form == Form::Affine; });
}

bool Distribution::has_products() const {
  const std::vector<NodePtr>& nodes = dependences_.nodes();
  return std::any_of(nodes.begin(), nodes.end(), [](const NodePtr& node) { return node->as<op::MatMul>(); });
}

std::int64_t Distribution::steps_to_pay() const {
  using enum cost::ParallelForm;
  std::int64_t steps = 0;
  for (const Piece& piece : pieces_) {
    if (piece.form == Form::Total) steps = std::max(steps, cost::steps_to_pay(target_, Map));
    if (piece.form == Form::Running) steps = std::max(steps, cost::steps_to_pay(target_, Prefix));
    if (piece.form == Form::Affine) steps = std::max(steps, cost::steps_to_pay(target_, AffinePrefix));
  }
  // Factorisations and inner loops that run side by side repay a prefix scan at once.
  const auto is_slow = [](const NodePtr& node) { return node->as<op::Linalg>() || node->as<op::Loop>(); };
  const std::vector<NodePtr>& nodes = dependences_.nodes();
  return std::any_of(nodes.begin(), nodes.end(), is_slow) ? std::min(steps, cost::steps_to_pay(target_, Map)) : steps;
}

std::int64_t Distribution::loops_to_stay_whole() const {
  if (!needs_prefix()) return cost::lanes_to_fill(target_);
  std::int64_t order = 0;
  for (const Piece& piece : pieces_) {
    if (piece.form == Form::Affine) order = std::max(order, order_of(loop_, *piece.carried, sizes_));
  }
  const std::int64_t loops = cost::loops_to_beat_scan(target_, order);
  // The scan is then a small part of the time, and the rest gains from any lanes that it is given.
  return has_dear_steps() ? std::max(loops, cost::lanes_to_fill(target_)) : loops;
}

bool Distribution::has_dear_steps() const {
  const std::vector<NodePtr>& nodes = dependences_.nodes();
  return std::any_of(nodes.begin(), nodes.end(), [&](const NodePtr& node) {
    const auto is_on_cycle = [&](const Piece& piece) { return dependences_.contains(*piece.carried, Value(node)); };
    const auto* scalar = node->as<op::Scalar>();
    return (scalar ? scalar->op->cost > cost::recompute : is_compound(*node)) &&
           std::none_of(pieces_.begin(), pieces_.end(), is_on_cycle);
  });
}

bool Distribution::needs_large_history() const {
  const auto is_output = [&](const Value& value) {
    return std::find(loop_.outputs.begin(), loop_.outputs.end(), value) != loop_.outputs.end();
  };
  for (const Piece& piece : pieces_) {
    if (piece.form == Form::Total) continue;
    const bool is_sparse = piece.accumulation && piece.accumulation->is_sparse(loop_);
    for (const int k : piece.carried->states) {
      const Value& next = loop_.next[k];
      if (is_output(next) || is_output(loop_.states[k]) || next.as<op::Param>() || next.as<op::View>()) continue;
      const Size elements = ir::product(next.shape());
      if (is_sparse && !sizes_.at_most(elements, cost::unrolled_extent)) return true;
      if (sizes_.at_most(cost::largest_history(target_), elements * loop_.trips)) return true;
    }
  }
  return false;
}

std::string Distribution::describe(const Piece& piece) const {
  const std::string states = describe_states(loop_, *piece.carried);
  switch (piece.form) {
    case Form::Delay: return states + " only holds a value from an earlier step";
    case Form::Running: return states + " accumulates and is read, so it is a prefix scan";
    case Form::Affine: return "the recurrence of " + states + " is affine, so it is a prefix scan over composed maps";
    case Form::Total: break;
  }
  if (piece.accumulation->fills_slots(loop_)) return "each step writes its own part of " + states;
  if (piece.accumulation->is_sparse(loop_)) return states + " is only written into, so it is one scatter";
  return states + " only accumulates, so it is a reduction";
}

std::string Distribution::description() const {
  constexpr std::size_t max_described = 8;
  std::string text;
  for (std::size_t k = 0; k < std::min(pieces_.size(), max_described); ++k) {
    text += (k == 0 ? "" : "; ") + describe(pieces_[k]);
  }
  return pieces_.size() > max_described ? text + "; and so on" : text;
}

Values Distribution::histories(const Piece& piece, const LoopSketch& sketch, Stacker& stack) const {
  if (piece.form == Form::Affine) return affine_histories(sketch, *piece.carried, sizes_, stack);
  const LoopSketch::State& state = sketch.states[piece.carried->states[0]];
  return {piece.form == Form::Delay ? stack(state.next) : piece.accumulation->running(state.initial, loop_, stack)};
}

Values Distribution::build() const {
  LoopSketch sketch(node_);
  Values results(sketch.states.size());
  ir::Substitution stacks;
  const auto define = [&](const Value& value, const Value& rows) {
    if (!varies(value, loop_) || !stacks.emplace(value, rows).second) return;
    sketch.definitions.emplace_back(value, ir::pick(rows, 0, step_index(loop_)));
  };

  for (auto piece = pieces_.begin(); piece != pieces_.end();) {
    Stacker stack(loop_.trips);
    std::vector<int> solved;
    Values after;
    for (const int level = piece->carried->level; piece != pieces_.end() && piece->carried->level == level; ++piece) {
      if (piece->form == Form::Total) continue;
      solved.insert(solved.end(), piece->carried->states.begin(), piece->carried->states.end());
      for (Value& history : histories(*piece, sketch, stack)) after.push_back(std::move(history));
    }
    after = stack.resolve(after, sketch.stacked(stack.wanted()));
    for (std::size_t k = 0; k < solved.size(); ++k) define(loop_.next[solved[k]], after[k]);
    for (std::size_t k = 0; k < solved.size(); ++k) {
      const LoopSketch::State& state = sketch.states[solved[k]];
      const Value all = ir::concat({repeated(state.initial, 0, 1), after[k]}, 0);
      define(state.param, ir::slice(all, 0, 0, loop_.trips));
      results[solved[k]] = ir::pick(all, 0, loop_.trips);
    }
  }

  Stacker stack(loop_.trips);
  for (const Piece& piece : pieces_) {
    const int k = piece.carried->states[0];
    if (piece.form == Form::Total) results[k] = piece.accumulation->total(node_.operands[k], loop_, stack);
  }
  for (const Value& output : loop_.outputs) results.push_back(stacks.contains(output) ? stacks[output] : stack(output));
  return stack.resolve(results, sketch.stacked(stack.wanted()));
}

}  // namespace abreast::passes
