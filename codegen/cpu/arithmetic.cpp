#include "codegen/cpu/arithmetic.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "codegen/cpu/mask.h"
#include "codegen/cpu/software_fma.h"
#include "ir/failure.h"

namespace abreast::codegen::cpu {
namespace {

using ir::Core;
using ir::Literal;

Value intrinsic(Writer& out, std::string_view name, const Values& operands) {
  return out.call(operands[0].type, fmt::format("llvm.{}.{}", name, operands[0].type.suffix()), operands);
}

/// On x86 the instruction comes with AVX, which a target with narrow registers does not use.
bool has_fma([[maybe_unused]] int vector_bytes) {
#ifdef __x86_64__
  return vector_bytes >= 32 && __builtin_cpu_supports("fma") != 0;
#else
  return true;
#endif
}

/// SLEEF picks the instruction set behind each name. Scalars go through its narrowest vectors, because its scalar
/// functions use no fused multiply-add: they are slower, and would round differently from the lanes.
Value call_sleef(Writer& out, std::string_view row, const Values& operands, int vector_bytes) {
  const Type type = operands[0].type;
  const int lanes = std::clamp(type.lanes, 128 / type.bits, 8 * vector_bytes / type.bits);
  const std::size_t accuracy = std::min(row.rfind("_u"), row.size());
  const std::string name =
      fmt::format("Sleef_{}{}{}{}", row.substr(0, accuracy), type.bits == 32 ? 'f' : 'd', lanes, row.substr(accuracy));
  const auto piece = [&](const Value& operand, int first) {
    if (!operand.is_vector()) return out.widen(operand, lanes);
    if (type.lanes >= lanes) return out.slice(operand, first, lanes);
    return out.shuffle(operand, operand, lanes, [&](int lane) { return lane % type.lanes; });
  };
  Values results;
  for (int first = 0; first < std::max(type.lanes, 1); first += lanes) {
    Values arguments;
    for (const Value& operand : operands) arguments.push_back(piece(operand, first));
    results.push_back(out.call(type.with_lanes(lanes), name, arguments));
  }
  const Value joined = out.concatenate(results);
  return type.lanes == 0 ? out.lane(joined, 0) : out.slice(joined, 0, type.lanes);
}

/// Lane by lane. SLEEF's names are C's, with a suffix for their accuracy.
Value call_libm(Writer& out, std::string_view row, const Values& operands) {
  const Type type = operands[0].type;
  const std::string name = fmt::format("{}{}", row.substr(0, row.rfind("_u")), type.bits == 32 ? "f" : "");
  if (type.lanes == 0) return out.call(type, name, operands);
  Value result{type, "poison"};
  for (int lane = 0; lane < type.lanes; ++lane) {
    Values arguments;
    for (const Value& operand : operands) arguments.push_back(out.lane(operand, lane));
    result = out.insert(result, out.call(type.with_lanes(0), name, arguments), lane);
  }
  return result;
}

/// While a quotient's whole part is exact, or rounded up by one, a fused multiply-add gives the remainder exactly.
Value remainder(Writer& out, const Values& x, DType type, const std::function<Value()>& in_general) {
  const Value a = intrinsic(out, "fabs", {x[0]}), b = intrinsic(out, "fabs", {x[1]});
  const Value quotient = intrinsic(out, "trunc", {out.binary("fdiv", a, b)});
  const Value is_exact =
      out.compare("fcmp olt", quotient, constant(Literal::real(type, type == f32 ? 0x1p23 : 0x1p52)));
  const auto quickly = [&] {
    const Value rest = intrinsic(out, "fma", {out.define(a.type, "fneg " + quotient.typed()), b, a});
    const Value mended = out.select(out.compare("fcmp olt", rest, zero(a.type)), out.binary("fadd", rest, b), rest);
    return Values{out.select(out.compare("fcmp olt", a, b), x[0], intrinsic(out, "copysign", {mended, x[0]}))};
  };
  const Value all_exact = is_exact.is_vector() ? Mask(is_exact).all(out) : is_exact;
  return out.choose(all_exact, Odds::Likely, quickly, [&] { return Values{in_general()}; })[0];
}

/// By selects, since x86 takes LLVM's saturating conversions one lane at a time.
Value saturate(Writer& out, const Value& x, DType from, DType to) {
  const bool is_signed = ir::is_signed(to);
  const double limit = std::ldexp(1.0, Type::of(to).bits - (is_signed ? 1 : 0));
  const Value too_high = out.compare("fcmp oge", x, constant(Literal::real(from, limit)));
  const Value high_enough = out.compare("fcmp ogt", x, constant(Literal::real(from, is_signed ? -limit : 0)));
  Value result = out.convert(is_signed ? "fptosi" : "fptoui", x, Type::of(to));
  result = out.select(high_enough, result, constant(Literal::lowest(to)));
  result = out.select(too_high, constant(Literal::highest(to)), result);
  return is_signed ? out.select(out.compare("fcmp uno", x, x), zero(result.type), result) : result;
}

Value cast(Writer& out, const Value& x, DType from, DType to) {
  if (from == to) return x;
  if (to == boolean) return out.compare(ir::is_float(from) ? "fcmp une" : "icmp ne", x, zero(x.type));
  const Type type = Type::of(to);
  if (ir::is_float(from)) {
    return ir::is_float(to) ? out.convert(to == f64 ? "fpext" : "fptrunc", x, type) : saturate(out, x, from, to);
  }
  if (ir::is_float(to)) return out.convert(ir::is_signed(from) ? "sitofp" : "uitofp", x, type);
  return out.resize(x, type.bits, ir::is_signed(from));
}

/// Zero and -1 are kept from the divide instruction, on which they can trap.
Value floor_divide(Writer& out, const Value& a, const Value& b, bool is_signed) {
  const Value none = zero(a.type);
  const Value one = constant(a.type, 1);
  const Value by_zero = out.compare("icmp eq", b, none);
  if (!is_signed) return out.select(by_zero, none, out.binary("udiv", a, out.select(by_zero, one, b)));

  const Value trivial = out.binary("or", by_zero, out.compare("icmp eq", b, constant(a.type, -1)));
  const Value divisor = out.select(trivial, one, b);
  const Value quotient = out.binary("sdiv", a, divisor);
  const Value remainder = out.binary("sub", a, out.binary("mul", quotient, divisor));
  const Value signs_differ = out.compare("icmp slt", out.binary("xor", remainder, divisor), none);
  const Value rounded_up = out.binary("and", signs_differ, out.compare("icmp ne", remainder, none));
  const Value floor = out.binary("add", quotient, out.resize(rounded_up, a.type.bits, true));
  return out.select(trivial, out.binary("mul", a, b), floor);
}

Value shift(Writer& out, std::string_view opcode, const Value& a, const Value& count) {
  const Value in_range = out.compare("icmp ult", count, constant(a.type, a.type.bits));
  if (opcode == "ashr") return out.binary(opcode, a, out.select(in_range, count, constant(a.type, a.type.bits - 1)));
  return out.select(in_range, out.binary(opcode, a, count), zero(a.type));
}

/// The inner select is one instruction on x86, and passes on a NaN in `b`.
Value extremum(Writer& out, std::string_view beats, const Value& a, const Value& b) {
  const Value winner = out.select(out.compare(beats, a, b), a, b);
  return out.select(out.compare("fcmp uno", a, a), a, winner);
}

Value float_op(Writer& out, Core core, const Values& x) {
  switch (core) {
    case Core::Add: return out.binary("fadd contract", x[0], x[1]);
    case Core::Sub: return out.binary("fsub contract", x[0], x[1]);
    case Core::Mul: return out.binary("fmul contract", x[0], x[1]);
    case Core::Div: return out.binary("fdiv", x[0], x[1]);
    case Core::Neg: return out.define(x[0].type, "fneg contract " + x[0].typed());
    case Core::Abs: return intrinsic(out, "fabs", x);
    case Core::Min: return extremum(out, "fcmp olt", x[0], x[1]);
    case Core::Max: return extremum(out, "fcmp ogt", x[0], x[1]);
    case Core::Sqrt: return intrinsic(out, "sqrt", x);
    case Core::Fma: return intrinsic(out, "fma", x);
    case Core::Floor: return intrinsic(out, "floor", x);
    case Core::Ceil: return intrinsic(out, "ceil", x);
    case Core::Trunc: return intrinsic(out, "trunc", x);
    case Core::Round: return intrinsic(out, "roundeven", x);
    case Core::CopySign: return intrinsic(out, "copysign", x);
    case Core::Equal: return out.compare("fcmp oeq", x[0], x[1]);
    case Core::NotEqual: return out.compare("fcmp une", x[0], x[1]);
    case Core::Less: return out.compare("fcmp olt", x[0], x[1]);
    case Core::LessEqual: return out.compare("fcmp ole", x[0], x[1]);
    default: ir::bug("a kernel applies an integer op to floats");
  }
}

}  // namespace

Value integer_op(Writer& out, Core core, const Values& x, bool is_signed) {
  switch (core) {
    case Core::Add: return out.binary("add", x[0], x[1]);
    case Core::Sub: return out.binary("sub", x[0], x[1]);
    case Core::Mul: return out.binary("mul", x[0], x[1]);
    case Core::FloorDiv: return floor_divide(out, x[0], x[1], is_signed);
    case Core::Neg: return out.binary("sub", zero(x[0].type), x[0]);
    case Core::Abs: return is_signed ? intrinsic(out, "abs", {x[0], constant(Type::integer(1), 0)}) : x[0];
    case Core::Min: return intrinsic(out, is_signed ? "smin" : "umin", x);
    case Core::Max: return intrinsic(out, is_signed ? "smax" : "umax", x);
    case Core::Equal: return out.compare("icmp eq", x[0], x[1]);
    case Core::NotEqual: return out.compare("icmp ne", x[0], x[1]);
    case Core::Less: return out.compare(is_signed ? "icmp slt" : "icmp ult", x[0], x[1]);
    case Core::LessEqual: return out.compare(is_signed ? "icmp sle" : "icmp ule", x[0], x[1]);
    case Core::And: return out.binary("and", x[0], x[1]);
    case Core::Or: return out.binary("or", x[0], x[1]);
    case Core::Xor: return out.binary("xor", x[0], x[1]);
    case Core::Not: return out.invert(x[0]);
    case Core::ShiftLeft: return shift(out, "shl", x[0], x[1]);
    case Core::ShiftRight: return shift(out, is_signed ? "ashr" : "lshr", x[0], x[1]);
    default: ir::bug("a kernel applies a float op to integers");
  }
}

Value apply(Writer& out, const ir::ScalarOp& op, DType from, DType to, Values operands, const ir::Target& target) {
  if (op.core == Core::Select) return out.select(operands[0], operands[1], operands[2]);
  if (op.core == Core::Cast) return cast(out, operands[0], from, to);
  if (op.core == Core::Bitcast) return out.convert("bitcast", operands[0], Type::of(to));

  int lanes = 0;
  for (const Value& operand : operands) lanes = std::max(lanes, operand.type.lanes);
  for (Value& operand : operands) operand = out.widen(operand, lanes);
  if (op.core == Core::None) {
    ir::expect(ir::is_float(from) && !op.sleef.empty(), "a kernel has an op that the CPU does not run");
    const auto call = [&] {
      return target.is_bare ? call_libm(out, op.sleef, operands)
                            : call_sleef(out, op.sleef, operands, target.vector_bytes);
    };
    return op.sleef == "fmod" && has_fma(target.vector_bytes) ? remainder(out, operands, from, call) : call();
  }
  if (op.core == Core::Fma && !has_fma(target.vector_bytes)) return software_fma(out, operands);
  return ir::is_float(from) ? float_op(out, op.core, operands)
                            : integer_op(out, op.core, operands, ir::is_signed(from));
}

}  // namespace abreast::codegen::cpu
