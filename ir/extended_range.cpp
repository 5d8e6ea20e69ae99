#include "ir/extended_range.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "ir/scalar_ops/formula.h"

namespace abreast::ir {
namespace {

using namespace formula;

struct Format {
  DType word;
  int fraction_bits, bias;
};

Format format_of(DType dtype) { return dtype == f32 ? Format{u32, 23, 127} : Format{u64, 52, 1023}; }

Value is_finite_and_not_zero(const Value& x) {
  return both(above(magnitude(x), 0), below(magnitude(x), std::numeric_limits<double>::infinity()));
}

/// For an exponent in the normal range.
Value power_of_two(const Value& exponent, DType dtype) {
  const Format format = format_of(dtype);
  const Value field = cast(exponent + format.bias, format.word);
  return bitcast(call("left_shift", field, like(field, format.fraction_bits)), dtype);
}

Value along_last(Monoid monoid, const Value& x) { return reduce(monoid, {x}, 1)[0]; }

/// Of any number of mantissas, by adding logarithms.
Extended long_product(const Value& mantissas) {
  const Value is_plain = is_finite_and_not_zero(mantissas);
  const Value one = like(mantissas, 1);
  const Value logarithm = along_last(Monoid::Sum, call("log", cast(select(is_plain, magnitude(mantissas), one), f64)));
  const Value exponent = call("floor", logarithm * std::numbers::log2e);
  const Value size = cast(call("exp", logarithm - exponent * std::numbers::ln2), mantissas.dtype());
  const Value sign = along_last(Monoid::Product, select(is_plain, with_sign(one, mantissas), mantissas));
  return {sign * size, cast(exponent, i32)};
}

/// As `extended`, but a mantissa may be as small as a subnormal's fraction, and as large as 4.
Extended roughly_extended(const Value& x) {
  const Format format = format_of(x.dtype());
  const auto bits_of = [&](double value) { return bitcast(like(x, value), format.word); };
  const Value field = both(bitcast(x, format.word), bits_of(std::numeric_limits<double>::infinity()));
  const Value kept = apply(Core::Min, {field, bits_of(std::ldexp(1.0, format.bias - 1))});
  return {x * bitcast(bits_of(std::ldexp(1.0, format.bias)) - kept, x.dtype()),
          cast(call("right_shift", kept, like(kept, format.fraction_bits)), i32) - format.bias};
}

/// In two steps, so that the result may be subnormal or overflow.
Value scaled(const Extended& x, const Value& more) {
  const DType dtype = x.mantissa.dtype();
  const int reach = 2 * (format_of(dtype).bias - 1);
  const Value exponent = at_most(at_least(x.exponent + more, -reach), reach);
  const Value half = call("right_shift", exponent, like(exponent, 1));
  return x.mantissa * power_of_two(half, dtype) * power_of_two(exponent - half, dtype);
}

}  // namespace

Extended extended(const Value& x) {
  const Format format = format_of(x.dtype());
  const Value is_subnormal = below(magnitude(x), std::ldexp(1.0, 1 - format.bias));
  const Value normal = x * replace(is_subnormal, std::ldexp(1.0, format.fraction_bits), like(x, 1));
  const Value bits = bitcast(normal, format.word);
  const Value field = both(bits, bitcast(like(x, std::numeric_limits<double>::infinity()), format.word));
  const Value mantissa = bitcast(bits - field + bitcast(like(x, 1), format.word), x.dtype());
  const Value biased = cast(call("right_shift", field, like(field, format.fraction_bits)), i32);
  return {select(is_finite_and_not_zero(x), mantissa, x),
          biased - replace(is_subnormal, format.bias + format.fraction_bits, like(biased, format.bias))};
}

Extended product_of(const Extended& factors) {
  const Value exponent = cast(along_last(Monoid::Sum, factors.exponent), i32);
  Extended short_form = {along_last(Monoid::Product, factors.mantissa), exponent};
  // So many mantissas cannot overflow.
  const Size spare = format_of(factors.mantissa.dtype()).bias - factors.mantissa.shape().back();
  if (spare.is_nonnegative()) return short_form;
  const Extended long_form = long_product(factors.mantissa);
  const Value is_short = less_equal(from_size(0), from_size(spare));
  return {select(is_short, short_form.mantissa, long_form.mantissa),
          select(is_short, exponent, exponent + long_form.exponent)};
}

Value rounded(const Extended& x) { return scaled(extended(x.mantissa), x.exponent); }

Value product_in_range(const Value& factors) {
  const Format format = format_of(factors.dtype());
  const auto has_at_most = [&](int count) { return (count - factors.shape().back()).is_nonnegative(); };
  const auto product = [](const Value& x) { return along_last(Monoid::Product, x); };
  if (has_at_most(2)) return product(factors);
  if (factors.dtype() == f32 && has_at_most(format_of(f64).bias / (format.bias + format.fraction_bits)))
    return cast(product(cast(factors, f64)), f32);
  if (!has_at_most((format.bias - 1) / format.fraction_bits)) return rounded(product_of(extended(factors)));
  const Extended each = roughly_extended(factors);
  return scaled(roughly_extended(product(each.mantissa)), cast(along_last(Monoid::Sum, each.exponent), i32));
}

}  // namespace abreast::ir
