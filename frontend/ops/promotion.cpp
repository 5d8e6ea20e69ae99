// NumPy 2's rules for mixing element types, in which a literal counts only by its kind.
#include <algorithm>
#include <optional>

#include "frontend/ops/operand.h"
#include "frontend/reports/widening.h"

namespace abreast {
namespace {

enum class Kind : std::uint8_t { Bool, Integer, Float };

Kind kind_of(DType type) {
  if (type == boolean) return Kind::Bool;
  return ir::is_float(type) ? Kind::Float : Kind::Integer;
}

DType wider(DType a, DType b) { return ir::byte_width(a) >= ir::byte_width(b) ? a : b; }

/// The smallest signed type that holds every value of an unsigned one.
DType signed_cover(DType type) {
  switch (type) {
    case u8: return i16;
    case u16: return i32;
    case u32: return i64;
    default: return f64;
  }
}

}  // namespace

DType promote_types(DType a, DType b) {
  if (ir::is_complex(a) || ir::is_complex(b))
    return ir::complex_type(promote_types(ir::part_type(a), ir::part_type(b)));
  if (a == boolean) return b;
  if (b == boolean) return a;
  if (ir::is_float(a) || ir::is_float(b)) return wider(frontend::float_type(a), frontend::float_type(b));
  if (ir::is_signed(a) == ir::is_signed(b)) return wider(a, b);
  return ir::is_signed(a) ? wider(signed_cover(b), a) : wider(signed_cover(a), b);
}

namespace frontend {

DType float_type(DType type) {
  if (ir::is_float(type)) return type;
  return ir::byte_width(type) <= 2 ? f32 : f64;
}

DType common_type(std::span<const Operand> operands) {
  DType strong = boolean;
  DType weak = boolean;
  for (const Operand& x : operands) {
    if (x.weak) {
      weak = std::max(weak, x.dtype());  // bool, i64, u64, f64
    } else {
      strong = promote_types(strong, x.dtype());
    }
  }
  return kind_of(weak) > kind_of(strong) ? weak : strong;
}

bool choice_is_weak(const Operand& a, const Operand& b) {
  return a.weak && b.weak && !(ir::uniform_value(a.value) && ir::uniform_value(b.value));
}

std::optional<ir::Literal> convert_weak(ir::Literal value, DType dtype) {
  if (kind_of(value.type()) > kind_of(dtype)) return std::nullopt;
  const ir::Literal converted = value.cast(dtype);
  const bool same = converted.cast(value.type()) == value && (converted.to_real() < 0) == (value.to_real() < 0);
  return same || ir::is_float(dtype) ? std::optional(converted) : std::nullopt;
}

bool fits(const Operand& x, DType dtype) {
  if (!x.weak || !ir::is_integer(x.dtype()) || !ir::is_integer(dtype)) return true;
  const std::optional<ir::Literal> literal = ir::uniform_value(x.value);
  return !literal || convert_weak(*literal, dtype).has_value();
}

void convert(std::string_view op, Operand& x, DType dtype) {
  if (x.dtype() == dtype) return;
  if (ir::is_complex(dtype)) fail<TypeError>(op, "it does not give complex numbers; cast its result");
  const std::optional<ir::Literal> literal = x.weak ? ir::uniform_value(x.value) : std::nullopt;
  if (!fits(x, dtype)) fail<TypeError>(op, "the literal {} does not fit in {}", literal->to_string(), dtype);
  x.value = literal ? ir::full(x.shape(), literal->cast(dtype)) : ir::cast(x.value, dtype);
}

void convert(std::string_view op, std::span<Operand> operands, DType dtype) {
  const auto cause =
      std::ranges::find_if(operands, [](const Operand& x) { return !x.weak && float_type(x.dtype()) == f64; });
  const ir::Value wide = cause != operands.end() && dtype == f64 ? cause->value : ir::Value();
  for (Operand& x : operands) {
    if (wide && x.dtype() == f32) x.value = widened(op, x.value, wide);
    convert(op, x, dtype);
  }
}

void convert_for_storing(std::string_view op, Operand& x, DType dtype, std::string_view destination) {
  if (kind_of(x.dtype()) > kind_of(dtype)) {
    fail<TypeError>(op, "{} is {}, but {} is {}; cast one of them", x.label, x.dtype(), destination, dtype);
  }
  convert(op, x, dtype);
}

}  // namespace frontend
}  // namespace abreast
