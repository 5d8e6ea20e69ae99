// Distributions, each a formula in the 128 bits that Philox gives for an element.
#include "abreast/random.h"

#include <cmath>
#include <numbers>

#include "abreast/arrays.h"
#include "abreast/elementwise.h"
#include "abreast/reductions.h"
#include "abreast/scan.h"
#include "abreast/shapes.h"
#include "abreast/special.h"
#include "frontend/draws/draw.h"
#include "frontend/grad/common.h"
#include "frontend/ops/size_choice.h"
#include "passes/support/bisect.h"

namespace abreast {

using namespace frontend;

namespace {

/// A categorical draw compares its point with this many running sums in less time than it could search them.
constexpr std::int64_t most_counted_weights = 64;

Expr unit_normal(const PhiloxBlock& bits, DType dtype) {
  return std::numbers::sqrt2 * erfinv(2 * unit_uniform(bits, dtype) - 1);
}

/// The high 64 bits of the product of two u64.
Expr high_product(const Expr& a, const Expr& b) {
  constexpr std::uint64_t low = 0xFFFFFFFF;
  const Expr first = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32);
  const Expr second = (a & low) * (b >> 32) + (first & low);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

/// A standard gamma variate in f64, as value * exp(log_factor): for a small alpha the product may underflow.
struct Gamma {
  Expr value, log_factor;
};

/// For an f64 scalar alpha >= 1, by Marsaglia and Tsang's method.
Attempt attempt_gamma(const Expr& alpha, const PhiloxBlock& bits) {
  const Expr d = alpha - 1.0 / 3;
  const Expr x = unit_normal(bits, f64);
  const Expr root = 1 + x / sqrt(9 * d);
  const Expr v = root * root * root;
  const Expr accepted = v > 0 && log(unit_uniform(bits[2], bits[3], f64)) < 0.5 * x * x + d * (1 - v + log(v));
  return {d * v, accepted || !isfinite(alpha)};
}

Gamma unit_gamma(const Draw& draw, const Expr& parameter, const std::array<DrawKey, 2>& keys) {
  const Expr alpha = wrap(autodiff::without_derivative(unwrap(cast(parameter, f64)),
                                                       "the shape parameter of a gamma, beta or student_t draw"));
  const auto variate = [](const Source& source, const std::vector<Expr>& raised) {
    return source.by_rejection([&](const PhiloxBlock& bits) { return attempt_gamma(raised[0], bits); });
  };
  return {draw.each_element(keys[0], {where(alpha < 1, alpha + 1, alpha)}, variate),
          where(alpha < 1, log(unit_uniform(draw.bits(keys[1]), f64)) / alpha, 0)};
}

/// The standard normal quantile at this logarithm of a probability.
Expr normal_quantile(const Expr& log_mass) {
  constexpr double least_in_range = -700;
  Expr far = -sqrt(-2 * log_mass - log(-4 * std::numbers::pi * log_mass));
  for (int newton_step = 0; newton_step < 2; ++newton_step)
    far -= (log_ndtr(far) - log_mass) * erfcx(-far / std::numbers::sqrt2) * std::sqrt(std::numbers::pi / 2);
  return where(log_mass < least_in_range, far, ndtri(minimum(exp(log_mass), 1 - 0x1p-53)));
}

/// An angle about 0, by Best and Fisher's method. It is written in the tangent of half the angle, so that nothing
/// cancels at any concentration.
Attempt attempt_von_mises(const Expr& kappa, const PhiloxBlock& bits) {
  const Expr reach = hypot(0.5, kappa) + kappa;
  const Expr least = 0.5 + 0.25 / reach;
  const Expr tangent = sqrt(least / (0.5 + reach)) * tan(std::numbers::pi * (unit_uniform(bits, f64) - 0.5));
  const Expr y = least + 2 * kappa * square(tangent) / (1 + square(tangent));
  return {2 * atan(tangent), !(unit_uniform(bits[2], bits[3], f64) > y * exp(1 - y))};
}

/// `bisect` for each point, in the row of `totals` that broadcasts to it.
ir::Value search_rows(const ir::Value& totals, const ir::Value& points) {
  const ir::Shape batch(totals.shape().begin(), totals.shape().end() - 1);
  const ir::Value rows = ir::reshape(totals, {ir::product(batch), totals.shape().back()});
  const ir::Value numbers = ir::reshape(ir::iota(rows.shape()[0]), batch);
  const ir::Value row_of = flattened(
      broadcast_into("categorical", Operand("categorical", wrap(numbers), "p"), points.shape(), "the shape asked for"));
  const ir::Value flat = flattened(points);
  const auto search = [&](const ir::Size& k) {
    const ir::Size row = batch.empty() ? 0 : ir::as_size(ir::pick(row_of, 0, k));
    return ir::Values{passes::bisect(ir::pick(rows, 0, row), ir::pick(flat, 0, k), "categorical search")};
  };
  return reshaped(points.rank() == 0 ? search(0)[0] : ir::map(flat.shape()[0], search, "categorical")[0],
                  points.shape());
}

Demand valid_range(const Expr& low, const Expr& high, DType dtype) {
  if (!ir::is_integer(dtype)) fail<TypeError>("integers", "it draws an integer type, not {}", dtype);
  for (const Operand& bound : operands_of("integers", {low, high})) integers_of("integers", bound);
  const std::int64_t lowest = ir::Literal::lowest(dtype).to_integer();
  const std::uint64_t highest = ir::Literal::highest(dtype).cast(u64).bits();
  // Only what the bounds' own types leave in doubt is checked.
  Expr valid = low < high;
  if (ir::is_signed(low.dtype()) && ir::Literal::lowest(low.dtype()).to_integer() < lowest)
    valid = valid && low >= lowest;
  if (ir::Literal::highest(high.dtype()).bits() > highest) valid = valid && high - 1 <= highest;
  return Demand::at_most(1, ir::as_size(unwrap(constant(valid.ndim() == 0 ? valid : all(valid), i64))),
                         {"integers", "low must be less than high, and {} must hold all from low to high - 1", dtype});
}

Expr integer_scalar(const Expr& x, std::string_view role) {
  size_of("RandomStream", x, role);  // throws unless it is one
  return x;
}

}  // namespace

RandomStream::RandomStream(const Expr& seed, const Expr& counter, bool by_step) : state_(std::make_shared<State>()) {
  state_->by_step = by_step;
  state_->seed = integer_scalar(seed, "the seed");
  state_->counter = integer_scalar(counter, "the counter");
}

Expr RandomStream::uniform(const Expr& low, const Expr& high, const Sizes& shape, FloatType dtype) const {
  Draw draw("uniform", {low, high}, shape);
  const Expr noise = unit_uniform(draw.bits(state_->next_key()), draw.choose_type(dtype));
  return draw.parameter(0) + (draw.parameter(1) - draw.parameter(0)) * noise;
}

Expr RandomStream::normal(const Expr& loc, const Expr& scale, const Sizes& shape, FloatType dtype) const {
  Draw draw("normal", {loc, scale}, shape);
  const Expr noise = unit_normal(draw.bits(state_->next_key()), draw.choose_type(dtype));
  return draw.parameter(0) + draw.nonnegative(1, "scale") * noise;
}

Expr RandomStream::exponential(const Expr& scale, const Sizes& shape, FloatType dtype) const {
  Draw draw("exponential", {scale}, shape);
  const Expr noise = -log(unit_uniform(draw.bits(state_->next_key()), draw.choose_type(dtype)));
  return draw.nonnegative(0, "scale") * noise;
}

Expr RandomStream::cauchy(const Expr& loc, const Expr& scale, const Sizes& shape, FloatType dtype) const {
  Draw draw("cauchy", {loc, scale}, shape);
  const Expr angle = std::numbers::pi * (unit_uniform(draw.bits(state_->next_key()), draw.choose_type(dtype)) - 0.5);
  return draw.parameter(0) + draw.nonnegative(1, "scale") * tan(angle);
}

Expr RandomStream::gamma(const Expr& alpha, const Expr& scale, const Sizes& shape, FloatType dtype) const {
  Draw draw("gamma", {alpha, scale}, shape);
  const DType type = draw.choose_type(dtype);
  const Gamma noise = unit_gamma(draw, draw.nonnegative(0, "alpha"), {state_->next_key(), state_->next_key()});
  return draw.nonnegative(1, "scale") * cast(noise.value * exp(noise.log_factor), type);
}

Expr RandomStream::beta(const Expr& a, const Expr& b, const Sizes& shape, FloatType dtype) const {
  Draw draw("beta", {a, b}, shape);
  const DType type = draw.choose_type(dtype);
  const Gamma x = unit_gamma(draw, draw.nonnegative(0, "a"), {state_->next_key(), state_->next_key()});
  const Gamma y = unit_gamma(draw, draw.nonnegative(1, "b"), {state_->next_key(), state_->next_key()});
  return cast(sigmoid(log(x.value / y.value) + x.log_factor - y.log_factor), type);
}

Expr RandomStream::student_t(const Expr& df, const Expr& loc, const Expr& scale, const Sizes& shape,
                             FloatType dtype) const {
  Draw draw("student_t", {df, loc, scale}, shape);
  const DType type = draw.choose_type(dtype);
  const Expr half = cast(draw.nonnegative(0, "df"), f64) / 2;
  const Gamma spread = unit_gamma(draw, half, {state_->next_key(), state_->next_key()});
  const Expr noise = unit_normal(draw.bits(state_->next_key()), f64) * sqrt(half / spread.value);
  return draw.parameter(1) + draw.nonnegative(2, "scale") * cast(noise * exp(-0.5 * spread.log_factor), type);
}

Expr RandomStream::truncated_normal(const Expr& low, const Expr& high, const Expr& loc, const Expr& scale,
                                    const Sizes& shape, FloatType dtype) const {
  Draw draw("truncated_normal", {low, high, loc, scale}, shape);
  const DType type = draw.choose_type(dtype);
  const Expr least = cast(draw.parameter(0), f64), greatest = cast(draw.parameter(1), f64);
  const Expr centre = cast(draw.parameter(2), f64), spread = cast(draw.nonnegative(3, "scale"), f64);
  // By inversion, in the lower tail or its mirror image, where the distribution function keeps its digits.
  const Expr mirrored = least - centre > centre - greatest;
  const Expr outer = where(mirrored, centre - greatest, least - centre) / spread;
  const Expr inner = where(mirrored, centre - least, greatest - centre) / spread;
  const Expr noise = unit_uniform(draw.bits(state_->next_key()), f64);
  const Expr share = where(mirrored, 1 - noise, noise);
  const Expr point = normal_quantile(logaddexp(log_ndtr(outer) + log(1 - share), log_ndtr(inner) + log(share)));
  // So far out, or with no spread, all the mass is within rounding of the point that is nearest to the centre.
  const Expr value = where(inner < -1e8 || spread == 0, centre, centre + spread * where(mirrored, -point, point));
  return cast(where(least <= greatest, clip(value, least, greatest), std::nan("")), type);
}

Expr RandomStream::vonmises(const Expr& mu, const Expr& kappa, const Sizes& shape, FloatType dtype) const {
  Draw draw("vonmises", {mu, kappa}, shape);
  const DType type = draw.choose_type(dtype);
  const ir::Value concentration = autodiff::without_derivative(unwrap(cast(draw.nonnegative(1, "kappa"), f64)),
                                                               "the concentration of a vonmises draw");
  const auto variate = [](const Source& source, const std::vector<Expr>& x) {
    return source.by_rejection([&](const PhiloxBlock& bits) { return attempt_von_mises(x[0], bits); });
  };
  const Expr angle = draw.parameter(0) + draw.each_element(state_->next_key(), {wrap(concentration)}, variate);
  constexpr double turn = 2 * std::numbers::pi;
  return cast(angle - turn * round(angle / turn), type);
}

Expr RandomStream::integers(const Expr& low, const Expr& high, const Sizes& shape, DType dtype) const {
  const Draw draw("integers", {low, high}, shape);
  const Expr least = cast(draw.parameter(0), u64);
  const Expr count = wrap(valid_range(low, high, dtype).on(unwrap(cast(draw.parameter(1), u64) - least)));
  // The whole part of count * fraction, for a fraction of 128 bits: no value is favoured by more than 2^-64.
  const PhiloxBlock bits = draw.bits(state_->next_key());
  const Expr upper = joined(bits[1], bits[0]);
  const Expr middle = count * upper;
  const Expr carry = middle + high_product(count, joined(bits[3], bits[2])) < middle;
  return cast(least + high_product(count, upper) + carry, dtype);
}

Expr RandomStream::bernoulli(const Expr& p, const Sizes& shape) const {
  Draw draw("bernoulli", {p}, shape);
  const Expr noise = unit_uniform(draw.bits(state_->next_key()), draw.choose_type(f64));
  return noise < draw.parameter(0);
}

Expr RandomStream::categorical(const Expr& p, const Sizes& shape) const {
  const Operand weights("categorical", p, "p");
  expect_rank_at_least("categorical", weights, 1);
  const Message message("categorical", "{} has shape {}, so there is nothing to choose", weights.label,
                        weights.shape());
  const ir::Size last = weights.length(-1) - 1;
  const ir::Value checked = Demand::at_most(0, last, message).on(weights.value);
  const ir::Value totals = unwrap(cumsum(cast(wrap(checked), f64), -1));
  const Draw draw("categorical", {wrap(ir::pick(totals, totals.rank() - 1, last))}, shape);
  const Expr point = unit_uniform(draw.bits(state_->next_key()), f64) * draw.parameter(0);
  const auto searched = [&] { return ir::Values{search_rows(totals, unwrap(point))}; };
  const auto counted = [&] {
    return ir::Values{unwrap(sum(wrap(totals)(ellipsis, Slice({}, -1)) <= expand_dims(point, -1), -1))};
  };
  return wrap(choose_by_size(most_counted_weights, weights.length(-1), searched, counted)[0]);
}

}  // namespace abreast
