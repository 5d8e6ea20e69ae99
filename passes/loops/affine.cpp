// A and b are found by running the cycle on symbolic values: b is its result for states of zero, and a column of A is
// its result for one unit state with every constant term left out. Zeros are tracked apart, as empty values, since
// multiplying by one would turn an infinite coefficient into NaN.
//
// The plain loop never rounds A itself: in h + a * (x - h), it does not form 1 - a. So what rounding takes from A goes
// with it as a remainder.
#include "passes/loops/affine.h"

#include <algorithm>

#include "passes/loops/cost.h"
#include "passes/loops/first_change.h"
#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

/// The product of derivatives, in which zero times NaN is zero.
bool is_strong_product(const Node& node) {
  return node.as<op::Scalar>() && node.as<op::Scalar>()->op->name == "strong_multiply";
}

bool is_affine_op(const Value& value, const std::vector<bool>& on_cycle) {
  const Core core = core_of(value);
  const auto count = std::count(on_cycle.begin(), on_cycle.end(), true);
  // A choice that forgets the state forgets its NaN too, and a product with zero would not.
  if (core == Core::Select) return !on_cycle[0] && count == 2;
  if (is_summand(value.node(), 0)) return true;
  if (count != 1) return false;
  if (core == Core::Mul || is_strong_product(value.node()) || value.as<op::MatMul>()) return true;
  if (const auto* reduce = value.as<op::Reduce>()) return reduce->monoid == Monoid::Sum;
  if (const auto* prefix = value.as<op::Prefix>()) return prefix->monoid == Monoid::Sum;
  return on_cycle[0] && (core == Core::Neg || core == Core::Div || value.as<op::View>() || value.as<op::Reshape>() ||
                         value.as<op::Gather>() || value.as<op::Require>());
}

/// One entry of the vector h: a whole state if the cycle is elementwise, or else one element of a state.
struct Entry {
  /// Among the cycle's states.
  std::size_t state = 0;
  std::optional<std::int64_t> element;

  Value of(const Value& x) const {
    return x && element ? ir::pick(ir::reshape(x, {ir::product(x.shape())}), 0, *element) : x;
  }
  Value unit(const ir::Type& type) const {
    if (!element) return ir::full(type.shape, Literal::real(type.dtype, 1));
    const Value is_own = ir::equal(ir::iota(ir::product(type.shape)), ir::from_size(*element));
    return ir::reshape(ir::cast(is_own, type.dtype), type.shape);
  }
};

/// Empty if a state is empty or large.
std::vector<Entry> entries_of(const op::Loop& loop, const Carried& carried, ir::Assumptions& sizes,
                              std::int64_t limit) {
  std::vector<Entry> entries;
  for (std::size_t k = 0; k < carried.states.size(); ++k) {
    if (is_elementwise(carried)) {
      entries.push_back({k, std::nullopt});
      continue;
    }
    const Size elements = ir::product(loop.states[carried.states[k]].shape());
    const std::int64_t count = sizes.pin(elements, limit).value_or(0);
    if (count == 0 || count > limit) return {};
    for (std::int64_t element = 0; element < count; ++element) entries.push_back({k, element});
  }
  return entries;
}

Value apply_linear(const Node& node, Values operands) {
  const Core core = node.as<op::Scalar>() ? node.as<op::Scalar>()->op->core : Core::None;
  if (core == Core::Add || core == Core::Sub) {
    if (!operands[1]) return operands[0];
    if (!operands[0]) return core == Core::Add ? operands[1] : -operands[1];
  }
  bool is_all_zero = is_summand(node, operands.size() - 1) || is_summand(node, 0);
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!is_summand(node, k)) {
      if (!operands[k]) return {};
    } else if (operands[k]) {
      is_all_zero = false;
    } else {
      operands[k] = ir::zeros(node.operands[k].type());
    }
  }
  if (is_all_zero) return {};
  if (const auto* view = node.as<op::View>()) return ir::view(operands[0], view->axes, node.types[0].shape);
  return Value(ir::make_node(node.op, std::move(operands), node.types));
}

Values linear_operands(const Node& node, const ir::Substitution& known, bool with_constants) {
  Values operands = node.operands;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const bool is_dropped = !with_constants && is_summand(node, k) && !known.contains(operands[k]);
    operands[k] = is_dropped ? Value() : look_up(known, operands[k]);
  }
  return operands;
}

/// What rounding took from `result`, which is the node's op on the operands x.
Value rounding_error(const Node& node, const Values& x, const Value& result) {
  const auto* scalar = node.as<op::Scalar>();
  if (!scalar || x.size() != 2 || !x[0] || !x[1]) return {};
  const Core core = scalar->op->core;
  if (core == Core::Div) return ir::apply(Core::Fma, {-result, x[1], x[0]}) / x[1];
  if (core == Core::Mul || is_strong_product(node)) {
    if (is_uniform(x[0], 1) || is_uniform(x[1], 1)) return {};
    const Value lost = ir::apply(Core::Fma, {x[0], x[1], -result});
    return core == Core::Mul ? lost : ir::select(ir::equal(result, ir::like(result, 0)), result, lost);
  }
  const Value second = result - x[0];
  return (x[0] - (result - second)) + ((core == Core::Add ? x[1] : -x[1]) - second);
}

/// Runs the ops of a cycle on other values of its states.
class Cycle {
 public:
  Cycle(const op::Loop& loop, const Carried& carried) : loop_(loop), carried_(carried) {}

  Values step(const Values& states) const { return next(run(states, true)); }

  /// The next values with every constant term left out, and what rounding took from them.
  std::pair<Values, Values> response(const Values& states) const {
    const ir::Substitution rounded = run(states, false);
    const auto with_error = [&](const NodePtr& node, const Value& carried) {
      const Value own = rounding_error(*node, linear_operands(*node, rounded, false), rounded.at(Value(node)));
      return own && carried ? own + carried : own ? own : carried;
    };
    return {next(rounded), next(run(Values(states.size()), false, with_error))};
  }

 private:
  ir::Substitution run(const Values& states, bool with_constants,
                       const std::function<Value(const NodePtr&, const Value&)>& amend = nullptr) const {
    ir::Substitution known;
    for (std::size_t k = 0; k < states.size(); ++k) known.emplace(loop_.states[carried_.states[k]], states[k]);
    for (const NodePtr& node : carried_.nodes) {
      if (node->as<op::Param>()) continue;
      const Value result = apply_linear(*node, linear_operands(*node, known, with_constants));
      known.emplace(Value(node), amend ? amend(node, result) : result);
    }
    return known;
  }

  Values next(const ir::Substitution& known) const {
    Values values;
    for (const int state : carried_.states) values.push_back(known.at(loop_.next[state]));
    return values;
  }

  const op::Loop& loop_;
  const Carried& carried_;
};

/// Whether the step is known to start from the initial state. The plain loop may hold a state by its own rounding,
/// where the exact maps would drift from it; it holds zero only where they do too, or through a strong product's NaN.
Value starts_from_initial(const LoopSketch& loop, const Carried& carried, const std::vector<Entry>& entries,
                          const Values& initial, const Values& stepped) {
  const bool maps_hold_zero =
      std::ranges::none_of(carried.nodes, [](const NodePtr& node) { return is_strong_product(*node); });
  if (maps_hold_zero && std::all_of(initial.begin(), initial.end(), is_zero)) return is_first_step(loop.model);
  Value differs;
  Value is_nothing;
  for (const Entry& entry : entries) {
    const Value before = entry.of(initial[entry.state]);
    const Value moves = ir::apply(Core::NotEqual, {entry.of(stepped[entry.state]), before});
    const Value vanishes = ir::equal(before, ir::like(before, 0));
    differs = differs ? ir::apply(Core::Or, {differs, moves}) : moves;
    is_nothing = is_nothing ? ir::apply(Core::And, {is_nothing, vanishes}) : vanishes;
  }
  const Value changes = maps_hold_zero ? ir::apply(Core::Or, {differs, is_nothing}) : differs;
  return ir::less_equal(loop.model.index, first_change(loop, changes));
}

/// A by rows, b, and A's remainders if it has any. A step that starts from the initial state is a map whose A is zero,
/// and whose b is the plain loop's result.
Values coefficients(const LoopSketch& loop, const Carried& carried, const std::vector<Entry>& entries) {
  const Cycle cycle(loop.model, carried);
  Values initial;
  for (const int state : carried.states) initial.push_back(loop.states[state].initial);
  const Values stepped = cycle.step(initial);
  const Value is_from_initial = starts_from_initial(loop, carried, entries, initial, stepped);
  const auto weight = [&](const Value& a) { return a ? ir::select(is_from_initial, ir::zeros(a.type()), a) : a; };

  const std::size_t order = entries.size();
  Values result(order * order);
  Values remainders(order * order);
  for (std::size_t column = 0; column < order; ++column) {
    const Entry& from = entries[column];
    Values unit(initial.size());
    unit[from.state] = from.unit(initial[from.state].type());
    const auto [rounded, lost] = cycle.response(unit);
    for (std::size_t row = 0; row < order; ++row) {
      result[row * order + column] = weight(entries[row].of(rounded[entries[row].state]));
      remainders[row * order + column] = weight(entries[row].of(lost[entries[row].state]));
    }
  }
  const Values constants = cycle.step(Values(initial.size()));
  for (const Entry& entry : entries) {
    const Value first = entry.of(stepped[entry.state]);
    const Value b = entry.of(constants[entry.state]);
    result.push_back(ir::select(is_from_initial, first, b ? b : ir::like(first, -0.0)));  // adding -0 changes nothing
  }
  if (std::any_of(remainders.begin(), remainders.end(), [](const Value& lost) { return static_cast<bool>(lost); }))
    result.insert(result.end(), remainders.begin(), remainders.end());
  return result;
}

}  // namespace

bool is_summand(const Node& node, std::size_t position) {
  const Core core = node.as<op::Scalar>() ? node.as<op::Scalar>()->op->core : Core::None;
  if (core == Core::Select) return position > 0;
  if (const auto* update = node.as<op::Update>()) return update->combine != Combine::Max;
  if (const auto* scatter = node.as<op::Scatter>()) return scatter->combine != Combine::Max && position < 2;
  return core == Core::Add || core == Core::Sub || node.as<op::Concat>();
}

bool is_elementwise(const Carried& carried) {
  return std::all_of(carried.nodes.begin(), carried.nodes.end(),
                     [](const NodePtr& node) { return node->as<op::Scalar>() || node->as<op::Param>(); });
}

bool is_affine(const Dependences& dependences, const Carried& carried, const NodePtr& node) {
  if (!ir::is_float(node->types[0].dtype)) return false;
  if (node->as<op::Param>()) return true;
  std::vector<bool> on_cycle;
  for (const Value& operand : node->operands) on_cycle.push_back(dependences.contains(carried, operand));
  return is_affine_op(Value(node), on_cycle);
}

bool is_affine(const Dependences& dependences, const Carried& carried) {
  return std::ranges::all_of(carried.nodes, [&](const NodePtr& node) { return is_affine(dependences, carried, node); });
}

std::int64_t order_of(const op::Loop& loop, const Carried& carried, ir::Assumptions& sizes, std::int64_t limit) {
  const auto order = std::ssize(entries_of(loop, carried, sizes, limit));
  return order <= limit ? order : 0;
}

Values affine_histories(const LoopSketch& loop, const Carried& carried, ir::Assumptions& sizes, Stacker& stack) {
  const std::vector<Entry> entries = entries_of(loop.model, carried, sizes, cost::affine_order);
  Values maps = coefficients(loop, carried, entries);
  const std::size_t first_offset = entries.size() * entries.size();
  const ir::Type type = maps[first_offset].type();
  const int time = maps[first_offset].rank();
  for (Value& entry : maps) {
    entry = entry ? ir::move_axis(stack(entry), 0, time) : repeated(ir::zeros(type), time, loop.model.trips);
  }
  const Values composed = ir::prefix(Monoid::Affine, maps);

  std::vector<Values> parts(carried.states.size());
  for (std::size_t k = 0; k < entries.size(); ++k) {
    parts[entries[k].state].push_back(ir::move_axis(composed[first_offset + k], time, 0));
  }
  Values histories;
  for (Values& columns : parts) {
    const Shape shape = with_axis(loop.states[carried.states[histories.size()]].initial.shape(), 0, loop.model.trips);
    if (entries[0].element) {
      for (Value& column : columns) column = repeated(column, 1, 1);
    }
    histories.push_back(entries[0].element ? ir::reshape(ir::concat(columns, 1), shape) : columns[0]);
  }
  return histories;
}

}  // namespace abreast::passes
