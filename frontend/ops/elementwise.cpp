// Scalar ops on tensors. Most need only `elementwise`, which reads their row of the table; the rest are here because
// NumPy treats some type specially.
#include "abreast/elementwise.h"

#include <algorithm>

#include "frontend/complex/arithmetic.h"
#include "frontend/ops/operand.h"

namespace abreast {

using namespace frontend;
using ir::Core;

namespace {

bool all_weak(std::span<const Operand> operands) { return std::ranges::all_of(operands, &Operand::weak); }

DType type_in_domain(std::string_view op, ir::Domain domain, DType type) {
  using enum ir::Domain;
  if (domain == Float) return float_type(type);
  if (ir::is_float(type) && (domain == Integer || domain == IntegerOrBool)) {
    fail<TypeError>(op, "it takes integers, not {}", type);
  }
  return type == boolean && (domain == Number || domain == Integer) ? i8 : type;
}

/// Arithmetic on literals gives a literal, whose value can be checked when it meets a type.
std::optional<ir::Literal> fold(const ir::ScalarOp& row, std::span<const Operand> operands) {
  std::vector<ir::Literal> literals;
  for (const Operand& x : operands) {
    const std::optional<ir::Literal> literal = ir::uniform_value(x.value);
    if (!literal || x.rank() != 0) return std::nullopt;
    literals.push_back(*literal);
  }
  return row.evaluate(literals, row.predicate ? boolean : literals.front().type());
}

Expr apply_in(DType type, std::string_view op, const ir::ScalarOp& row, std::vector<Operand> operands) {
  convert(op, operands, type_in_domain(op, row.domain, type));
  const DType used = operands.front().dtype();
  const bool weak = all_weak(operands) && (used == boolean || ir::byte_width(used) == 8);
  if (const auto literal = weak ? fold(row, operands) : std::nullopt) return wrap(ir::constant(*literal), true);
  broadcast_together(op, operands);
  return wrap(ir::apply(row, values_of(operands)), weak);
}

Expr promoted(std::string_view op, const ir::ScalarOp& row, const std::vector<Expr>& list) {
  std::vector<Operand> operands = operands_of(op, list);
  const DType type = common_type(operands);
  return apply_in(type, op, row, std::move(operands));
}

Expr promoted(std::string_view op, Core core, const std::vector<Expr>& list) {
  return promoted(op, ir::scalar_op(core), list);
}

DType type_of(std::string_view op, const std::vector<Expr>& list) { return common_type(operands_of(op, list)); }

Expr arithmetic(std::string_view op, Core on_numbers, Core on_bools, const std::vector<Expr>& list) {
  if (type_of(op, list) != boolean) return promoted(op, on_numbers, list);
  if (on_bools == Core::None) fail<TypeError>(op, "it does not take bool; use logical_xor, logical_not or a cast");
  return promoted(op, on_bools, list);
}

Expr rounded(std::string_view op, Core core, const Expr& x) {
  return ir::is_float(Operand(op, x).dtype()) ? promoted(op, core, {x}) : x;
}

Expr logic(std::string_view op, Core core, const std::vector<Expr>& list) {
  return apply_in(boolean, op, ir::scalar_op(core), operands_of(op, list));
}

/// Compares a signed integer with a u64, in either order, which no one type can do exactly.
Expr compare_mixed_signs(std::string_view op, Core core, std::vector<Operand> operands) {
  broadcast_together(op, operands);
  const bool signed_first = ir::is_signed(operands[0].dtype());
  const ir::Value& signed_one = operands[signed_first ? 0 : 1].value;
  const bool if_negative = core == Core::NotEqual || (core != Core::Equal && signed_first);
  const ir::Value as_unsigned = ir::apply(core, {ir::cast(operands[0].value, u64), ir::cast(operands[1].value, u64)});
  return wrap(ir::select(ir::less(signed_one, ir::like(signed_one, 0)), ir::like(as_unsigned, if_negative ? 1 : 0),
                         as_unsigned));
}

Expr compare(std::string_view op, Core core, const Expr& a, const Expr& b, bool swapped = false) {
  std::vector<Operand> operands = operands_of(op, {a, b});
  broadcast_together(op, operands);
  if (swapped) std::swap(operands[0], operands[1]);
  DType type = common_type(operands);
  if (!fits(operands[0], type) || !fits(operands[1], type)) {
    type = promote_types(operands[0].dtype(), operands[1].dtype());
  }
  if (type == f64 && ir::is_integer(operands[0].dtype()) && ir::is_integer(operands[1].dtype())) {
    return compare_mixed_signs(op, core, std::move(operands));
  }
  return apply_in(type, op, ir::scalar_op(core), std::move(operands));
}

}  // namespace

Expr elementwise(std::string_view name, const std::vector<Expr>& operands) {
  const ir::ScalarOp* row = ir::find_scalar_op(name);
  if (row == nullptr || row->core == Core::Select || row->core == Core::Cast || row->core == Core::Bitcast) {
    fail<Error>("elementwise", "there is no scalar op named \"{}\"", name);
  }
  if (std::ssize(operands) != row->arity) {
    fail<Error>(name, "it takes {} operands, but was given {}", row->arity, operands.size());
  }
  return any_complex(operands) ? on_complex::elementwise(name, operands) : promoted(name, *row, operands);
}

Expr cast(const Expr& x, DType dtype) {
  if (is_complex(x) || ir::is_complex(dtype)) return on_complex::cast(x, dtype);
  return wrap(ir::cast(Operand("cast", x).value, dtype));
}

Expr bitcast(const Expr& x, DType dtype) {
  if (ir::is_complex(dtype)) fail<TypeError>("bitcast", "it does not give complex numbers; use complex");
  const Operand source("bitcast", x);
  if (source.dtype() == dtype) return wrap(source.value);
  if (ir::byte_width(source.dtype()) != ir::byte_width(dtype) || dtype == boolean || source.dtype() == boolean) {
    fail<TypeError>("bitcast", "{} and {} are not numbers of the same width", source.dtype(), dtype);
  }
  return wrap(ir::bitcast(source.value, dtype));
}

Expr where(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  if (is_complex(if_true) || is_complex(if_false))
    return jointly_by_parts({if_true, if_false}, [&](const auto& x) { return where(condition, x[0], x[1]); });
  std::vector<Operand> operands = operands_of("where", {condition, if_true, if_false});
  const std::span<Operand> choices = std::span(operands).subspan(1);
  const bool weak = choice_is_weak(choices[0], choices[1]);
  convert("where", operands[0], boolean);
  convert("where", choices, common_type(choices));
  broadcast_together("where", operands);
  return wrap(ir::select(operands[0].value, operands[1].value, operands[2].value), weak);
}

Expr add(const Expr& a, const Expr& b) {
  if (is_complex(a) || is_complex(b)) return on_complex::add(a, b);
  return arithmetic("add", Core::Add, Core::Or, {a, b});
}
Expr subtract(const Expr& a, const Expr& b) {
  if (is_complex(a) || is_complex(b)) return on_complex::subtract(a, b);
  return arithmetic("subtract", Core::Sub, Core::None, {a, b});
}
Expr multiply(const Expr& a, const Expr& b) {
  if (is_complex(a) || is_complex(b)) return on_complex::multiply(a, b);
  return arithmetic("multiply", Core::Mul, Core::And, {a, b});
}
Expr negative(const Expr& x) {
  if (is_complex(x)) return by_parts(negative, x);
  return arithmetic("negative", Core::Neg, Core::None, {x});
}
Expr square(const Expr& x) {
  if (is_complex(x)) return x * x;
  return promoted("square", Core::Mul, {x, x});
}
Expr abs(const Expr& x) {
  if (is_complex(x)) return on_complex::abs(x);
  return Operand("abs", x).dtype() == boolean ? x : promoted("abs", Core::Abs, {x});
}

Expr divide(const Expr& a, const Expr& b) {
  if (is_complex(a) || is_complex(b)) return on_complex::divide(a, b);
  std::vector<Operand> operands = operands_of("divide", {a, b});
  const DType type = float_or_f64(common_type(operands));
  return apply_in(type, "divide", ir::scalar_op(Core::Div), std::move(operands));
}

Expr power(const Expr& a, const Expr& b) {
  if (is_complex(a) || is_complex(b)) return elementwise("power", {a, b});
  const std::optional<ir::Literal> exponent = ir::uniform_value(Operand("power", b, "the exponent").value);
  if (exponent && exponent->to_real() < 0 && !ir::is_float(type_of("power", {a, b}))) {
    fail<TypeError>("power", "an integer cannot be raised to the negative power {}", exponent->to_string());
  }
  return elementwise("power", {a, b});
}

Expr clip(const Expr& x, const Expr& low, const Expr& high) {
  const Expr raised = low.has_value() ? promoted("clip", Core::Max, {x, low}) : x;
  return high.has_value() ? promoted("clip", Core::Min, {raised, high}) : raised;
}

Expr floor(const Expr& x) { return rounded("floor", Core::Floor, x); }
Expr ceil(const Expr& x) { return rounded("ceil", Core::Ceil, x); }
Expr trunc(const Expr& x) { return rounded("trunc", Core::Trunc, x); }
Expr round(const Expr& x) {
  if (is_complex(x)) return by_parts(round, x);
  return rounded("round", Core::Round, x);
}

Expr equal(const Expr& a, const Expr& b) {
  if (is_complex(a) || is_complex(b)) return on_complex::equal(a, b);
  return compare("equal", Core::Equal, a, b);
}
Expr not_equal(const Expr& a, const Expr& b) {
  if (is_complex(a) || is_complex(b)) return !on_complex::equal(a, b);
  return compare("not_equal", Core::NotEqual, a, b);
}
Expr less(const Expr& a, const Expr& b) { return compare("less", Core::Less, a, b); }
Expr less_equal(const Expr& a, const Expr& b) { return compare("less_equal", Core::LessEqual, a, b); }
Expr greater(const Expr& a, const Expr& b) { return compare("greater", Core::Less, a, b, /*swapped=*/true); }
Expr greater_equal(const Expr& a, const Expr& b) {
  return compare("greater_equal", Core::LessEqual, a, b, /*swapped=*/true);
}
Expr isfinite(const Expr& x) { return !(isnan(x) || isinf(x)); }

Expr logical_and(const Expr& a, const Expr& b) { return logic("logical_and", Core::And, {a, b}); }
Expr logical_or(const Expr& a, const Expr& b) { return logic("logical_or", Core::Or, {a, b}); }
Expr logical_xor(const Expr& a, const Expr& b) { return logic("logical_xor", Core::Xor, {a, b}); }
Expr logical_not(const Expr& x) { return logic("logical_not", Core::Not, {x}); }

Expr bitwise_and(const Expr& a, const Expr& b) { return promoted("bitwise_and", Core::And, {a, b}); }
Expr bitwise_or(const Expr& a, const Expr& b) { return promoted("bitwise_or", Core::Or, {a, b}); }
Expr bitwise_xor(const Expr& a, const Expr& b) { return promoted("bitwise_xor", Core::Xor, {a, b}); }
Expr invert(const Expr& x) { return promoted("invert", Core::Not, {x}); }

}  // namespace abreast
