// Identities of scalar ops. On floats each one keeps NaN, the infinities and the sign of zero.
#include <algorithm>
#include <cmath>
#include <limits>

#include "passes/simplify/rules.h"
#include "passes/support/index_pattern.h"

namespace abreast::passes {
namespace {

bool is_all_ones(const Value& x) {
  return !ir::is_float(x.dtype()) && ir::uniform_value(x) == Literal::integer(x.dtype(), -1);
}

/// Whether x / divisor is x * (1 / divisor) in every bit.
bool has_exact_reciprocal(const Value& divisor) {
  const auto literal = ir::uniform_value(divisor);
  int exponent = 0;
  return literal && std::abs(std::frexp(literal->to_real(), &exponent)) == 0.5 && std::abs(exponent) < 100;
}

/// Identities that look at `b` alone; commutative ops try both orders.
Value simplify_by_right_operand(Core core, const Value& a, const Value& b) {
  const bool exact = !ir::is_float(a.dtype());
  switch (core) {
    case Core::Add:
      if (is_uniform(b, -0.0)) return a;
      return core_of(b) == Core::Neg ? a - b.operand(0) : Value();
    case Core::Sub:
      if (is_uniform(b, 0.0)) return a;
      if (exact && a == b) return ir::zeros(a.type());
      if (is_uniform(a, -0.0)) return -b;
      return core_of(b) == Core::Neg ? a + b.operand(0) : Value();
    case Core::Mul:
      if (is_uniform(b, 1)) return a;
      if (is_uniform(b, -1)) return -a;
      return exact && is_zero(b) ? b : Value();
    case Core::Div: return has_exact_reciprocal(b) ? a * (1 / ir::uniform_value(b)->to_real()) : Value();
    case Core::FloorDiv: return is_uniform(b, 1) ? a : Value();
    case Core::And:
      if (a == b || is_all_ones(b)) return a;
      return is_zero(b) ? b : Value();
    case Core::Or:
      if (a == b || is_zero(b)) return a;
      return is_all_ones(b) ? b : Value();
    case Core::Xor:
    case Core::ShiftLeft:
    case Core::ShiftRight: return is_zero(b) ? a : Value();
    case Core::Min:
    case Core::Max: return a == b ? a : Value();
    default: return {};
  }
}

bool holds_every_value(DType wide, DType narrow) {
  if (narrow == boolean) return true;
  return ir::is_float(wide) == ir::is_float(narrow) && ir::byte_width(wide) > ir::byte_width(narrow);
}

Value simplify_unary(const Value& value) {
  const Value& x = value.operand(0);
  const Core core = core_of(value);
  const Core inner = core_of(x);
  switch (core) {
    case Core::Neg:
    case Core::Not: return inner == core ? x.operand(0) : Value();
    case Core::Abs: return inner == Core::Abs || inner == Core::Neg ? reapply(value.node(), {x.operand(0)}) : Value();
    case Core::Cast:
    case Core::Bitcast:
      if (x.dtype() == value.dtype()) return x;
      if (inner != core || x.operand(0).dtype() != value.dtype()) return {};
      return core == Core::Bitcast || holds_every_value(x.dtype(), value.dtype()) ? x.operand(0) : Value();
    default: return {};
  }
}

Value simplify_select(const Value& condition, const Value& if_true, const Value& if_false) {
  if (const auto known = ir::uniform_value(condition)) return known->bits() != 0 ? if_true : if_false;
  if (if_true == if_false) return if_true;
  return core_of(condition) == Core::Not ? ir::select(condition.operand(0), if_false, if_true) : Value();
}

/// x to the power of one half, which differs from sqrt at -0 and at minus infinity.
Value half_power(const Value& x) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Value root = ir::apply(Core::Abs, {ir::apply(Core::Sqrt, {x})});
  return ir::select(ir::equal(x, ir::like(x, -infinity)), ir::like(x, infinity), root);
}

/// Only powers that take at most four roundings, and so are within 4 ULP. Each step takes the result further from 1, so
/// none overflows before the last.
Value simplify_power(const Value& x, const Value& exponent) {
  const auto literal = ir::uniform_value(exponent);
  if (!literal) return {};
  const double power = literal->to_real();
  if (power == 0) return ir::like(x, 1);
  if (power == 4) {
    const Value square = x * x;
    return square * square;
  }
  constexpr double most_roundings = 4;
  const double wholes = std::floor(std::abs(power));
  const bool has_half = std::abs(power) - wholes == 0.5;
  if ((std::abs(power) != wholes && !has_half) || ((has_half || power < 0) && !ir::is_float(x.dtype()))) return {};
  if (wholes - 1 + (has_half ? 2 : 0) + (power < 0 ? 1 : 0) > most_roundings) return {};

  const Value factor = has_half ? ir::apply(Core::Abs, {x}) : x;
  Value result = has_half ? half_power(x) : x;
  if (power < 0) result = 1.0 / result;
  for (int k = has_half ? 0 : 1; k < wholes; ++k) result = power < 0 ? result / factor : result * factor;
  return result;
}

/// A length, a loop's index or a checked index: an integer that is far from overflow.
bool is_position(const Value& value) { return value.as<op::Extent>() || value.as<op::Index>() || is_loop_index(value); }

std::optional<Size> as_position_size(const Value& value) {
  if (!value.as<op::Constant>() && !value.as<op::SizeValue>() && !is_position(value)) return std::nullopt;
  Size size = ir::as_size(value);
  const auto symbols = size.symbols();
  const auto of_position = [](const ir::Symbol& symbol) { return is_position(ir::value_of(symbol)); };
  if (!is_modest(size) || !std::all_of(symbols.begin(), symbols.end(), of_position)) return std::nullopt;
  return size;
}

std::optional<Size> size_arithmetic(Core core, const Size& a, const Size& b) {
  switch (core) {
    case Core::Neg: return -a;
    case Core::Add: return a + b;
    case Core::Sub: return a - b;
    case Core::Mul: return a * b;
    case Core::FloorDiv: return ir::floor_div(a, b);
    case Core::Min: return ir::min(a, b);
    case Core::Max: return ir::max(a, b);
    default: return std::nullopt;
  }
}

Value as_size_value(const Value& value) {
  const Values& operands = value.node().operands;
  if (value.type() != ir::Type{i64, {}} || operands.front().dtype() != i64) return {};
  const auto a = as_position_size(operands.front());
  const auto b = as_position_size(operands.back());
  if (!a || !b) return {};
  const auto result = size_arithmetic(core_of(value), *a, *b);
  return result && is_modest(*result) ? ir::from_size(*result) : Value();
}

/// Leaves the axes along which every operand repeats until after the op.
Value broadcast_last(const Value& value) {
  std::vector<bool> read(value.shape().size());
  for (const Value& operand : value.node().operands) {
    const auto* view = operand.as<op::View>();
    if (!view) return {};
    for (const AxisMap& map : view->axes) {
      if (map.axis != AxisMap::fixed) read[map.axis] = true;
    }
  }
  Shape narrow;
  std::vector<int> placement;
  std::vector<int> narrow_axis(read.size());
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (!read[axis]) continue;
    narrow_axis[axis] = static_cast<int>(narrow.size());
    narrow.push_back(value.shape()[axis]);
    placement.push_back(axis);
  }
  if (narrow.size() == read.size()) return {};

  Values operands;
  for (const Value& operand : value.node().operands) {
    auto axes = operand.as<op::View>()->axes;
    for (AxisMap& map : axes) {
      if (map.axis != AxisMap::fixed) map.axis = narrow_axis[map.axis];
    }
    operands.push_back(ir::view(operand.operand(0), std::move(axes), narrow));
  }
  return ir::broadcast(reapply(value.node(), std::move(operands)), value.shape(), placement);
}

/// Only derivatives have it, and the sign of a derivative's zero means nothing.
Value simplify_strong_product(const Value& a, const Value& b) {
  const auto is_plain = [](const Value& factor) {
    const auto literal = ir::uniform_value(factor);
    return literal && std::isnormal(literal->to_real());
  };
  if (is_zero(a) || is_zero(b)) return ir::zeros(a.type());
  return is_plain(a) || is_plain(b) ? a * b : Value();
}

Value apply_identities(const Value& value) {
  const ir::ScalarOp& scalar = *value.as<op::Scalar>()->op;
  const Values& operands = value.node().operands;
  if (operands.size() == 1) return simplify_unary(value);
  if (scalar.core == Core::Select) return simplify_select(operands[0], operands[1], operands[2]);
  if (scalar.name == "power") return simplify_power(operands[0], operands[1]);
  if (scalar.name == "strong_multiply") return simplify_strong_product(operands[0], operands[1]);
  if (operands.size() != 2) return {};
  if (scalar.name == "floor_divide" && !ir::is_float(value.dtype())) return ir::apply(Core::FloorDiv, operands);
  if (Value simpler = simplify_by_right_operand(scalar.core, operands[0], operands[1])) return simpler;
  return scalar.commutative ? simplify_by_right_operand(scalar.core, operands[1], operands[0]) : Value();
}

}  // namespace

Value simplify_scalar(const Value& value) {
  if (Value simpler = apply_identities(value)) return simpler;
  return value.rank() == 0 ? as_size_value(value) : broadcast_last(value);
}

}  // namespace abreast::passes
