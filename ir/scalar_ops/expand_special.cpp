// The special functions that SLEEF or CUDA lacks. docs/numerics.md gives their error bounds.
#include <array>
#include <limits>
#include <numbers>

#include "ir/scalar_ops/coefficients.h"
#include "ir/scalar_ops/expand.h"
#include "ir/scalar_ops/formula.h"

namespace abreast::ir::expansion {
namespace {

using namespace formula;
using std::numbers::pi;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The Bernoulli numbers B2, B4, ..., which give the asymptotic series of the polygamma functions.
constexpr std::array bernoulli = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                  5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

/// How far an argument is moved up before such a series is used, and how many of its terms are then needed.
struct Series {
  int shift;
  std::size_t terms;
};

Series series_for(const Value& x) { return x.dtype() == f32 ? Series{4, 4} : Series{10, bernoulli.size()}; }

/// The exact, signed distance from the nearest integer.
Value offset_from_whole(const Value& x) { return x - call("round", x); }

/// The sum of (x + k)^-s over k >= 0, for x > 0 and s > 1, by the Euler-Maclaurin formula.
Value hurwitz_zeta(const Value& s, const Value& x) {
  constexpr int shift = 16;
  const Value end = x + shift;
  Value tail = end / (s - 1) + 0.5;
  Value factor = s / (2 * end);
  for (std::size_t j = 0; j < bernoulli.size(); ++j) {
    tail = factor * bernoulli[j] + tail;
    const auto n = static_cast<double>(2 * j + 2);
    factor = factor * (s + (n - 1)) * (s + n) / ((n + 1) * (n + 2) * end * end);
  }
  Value sum = tail / end * call("power", end, 1 - s);
  for (int k = shift - 1; k >= 0; --k) sum = sum + call("power", x + k, -s);
  return sum;
}

/// Small arguments move by whole numbers to where lgamma is 0, at 2, and large ones take Stirling's series.
Value lgamma_of_positive(const Value& x) {
  constexpr int far = 8;
  const Value is_far = above(x, far);
  const Value z = offset_from_whole(x);
  const Value whole = x - z;
  Value factors = like(x, 1);
  for (int k = 2; k < far; ++k) factors = factors * replace(below(whole, k + 0.5), 1, z + k);
  // Below 2 the factors divide.
  const Value argument = select(below(whole, 1.5), select(below(whole, 0.5), x * x + x, x), factors);
  const Value logarithm = call("log", select(is_far, x, argument));
  const Value near = z * polynomial(z, fitted::lgamma.of(x.dtype())) + select(below(whole, 1.5), -logarithm, logarithm);

  std::array coefficients = bernoulli;
  for (std::size_t j = 0; j < bernoulli.size(); ++j) coefficients[j] /= static_cast<double>((2 * j + 2) * (2 * j + 1));
  const Value inverse = 1 / x;
  const Value series = inverse * polynomial(inverse * inverse, std::span(coefficients).first(series_for(x).terms));
  constexpr double half_log_two_pi = 0.91893853320467274;
  return select(is_far, (x - 0.5) * (logarithm - 1) + (series + (half_log_two_pi - 0.5)), near);
}

Value erfcx_of_positive(const Value& x) {
  const Value t = fitted::erfcx_scale / (x + fitted::erfcx_scale);
  return t * polynomial(t - 0.5, fitted::erfcx.of(x.dtype()));
}

/// erfinv(x) / x, given 1 - x^2. It is a smooth function of w = -log(1 - x^2), and in the tails nearly a linear one of
/// its root. The `further` pieces reach where x itself would round to 1.
Value erfinv_ratio(const Value& complement, std::span<const fitted::Piece> further) {
  const Value w = -call("log", complement);
  const Value root = call("sqrt", w);
  const std::span<const fitted::Piece> pieces = fitted::erfinv.of(w.dtype());
  Value ratio = polynomial(w - pieces[0].centre, pieces[0].coefficients);
  for (const std::span<const fitted::Piece> list : {pieces.subspan(1), further}) {
    for (const fitted::Piece& piece : list)
      ratio = select(above(root, piece.start), polynomial(root - piece.centre, piece.coefficients), ratio);
  }
  return select(below(w, infinity), ratio, w);
}

/// The normal distribution's mass beyond x >= 0, over exp(-x^2 / 2).
Value scaled_normal_tail(const Value& x) { return 0.5 * erfcx_of_positive(x * (std::numbers::sqrt2 / 2)); }

/// That mass itself. exp would magnify the rounding of the square, so it gets an exact one.
Value normal_tail(const Value& x) {
  const Value bounded = at_most(x, 40);
  const Value head = nearest_multiple(bounded, x.dtype() == f32 ? 0x1p-6 : 0x1p-20);
  const Value rest = (bounded - head) * (bounded + head);
  return scaled_normal_tail(x) * call("exp", -0.5 * rest) * call("exp", -0.5 * (head * head));
}

}  // namespace

Value erfcx(Operands x) {
  const Value size = magnitude(x[0]);
  const Value positive = erfcx_of_positive(size);
  // erfcx(-x) = 2 exp(x^2) - erfcx(x). exp would magnify the rounding of the square, so it gets an exact one.
  const Value bounded = at_most(size, 30);
  const Value head = nearest_multiple(bounded, size.dtype() == f32 ? 0x1p-8 : 0x1p-21);
  const Value rest = (bounded - head) * (bounded + head);
  const Value growth = call("exp", head * head) * polynomial(rest, std::array{2.0, 2.0, 1.0, 1.0 / 3, 1.0 / 12});
  return select(below(x[0], 0), growth - positive, positive);
}

Value erfinv(Operands x) { return x[0] * erfinv_ratio((1 - x[0]) * (1 + x[0]), {}); }

Value erfcinv(Operands x) { return (1 - x[0]) * erfinv_ratio(x[0] * (2 - x[0]), fitted::erfcinv.of(x[0].dtype())); }

Value ndtr(Operands x) {
  const Value tail = normal_tail(magnitude(x[0]));
  return select(below(x[0], 0), tail, 1 - tail);
}

Value log_ndtr(Operands x) {
  const Value size = magnitude(x[0]);
  const Value of_tail = call("log", scaled_normal_tail(size)) - 0.5 * size * size;
  return select(below(x[0], 0), of_tail, call("log1p", -normal_tail(size)));
}

/// SLEEF's underflows on its way to a small result, so far below zero the argument is moved up first.
Value gamma(Operands x) {
  if (x[0].dtype() == f32) return cast(call("bounded_gamma", cast(x[0], f64)), f32);
  constexpr int shift = 18;
  Value product = x[0];
  for (int k = 1; k < shift; ++k) product = product * (x[0] + k);
  const Value far = below(x[0], -168);
  const Value result = call("bounded_gamma", select(far, x[0] + shift, x[0]));
  return select(far, result / product, result);
}

/// SLEEF's takes ten times as long.
Value lgamma(Operands x) {
  const Value reflect = below(x[0], 0);
  const Value positive = lgamma_of_positive(select(reflect, 1 - x[0], x[0]));
  const Value offset = offset_from_whole(x[0]);
  const Value sine = magnitude(offset) * polynomial(offset * offset, fitted::sinc.of(offset.dtype()));
  return select(reflect, select(above(sine, 0), -call("log", sine) - positive, like(sine, infinity)), positive);
}

Value digamma(Operands x) {
  const auto [shift, terms] = series_for(x[0]);
  const Value reflect = below(x[0], 0);
  const Value y = select(reflect, 1 - x[0], x[0]);
  const Value inverse = 1 / (y + shift);
  std::array coefficients = bernoulli;
  for (std::size_t j = 0; j < terms; ++j) coefficients[j] /= static_cast<double>(2 * j + 2);
  const Value series = polynomial(inverse * inverse, std::span(coefficients).first(terms));
  // The sum of 1 / (y + k) as one fraction. It has ceased to count before its terms can overflow.
  const Value bounded = at_most(y, y.dtype() == f32 ? 1e9 : 1e30);
  Value numerator = like(y, 1), denominator = bounded + 1;
  for (int k = 2; k < shift; ++k) {
    numerator = numerator * (bounded + k) + denominator;
    denominator = denominator * (bounded + k);
  }
  const Value sum = inverse * (inverse * series + 0.5) + numerator / denominator;
  const Value positive = call("log", y + shift) - sum - 1 / y;

  const Value offset = offset_from_whole(x[0]);
  return select(reflect, replace(is(offset, 0), not_a_number, positive - pi / call("tan", pi * offset)), positive);
}

Value trigamma(Operands x) {
  const auto [shift, terms] = series_for(x[0]);
  const Value reflect = below(x[0], 0);
  const Value y = select(reflect, 1 - x[0], x[0]);
  const Value inverse = 1 / (y + shift);
  const Value series = polynomial(inverse * inverse, std::span(bernoulli).first(terms));
  Value sum = inverse * inverse * (inverse * series + 0.5) + inverse;
  for (int k = shift - 1; k >= 0; --k) {
    const Value reciprocal = 1 / (y + k);
    sum = reciprocal * reciprocal + sum;
  }
  const Value cosecant = pi / call("sin", pi * offset_from_whole(x[0]));
  return select(reflect, cosecant * cosecant - sum, sum);
}

/// -(-1)^n n! zeta(n + 1, x). For x < 0 the sum over k >= 0 is that over all k, which has period 1, less that over
/// k < 0. Only third and higher derivatives of lgamma come here, so it is plain rather than fast.
Value polygamma(Operands x) {
  const Value order = cast(x[0], f64);
  const Value y = cast(x[1], f64);
  const Value s = order + 1;
  const Value parity = call("power", like(s, -1), s);
  const Value reflect = below(y, 0);
  const Value direct = hurwitz_zeta(s, select(reflect, 1 - y, y));

  const Value offset = offset_from_whole(y);
  const Value all = hurwitz_zeta(s, magnitude(offset)) + parity * hurwitz_zeta(s, 1 - magnitude(offset));
  const Value reflected = select(below(offset, 0), parity * all, all) - parity * direct;

  Value zeta = replace(is(y, infinity), 0, select(reflect, reflected, direct));
  const Value at_pole = both(is(offset, 0), below(y, 1));
  zeta = replace(call("or", both(at_pole, below(parity, 0)), below(order, 1)), not_a_number, zeta);
  return cast(replace(above(order, 170), not_a_number, parity * call("gamma", s) * zeta), x[1].dtype());
}

Value sigmoid(Operands x) {
  const Value small = call("exp", -magnitude(x[0]));
  return replace(above(x[0], 0), 1, small) / (1 + small);
}

Value softplus(Operands x) { return at_least(x[0], 0) + call("log1p", call("exp", -magnitude(x[0]))); }

Value log1mexp(Operands x) {
  return select(below(x[0], -std::numbers::ln2), call("log1p", -call("exp", x[0])), call("log", -call("expm1", x[0])));
}

Value logaddexp(Operands x) {
  const Value high = call("maximum", x[0], x[1]);
  const Value low = select(less(x[0], x[1]), x[0], x[1]);
  const Value gap = replace(equal(low, high), 0, low - high);  // Equal infinities have no difference.
  const Value lost = (low - gap) - high;                       // exp would magnify it.
  const Value ratio = call("exp", gap);
  return high + call("log1p", select(below(magnitude(lost), 1), ratio * lost + ratio, ratio));
}

}  // namespace abreast::ir::expansion
