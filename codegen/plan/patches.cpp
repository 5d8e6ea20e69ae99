// Scatters and small updates, which cost only the elements that they touch when the old value is dead.
#include <algorithm>
#include <utility>

#include "codegen/lower/shared_adds.h"
#include "codegen/plan/planner.h"
#include "ir/build.h"

namespace abreast::codegen {

namespace op = ir::op;
using ir::Value;

namespace {

/// Adds a step's part of a scatter's patch, whose first axis is short and may run along memory.
void add_windows(Evaluator& evaluator, const ir::Node& scatter, const Memory& whole, const Size& step) {
  Builder& b = evaluator.group().builder();
  const Value& patch = scatter.operands[1];
  const auto add_window = [&](const Index& rest) {
    std::vector<Memory> places;
    std::vector<Id> terms;
    bool is_run = true;
    for (std::int64_t k = 0; k < patch.shape()[1].offset(); ++k) {
      const Index index = join(Index{step, k}, rest);
      places.push_back(whole.at(indexed_position(evaluator, std::span(scatter.operands).subspan(2), index)));
      terms.push_back(evaluator.element(patch, index));
      is_run = is_run && places.back().offset == places[0].offset + k;
    }
    if (is_run) return add_with_neighbours(b, places[0], terms, b.is_less(step + 1, patch.shape()[0]));
    for (std::size_t k = 0; k < terms.size(); ++k) b.accumulate(places[k], ir::Core::Add, terms[k]);
  };
  evaluator.group().for_each({patch.shape().begin() + 2, patch.shape().end()}, add_window, cost::cheap_step);
}

}  // namespace

bool Planner::can_patch_in_place(const Unit& unit) {
  const ir::NodePtr& node = unit.nodes.back();
  const Value& old_value = node->operands[0];
  const auto stands_in_the_way = [&](const Result& result) {
    return result.permuted.source == old_value ||
           (result.permuted.source == Value(node) && result.value != Value(node));
  };
  const auto reads_old_value = [&](const Value& input) {
    return input != old_value && open_->fusion->sources_of(input).contains(old_value);
  };
  return open_->temporaries.contains(old_value.id()) && open_->readers[old_value] == 0 &&
         std::ranges::none_of(open_->results, stands_in_the_way) &&
         std::ranges::count(node->operands, old_value) == 1 &&
         (unit.nodes.size() == 1 || std::ranges::none_of(ir::strict_inputs(*node), reads_old_value));
}

Memory Planner::buffer_to_patch(const Unit& unit) {
  const Value patched(unit.nodes.back());
  const Value& old_value = patched.operand(0);
  if (!can_patch_in_place(unit)) {
    // The copy can lie in whatever order of axes a result wants, and is made in that order.
    const auto result =
        std::ranges::find(open_->results, patched, [](const Result& each) { return each.permuted.source; });
    if (result == open_->results.end() || result->value == patched) {
      adopt(patched, dense_copy(old_value));
    } else {
      const Memory memory = result->destination ? *result->destination : allocate(result->value.type(), "scatter");
      copy(ir::view(old_value, result->value.as<op::View>()->axes, result->value.shape()), memory);
      result->buffer = memory.buffer;
      result->is_stored = true;
      bind(patched, unpermute(memory, result->permuted));
    }
    return memories_.at(patched);
  }

  // What the patch reads of the old value is set aside first.
  for (const Value& input : ir::strict_inputs(patched.node())) {
    if (input == old_value || memories_.contains(input) || facts_.host_value(input)) continue;
    if (open_->fusion->sources_of(input).contains(old_value)) {
      bind(input, dense_copy(input));
      set_aside_.push_back(input);
    }
  }
  open_->temporaries.erase(old_value.id());
  adopt(patched, memories_.at(old_value));
  return memories_.at(patched);
}

void Planner::plan_patch(const Unit& unit) {
  const ir::NodePtr& node = unit.nodes.back();
  const Memory whole = buffer_to_patch(unit);
  const Value& patch = node->operands[1];
  const auto* scatter = node->as<op::Scatter>();
  const ir::Combine how = scatter != nullptr ? scatter->combine : node->as<op::Update>()->combine;
  const bool may_collide = scatter != nullptr && !scatter->unique;
  const bool has_atomics = routing_.target().is_gpu() ? ir::byte_width(whole.dtype) >= 4 &&
                                                            (how == ir::Combine::Add || !ir::is_float(whole.dtype))
                                                      : whole.dtype != boolean;
  const bool accumulates = may_collide && how != ir::Combine::Set;

  const auto place_element = [&](Evaluator& evaluator, const Index& index) {
    Group& group = evaluator.group();
    Builder& b = group.builder();
    const Index place = scatter != nullptr ? indexed_position(evaluator, std::span(node->operands).subspan(2), index)
                                           : apply_axes(lower_axes(evaluator, node->as<op::Update>()->axes), index);
    const Id value = evaluator.element(patch, index);
    if (accumulates && has_atomics) {
      b.accumulate(whole.at(place), how == ir::Combine::Add ? ir::Core::Add : ir::Core::Max, value);
    } else {
      group.store(whole, place, combine(b, how, group.load(whole, place), value));
    }
  };
  Job job{.domain = patch.shape(),
          .step = place_element,
          .summary = std::string(ir::op_name(*node)),
          .lanes = 1,
          .in_order = may_collide,
          .bytes = 3 * bytes_of(patch.type())};
  const std::vector<ir::NodePtr> producers(unit.nodes.begin(), unit.nodes.end() - 1);
  const std::vector<Destination> destinations = destinations_of(producers);
  if (!producers.empty() || (accumulates && !has_atomics)) {
    job.domain = unit.domain;
    job.step = [&](Evaluator& evaluator, const Index& step) {
      evaluator.run_step(producers, *open_->storage, step, destinations, [&] {
        const Shape rest(patch.shape().begin() + std::ssize(step), patch.shape().end());
        const std::int64_t width = rest.empty() || step.size() != 1 ? 0 : rest[0].constant().value_or(0);
        if (accumulates && has_atomics && how == ir::Combine::Add &&
            cost::adds_with_neighbours(routing_.target(), width)) {
          add_windows(evaluator, *node, whole, step[0]);
        } else if (accumulates && rest.size() > 1 && cost::adds_column_by_column(routing_.target(), width)) {
          evaluator.group().builder().loop(width, [&](const Size& k) {
            const auto place = [&](const Index& index) { place_element(evaluator, join(Index{step[0], k}, index)); };
            evaluator.group().for_each({rest.begin() + 1, rest.end()}, place);
          });
        } else {
          evaluator.group().for_each(rest, [&](const Index& index) { place_element(evaluator, join(step, index)); });
        }
      });
    };
  }
  launch(job);

  for (const Destination& destination : destinations) memories_.try_emplace(destination.value, destination.memory);
  for (const Value& input : std::exchange(set_aside_, {})) release(memories_.extract(input).mapped().buffer);
}

}  // namespace abreast::codegen
