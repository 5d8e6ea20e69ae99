#include "ir/literal.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "abreast/error.h"

namespace abreast::ir {
namespace {

static_assert(std::endian::native == std::endian::little, "a Literal's bytes lie in the low end of its bits");

constexpr std::array<std::string_view, 13> dtype_names = {"bool", "i8",  "i16", "i32", "i64", "u8",  "u16",
                                                          "u32",  "u64", "f32", "f64", "c64", "c128"};
constexpr std::array<int, 13> dtype_widths = {1, 1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 8, 16};

int unused_bits(DType type) { return 64 - 8 * byte_width(type); }

template <class Number>
Literal float_from(DType type, Number value) {
  return Literal::from_bits(type, type == f32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                                              : std::bit_cast<std::uint64_t>(static_cast<double>(value)));
}

template <class Number>
std::string shortest_text(Number value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

}  // namespace

int byte_width(DType type) { return dtype_widths[static_cast<std::size_t>(type)]; }

std::string_view name_of(DType type) { return dtype_names[static_cast<std::size_t>(type)]; }

std::optional<DType> dtype_named(std::string_view name) {
  for (std::size_t k = 0; !is_complex(static_cast<DType>(k)); ++k) {
    if (dtype_names[k] == name) return static_cast<DType>(k);
  }
  return std::nullopt;
}

Literal Literal::from_bits(DType type, std::uint64_t bits) {
  Literal result;
  result.type_ = type;
  result.bits_ = bits & (~std::uint64_t{0} >> unused_bits(type));
  if (type == boolean && result.bits_ != 0) result.bits_ = 1;
  return result;
}

Literal Literal::integer(DType type, std::int64_t value) {
  if (is_float(type)) return float_from(type, value);
  return from_bits(type, static_cast<std::uint64_t>(type == boolean ? value != 0 : value));
}

Literal Literal::real(DType type, double value) {
  if (is_float(type)) return float_from(type, value);
  if (type == boolean) return from_bits(type, value != 0 ? 1 : 0);
  if (std::isnan(value)) return from_bits(type, 0);
  if (value <= lowest(type).to_real()) return lowest(type);
  if (value >= highest(type).to_real()) return highest(type);
  if (is_signed(type)) return integer(type, static_cast<std::int64_t>(value));
  return from_bits(type, static_cast<std::uint64_t>(value));
}

Literal Literal::lowest(DType type) {
  if (is_float(type)) return float_from(type, -std::numeric_limits<double>::infinity());
  return from_bits(type, is_signed(type) ? ~highest(type).bits_ : 0);
}

Literal Literal::highest(DType type) {
  if (is_float(type)) return float_from(type, std::numeric_limits<double>::infinity());
  return from_bits(type, ~std::uint64_t{0} >> (unused_bits(type) + (is_signed(type) ? 1 : 0)));
}

std::int64_t Literal::to_integer() const {
  if (is_float(type_)) return static_cast<std::int64_t>(real(i64, to_real()).bits_);
  if (!is_signed(type_)) return static_cast<std::int64_t>(bits_);
  return static_cast<std::int64_t>(bits_ << unused_bits(type_)) >> unused_bits(type_);
}

double Literal::to_real() const {
  if (type_ == f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits_));
  if (type_ == f64) return std::bit_cast<double>(bits_);
  return is_signed(type_) ? static_cast<double>(to_integer()) : static_cast<double>(bits_);
}

Literal Literal::cast(DType type) const {
  if (type == type_) return *this;
  if (is_float(type_)) return real(type, to_real());
  if (type_ == u64 && is_float(type)) return float_from(type, bits_);
  return integer(type, to_integer());
}

std::string Literal::to_string() const {
  if (type_ == boolean) return bits_ != 0 ? "true" : "false";
  if (type_ == f32) return shortest_text(std::bit_cast<float>(static_cast<std::uint32_t>(bits_)));
  if (type_ == f64) return shortest_text(to_real());
  return is_signed(type_) ? shortest_text(to_integer()) : shortest_text(bits_);
}

Array Array::zeros(DType type, std::vector<std::int64_t> shape) {
  Array array{type, std::move(shape), {}};
  std::int64_t bytes = 0;
  if (__builtin_mul_overflow(array.count(), byte_width(type), &bytes)) throw ShapeError("array: its size overflows");
  array.bytes.resize(static_cast<std::size_t>(bytes));
  return array;
}

Array Array::scalar(Literal value) {
  Array array = zeros(value.type(), {});
  array.set(0, value);
  return array;
}

std::int64_t Array::count() const {
  std::int64_t count = 1;
  bool overflowed = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) throw ShapeError("array: the extent " + std::to_string(extent) + " is negative");
    if (extent == 0) return 0;
    overflowed |= __builtin_mul_overflow(count, extent, &count);
  }
  if (overflowed) throw ShapeError("array: its size overflows");
  return count;
}

Literal Array::get(std::int64_t position) const {
  const auto width = static_cast<std::size_t>(byte_width(type));
  std::uint64_t bits = 0;
  std::memcpy(&bits, &bytes[static_cast<std::size_t>(position) * width], width);
  return Literal::from_bits(type, bits);
}

void Array::set(std::int64_t position, Literal value) {
  const auto width = static_cast<std::size_t>(byte_width(type));
  const std::uint64_t bits = value.cast(type).bits();
  std::memcpy(&bytes[static_cast<std::size_t>(position) * width], &bits, width);
}

}  // namespace abreast::ir
