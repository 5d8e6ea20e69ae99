// Writes in place. A scatter or a small update is planned in two parts: a buffer that holds the old value, which is the
// old value's own if nothing reads that again, and a kernel that combines the patch into it and touches nothing else.
// A loop or a branch that one kernel runs is lent the buffers of the large states that it writes to.
#include <algorithm>
#include <utility>

#include "codegen/lower/shared_adds.h"
#include "codegen/plan/planner.h"
#include "codegen/plan/split_scatters.h"
#include "ir/build.h"

namespace abreast::codegen {

namespace op = ir::op;
using ir::Value;

namespace {

ir::Combine combine_of(const ir::Node& node) {
  const auto* scatter = node.as<op::Scatter>();
  return scatter != nullptr ? scatter->combine : node.as<op::Update>()->combine;
}

/// Lowers the combining of a Scatter's or an Update's patch into `whole`.
class PatchWriter {
 public:
  PatchWriter(const ir::Target& target, const ir::Node& node, Memory whole)
      : target_(target), node_(node), patch_(node.operands[1]), whole_(std::move(whole)), how_(combine_of(node)) {}

  /// Whether two elements of the patch may land on one place.
  bool may_collide() const { return node_.as<op::Scatter>() != nullptr && !node_.as<op::Scatter>()->unique; }
  /// Whether it is wrong to give each element of the patch a step of its own.
  bool lacks_atomics() const { return accumulates() && !is_atomic(); }

  void write_element(Evaluator& evaluator, const Index& index) const {
    Group& group = evaluator.group();
    const Index place = place_of(evaluator, index);
    const Id value = evaluator.element(patch_, index);
    if (is_atomic()) {
      group.builder().accumulate(whole_.at(place), core_of(how_), value);
    } else {
      group.store(whole_, place, combine(group.builder(), how_, group.load(whole_, place), value));
    }
  }

  /// Writes the elements whose index begins with `step`.
  void write_part(Evaluator& evaluator, const Index& step) const {
    const Shape rest = patch_axes_from(step.size());
    // A short first axis of the part is often a window that overlaps those of the neighbouring steps.
    const std::int64_t width = rest.empty() || step.size() != 1 ? 0 : rest[0].constant().value_or(0);
    if (is_atomic() && how_ == ir::Combine::Add && cost::adds_with_neighbours(target_, width)) {
      const auto add = [&](const Index& inner) { add_window(evaluator, step[0], width, inner); };
      evaluator.group().for_each(patch_axes_from(2), add, cost::cheap_step);
    } else if (accumulates() && rest.size() > 1 && cost::adds_column_by_column(target_, width)) {
      evaluator.group().builder().loop(width, [&](const Size& k) { write_each(evaluator, {step[0], k}); });
    } else {
      write_each(evaluator, step);
    }
  }

 private:
  bool accumulates() const { return may_collide() && how_ != ir::Combine::Set; }
  bool is_atomic() const { return accumulates() && has_atomic(target_, how_, whole_.dtype); }

  Shape patch_axes_from(std::size_t first) const {
    return {patch_.shape().begin() + static_cast<std::ptrdiff_t>(first), patch_.shape().end()};
  }

  Index place_of(Evaluator& evaluator, const Index& index) const {
    if (const auto* update = node_.as<op::Update>()) return apply_axes(lower_axes(evaluator, update->axes), index);
    return indexed_position(evaluator, std::span(node_.operands).subspan(2), index);
  }

  void write_each(Evaluator& evaluator, const Index& leading) const {
    evaluator.group().for_each(patch_axes_from(leading.size()),
                               [&](const Index& rest) { write_element(evaluator, join(leading, rest)); });
  }

  /// Adds patch[step, :, inner...]. If that is a run in memory, neighbouring steps first sum what they share.
  void add_window(Evaluator& evaluator, const Size& step, std::int64_t width, const Index& inner) const {
    Builder& b = evaluator.group().builder();
    std::vector<Memory> places;
    std::vector<Id> terms;
    bool is_run = true;
    for (std::int64_t k = 0; k < width; ++k) {
      const Index index = join(Index{step, k}, inner);
      places.push_back(whole_.at(place_of(evaluator, index)));
      terms.push_back(evaluator.element(patch_, index));
      is_run = is_run && places.back().offset == places[0].offset + k;
    }
    if (is_run) return add_with_neighbours(b, places[0], terms, b.is_less(step + 1, patch_.shape()[0]));
    for (std::size_t k = 0; k < terms.size(); ++k) b.accumulate(places[k], ir::Core::Add, terms[k]);
  }

  const ir::Target& target_;
  const ir::Node& node_;
  const Value& patch_;
  Memory whole_;
  ir::Combine how_;
};

}  // namespace

bool Planner::can_patch_in_place(const Unit& unit) {
  const Value patched(unit.nodes.back());
  const Value& old_value = patched.operand(0);
  const bool is_dead = open_->temporaries.contains(old_value.id()) && open_->readers[old_value] == 0 &&
                       std::ranges::count(patched.node().operands, old_value) == 1;
  const auto needs_own_buffer = [&](const Result& result) {
    return result.permuted.source == old_value || (result.permuted.source == patched && result.value != patched);
  };
  if (!is_dead || std::ranges::any_of(open_->results, needs_own_buffer)) return false;

  // What is computed in the patch's own kernel cannot be set aside before it.
  const auto reads_old_value = [&](const Value& input) {
    return input != old_value && open_->fusion->sources_of(input).contains(old_value);
  };
  return unit.nodes.size() == 1 || std::ranges::none_of(ir::strict_inputs(patched.node()), reads_old_value);
}

ir::Values Planner::take_over_old_value(const Value& patched) {
  const Value& old_value = patched.operand(0);
  ir::Values set_aside;
  for (const Value& input : ir::strict_inputs(patched.node())) {
    if (input == old_value || memories_.contains(input) || facts_.host_value(input)) continue;
    if (open_->fusion->sources_of(input).contains(old_value)) {
      bind(input, dense_copy(input));
      set_aside.push_back(input);
    }
  }
  open_->temporaries.erase(old_value.id());
  adopt(patched, memories_.at(old_value));
  return set_aside;
}

void Planner::copy_old_value(const Value& patched) {
  const Value& old_value = patched.operand(0);
  const auto result =
      std::ranges::find(open_->results, patched, [](const Result& each) { return each.permuted.source; });
  if (result == open_->results.end() || result->value == patched) return adopt(patched, dense_copy(old_value));

  // A result wants the axes in another order, so the copy is made in that order.
  const Memory memory = result->destination ? *result->destination : allocate(result->value.type(), "scatter");
  copy(ir::view(old_value, result->value.as<op::View>()->axes, result->value.shape()), memory);
  result->buffer = memory.buffer;
  result->is_stored = true;
  bind(patched, unpermute(memory, result->permuted));
}

void Planner::plan_patch(const Unit& unit) {
  const Value patched(unit.nodes.back());
  ir::Values set_aside;
  if (can_patch_in_place(unit)) {
    set_aside = take_over_old_value(patched);
  } else {
    note_copy(patched);
    copy_old_value(patched);
  }

  const Value& patch = patched.operand(1);
  const PatchWriter writer(routing_.target(), patched.node(), memories_.at(patched));
  const std::vector<ir::NodePtr> producers(unit.nodes.begin(), unit.nodes.end() - 1);
  const std::vector<Destination> destinations = destinations_of(producers);
  const bool steps_are_elements = producers.empty() && !writer.lacks_atomics();
  const auto lower_step = [&](Evaluator& evaluator, const Index& step) {
    if (steps_are_elements) return writer.write_element(evaluator, step);
    evaluator.run_step(producers, *open_->storage, step, destinations, [&] { writer.write_part(evaluator, step); });
  };
  const cost::ScatterSplit split = producers.empty() ? scatter_split(routing_, patched.node()) : cost::ScatterSplit{};
  if (split.kind == cost::ScatterSplit::Kind::Tables) {
    scatter_through_tables(patched, split);
  } else if (split.kind == cost::ScatterSplit::Kind::Runs) {
    scatter_in_runs(patched, split);
  } else if (split.kind == cost::ScatterSplit::Kind::Owners) {
    scatter_by_owners(patched, split);
  } else {
    launch({.domain = steps_are_elements ? patch.shape() : unit.domain,
            .step = lower_step,
            .summary = std::string(ir::op_name(patched.node())),
            .lanes = 1,
            .in_order = writer.may_collide(),
            .bytes = 3 * bytes_of(patch.type())});
  }

  for (const Destination& destination : destinations) memories_.try_emplace(destination.value, destination.memory);
  for (const Value& input : set_aside) release(memories_.extract(input).mapped().buffer);
}

ir::Values Planner::take_buffers(const ir::Node& node) {
  const auto found = open_->storage->overwrites.find(&node);
  ir::Values taken = found != open_->storage->overwrites.end() ? found->second.taken : ir::Values(node.types.size());
  // Only a kernel reads ahead what a loop's steps need of the old value.
  const bool is_host_loop = node.as<op::Loop>() != nullptr && routing_.of(*open_->scope, node) == Route::Host;
  for (Value& old_value : taken) {
    if (!old_value) continue;
    const auto reads_it = [&](const Value& capture) {
      return capture == old_value ? is_host_loop : open_->fusion->sources_of(capture).contains(old_value);
    };
    const auto is_read = [&](const ir::Scope& region) { return std::ranges::any_of(region.captures, reads_it); };
    if (open_->readers[old_value] > 0 || std::ranges::any_of(regions_of(node), is_read) ||
        open_->temporaries.erase(old_value.id()) == 0) {
      old_value = {};
    }
  }
  return taken;
}

void Planner::plan_region_in_place(const Unit& unit) {
  const ir::NodePtr& node = unit.nodes[0];
  const ir::Values taken = take_buffers(*node);
  ir::Values lent;
  std::vector<Destination> destinations;
  for (const Value& result : ir::results_of(node)) {
    const Value& old_value = taken[result.index()];
    if (old_value && routing_.is_worth_patching(old_value)) {
      lent.push_back(old_value);
      continue;
    }
    // A kernel keeps a small state in its own fast memory.
    if (old_value) open_->temporaries[old_value.id()] = old_value;
    if (routing_.is_worth_patching(result)) note_copy(result);
    for (const Memory& memory : destinations_of(result)) destinations.push_back({result, memory});
  }
  const auto lower_step = [&](Evaluator& evaluator, const Index&) {
    evaluator.run_in_place(node, *open_->storage, lent, destinations);
  };
  launch({.domain = {}, .step = lower_step, .summary = std::string(ir::op_name(*node))});

  for (const Destination& destination : destinations) memories_.try_emplace(destination.value, destination.memory);
  for (const Value& old_value : lent) {
    const auto number = static_cast<int>(std::ranges::find(taken, old_value) - taken.begin());
    adopt(Value(node, number), memories_.at(old_value));
  }
}

}  // namespace abreast::codegen
