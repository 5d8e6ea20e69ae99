// Element types and concrete values of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abreast/dtype.h"

namespace abreast::ir {

constexpr bool is_float(DType type) { return type == f32 || type == f64; }
constexpr bool is_signed(DType type) { return type >= i8 && type <= i64; }
constexpr bool is_unsigned(DType type) { return type >= u8 && type <= u64; }
constexpr bool is_integer(DType type) { return is_signed(type) || is_unsigned(type); }
/// Tensors and expressions may be complex, but no value of a graph is: there they are pairs of reals.
constexpr bool is_complex(DType type) { return type == c64 || type == c128; }
/// The type of a complex number's parts, or else the type itself.
constexpr DType part_type(DType type) {
  if (!is_complex(type)) return type;
  return type == c64 ? f32 : f64;
}
/// For parts of a float type.
constexpr DType complex_type(DType part) { return part == f32 ? c64 : c128; }
/// A bool takes one byte, holding 0 or 1.
int byte_width(DType type);
std::string_view name_of(DType type);  // "bool", "i8", ... "f64"
/// Of the real types.
std::optional<DType> dtype_named(std::string_view name);

/// One value of any element type.
class Literal {
 public:
  Literal() = default;
  /// These convert as `cast` does.
  static Literal integer(DType type, std::int64_t value);
  static Literal real(DType type, double value);
  /// From the value's bytes as they lie in memory, in the low end of `bits`.
  static Literal from_bits(DType type, std::uint64_t bits);
  static Literal lowest(DType type);   // -inf for floats
  static Literal highest(DType type);  // +inf for floats

  DType type() const { return type_; }
  std::uint64_t bits() const { return bits_; }
  std::int64_t to_integer() const;
  double to_real() const;
  /// Integers wrap. Floats become integers by truncation, saturating, with NaN as 0. Nonzero is true.
  Literal cast(DType type) const;
  /// The shortest text that reads back to the same value.
  std::string to_string() const;

  bool operator==(const Literal&) const = default;  // bitwise

 private:
  DType type_ = boolean;
  std::uint64_t bits_ = 0;
};

/// A dense row-major tensor on the host: a constant's data, or a value in the interpreter.
struct Array {
  DType type = f64;
  std::vector<std::int64_t> shape;
  std::vector<std::byte> bytes;

  static Array zeros(DType type, std::vector<std::int64_t> shape);
  static Array scalar(Literal value);
  std::int64_t count() const;
  Literal get(std::int64_t position) const;
  void set(std::int64_t position, Literal value);
  bool operator==(const Array&) const = default;
};

}  // namespace abreast::ir
