// Statements of complex numbers and transforms, and of the loops that run until something holds.
// The pool holds real values, so a complex one leaves as its two parts.
#include "tests/fuzz/generator.h"

namespace abreast::fuzz {

void Generator::complex_arithmetic() {
  using Unary = Expr (*)(const Expr&);
  const int kind = dice_.below(6);
  const Shape shape = any_shape(0, 2);
  const DType type = float_type();
  const auto number = [&] {
    const Expr re = finite(shape, type);
    return complex(re, finite(shape, type));
  };
  const Expr z = number(), w = number();
  Expr y = z * conj(w) - w;
  if (kind == 0) y = z / (3 + w);
  if (kind == 1) y = dice_.among<Unary>({exp, expm1, sin, cos, tan, sinh, cosh, tanh})(z);
  // These keep clear of the cuts.
  if (kind == 2) y = dice_.among<Unary>({log, log1p, sqrt, acosh, abs, angle})(3 + z);
  if (kind == 3) y = dice_.among<Unary>({asin, acos, atan, asinh, atanh})(z / 2);
  if (kind == 4) y = power(3 + z, dice_.percent(50) ? w : Expr(dice_.between(-2, 3)));
  add(real(y), shape);
  add(imag(y), shape);
}

void Generator::transform() {
  const int kind = dice_.below(4);
  const Item x = operand(1);
  const int axis = dice_.below(x.rank());
  const bool keeps_length = kind < 2 && x.shape[axis].least > 0 && x.shape[axis].most <= 300 && dice_.percent(60);
  const Extent length = keeps_length ? x.shape[axis] : fixed(dice_.among({1, 2, 3, 5, 8, 12, 17, 32, 48, 67, 128}));
  Shape shape = x.shape;
  shape[axis] = kind == 2 ? fixed((length.most / 2) + 1) : length;
  if (!affordable(joined(shape, {fixed(8)}))) return;
  const Expr re = finite(x.shape, float_type());
  const Expr given = kind == 2 ? re : complex(re, finite(x.shape, re.dtype()));
  const auto norm = dice_.among({FftNorm::Backward, FftNorm::Ortho, FftNorm::Forward});
  const Expr y = std::array{fft, ifft, rfft, irfft}[kind](given, keeps_length ? Expr() : length.size, axis, norm);
  add(real(y), shape);
  if (kind != 3) add(imag(y), shape);
}

void Generator::iteration() {
  const int kind = dice_.below(3);
  const Shape shape = dice_.percent(50) ? Shape{} : Shape{fixed(dice_.between(1, 3))};
  if (!affordable(joined(shape, {fixed(200)}))) return;
  const Expr p = finite(shape, float_type());
  if (kind == 0) return add(root([&](const Expr& x) { return x + 0.25 * sin(x + p) - p; }, zeros_like(p)), shape);
  if (kind == 1) {
    // Every step after the first changes nothing, so rounding cannot change where it ends.
    return add(fixed_point([&](const Expr& x) { return minimum(x + 8, p * p); }, zeros_like(p)), shape);
  }
  const Expr count = positions({}, 4, /*may_be_negative=*/false);
  const auto step = [&](const Expr& i, const Expr& h) { return std::vector{i + 1, sin(h) * p + 0.5}; };
  add(while_loop([&](const Expr& i, const Expr&) { return i < count; }, step, {0, p})[1], shape);
}

}  // namespace abreast::fuzz
