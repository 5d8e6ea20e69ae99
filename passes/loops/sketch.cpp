#include "passes/loops/sketch.h"

#include <algorithm>

#include "ir/op_fields.h"

namespace abreast::passes {
namespace {

void bind_definitions(StepCopy& copy, const std::vector<std::pair<Value, Value>>& definitions) {
  for (const auto& [value, definition] : definitions) copy.bind(value, copy(definition));
}

}  // namespace

Values StepCopy::operator()(const Values& originals) {
  const auto needs_copy = [&](const Node& node) {
    const auto is_replaced = [&](ir::Binder binder) { return binders_.contains(binder); };
    if (std::none_of(node.open_binders.begin(), node.open_binders.end(), is_replaced)) return false;
    if (copied_.contains(node.id)) return false;
    if (const auto* inner = node.as<op::Loop>()) binders_.emplace(inner->binder(), ir::new_binder());
    return true;
  };
  const auto replace = [&](const Value& value) { return look_up(copies_, value); };

  for (const NodePtr& node : ir::reachable(originals, needs_copy)) {
    NodePtr model = node;
    if (const auto* param = node->as<op::Param>()) {
      const ir::Binder binder = binders_.at(param->binder);
      if (binder == kept_binder) continue;
      model = ir::make_node(op::Param{binder, param->position}, {}, node->types, node->name);
    }
    const Values results = ir::rebuild(model, replace);
    for (int k = 0; k < std::ssize(results); ++k) copies_.emplace(Value(node, k), results[k]);
    copied_.insert(node->id);
  }
  return look_up(copies_, originals);
}

void StepCopy::bind(const Value& original, const Value& replacement) {
  copies_.emplace(original, replacement);
  if (original.node().types.size() == 1) copied_.insert(original.id());
}

LoopSketch::LoopSketch(const Node& loop) : model(*loop.as<op::Loop>()), name(loop.name), outputs(model.outputs) {
  for (std::size_t k = 0; k < model.states.size(); ++k) {
    states.push_back({model.states[k], loop.operands[k], model.next[k]});
  }
}

Value LoopSketch::add_state(const Value& initial, const std::string& state_name) {
  const op::Param place{model.binder(), static_cast<int>(states.size()) + 1};
  Value param(ir::make_node(place, {}, {initial.type()}, state_name));
  states.push_back({param, initial, param});
  return param;
}

Values LoopSketch::build() const {
  std::vector<ir::Type> types;
  std::vector<std::string> names;
  Values initial;
  Values next;
  for (const State& state : states) {
    types.push_back(state.initial.type());
    names.push_back(state.param.node().name);
    initial.push_back(state.initial);
    next.push_back(state.next);
  }
  op::Loop fresh = ir::begin_loop(model.trips, types, names);
  StepCopy copy(model);
  copy.bind(model.index, fresh.index);
  for (std::size_t k = 0; k < states.size(); ++k) copy.bind(states[k].param, fresh.states[k]);
  bind_definitions(copy, definitions);

  op::Loop body = model;
  body.index = fresh.index;
  body.states = std::move(fresh.states);
  body.next = copy(next);
  body.outputs = copy(outputs);
  if (body.until) body.until = copy(body.until);
  return ir::loop(std::move(body), std::move(initial), name);
}

Values LoopSketch::at_step(const Size& index, const Values& values) const {
  StepCopy copy(model);
  copy.bind(model.index, ir::from_size(index));
  bind_definitions(copy, definitions);
  return copy(values);
}

Values LoopSketch::stacked(const Values& values) const {
  if (values.empty()) return {};
  return ir::map(model.trips, [&](const Size& index) { return at_step(index, values); }, name);
}

Value Stacker::operator()(const Value& value) {
  const auto [entry, is_new] = placeholders_.try_emplace(value);
  if (is_new) {
    entry->second = Value(ir::make_node(op::Input{}, {}, {{value.dtype(), with_axis(value.shape(), 0, trips_)}}));
    wanted_.push_back(value);
  }
  return entry->second;
}

Values Stacker::resolve(const Values& results, const Values& stacks) const {
  ir::Substitution real;
  for (std::size_t k = 0; k < wanted_.size(); ++k) real.emplace(placeholders_.at(wanted_[k]), stacks[k]);
  return real.empty() ? results : ir::substitute(results, real);
}

}  // namespace abreast::passes
