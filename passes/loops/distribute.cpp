// States are solved level by level. Each level's histories come from one map, in which the states of earlier levels
// are rows of their own histories. A last map gives the outputs and the terms of the totals that no step reads.
#include "passes/loops/distribute.h"

#include <fmt/format.h>

#include <algorithm>

#include "passes/loops/affine.h"
#include "passes/loops/cost.h"
#include "passes/loops/step.h"
#include "passes/loops/step_cost.h"
#include "passes/loops/superpose.h"

namespace abreast::passes {
namespace {

/// Whether the step reads the rows of a loop that stays sequential here, as a gradient's does. If that one forgets its
/// start then so does this, and `speculate` runs both at less cost. If not, the call waits for it anyway.
bool follows_true_recurrence(const Values& step, const op::Loop& loop) {
  return std::ranges::any_of(ir::reachable(step), [&](const NodePtr& node) {
    const auto* other = node->as<op::Loop>();
    return other && !other->states.empty() && other->role == op::Loop::Role::Plain && other->trips == loop.trips &&
           !node->varies_in(loop.binder());
  });
}

/// The derivative of a loop with `until` takes as many steps as that did, and so no more than its bound.
const Size& most_steps(const op::Loop& loop) {
  const ir::Symbol* count = loop.trips.symbol();
  const auto* counted = count != nullptr && count->nonnegative ? ir::value_of(*count).as<op::Loop>() : nullptr;
  return counted != nullptr ? counted->trips : loop.trips;
}

}  // namespace

bool has_parallel_form(const op::Loop& loop) {
  const Dependences dependences(loop);
  return !loop.until && std::ranges::all_of(dependences.carried(), [&](const Carried& carried) {
    if (!carried.is_cycle) return true;
    if (const auto sum = find_accumulation(loop, dependences, carried)) return !carried.is_read || !sum->write;
    std::int64_t order = 0;
    for (const int k : carried.states)
      order += is_elementwise(carried) ? 1 : ir::product(loop.states[k].shape()).constant().value_or(1);
    return order <= cost::superposed_order && find_linear_cycle(loop, dependences, carried);
  });
}

Distribution::Distribution(const Node& loop, const Size& loops, const ir::Target& target, ir::Assumptions& sizes)
    : node_(loop), loop_(*loop.as<op::Loop>()), loops_(loops), target_(target), sizes_(sizes), dependences_(loop_) {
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
  const bool composes = is_affine(dependences_, carried) && order_of(loop_, carried, sizes_, cost::affine_order) > 0;
  std::optional<Piece> composed;
  if (composes)
    composed = {
        .carried = &carried, .form = Form::Affine, .order = order_of(loop_, carried, sizes_, cost::affine_order)};
  // A scan by chunks needs a long loop, so it is not a form that can be demanded. One value composes faster.
  if (loop_.must_be_parallel || (composed && composed->order == 1)) return composed;
  std::optional<LinearCycle> linear = find_linear_cycle(loop_, dependences_, carried);
  if (!linear || !sizes_.at_most(cost::fewest_superposed_steps, loop_.trips)) return composed;
  if (follows_true_recurrence(linear->without_constants, loop_)) return composed;
  const std::int64_t order = order_of(loop_, carried, sizes_, cost::superposed_order);
  if (order == 0) return composed;
  const Piece superposed = {.carried = &carried, .form = Form::Superposed, .linear = std::move(linear), .order = order};
  return composed && seconds(*composed) <= seconds(superposed) ? composed : superposed;
}

bool Distribution::has(Form form) const { return std::ranges::count(pieces_, form, &Piece::form) > 0; }

bool Distribution::needs_prefix() const { return has(Form::Running) || has(Form::Affine) || has(Form::Superposed); }

bool Distribution::has_products() const {
  const std::vector<NodePtr>& nodes = dependences_.nodes();
  return std::any_of(nodes.begin(), nodes.end(), [](const NodePtr& node) { return node->as<op::MatMul>(); });
}

bool Distribution::has_slow_steps() const {
  return std::ranges::any_of(dependences_.nodes(),
                             [](const NodePtr& node) { return node->as<op::Linalg>() || node->as<op::Loop>(); });
}

std::int64_t Distribution::steps_to_pay() const {
  using enum cost::ParallelForm;
  if (!needs_prefix() && !has(Form::Total)) return 0;
  if (!needs_prefix() || has_slow_steps()) return cost::steps_to_pay(target_, Map);
  return cost::steps_to_pay(target_, Prefix);
}

double Distribution::width(const Piece& piece) const {
  if (piece.order > 0 && !is_elementwise(*piece.carried)) return 1;
  return std::max(typical(sizes_, ir::product(loop_.states[piece.carried->states[0]].shape()), 2), 1.0);
}

cost::Series Distribution::series_of(const Values& results, const Values& outputs, double width) const {
  cost::StepCost step = step_cost(loop_, dependences_, results, outputs, sizes_);
  for (double* part : {&step.work, &step.reads, &step.writes}) *part /= width;
  return {.count = std::max(typical(sizes_, loops_, 2), 1.0) * width,
          .steps = typical(sizes_, loop_.trips, 4),
          .element_bytes = ir::byte_width(results[0].dtype()),
          .step = step};
}

cost::Series Distribution::series_of(const Piece& piece) const {
  Values next;
  for (const int k : piece.carried->states) next.push_back(loop_.next[k]);
  return series_of(next, piece.carried->is_read ? Values{next[0]} : Values(), width(piece));
}

cost::Chunks Distribution::chunks_of(const Piece& piece) const {
  const Semiring::Kind kind = piece.linear->semiring.kind;
  constexpr double plain_term = 2, exponential_term = 24;
  return cost::plan_chunks(target_, series_of(piece),
                           {.order = piece.order,
                            .cycle_work = work_of(piece.carried->nodes, sizes_) / width(piece),
                            .term_work = kind == Semiring::Kind::LogSum ? exponential_term : plain_term,
                            .is_steady = piece.linear->is_steady,
                            .is_refined = kind == Semiring::Kind::PlusTimes});
}

double Distribution::seconds(const Piece& piece) const {
  return piece.form == Form::Superposed ? chunks_of(piece).seconds
                                        : cost::composed_seconds(target_, series_of(piece), piece.order);
}

bool Distribution::beats_loop() const {
  double scans = 0, widest = 1;
  for (const Piece& piece : pieces_) {
    if (piece.form == Form::Delay || piece.form == Form::Total) continue;
    scans += seconds(piece);
    widest = std::max(widest, width(piece));
  }
  const cost::Series whole = series_of(ir::region_results(node_)[0], loop_.outputs, widest);
  return scans + cost::map_seconds(target_, whole) < cost::loop_seconds(target_, whole);
}

std::string_view Distribution::objection() const {
  constexpr std::string_view is_filled = "the map around it already fills the device";
  constexpr std::string_view are_few = "they are too few to gain from it";
  const bool is_estimated = has(Form::Superposed) || (needs_prefix() && !has_slow_steps());
  if (!is_estimated && reaches(sizes_, loops_, cost::lanes_to_fill(target_))) return is_filled;
  if (!reaches(sizes_, most_steps(loop_), steps_to_pay())) return are_few;
  if (is_estimated && !beats_loop()) return loops_ == Size(1) ? "the loop is estimated to be faster" : is_filled;
  return needs_large_history() ? "that would store a large history" : "";
}

bool Distribution::needs_large_history() const {
  const auto is_output = [&](const Value& value) {
    return std::find(loop_.outputs.begin(), loop_.outputs.end(), value) != loop_.outputs.end();
  };
  for (const Piece& piece : pieces_) {
    if (piece.form == Form::Total || (piece.form == Form::Superposed && !piece.carried->is_read)) continue;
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
    case Form::Superposed:
      return fmt::format("the recurrence of {} is linear over {}, so it is a prefix scan in chunks of {} steps", states,
                         piece.linear->semiring.name(), chunks_of(piece).length);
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

Values Distribution::given_by_chunks(const Piece& piece, const std::vector<int>& solved) const {
  const std::vector<int>& own = piece.carried->states;
  Values given, others = loop_.outputs;
  for (const int k : own) given.push_back(loop_.next[k]);
  for (const Piece& total : pieces_) {
    if (total.form != Form::Total) continue;
    std::ranges::copy_if(total.accumulation->terms, back_inserter(others),
                         [](const Value& x) { return x.rank() == 0; });
  }
  for (const Value& value : others) {
    bool reads_own = false, is_ready = true;
    for (const NodePtr& node : ir::reachable({&value, 1}, [&](const Node& n) { return n.varies_in(loop_.binder()); })) {
      const auto* param = node->as<op::Param>();
      // Heavy work is better done by a map, with a lane for every step.
      is_ready = is_ready && !node->as<op::Linalg>() && !node->as<op::Loop>();
      if (!param || param->position == 0) continue;
      const bool is_own = std::ranges::count(own, param->position - 1) > 0;
      reads_own = reads_own || is_own;
      is_ready = is_ready && (is_own || std::ranges::count(solved, param->position - 1) > 0);
    }
    const bool is_small = sizes_.at_most(ir::product(value.shape()), ir::product(given[0].shape()));
    if (reads_own && is_ready && is_small) given.push_back(value);
  }
  return given;
}

Values Distribution::build() const {
  LoopSketch sketch(node_);
  Values results(sketch.states.size());
  ir::Substitution stacks;
  const auto define = [&](const Value& value, const Value& rows) {
    if (!varies(value, loop_) || !stacks.emplace(value, rows).second) return;
    sketch.definitions.emplace_back(value, ir::pick(rows, 0, step_index(loop_)));
  };

  std::vector<int> earlier;
  for (auto piece = pieces_.begin(); piece != pieces_.end();) {
    Stacker stack(loop_.trips);
    std::vector<int> solved;
    Values after;
    std::vector<std::pair<Value, Value>> by_the_way;
    for (const int level = piece->carried->level; piece != pieces_.end() && piece->carried->level == level; ++piece) {
      if (piece->form == Form::Total) continue;
      const std::vector<int>& states = piece->carried->states;
      solved.insert(solved.end(), states.begin(), states.end());
      if (piece->form != Form::Superposed) {
        for (Value& history : histories(*piece, sketch, stack)) after.push_back(std::move(history));
        continue;
      }
      const Values given = given_by_chunks(*piece, earlier);
      const Values found = superpose(sketch, *piece->carried, *piece->linear, chunks_of(*piece), given);
      for (std::size_t k = 0; k < given.size(); ++k) {
        const Value& rows = found[states.size() + k];
        if (k < states.size()) {
          results[states[k]] = found[k];
          after.push_back(rows);
        } else {
          by_the_way.emplace_back(given[k], rows);
        }
      }
    }
    after = stack.resolve(after, sketch.stacked(stack.wanted()));
    for (std::size_t k = 0; k < solved.size(); ++k) define(loop_.next[solved[k]], after[k]);
    for (std::size_t k = 0; k < solved.size(); ++k) {
      const LoopSketch::State& state = sketch.states[solved[k]];
      const Value all = ir::concat({repeated(state.initial, 0, 1), after[k]}, 0);
      define(state.param, ir::slice(all, 0, 0, loop_.trips));
      if (!results[solved[k]]) results[solved[k]] = ir::pick(all, 0, loop_.trips);
    }
    for (const auto& [value, rows] : by_the_way) define(value, rows);
    earlier.insert(earlier.end(), solved.begin(), solved.end());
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
