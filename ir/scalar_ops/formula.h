// The vocabulary of expansions and derivatives.
#pragma once

#include <span>
#include <string_view>

#include "ir/build.h"

namespace abreast::ir::formula {

inline Value call(std::string_view name, const Value& x) { return ir::apply(name, Values{x}); }
inline Value call(std::string_view name, const Value& a, const Value& b) { return ir::apply(name, Values{a, b}); }

inline Value magnitude(const Value& x) { return call("abs", x); }
inline Value with_sign(const Value& x, const Value& sign) { return call("copysign", x, sign); }

inline Value below(const Value& x, double bound) { return less(x, like(x, bound)); }
inline Value above(const Value& x, double bound) { return less(like(x, bound), x); }
inline Value is(const Value& x, double value) { return equal(x, like(x, value)); }
inline Value both(const Value& a, const Value& b) { return call("and", a, b); }
inline Value differ(const Value& a, const Value& b) { return call("not_equal", a, b); }

/// `value` where the condition holds, and x elsewhere.
inline Value replace(const Value& condition, double value, const Value& x) {
  return select(condition, like(x, value), x);
}
/// These pass NaN on, like maximum and minimum, and are each one instruction on x86.
inline Value at_least(const Value& x, double bound) { return replace(below(x, bound), bound, x); }
inline Value at_most(const Value& x, double bound) { return replace(above(x, bound), bound, x); }

/// The nearest multiple of a power of two, for |x| below 2^22 of them. Unlike `round`, it needs no SSE4.
inline Value nearest_multiple(const Value& x, double unit) {
  const double shift = (x.dtype() == f32 ? 0x1.8p23 : 0x1.8p52) * unit;
  return (x + shift) - shift;
}

/// By Horner's rule, with the constant term first.
inline Value polynomial(const Value& x, std::span<const double> coefficients) {
  Value sum = like(x, coefficients.back());
  for (std::size_t k = coefficients.size() - 1; k-- > 0;) sum = sum * x + coefficients[k];
  return sum;
}

}  // namespace abreast::ir::formula
