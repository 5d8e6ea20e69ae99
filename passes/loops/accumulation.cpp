#include "passes/loops/accumulation.h"

#include <algorithm>

#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

/// A term is taken apart only this far, so that the work for one is bounded however it shares its parts.
constexpr int max_parts = 256;

std::optional<Monoid> monoid_of(const Value& value) {
  const bool is_bool = value.dtype() == boolean;
  switch (core_of(value)) {
    case Core::Add:
    case Core::Sub: return Monoid::Sum;
    case Core::Mul: return ir::is_float(value.dtype()) ? std::nullopt : std::optional(Monoid::Product);
    case Core::Min: return Monoid::Min;
    case Core::Max: return Monoid::Max;
    case Core::And: return is_bool ? std::optional(Monoid::Min) : std::nullopt;
    case Core::Or: return is_bool ? std::optional(Monoid::Max) : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<Combine> combination_of(const Value& value) {
  if (const auto* update = value.as<op::Update>()) return update->combine;
  if (const auto* scatter = value.as<op::Scatter>()) return scatter->combine;
  return std::nullopt;
}

/// Whether the patches of all steps can be stacked.
bool has_fixed_patch(const Value& placed, const op::Loop& loop) {
  return placed.rank() > 0 && !varies(placed.operand(1).shape(), loop);
}

/// Whether the value is its first operand plus a patch.
bool adds_patch(const Value& value, const op::Loop& loop) {
  const auto how = combination_of(value);
  if (!how || !has_fixed_patch(value, loop)) return false;
  return *how == Combine::Add || (*how == Combine::Set && value.as<op::Update>() && is_zero(value.operand(0)));
}

/// Whether the value is the same linear function of its operand in every step.
bool is_rearrangement(const Value& value, const op::Loop& loop) {
  if (!value.as<op::View>() && !value.as<op::Reshape>() && core_of(value) != Core::Neg) return false;
  const Values inputs = ir::strict_inputs(value.node());
  const auto settled = [&](const Value& symbol) { return is_settled(Size(ir::symbol_of(symbol)), loop); };
  return !varies(value.operand(0).shape(), loop) && std::all_of(inputs.begin() + 1, inputs.end(), settled);
}

/// The patches of which a term is the sum, with zeros elsewhere. False if it is not such a sum.
bool collect_patches(const Value& term, const op::Loop& loop, Values& patches, int& budget) {
  if (--budget < 0) return false;
  if (is_zero(term)) return true;
  if (core_of(term) == Core::Add) {
    return collect_patches(term.operand(0), loop, patches, budget) &&
           collect_patches(term.operand(1), loop, patches, budget);
  }
  if (adds_patch(term, loop)) {
    patches.push_back(term);
  } else if (!is_rearrangement(term, loop)) {
    return false;
  }
  return collect_patches(term.operand(0), loop, patches, budget);
}

std::optional<Values> patches_of(const Value& term, const op::Loop& loop) {
  Values patches;
  int budget = max_parts;
  return collect_patches(term, loop, patches, budget) ? std::optional(patches) : std::nullopt;
}

bool moves(const std::vector<AxisMap>& across) {
  return std::any_of(across.begin(), across.end(), [](const AxisMap& map) { return map.axis == 0; });
}

bool is_slot(const Value& placed, const op::Loop& loop) {
  const auto* update = placed.as<op::Update>();
  const auto across = update ? across_steps(update->axes, loop) : std::nullopt;
  return across && moves(*across);
}

Value over_steps(Monoid monoid, const Value& stack) { return ir::reduce_axes(monoid, stack, {0}); }

/// For each axis of the tensor that is updated, where each element of the patch goes.
Values update_indices(const op::Update& update, const Shape& patch) {
  Values indices;
  for (const AxisMap& map : update.axes) {
    const Value offset = ir::broadcast(ir::from_size(map.offset), patch);
    const bool is_fixed = map.axis == AxisMap::fixed;
    indices.push_back(is_fixed ? offset : offset + ir::positions(patch, map.axis) * ir::from_size(map.step));
  }
  return indices;
}

/// `base` with the patches of all steps combined into it, in order.
Value place_all(const Value& base, const Value& placed, Combine how, const op::Loop& loop, Stacker& stack) {
  const Value patches = stack(placed.operand(1));
  Values indices(placed.node().operands.begin() + 2, placed.node().operands.end());
  if (const auto* update = placed.as<op::Update>()) {
    const auto across = across_steps(update->axes, loop);
    if (across && moves(*across)) return ir::update(base, patches, *across, how);
    if (across && how == Combine::Add) return ir::update(base, over_steps(Monoid::Sum, patches), update->axes, how);
    indices = update_indices(*update, placed.operand(1).shape());
  }
  for (Value& index : indices) index = stack(index);
  return ir::scatter(base, patches, indices, {.combine = how});
}

/// `base` plus all steps' values of a term that is a sum of patches.
Value add_patches(const Value& base, const Value& term, const op::Loop& loop, Stacker& stack) {
  if (is_zero(term)) return base;
  if (core_of(term) == Core::Add) {
    return add_patches(add_patches(base, term.operand(0), loop, stack), term.operand(1), loop, stack);
  }
  const Value& inner = term.operand(0);
  if (adds_patch(term, loop)) return place_all(add_patches(base, inner, loop, stack), term, Combine::Add, loop, stack);
  const Value sum = with_first_operand(term, add_patches(ir::zeros(inner.type()), inner, loop, stack));
  return is_zero(base) ? sum : base + sum;
}

/// Walks a cycle from the state's next value back to its Param, one link at a time.
class ChainWalk {
 public:
  ChainWalk(const op::Loop& loop, const Dependences& dependences, const Carried& carried)
      : loop_(loop), dependences_(dependences), carried_(carried), param_(loop.states[carried.states[0]]) {}

  std::optional<Accumulation> run() {
    Value link = loop_.next[carried_.states[0]];
    if (combination_of(link).value_or(Combine::Add) != Combine::Add) {
      if (link.operand(0) != param_ || inputs_on_cycle(link) != 1 || !has_fixed_patch(link, loop_)) return std::nullopt;
      return Accumulation{.terms = {}, .write = link};
    }
    while (link && link != param_) link = previous(link);
    if (!link || !monoid_ || (masks_patches_ && !guards_.empty())) return std::nullopt;
    return Accumulation{.monoid = *monoid_, .terms = terms_, .write = {}};
  }

 private:
  /// A Select or Cond of which one arm leaves the state as it is.
  struct Guard {
    Value choice;
    bool acts_if_true = true;
  };

  bool on_cycle(const Value& value) const { return dependences_.contains(carried_, value); }
  std::ptrdiff_t inputs_on_cycle(const Value& link) const {
    const Values inputs = ir::strict_inputs(link.node());
    return std::count_if(inputs.begin(), inputs.end(), [&](const Value& input) { return on_cycle(input); });
  }

  Value previous(const Value& link) {
    if (core_of(link) == Core::Select) return through_guard(link, link.operand(1), link.operand(2));
    if (const auto* cond = link.as<op::Cond>(); cond && cond->if_true.size() == 1) {
      return through_guard(link, cond->if_true[0], cond->if_false[0]);
    }
    if (inputs_on_cycle(link) != 1) return {};
    if (const Value patch = patch_added_by(link)) return add_patch(patch, link.operand(0));
    if (const Value patch = is_rearrangement(link, loop_) ? patch_added_by(link.operand(0)) : Value()) {
      // Indexing a later axis puts it first, adds the patch, and puts it back.
      const Value base = with_first_operand(link, link.operand(0).operand(0));
      return base == param_ ? add_patch(with_first_operand(link, patch), base) : Value();
    }
    const auto monoid = monoid_of(link);
    if (!monoid) return {};
    const bool is_left = on_cycle(link.operand(0));
    const bool subtracts = core_of(link) == Core::Sub;
    if (subtracts && !is_left) return {};
    const Value& term = link.operand(is_left ? 1 : 0);
    return add_term(*monoid, subtracts ? -term : term) ? link.operand(is_left ? 0 : 1) : Value();
  }

  /// What the link adds to the link before it, as a patch on zeros.
  Value patch_added_by(const Value& link) const {
    const bool adds = combination_of(link) == Combine::Add && inputs_on_cycle(link) == 1 && on_cycle(link.operand(0));
    return adds && has_fixed_patch(link, loop_) ? with_first_operand(link, ir::zeros(link.type())) : Value();
  }

  Value add_patch(const Value& patch, const Value& base) {
    masks_patches_ = true;
    return add_term(Monoid::Sum, patch) ? base : Value();
  }

  Value through_guard(const Value& choice, const Value& if_true, const Value& if_false) {
    if (on_cycle(choice.operand(0)) || (if_true != param_ && if_false != param_)) return {};
    guards_.push_back({choice, if_false == param_});
    const Value& arm = if_false == param_ ? if_true : if_false;
    return on_cycle(arm) ? arm : Value();
  }

  bool add_term(Monoid monoid, Value term) {
    if (monoid_.value_or(monoid) != monoid) return false;
    monoid_ = monoid;
    const DType dtype = term.dtype();
    for (auto guard = guards_.rbegin(); guard != guards_.rend(); ++guard) {
      Value otherwise = ir::full(term.shape(), ir::identity_of(monoid, {&dtype, 1})[0]);
      if (!guard->acts_if_true) std::swap(term, otherwise);
      const Value& condition = guard->choice.operand(0);
      term = guard->choice.as<op::Cond>() ? ir::cond(condition, {term}, {otherwise})[0]
                                          : ir::select(condition, term, otherwise);
    }
    terms_.push_back(term);
    return true;
  }

  const op::Loop& loop_;
  const Dependences& dependences_;
  const Carried& carried_;
  const Value& param_;
  std::optional<Monoid> monoid_;
  Values terms_;
  std::vector<Guard> guards_;
  /// A guard would make each patch cost as much as the whole state.
  bool masks_patches_ = false;
};

}  // namespace

Value combine(Monoid monoid, const Value& a, const Value& b) {
  const bool is_bool = a.dtype() == boolean;
  switch (monoid) {
    case Monoid::Product: return a * b;
    case Monoid::Min: return ir::apply(is_bool ? Core::And : Core::Min, {a, b});
    case Monoid::Max: return ir::apply(is_bool ? Core::Or : Core::Max, {a, b});
    default: return a + b;
  }
}

bool Accumulation::is_sparse(const op::Loop& loop) const {
  const auto is_patches = [&](const Value& term) { return patches_of(term, loop).has_value(); };
  return write || (monoid == Monoid::Sum && std::any_of(terms.begin(), terms.end(), is_patches));
}

bool Accumulation::fills_slots(const op::Loop& loop) const {
  if (write) return is_slot(write, loop);
  return monoid == Monoid::Sum && std::all_of(terms.begin(), terms.end(), [&](const Value& term) {
           const auto patches = patches_of(term, loop);
           return patches && std::all_of(patches->begin(), patches->end(),
                                         [&](const Value& placed) { return is_slot(placed, loop); });
         });
}

Value Accumulation::total(const Value& initial, const op::Loop& loop, Stacker& stack) const {
  if (write) return place_all(initial, write, *combination_of(write), loop, stack);
  Value result = initial;
  Value dense;
  for (const Value& term : terms) {
    if (monoid == Monoid::Sum && patches_of(term, loop)) {
      result = add_patches(result, term, loop, stack);
    } else {
      dense = dense ? combine(monoid, dense, term) : term;
    }
  }
  return dense ? combine(monoid, result, over_steps(monoid, stack(dense))) : result;
}

Value Accumulation::running(const Value& initial, const op::Loop& loop, Stacker& stack) const {
  Value term = terms[0];
  for (std::size_t k = 1; k < terms.size(); ++k) term = combine(monoid, term, terms[k]);
  // The initial state joins the first term, which saves a pass over the result.
  const Value rows = stack(ir::select(is_first_step(loop), combine(monoid, initial, term), term));
  return ir::move_axis(ir::prefix(monoid, {ir::move_axis(rows, 0, initial.rank())})[0], initial.rank(), 0);
}

std::optional<Accumulation> find_accumulation(const op::Loop& loop, const Dependences& dependences,
                                              const Carried& carried) {
  if (!carried.is_cycle || carried.states.size() != 1) return std::nullopt;
  return ChainWalk(loop, dependences, carried).run();
}

}  // namespace abreast::passes
