#include "codegen/cuda/expressions.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "ir/failure.h"

namespace abreast::codegen::cuda {
namespace {

using ir::Core;
using ir::Literal;
using ir::name_of;
using Operands = std::vector<Operand>;

Expression converted(DType type, const std::string& text) { return {fmt::format("{}({})", name_of(type), text)}; }

Expression infix(const Expression& a, std::string_view symbol, const Expression& b) {
  return {fmt::format("{} {} {}", a.operand(), symbol, b.operand()), true};
}

Expression infix(const Operands& x, std::string_view symbol) { return infix(x[0].expression, symbol, x[1].expression); }

/// Undoes C's promotion of narrow types to int.
Expression narrowed(DType type, const Expression& promoted) {
  return ir::byte_width(type) < 4 ? converted(type, promoted.text) : promoted;
}

/// In unsigned arithmetic, where overflow is defined.
Expression wrapping(DType type, const Expression& a, std::string_view symbol, const Expression& b) {
  const DType wide = ir::byte_width(type) == 8 ? u64 : u32;
  return type == wide ? infix(a, symbol, b) : converted(type, infix(converted(wide, a.text), symbol, b).text);
}

std::string listed(const Operands& operands) {
  std::string text;
  for (const Operand& operand : operands) text += (text.empty() ? "" : ", ") + operand.expression.text;
  return text;
}

Expression math(std::string_view function, DType type, const Operands& operands) {
  return {fmt::format("{}{}({})", function, type == f32 ? "f" : "", listed(operands))};
}

Expression float_literal(const Literal& literal) {
  const bool single = literal.type() == f32;
  const double value = literal.to_real();
  if (!std::isfinite(value)) {
    return {single ? fmt::format("__uint_as_float({:#x}u)", literal.bits())
                   : fmt::format("__longlong_as_double({:#x}ull)", literal.bits())};
  }
  std::string text = single ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return {single ? text + 'f' : text, std::signbit(value)};
}

Expression cast(Prelude& prelude, const Expression& x, DType from, DType to) {
  if (!ir::is_float(from) || !ir::is_integer(to)) return converted(to, x.text);
  if (ir::byte_width(to) >= 4) return {prelude.call(fmt::format("to_{}", name_of(to)), x.text)};
  return converted(to, fmt::format("min(max({}, {}), {})", prelude.call("to_i32", x.text),
                                   Literal::lowest(to).to_integer(), Literal::highest(to).to_integer()));
}

Expression bitcast(const Expression& x, DType from, DType to) {
  if (ir::is_float(from) == ir::is_float(to)) return converted(to, x.text);
  if (ir::is_float(to)) return {fmt::format("{}({})", to == f32 ? "__uint_as_float" : "__longlong_as_double", x.text)};
  return converted(to, fmt::format("{}({})", from == f32 ? "__float_as_uint" : "__double_as_longlong", x.text));
}

Expression float_op(Prelude& prelude, Core core, DType type, const Operands& x) {
  switch (core) {
    case Core::Add: return infix(x, "+");
    case Core::Sub: return infix(x, "-");
    case Core::Mul: return infix(x, "*");
    case Core::Div: return infix(x, "/");
    case Core::Neg: return {'-' + x[0].expression.operand(), true};
    case Core::Abs: return math("fabs", type, x);
    case Core::Min: return {prelude.call("minimum", listed(x))};
    case Core::Max: return {prelude.call("maximum", listed(x))};
    case Core::Sqrt: return math("sqrt", type, x);
    case Core::Fma: return math("fma", type, x);
    case Core::Floor: return math("floor", type, x);
    case Core::Ceil: return math("ceil", type, x);
    case Core::Trunc: return math("trunc", type, x);
    case Core::Round: return math("rint", type, x);
    case Core::CopySign: return math("copysign", type, x);
    default: ir::bug("a kernel applies an integer op to floats");
  }
}

Expression shift(Prelude& prelude, Core core, DType type, const Operands& x) {
  const bool left = core == Core::ShiftLeft;
  const std::int64_t count = x[1].literal != nullptr ? x[1].literal->to_integer() : -1;
  if (count < 0 || count / 8 >= ir::byte_width(type)) {
    return {prelude.call(left ? "shift_left" : "shift_right", listed(x))};
  }
  const Expression amount{std::to_string(count)};
  return left ? wrapping(type, x[0].expression, "<<", amount) : narrowed(type, infix(x[0].expression, ">>", amount));
}

Expression floor_divide(Prelude& prelude, DType type, const Operands& x) {
  const std::int64_t divisor = x[1].literal != nullptr ? x[1].literal->to_integer() : 0;
  if (divisor <= 0 || !std::has_single_bit(static_cast<std::uint64_t>(divisor))) {
    return {prelude.call("floor_divide", listed(x))};
  }
  const Expression count{std::to_string(std::countr_zero(static_cast<std::uint64_t>(divisor)))};
  return narrowed(type, infix(x[0].expression, ">>", count));
}

Expression integer_op(Prelude& prelude, Core core, DType type, const Operands& x) {
  const Expression& a = x[0].expression;
  const Expression& b = x.back().expression;
  switch (core) {
    case Core::Add: return wrapping(type, a, "+", b);
    case Core::Sub: return wrapping(type, a, "-", b);
    case Core::Mul: return wrapping(type, a, "*", b);
    case Core::FloorDiv: return floor_divide(prelude, type, x);
    case Core::Neg: return wrapping(type, literal_text(Literal::integer(type, 0)), "-", a);
    case Core::Abs: return ir::is_signed(type) ? Expression{prelude.call("magnitude", a.text)} : a;
    case Core::Min: return narrowed(type, {"min(" + listed(x) + ')'});
    case Core::Max: return narrowed(type, {"max(" + listed(x) + ')'});
    case Core::And: return narrowed(type, infix(x, "&"));
    case Core::Or: return narrowed(type, infix(x, "|"));
    case Core::Xor: return narrowed(type, infix(x, "^"));
    case Core::Not: return type == boolean ? Expression{'!' + a.operand()} : narrowed(type, {'~' + a.operand()});
    case Core::ShiftLeft:
    case Core::ShiftRight: return shift(prelude, core, type, x);
    default: ir::bug("a kernel applies a float op to integers");
  }
}

}  // namespace

Expression literal_text(const Literal& literal) {
  const DType type = literal.type();
  if (type == boolean) return {literal.bits() != 0 ? "true" : "false"};
  if (ir::is_float(type)) return float_literal(literal);
  if (type == u32 || type == u64) return {fmt::format("{}{}", literal.bits(), type == u32 ? "u" : "ull")};
  const std::int64_t value = literal.to_integer();
  if (ir::byte_width(type) < 4) return converted(type, std::to_string(value));
  const char* suffix = type == i64 ? "ll" : "";
  if (literal == Literal::lowest(type)) return {fmt::format("{}{} - 1", value + 1, suffix), true};
  return {fmt::format("{}{}", value, suffix), value < 0};
}

Expression apply(Prelude& prelude, const ir::ScalarOp& op, DType from, DType to, const Operands& operands) {
  const Expression& first = operands[0].expression;
  switch (op.core) {
    case Core::None:
      ir::expect(ir::is_float(from) && !op.cuda.empty(), "a kernel has an op that the GPU does not run");
      if (op.name == "exp" && from == f32) return {prelude.call("rounded_exp", first.text)};
      return math(op.cuda, from, operands);
    case Core::Select:
      return {fmt::format("{} ? {} : {}", first.operand(), operands[1].expression.operand(),
                          operands[2].expression.operand()),
              true};
    case Core::Cast: return cast(prelude, first, from, to);
    case Core::Bitcast: return bitcast(first, from, to);
    case Core::Equal: return infix(operands, "==");
    case Core::NotEqual: return infix(operands, "!=");
    case Core::Less: return infix(operands, "<");
    case Core::LessEqual: return infix(operands, "<=");
    default:
      return ir::is_float(from) ? float_op(prelude, op.core, from, operands)
                                : integer_op(prelude, op.core, from, operands);
  }
}

}  // namespace abreast::codegen::cuda
