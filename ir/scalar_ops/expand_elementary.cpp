// The exponential, the logarithm and the hyperbolic functions, for the CPU.
//
// SLEEF's forms of most of these overflow before the function does. Written out, they are also inlined into the
// kernel, where a call would spill every vector register.
#include <cmath>
#include <limits>
#include <numbers>

#include "ir/scalar_ops/coefficients.h"
#include "ir/scalar_ops/expand.h"
#include "ir/scalar_ops/formula.h"

namespace abreast::ir::expansion {
namespace {

using namespace formula;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Format {
  DType word;
  int fraction_bits;
  int bias;
  /// Their sum is log 2. The first has so few digits that its product with any exponent is exact.
  double ln2_high, ln2_low;
  /// Beyond this, exp(x) / 2 is zero or infinite.
  double exp_range;
  /// Beyond this, exp(-x) is lost when added to 1.
  double saturation;
};

const Format& format_of(const Value& x) {
  static constexpr Format single = {u32, 23, 127, 0x1.62e4p-1, 0x1.7f7d1cp-20, 105, 18};
  static constexpr Format twice = {u64, 52, 1023, 0x1.62e42feep-1, 0x1.a39ef35793c76p-33, 746, 38};
  return x.dtype() == f32 ? single : twice;
}

Value bits_of(const Value& x) { return bitcast(x, format_of(x).word); }

/// For a whole k in the normal range. Adding 2^fraction_bits leaves the biased k in the low bits.
Value power_of_two(const Value& k) {
  const Format& format = format_of(k);
  const Value bits = bits_of(k + (std::ldexp(1.0, format.fraction_bits) + format.bias));
  return bitcast(call("left_shift", bits, like(bits, format.fraction_bits)), k.dtype());
}

/// x 2^k, in two steps so that the result may be subnormal or overflow.
Value scaled(const Value& x, const Value& k) {
  const Value half = nearest_multiple(0.5 * k, 1);
  return x * power_of_two(half) * power_of_two(k - half);
}

/// exp(x) = 2^k (1 + fraction), for a whole k.
struct Exponential {
  Value k, fraction;
};

Exponential split_exponential(const Value& x) {
  const Format& format = format_of(x);
  const Value k = nearest_multiple(x * std::numbers::log2e, 1);
  const Value r = (x - k * format.ln2_high) - k * format.ln2_low;
  return {k, r * r * polynomial(r, fitted::exp.of(x.dtype())) + r};
}

/// exp(x) / 2 for x >= 0, which is finite wherever cosh is.
Value half_exp(const Value& x) {
  const auto [k, fraction] = split_exponential(at_most(x, format_of(x).exp_range));
  return scaled(1 + fraction, k - 1);
}

/// log(1 + f) for 1 + f within a factor of sqrt(2) of 1.
Value log_near_one(const Value& f) {
  const std::span<const double> coefficients = fitted::log.of(f.dtype());
  if (f.dtype() == f32) return f * f * polynomial(f, coefficients) + f;
  const Value s = f / (2 + f);  // The result is 2 artanh(s), and 2 s = f - s f.
  const Value square = s * s;
  return s * (square * polynomial(square, coefficients) - f) + f;
}

Value is_positive_and_finite(const Value& x) { return both(above(x, 0), below(x, infinity)); }

}  // namespace

Value exp(Operands x) {
  const double range = format_of(x[0]).exp_range;
  const auto [k, fraction] = split_exponential(at_least(x[0], -range));
  return replace(above(x[0], range), infinity, scaled(1 + fraction, k));
}

Value expm1(Operands x) {
  const Format& format = format_of(x[0]);
  const auto [k, fraction] = split_exponential(at_most(at_least(x[0], -format.saturation), format.exp_range));
  // Only part of a large scale is applied before subtracting 1, which by then is lost anyway.
  const Value first = at_most(k, 2 * format.fraction_bits);
  const Value scale = power_of_two(first);
  return with_sign((scale * fraction + (scale - 1)) * power_of_two(at_most(k - first, format.bias)), x[0]);
}

Value log(Operands x) {
  const Format& format = format_of(x[0]);
  const double unit = std::ldexp(1.0, format.fraction_bits);
  const Value subnormal = below(x[0], std::ldexp(1.0, 1 - format.bias));
  const Value normal = select(subnormal, x[0] * unit, x[0]);

  // normal = 2^k m, where m is within a factor of sqrt(2) of 1.
  const Value root_half = bits_of(like(normal, std::numbers::sqrt2 / 2));
  const Value shifted = bits_of(normal) + (bits_of(like(normal, 1)) - root_half);
  const Value m = bitcast(both(shifted, like(shifted, unit - 1)) + root_half, normal.dtype());
  const Value biased = call("right_shift", shifted, like(shifted, format.fraction_bits));
  const Value k = bitcast(call("or", biased, bits_of(like(normal, unit))), normal.dtype()) -
                  replace(subnormal, unit + format.bias + format.fraction_bits, like(normal, unit + format.bias));

  const Value result = k * format.ln2_high + (k * format.ln2_low + log_near_one(m - 1));
  return select(is_positive_and_finite(x[0]), result,
                replace(is(x[0], 0), -infinity, replace(below(x[0], 0), not_a_number, x[0])));
}

Value log1p(Operands x) {
  const Value sum = 1 + x[0];
  const Value lost = x[0] - (sum - 1);
  return with_sign(call("log", sum) + select(is_positive_and_finite(sum), lost / sum, like(sum, 0)), x[0]);
}

Value sinh(Operands x) {
  const Value size = magnitude(x[0]);
  const Value half = half_exp(size);
  const Value square = size * size;
  const Value small = size * square * polynomial(square, fitted::sinh.of(size.dtype())) + size;
  return with_sign(select(below(size, 1), small, half - 0.25 / half), x[0]);
}

Value cosh(Operands x) {
  const Value half = half_exp(magnitude(x[0]));
  return half + 0.25 / half;
}

Value tanh(Operands x) {
  const auto [k, fraction] = split_exponential(-2 * at_most(magnitude(x[0]), format_of(x[0]).saturation));
  const Value scale = power_of_two(k);
  return with_sign((scale * fraction + (scale - 1)) / (scale * fraction + (scale + 1)), x[0]);
}

Value arcsinh(Operands x) {
  const Value size = magnitude(x[0]);
  const Value huge = above(size, 0x1p28);
  const Value square = size * size;
  const Value result = call("log1p", select(huge, size - 1, size + square / (1 + call("sqrt", 1 + square))));
  return with_sign(select(huge, result + std::numbers::ln2, result), x[0]);
}

Value arccosh(Operands x) {
  const Value excess = x[0] - 1;
  const Value huge = above(x[0], 0x1p28);
  const Value result = call("log1p", select(huge, excess, excess + call("sqrt", excess * excess + 2 * excess)));
  return replace(below(x[0], 1), not_a_number, select(huge, result + std::numbers::ln2, result));
}

Value hypot(Operands x) {
  constexpr double endless = std::numeric_limits<double>::infinity();
  const double edge = x[0].dtype() == f32 ? 0x1p40 : 0x1p400;
  const double shift = x[0].dtype() == f32 ? 0x1p90 : 0x1p600;
  const Value size = magnitude(x[0]) + magnitude(x[1]);
  const auto factor = [&](double if_small) {
    return replace(above(size, edge), 1 / if_small, replace(below(size, 1 / edge), if_small, like(size, 1)));
  };
  const Value a = x[0] * factor(shift);
  const Value b = x[1] * factor(shift);
  return replace(call("or", call("isinf", x[0]), call("isinf", x[1])), endless,
                 call("sqrt", a * a + b * b) * factor(1 / shift));
}

}  // namespace abreast::ir::expansion
