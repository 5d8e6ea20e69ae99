// A batch is one map and one scatter. Its memory is bounded, and its work is within a few times that of the plain loop
// however uneven the lengths are.
//
// Where a patch can be computed a position at a time, the positions of all steps are laid end to end, and the map has
// a step for each, which searches the running sum of the lengths for its own. Otherwise the steps are sorted by length,
// and a batch takes those that are nearly as long as its first, padded to that length.
#include "passes/loops/batch_ragged_adds.h"

#include <algorithm>
#include <utility>

#include "cost/scatters.h"
#include "ir/op_traits.h"
#include "passes/loops/cost.h"
#include "passes/loops/ragged_patches.h"
#include "passes/loops/ragged_slices.h"
#include "passes/loops/remarks.h"
#include "passes/loops/sketch.h"
#include "passes/loops/step.h"
#include "passes/support/after.h"
#include "passes/support/bisect.h"

namespace abreast::passes {
namespace {

/// A patch is padded to at most so many times its length.
constexpr std::int64_t most_padding = 4;

/// Loops over batches, and their maps, plainly have a step. So what they capture is evaluated once, before them.
Size positive(const Size& size) { return ir::max(size, 1); }

op::Loop begin_batches(const Size& count, const Value& total) {
  op::Loop batches = ir::begin_loop(positive(count), {total.type()});
  batches.role = op::Loop::Role::Chunks;
  return batches;
}

Value holds(const op::Require& check) {
  const Value left = ir::from_size(check.left);
  const Value right = ir::from_size(check.right);
  return check.relation == op::Require::Relation::Equal ? ir::equal(left, right) : ir::less_equal(left, right);
}

/// Adds one patch of every step to a total. The loop has a step.
class Batches {
 public:
  Batches(const Node& loop, const RaggedPatch& patch, const ir::Target& target)
      : sketch_(loop),
        loop_(*loop.as<op::Loop>()),
        patch_(patch),
        position_(sketch_.add_state(ir::from_size(0), "position")),
        target_(target) {}

  Value add_to(const Value& total, ir::Assumptions& sizes) const {
    const std::optional<RaggedSlices> slices = by_position();
    return slices && can_stack(slices->shared, sizes) ? add_by_position(total, *slices) : add_by_length(total);
  }

  /// Whether the plain loop computes a position in less time than a batch takes to find it.
  bool is_better_in_turn(ir::Assumptions& sizes) const {
    const std::optional<RaggedSlices> slices = target_.is_gpu() ? std::nullopt : by_position();
    if (!slices) return false;
    Size work = 0;
    const auto is_in_step = [&](const Node& node) { return node.varies_in(loop_.binder()); };
    for (const NodePtr& node : ir::reachable(slices->values, is_in_step)) {
      if (node->as<op::Loop>()) return false;
      if (!node->types[0].shape.empty()) work = work + ir::additions(*node);
    }
    return sizes.at_most(work, cost::search_for_step);
  }

 private:
  std::optional<RaggedSlices> by_position() const {
    return slice_ragged(patch_.parts(ir::as_size(position_)), position_, loop_);
  }

  bool can_stack(const Values& values, ir::Assumptions& sizes) const {
    Size row = 0;
    for (const Value& value : values) row = row + ir::product(value.shape());
    return sizes.at_most(row, cost::small_matrix) || sizes.at_most(row * loop_.trips, cost::batch_elements(target_));
  }

  /// Of a patch of this length.
  Size elements(const Size& length) const {
    return ir::product(patch_.widened(patch_.placed.operand(1).shape(), length));
  }

  Size steps_in_batch(const Size& width) const {
    return positive(ir::floor_div(cost::batch_elements(target_), positive(elements(width))));
  }

  /// A kernel goes on after a failed check, so such a step has no positions.
  Value length(const std::vector<op::Require>& checks = {}) const {
    const Value none = ir::from_size(0);
    Value length = ir::from_size(ir::max(patch_.length, 0));
    for (const op::Require& check : checks) length = ir::require(ir::select(holds(check), length, none), check);
    return patch_.guarded({length}, {none})[0];
  }

  /// For each step, its length and then what its positions share.
  Values measure_steps(const RaggedSlices& slices) const {
    Values measures{length(slices.checks)};
    const Value is_added = ir::less(ir::from_size(0), measures[0]);
    for (const Value& shared : slices.shared)
      measures.push_back(ir::cond(is_added, {shared}, {ir::zeros(shared.type())})[0]);
    return sketch_.stacked(measures);
  }

  Value add_by_position(const Value& total, const RaggedSlices& slices) const {
    const Values measures = measure_steps(slices);
    const Value ends = ir::prefix(Monoid::Sum, {measures[0]})[0];
    const Size positions = ir::as_size(ir::pick(ends, 0, loop_.trips - 1));
    const Size most = steps_in_batch(1);
    op::Loop batches = begin_batches(ir::ceil_div(positions, most), total);
    const Size first = step_index(batches) * most;
    const auto at_position = [&](const Size& k) {
      const Value position = ir::from_size(first + k);
      const Size step = ir::as_size(bisect(ends, position, "search for a step of " + sketch_.name));
      StepCopy copy(loop_);
      copy.bind(loop_.index, ir::from_size(step));
      copy.bind(position_, position - ir::pick(ends, 0, step) + ir::pick(measures[0], 0, step));
      auto stack = measures.begin();
      for (const Value& shared : slices.shared) copy.bind(shared, ir::pick(*++stack, 0, step));
      return copy(slices.values);
    };
    const Values stacks = ir::map(positive(ir::min(most, positions - first)), at_position, sketch_.name);
    batches.next = {patch_.add_all(batches.states[0], stacks)};
    const Values added = ir::loop(std::move(batches), {total}, "batches of " + sketch_.name);
    return unless_long(positions, total,
                       ir::cond(ir::less(ir::from_size(0), ir::from_size(positions)), added, {total}));
  }

  /// For lengths in descending order: where each batch begins, its steps, and the number of batches.
  Values cut_into_batches(const Value& lengths) const {
    op::Loop cuts = ir::begin_loop(loop_.trips, {{i64, {}}}, {"first"});
    const Value width = ir::pick(lengths, 0, ir::as_size(cuts.states[0]));
    // The search ends at the first step that is too short, or else after the last.
    const Value needs = ir::concat({lengths * -most_padding, ir::repeated(ir::from_size(1), 0, 1)}, 0);
    const Value end = bisect(needs, -width, "search for a cut of " + sketch_.name);
    const Value most = ir::from_size(steps_in_batch(ir::as_size(width)));
    const Value count = ir::apply(Core::Min, {end - cuts.states[0], most});
    cuts.next = {cuts.states[0] + count};
    cuts.outputs = {cuts.states[0], count};
    cuts.until = ir::less_equal(ir::from_size(loop_.trips), cuts.next[0]);
    const Values results = ir::loop(std::move(cuts), {ir::from_size(0)}, "cuts of " + sketch_.name);
    return {results.begin() + 1, results.end()};
  }

  Value add_by_length(const Value& total) const {
    const Value lengths = sketch_.stacked({length()})[0];
    const Value order = ir::argsort(-lengths);
    const Value sorted = ir::gather(lengths, {order});
    const Values cuts = cut_into_batches(sorted);
    op::Loop batches = begin_batches(ir::as_size(cuts[2]), total);
    const Size first = ir::as_size(ir::pick(cuts[0], 0, step_index(batches)));
    const Size count = positive(ir::as_size(ir::pick(cuts[1], 0, step_index(batches))));
    const Values parts = patch_.padded(ir::max(ir::as_size(ir::pick(sorted, 0, first)), 0), step_index(loop_));
    const auto at_step = [&](const Size& k) {
      return sketch_.at_step(ir::as_size(ir::pick(order, 0, first + k)), parts);
    };
    batches.next = {patch_.add_all(batches.states[0], ir::map(count, at_step, sketch_.name))};
    const Size positions = ir::as_size(ir::reduce_axes(Monoid::Sum, lengths, {0}));
    return unless_long(positions, total, ir::loop(std::move(batches), {total}, "batches of " + sketch_.name));
  }

  /// A CPU adds a long window by whole vectors, far faster than it scatters one. The lengths may be data.
  Value unless_long(const Size& positions, const Value& total, const Values& in_batches) const {
    if (target_.is_gpu() || !patch_.placed.as<op::Update>()) return in_batches[0];
    LoopSketch in_turn = sketch_;
    in_turn.name = "long windows of " + sketch_.name;
    in_turn.outputs.clear();
    const Value so_far = in_turn.add_state(total, "the sum");
    in_turn.states = {{so_far, total, patch_.add_one(so_far)}};
    const Value are_short = ir::less(ir::from_size(elements(ir::floor_div(positions, positive(loop_.trips)))),
                                     ir::from_size(cost::long_window));
    return ir::cond(are_short, in_batches, in_turn.build())[0];
  }

  LoopSketch sketch_;
  const op::Loop& loop_;
  const RaggedPatch& patch_;
  Value position_;
  const ir::Target& target_;
};

/// The results of what is left of the loop, in which a state that no longer changes is its initial value.
Values without_idle_states(LoopSketch sketch) {
  const auto is_idle = [](const LoopSketch::State& state) { return state.next == state.param; };
  const std::vector<LoopSketch::State> all = sketch.states;
  for (const LoopSketch::State& state : all) {
    if (is_idle(state)) sketch.definitions.emplace_back(state.param, state.initial);
  }
  std::erase_if(sketch.states, is_idle);
  Values results = sketch.states.empty() && sketch.outputs.empty() ? Values() : sketch.build();
  for (std::ptrdiff_t k = 0; k < std::ssize(all); ++k) {
    if (is_idle(all[k])) results.insert(results.begin() + k, all[k].initial);
  }
  return results;
}

std::optional<Values> batched(const Node& node, const Size& lanes, ir::Assumptions& sizes, Context& context) {
  const op::Loop& loop = *node.as<op::Loop>();
  const Dependences dependences(loop);
  LoopSketch rest(node);
  std::vector<std::pair<int, RaggedPatch>> patches;  // by state
  for (const Carried& carried : dependences.carried()) {
    const std::optional<RaggedSum> sum = find_ragged_sum(loop, dependences, carried);
    // Padding needs some element to be added to.
    if (!sum || !sizes.at_most(1, ir::product(sum->rest.shape()))) continue;
    const auto is_light = [&](const RaggedPatch& patch) {
      return Batches(node, patch, context.target).is_better_in_turn(sizes);
    };
    if (std::ranges::all_of(sum->patches, is_light)) continue;
    for (const RaggedPatch& patch : sum->patches) patches.emplace_back(carried.states[0], patch);
    rest.states[carried.states[0]].next = sum->rest;
  }
  // The host runs the batches, so it would have to run a map around them too.
  const std::int64_t many = cost::steps_to_pay(context.target, cost::ParallelForm::Map);
  if (patches.empty() || !reaches(sizes, loop.trips, many) || reaches(sizes, lanes, many)) return std::nullopt;

  remark(context, node, "parallel: it adds patches of varying length, which are added in batches");
  Values results = without_idle_states(std::move(rest));
  const Value has_steps = ir::less(ir::from_size(0), ir::from_size(loop.trips));
  const Values captures = sure_captures(loop);  // now perhaps only branches read them
  for (const auto& [state, patch] : patches) {
    const Value added = Batches(node, patch, context.target).add_to(after(results[state], captures), sizes);
    results[state] = ir::cond(has_steps, {added}, {results[state]})[0];
  }
  return results;
}

}  // namespace

Program batch_ragged_adds(const Program& program, ir::Assumptions& sizes, Context& context) {
  const LoopNest nest(program);
  return ir::rewrite(program, [&](const NodePtr& node, const Node& original) -> std::optional<Values> {
    const auto* loop = original.as<op::Loop>();
    if (!loop || loop->states.empty() || loop->until) return std::nullopt;
    return batched(*node, nest.around(*loop).lanes, sizes, context);
  });
}

}  // namespace abreast::passes
