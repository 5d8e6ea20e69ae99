// Each op on a cycle has to keep it linear. A logsumexp is not one op but several: log(sum(exp(x - s))) + s, for some
// shift s that depends on the state. So in log space each value is given a domain, and the shifts that it still owes.
#include "passes/loops/semiring.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "passes/loops/affine.h"
#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

using Kind = Semiring::Kind;

enum class Domain : std::uint8_t {
  Constant,     // not on the cycle
  Linear,       // in the semiring, less its shifts
  Exponential,  // exp of that
  Shift,        // any function of the state
};

struct Shift {
  Value source;
  /// For each axis of the source that is not of length 1, the axis of the value along which it runs.
  std::vector<int> axes;
  bool operator==(const Shift&) const = default;
};

struct Reading {
  Domain domain = Domain::Constant;
  /// Those that it owes, or the one that it is.
  std::vector<Shift> shifts = {};
  bool operator==(const Reading&) const = default;
};

std::vector<int> long_axes(const Shape& shape) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != Size(1)) axes.push_back(axis);
  }
  return axes;
}

/// The axis of the result along which `axis` of the node's operand runs unchanged, if there is one.
std::optional<int> axis_after(const Node& node, std::size_t operand, int axis) {
  const Shape &before = node.operands[operand].shape(), &after = node.types[0].shape;
  const auto rank = static_cast<int>(before.size());
  if (const auto* view = node.as<op::View>()) {
    const AxisMap& map = view->axes[axis];
    return map.axis != AxisMap::fixed && map.step == 1 && map.offset == Size(0) ? std::optional(map.axis)
                                                                                : std::nullopt;
  }
  if (node.as<op::Reshape>()) {
    const std::vector<int> from = long_axes(before), to = long_axes(after);
    const auto place = std::ranges::find(from, axis);
    const bool only_moves = std::ranges::equal(from, to, [&](int a, int b) { return before[a] == after[b]; });
    return only_moves && place != from.end() ? std::optional(to[place - from.begin()]) : std::nullopt;
  }
  const bool stays = node.as<op::Reduce>()   ? axis < std::ssize(after)
                     : node.as<op::MatMul>() ? axis != rank - 1 - static_cast<int>(operand)
                                             : node.as<op::Scalar>() || node.as<op::Require>();
  return stays ? std::optional(axis) : std::nullopt;
}

Core extreme_of(Kind kind) { return kind == Kind::MinPlus ? Core::Min : Core::Max; }

/// Whether the node is a maximum, of two values or along axes; or for (min, +), a minimum.
bool is_extreme(const Value& value, Kind kind) {
  const Monoid monoid = kind == Kind::MinPlus ? Monoid::Min : Monoid::Max;
  if (const auto* reduce = value.as<op::Reduce>()) return reduce->monoid == monoid;
  if (const auto* prefix = value.as<op::Prefix>()) return prefix->monoid == monoid;
  return core_of(value) == extreme_of(kind);
}

/// Whether the operand is combined by the semiring's plus, or laid beside others.
bool is_term(const Value& value, std::size_t position, Kind kind) {
  if (kind == Kind::PlusTimes) return is_summand(value.node(), position);
  if (core_of(value) == Core::Select) return position > 0;
  if (const auto* update = value.as<op::Update>()) return update->combine == Combine::Set;
  return value.as<op::Concat>() || (kind == Kind::LogSum ? is_scalar_op(value, "logaddexp") : is_extreme(value, kind));
}

/// Follows a cycle in a semiring whose product is addition.
class Reader {
 public:
  explicit Reader(Kind kind) : kind_(kind) {}

  bool is_linear(const op::Loop& loop, const Carried& carried) {
    for (const NodePtr& node : carried.nodes) {
      const std::optional<Reading> reading = node->types.size() == 1 ? read(Value(node)) : std::nullopt;
      if (!reading) return false;
      readings_.emplace(Value(node), *reading);
    }
    return std::ranges::all_of(carried.states, [&](int state) { return of(loop.next[state]) == plain_; });
  }

 private:
  Reading of(const Value& value) const {
    const auto found = readings_.find(value);
    return found != readings_.end() ? found->second : Reading();
  }

  std::optional<Reading> read(const Value& value) const {
    if (value.as<op::Param>()) return plain_;
    const Values inputs = ir::strict_inputs(value.node());
    std::vector<std::size_t> on_cycle;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (readings_.contains(inputs[k])) on_cycle.push_back(k);
    }
    if (on_cycle.empty() || on_cycle.back() >= value.node().operands.size()) return std::nullopt;
    const auto all_on_cycle = [&](const auto& holds) { return std::ranges::all_of(on_cycle, holds); };
    if (all_on_cycle([&](std::size_t k) { return is_term(value, k, kind_) && of(inputs[k]) == plain_; })) return plain_;

    if (kind_ == Kind::LogSum) {
      const bool of_shifts =
          value.as<op::Scalar>() && all_on_cycle([&](std::size_t k) { return of(inputs[k]).domain == Domain::Shift; });
      if (of_shifts || is_extreme(value, kind_)) return Reading{Domain::Shift, {{value, long_axes(value.shape())}}};
    }
    if (on_cycle.size() == 1) return through(value, on_cycle[0]);
    return value.node().operands.size() == 2 ? of_pair(core_of(value), of(inputs[0]), of(inputs[1])) : std::nullopt;
  }

  static std::optional<Reading> of_pair(Core core, Reading a, Reading b) {
    if (core == Core::Add && a.domain == Domain::Exponential && a == b) return a;
    if (core == Core::Add && a.domain == Domain::Shift) std::swap(a, b);
    if (a.domain != Domain::Linear || b.domain != Domain::Shift) return std::nullopt;
    if (core == Core::Sub) {
      a.shifts.push_back(b.shifts[0]);
      return a;
    }
    const auto owed = std::ranges::find(a.shifts, b.shifts[0]);
    if (core != Core::Add || owed == a.shifts.end()) return std::nullopt;
    a.shifts.erase(owed);
    return a;
  }

  /// For an op with one operand on the cycle.
  std::optional<Reading> through(const Value& value, std::size_t position) const {
    Reading reading = of(value.operand(position));
    for (Shift& shift : reading.shifts) {
      for (int& axis : shift.axes) {
        const std::optional<int> moved = axis_after(value.node(), position, axis);
        if (!moved) return std::nullopt;
        axis = *moved;
      }
    }
    const Core core = core_of(value);
    const bool moves = value.as<op::View>() || value.as<op::Reshape>() || value.as<op::Gather>();
    if (position == 0 && (moves || value.as<op::Require>())) return reading;

    if (reading.domain == Domain::Linear) {
      if (core == Core::Add || (core == Core::Sub && position == 0)) return reading;
      if (kind_ != Kind::LogSum) return std::nullopt;
      if (is_scalar_op(value, "softplus") && reading == plain_) return reading;
      if (is_scalar_op(value, "exp")) return Reading{Domain::Exponential, reading.shifts};
    }
    if (reading.domain == Domain::Exponential) {
      const bool sums = value.as<op::Reduce>() && value.as<op::Reduce>()->monoid == Monoid::Sum;
      if (sums || value.as<op::MatMul>() || core == Core::Mul || (core == Core::Div && position == 0)) return reading;
      if (is_scalar_op(value, "log")) return Reading{Domain::Linear, reading.shifts};
    }
    return std::nullopt;
  }

  Kind kind_;
  Reading plain_ = {Domain::Linear};
  std::unordered_map<Value, Reading> readings_;
};

/// Unlike in a composed scan, a choice may forget the state. If it should have forgotten a NaN, the joins show that.
bool is_linear(const op::Loop& loop, const Dependences& dependences, const Carried& carried, const Semiring& semiring) {
  if (semiring.kind != Kind::PlusTimes) return Reader(semiring.kind).is_linear(loop, carried);
  return std::ranges::all_of(carried.nodes, [&](const NodePtr& node) {
    const bool chooses = core_of(Value(node)) == Core::Select && !dependences.contains(carried, node->operands[0]);
    return chooses || is_affine(dependences, carried, node);
  });
}

/// A peak of -infinity is no shift: less itself, it is NaN.
Value at_least_finite(const Value& peak) {
  const double lowest =
      peak.dtype() == f32 ? std::numeric_limits<float>::lowest() : std::numeric_limits<double>::lowest();
  return ir::apply(Core::Max, {peak, ir::like(peak, lowest)});
}

/// The node on these operands, of which those that are empty are the semiring's zero.
Value applied(const Value& value, Values operands, const Semiring& semiring) {
  const auto kept = std::ranges::find_if(operands, [](const Value& operand) { return static_cast<bool>(operand); });
  if (value.as<op::Scalar>() && operands.size() == 2 && (!operands[0] || !operands[1]))
    return core_of(value) == Core::Sub && !operands[0] ? -*kept : *kept;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!operands[k]) operands[k] = semiring.zero(value.operand(k).shape());
  }
  if (const auto* view = value.as<op::View>()) return ir::view(operands[0], view->axes, value.shape());
  const Value result(ir::make_node(value.node().op, std::move(operands), value.node().types));
  return semiring.kind == Kind::LogSum && is_extreme(value, semiring.kind) ? at_least_finite(result) : result;
}

Values next_values(const op::Loop& loop, const Carried& carried, const Semiring& semiring, bool with_constants) {
  ir::Substitution known;
  for (const NodePtr& node : carried.nodes) {
    const Value value(node);
    Values operands = look_up(known, node->operands);
    for (std::size_t k = 0; k < operands.size() && !with_constants; ++k) {
      if (is_term(value, k, semiring.kind) && !known.contains(node->operands[k])) operands[k] = {};
    }
    const bool is_unchanged = !with_constants && is_scalar_op(value, "softplus");  // logaddexp with a constant 0
    known.emplace(value, node->as<op::Param>() ? value
                         : is_unchanged        ? operands[0]
                                               : applied(value, std::move(operands), semiring));
  }
  Values next;
  for (const int state : carried.states) next.push_back(known.at(loop.next[state]));
  return next;
}

bool reads_only_own_states(const Values& values, const op::Loop& loop, const Carried& carried) {
  const auto nodes = ir::reachable(values, [&](const Node& node) { return node.varies_in(loop.binder()); });
  return std::ranges::all_of(nodes, [&](const NodePtr& node) {
    const auto* param = node->as<op::Param>();
    return !param || std::ranges::count(carried.states, param->position - 1) > 0;
  });
}

}  // namespace

std::string_view Semiring::name() const {
  constexpr std::string_view names[] = {"(+, x)", "(max, +)", "(min, +)", "(logsumexp, +)"};
  return names[static_cast<int>(kind)];
}

Value Semiring::zero(const Shape& shape) const {
  // The sum of two of them does not wrap.
  const double far = ir::is_float(dtype) ? INFINITY : std::ldexp(1.0, (8 * ir::byte_width(dtype)) - 3);
  return ir::full(shape, Literal::real(dtype, kind == Kind::PlusTimes ? 0 : kind == Kind::MinPlus ? far : -far));
}

Value Semiring::one(const Shape& shape) const {
  return ir::full(shape, Literal::real(dtype, kind == Kind::PlusTimes ? 1 : 0));
}

Value Semiring::plus(const Value& a, const Value& b) const {
  if (kind == Kind::PlusTimes) return a + b;
  return kind == Kind::LogSum ? ir::apply("logaddexp", {a, b}) : ir::apply(extreme_of(kind), {a, b});
}

Value Semiring::product(const Value& vector, const Value& matrix) const {
  const Value spread = repeated(vector, 1, matrix.shape()[1]);
  if (kind == Kind::PlusTimes) return ir::reduce_axes(Monoid::Sum, spread * matrix, {0});
  const Value terms = spread + matrix;
  const Value best = ir::reduce_axes(kind == Kind::MinPlus ? Monoid::Min : Monoid::Max, terms, {0});
  if (kind != Kind::LogSum) return ir::is_float(dtype) ? best : plus(best, zero(best.shape()));
  const Value shift = at_least_finite(best);
  const Value weights = ir::apply("exp", {terms - repeated(shift, 0, matrix.shape()[0])});
  return ir::apply("log", {ir::reduce_axes(Monoid::Sum, weights, {0})}) + shift;
}

std::optional<LinearCycle> find_linear_cycle(const op::Loop& loop, const Dependences& dependences,
                                             const Carried& carried) {
  const DType dtype = loop.states[carried.states[0]].dtype();
  for (const Kind kind : {Kind::PlusTimes, Kind::MaxPlus, Kind::MinPlus, Kind::LogSum}) {
    const Semiring semiring = {kind, dtype};
    const bool takes_integers = kind == Kind::MaxPlus || kind == Kind::MinPlus;
    if (!ir::is_float(dtype) && !(takes_integers && (dtype == i32 || dtype == i64))) continue;
    if (!is_linear(loop, dependences, carried, semiring)) continue;
    const Values without_constants = next_values(loop, carried, semiring, false);
    return LinearCycle{semiring, next_values(loop, carried, semiring, true), without_constants,
                       reads_only_own_states(without_constants, loop, carried)};
  }
  return std::nullopt;
}

}  // namespace abreast::passes
