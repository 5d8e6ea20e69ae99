// A and b are found by running the cycle on symbolic values: b is its result for states of zero, and a column of A is
// its result for one unit state with every constant term left out. Zeros are tracked apart, as empty values, since
// multiplying by one would turn an infinite coefficient into NaN.
#include "passes/loops/affine.h"

#include <algorithm>

#include "passes/loops/cost.h"

namespace abreast::passes {
namespace {

/// The operands of an op that are added or laid side by side, as opposed to being factors or indices.
bool is_summand(const Node& node, std::size_t position) {
  const Core core = node.as<op::Scalar>() ? node.as<op::Scalar>()->op->core : Core::None;
  if (core == Core::Select) return position > 0;
  if (const auto* update = node.as<op::Update>()) return update->combine != Combine::Max;
  if (const auto* scatter = node.as<op::Scatter>()) return scatter->combine != Combine::Max && position < 2;
  return core == Core::Add || core == Core::Sub || node.as<op::Concat>();
}

bool is_affine_op(const Value& value, const std::vector<bool>& on_cycle) {
  const Core core = core_of(value);
  const auto count = std::count(on_cycle.begin(), on_cycle.end(), true);
  // A choice that forgets the state forgets its NaN too, and a product with zero would not.
  if (core == Core::Select) return !on_cycle[0] && count == 2;
  if (is_summand(value.node(), 0)) return true;
  if (count != 1) return false;
  if (core == Core::Mul || value.as<op::MatMul>()) return true;
  if (const auto* reduce = value.as<op::Reduce>()) return reduce->monoid == Monoid::Sum;
  if (const auto* prefix = value.as<op::Prefix>()) return prefix->monoid == Monoid::Sum;
  return on_cycle[0] && (core == Core::Neg || core == Core::Div || value.as<op::View>() || value.as<op::Reshape>() ||
                         value.as<op::Gather>() || value.as<op::Require>());
}

bool is_elementwise(const Carried& carried) {
  return std::all_of(carried.nodes.begin(), carried.nodes.end(),
                     [](const NodePtr& node) { return node->as<op::Scalar>() || node->as<op::Param>(); });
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
std::vector<Entry> entries_of(const op::Loop& loop, const Carried& carried, ir::Assumptions& sizes) {
  std::vector<Entry> entries;
  for (std::size_t k = 0; k < carried.states.size(); ++k) {
    if (is_elementwise(carried)) {
      entries.push_back({k, std::nullopt});
      continue;
    }
    const Size elements = ir::product(loop.states[carried.states[k]].shape());
    const std::int64_t count = sizes.pin(elements, cost::affine_order).value_or(0);
    if (count == 0 || count > cost::affine_order) return {};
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

/// The cycle's next values from these values of its states.
Values run_cycle(const op::Loop& loop, const Carried& carried, const Values& states, bool with_constants) {
  ir::Substitution known;
  for (std::size_t k = 0; k < states.size(); ++k) known.emplace(loop.states[carried.states[k]], states[k]);
  for (const NodePtr& node : carried.nodes) {
    if (node->as<op::Param>()) continue;
    Values operands = node->operands;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const bool is_dropped = !with_constants && is_summand(*node, k) && !known.contains(operands[k]);
      operands[k] = is_dropped ? Value() : look_up(known, operands[k]);
    }
    known.emplace(Value(node), apply_linear(*node, std::move(operands)));
  }
  Values next;
  for (const int state : carried.states) next.push_back(known.at(loop.next[state]));
  return next;
}

/// A by rows, then b. The initial state is folded into the first step, whose A is then zero.
Values coefficients(const LoopSketch& loop, const Carried& carried, const std::vector<Entry>& entries) {
  const std::size_t order = entries.size();
  const auto initial = [&](const Entry& entry) { return loop.states[carried.states[entry.state]].initial; };
  const Value is_first = ir::equal(loop.model.index, ir::from_size(0));
  const Values constants = run_cycle(loop.model, carried, Values(carried.states.size()), true);
  Values result(order * order);
  Values first(order);
  for (std::size_t column = 0; column < order; ++column) {
    const Entry& from = entries[column];
    Values unit(carried.states.size());
    unit[from.state] = from.unit(initial(from).type());
    const Values response = run_cycle(loop.model, carried, unit, false);
    for (std::size_t row = 0; row < order; ++row) {
      const Value a = entries[row].of(response[entries[row].state]);
      if (!a) continue;
      result[row * order + column] = ir::select(is_first, ir::zeros(a.type()), a);
      const Value term = a * from.of(initial(from));
      first[row] = first[row] ? first[row] + term : term;
    }
  }
  for (std::size_t row = 0; row < order; ++row) {
    Value b = entries[row].of(constants[entries[row].state]);
    if (!b) b = ir::like(entries[row].of(initial(entries[row])), -0.0);  // adding it changes nothing
    result.push_back(first[row] ? ir::select(is_first, first[row] + b, b) : b);
  }
  return result;
}

}  // namespace

bool is_affine(const Dependences& dependences, const Carried& carried) {
  return std::all_of(carried.nodes.begin(), carried.nodes.end(), [&](const NodePtr& node) {
    if (!ir::is_float(node->types[0].dtype)) return false;
    if (node->as<op::Param>()) return true;
    std::vector<bool> on_cycle;
    for (const Value& operand : node->operands) on_cycle.push_back(dependences.contains(carried, operand));
    return is_affine_op(Value(node), on_cycle);
  });
}

bool has_low_order(const op::Loop& loop, const Carried& carried, ir::Assumptions& sizes) {
  const auto order = std::ssize(entries_of(loop, carried, sizes));
  return order > 0 && order <= cost::affine_order;
}

Values affine_histories(const LoopSketch& loop, const Carried& carried, ir::Assumptions& sizes, Stacker& stack) {
  const std::vector<Entry> entries = entries_of(loop.model, carried, sizes);
  Values maps = coefficients(loop, carried, entries);
  const ir::Type type = maps.back().type();
  const int time = maps.back().rank();
  for (Value& entry : maps) {
    entry = entry ? ir::move_axis(stack(entry), 0, time) : repeated(ir::zeros(type), time, loop.model.trips);
  }
  const Values composed = ir::prefix(Monoid::Affine, maps);

  std::vector<Values> parts(carried.states.size());
  for (std::size_t k = 0; k < entries.size(); ++k) {
    parts[entries[k].state].push_back(ir::move_axis(composed[entries.size() * entries.size() + k], time, 0));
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
