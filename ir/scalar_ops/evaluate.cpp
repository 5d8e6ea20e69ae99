// Arithmetic, comparisons and bit operations on literals.
//
// Integers are computed in 64 unsigned bits and cut to their type. An f32 is computed as a double, which for one
// addition, product, quotient or square root rounds to the same result.
#include "ir/scalar_ops/evaluate.h"

#include <cmath>
#include <cstdint>
#include <utility>

namespace abreast::ir::meaning {
namespace {

std::uint64_t word(const Literal& x) { return static_cast<std::uint64_t>(x.to_integer()); }
Literal from_word(DType type, std::uint64_t bits) { return Literal::integer(type, static_cast<std::int64_t>(bits)); }
Literal truth(bool value) { return Literal::from_bits(boolean, value ? 1 : 0); }
bool is_negative(const Literal& x) { return is_signed(x.type()) && x.to_integer() < 0; }
bool is_nan(const Literal& x) { return is_float(x.type()) && std::isnan(x.to_real()); }
std::uint64_t magnitude(const Literal& x) { return is_negative(x) ? 0 - word(x) : word(x); }

bool is_less(const Literal& a, const Literal& b) {
  if (is_float(a.type())) return a.to_real() < b.to_real();
  return is_signed(a.type()) ? a.to_integer() < b.to_integer() : a.bits() < b.bits();
}

bool is_equal(const Literal& a, const Literal& b) { return is_float(a.type()) ? a.to_real() == b.to_real() : a == b; }

template <class Real>
std::pair<Real, Real> divide_reals(Real a, Real b) {
  Real rest = std::fmod(a, b);
  if (b == 0) return {a / b, rest};
  Real quotient = (a - rest) / b;
  if (rest == 0) {
    rest = std::copysign(Real{0}, b);
  } else if ((rest < 0) != (b < 0)) {
    rest += b;
    quotient -= 1;
  }
  if (quotient == 0) return {std::copysign(Real{0}, a / b), rest};
  const Real whole = std::floor(quotient);
  return {quotient - whole > Real{0.5} ? whole + 1 : whole, rest};
}

/// The quotient rounded down, and the remainder with the divisor's sign.
std::pair<Literal, Literal> divide_down(const Literal& a, const Literal& b) {
  const DType type = a.type();
  if (is_float(type)) {
    std::pair<double, double> both = divide_reals(a.to_real(), b.to_real());
    if (type == f32) both = divide_reals(static_cast<float>(a.to_real()), static_cast<float>(b.to_real()));
    return {Literal::real(type, both.first), Literal::real(type, both.second)};
  }
  const std::uint64_t divisor = magnitude(b);
  if (divisor == 0) return {b, b};
  std::uint64_t quotient = magnitude(a) / divisor;
  if (is_negative(a) != is_negative(b)) quotient = 0 - quotient - (magnitude(a) % divisor != 0 ? 1 : 0);
  return {from_word(type, quotient), from_word(type, word(a) - quotient * word(b))};
}

bool shifts_all_out(const Literal& count) { return word(count) / 8 >= static_cast<unsigned>(byte_width(count.type())); }

}  // namespace

Literal add(Literals x, DType type) {
  return is_float(type) ? Literal::real(type, x[0].to_real() + x[1].to_real())
                        : from_word(type, word(x[0]) + word(x[1]));
}

Literal subtract(Literals x, DType type) {
  return is_float(type) ? Literal::real(type, x[0].to_real() - x[1].to_real())
                        : from_word(type, word(x[0]) - word(x[1]));
}

Literal multiply(Literals x, DType type) {
  return is_float(type) ? Literal::real(type, x[0].to_real() * x[1].to_real())
                        : from_word(type, word(x[0]) * word(x[1]));
}

Literal divide(Literals x, DType type) { return Literal::real(type, x[0].to_real() / x[1].to_real()); }
Literal floor_divide(Literals x, DType /*type*/) { return divide_down(x[0], x[1]).first; }
Literal remainder(Literals x, DType /*type*/) { return divide_down(x[0], x[1]).second; }

Literal fmod(Literals x, DType type) {
  if (is_float(type)) return Literal::real(type, std::fmod(x[0].to_real(), x[1].to_real()));
  const std::uint64_t divisor = magnitude(x[1]);
  const std::uint64_t rest = divisor == 0 ? 0 : magnitude(x[0]) % divisor;
  return from_word(type, is_negative(x[0]) ? 0 - rest : rest);
}

Literal power(Literals x, DType type) {
  if (is_float(type)) return binary<::powl>(x, type);
  if (is_negative(x[1]) && magnitude(x[0]) != 1) return from_word(type, 0);
  std::uint64_t result = 1;
  std::uint64_t square = word(x[0]);
  for (std::uint64_t exponent = magnitude(x[1]); exponent != 0; exponent /= 2) {
    if (exponent % 2 == 1) result *= square;
    square *= square;
  }
  return from_word(type, result);
}

Literal negative(Literals x, DType type) {
  return is_float(type) ? Literal::real(type, -x[0].to_real()) : from_word(type, 0 - word(x[0]));
}

Literal abs(Literals x, DType type) {
  return is_float(type) ? Literal::real(type, std::fabs(x[0].to_real())) : from_word(type, magnitude(x[0]));
}

Literal sign(Literals x, DType type) {
  const double value = x[0].to_real();
  if (std::isnan(value)) return x[0];
  return Literal::integer(type, (value > 0 ? 1 : 0) - (value < 0 ? 1 : 0));
}

Literal minimum(Literals x, DType /*type*/) { return is_nan(x[0]) || is_less(x[0], x[1]) ? x[0] : x[1]; }
Literal maximum(Literals x, DType /*type*/) { return is_nan(x[0]) || is_less(x[1], x[0]) ? x[0] : x[1]; }
Literal sqrt(Literals x, DType type) { return Literal::real(type, std::sqrt(x[0].to_real())); }

Literal fma(Literals x, DType type) {
  const double a = x[0].to_real();
  const double b = x[1].to_real();
  const double c = x[2].to_real();
  if (type == f64) return Literal::real(type, std::fma(a, b, c));
  return Literal::real(type, std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c)));
}

Literal strong_multiply(Literals x, DType type) {
  return x[0].to_real() == 0 || x[1].to_real() == 0 ? Literal::real(type, 0) : multiply(x, type);
}

Literal zero_with_slope(Literals /*x*/, DType type) { return Literal::real(type, -0.0); }

Literal equal(Literals x, DType /*type*/) { return truth(is_equal(x[0], x[1])); }
Literal not_equal(Literals x, DType /*type*/) { return truth(!is_equal(x[0], x[1])); }
Literal less(Literals x, DType /*type*/) { return truth(is_less(x[0], x[1])); }
Literal less_equal(Literals x, DType /*type*/) { return truth(is_less(x[0], x[1]) || is_equal(x[0], x[1])); }
Literal isnan(Literals x, DType /*type*/) { return truth(is_nan(x[0])); }
Literal isinf(Literals x, DType /*type*/) { return truth(std::isinf(x[0].to_real())); }

Literal bit_and(Literals x, DType type) { return Literal::from_bits(type, x[0].bits() & x[1].bits()); }
Literal bit_or(Literals x, DType type) { return Literal::from_bits(type, x[0].bits() | x[1].bits()); }
Literal bit_xor(Literals x, DType type) { return Literal::from_bits(type, x[0].bits() ^ x[1].bits()); }
Literal bit_not(Literals x, DType type) {
  return type == boolean ? truth(x[0].bits() == 0) : from_word(type, ~word(x[0]));
}

Literal left_shift(Literals x, DType type) {
  return from_word(type, shifts_all_out(x[1]) ? 0 : word(x[0]) << word(x[1]));
}

Literal right_shift(Literals x, DType type) {
  const std::uint64_t fill = is_negative(x[0]) ? ~std::uint64_t{0} : 0;
  return from_word(type, shifts_all_out(x[1]) ? fill : ((word(x[0]) ^ fill) >> word(x[1])) ^ fill);
}

Literal select(Literals x, DType /*type*/) { return x[0].bits() != 0 ? x[1] : x[2]; }
Literal cast(Literals x, DType type) { return x[0].cast(type); }
Literal bitcast(Literals x, DType type) { return Literal::from_bits(type, x[0].bits()); }

}  // namespace abreast::ir::meaning
