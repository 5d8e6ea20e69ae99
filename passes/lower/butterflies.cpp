// Cooley and Tukey's recursion. A prime length pairs each input with its mirror image, which halves the products twice.
#include "passes/lower/butterflies.h"

#include <cmath>
#include <numbers>

#include "ir/build.h"

namespace abreast::passes {
namespace {

using ir::Value;

Value plus(const Value& a, const Value& b) {
  if (a && b) return a + b;
  return a ? a : b;
}

Value minus(const Value& a, const Value& b) {
  if (!b) return a;
  return a ? a - b : -b;
}

Value times(const Value& a, const Value& b) { return a && b ? a * b : Value(); }

Value times(const Value& a, double b) {
  if (!a || b == 0) return {};
  if (std::abs(b) != 1) return a * b;
  return b > 0 ? a : -a;
}

Complex operator+(const Complex& a, const Complex& b) { return {plus(a.re, b.re), plus(a.im, b.im)}; }
Complex operator-(const Complex& a, const Complex& b) { return {minus(a.re, b.re), minus(a.im, b.im)}; }

Complex operator*(const Complex& a, std::complex<double> b) {
  return {minus(times(a.re, b.real()), times(a.im, b.imag())), plus(times(a.re, b.imag()), times(a.im, b.real()))};
}

std::vector<Complex> of_odd_prime(const std::vector<Complex>& x, int sign) {
  const std::int64_t n = std::ssize(x);
  std::vector<Complex> sums(n), differences(n), y(n);
  y[0] = x[0];
  for (std::int64_t j = 1; 2 * j < n; ++j) {
    sums[j] = x[j] + x[n - j];
    differences[j] = x[j] - x[n - j];
    y[0] = y[0] + sums[j];
  }
  for (std::int64_t k = 1; 2 * k < n; ++k) {
    Complex even = x[0], odd;
    for (std::int64_t j = 1; 2 * j < n; ++j) {
      const std::complex<double> root = root_of_unity(j * k, n, sign);
      even = even + sums[j] * std::complex(root.real(), 0.0);
      odd = odd + differences[j] * std::complex(0.0, root.imag());
    }
    y[k] = even + odd;
    y[n - k] = even - odd;
  }
  return y;
}

}  // namespace

Complex operator*(const Complex& a, const Complex& b) {
  return {minus(times(a.re, b.re), times(a.im, b.im)), plus(times(a.re, b.im), times(a.im, b.re))};
}

std::complex<double> root_of_unity(std::int64_t k, std::int64_t n, int sign) {
  k %= n;
  if (4 * k % n == 0) {
    constexpr std::complex<double> quarters[] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    return sign > 0 ? quarters[4 * k / n] : std::conj(quarters[4 * k / n]);
  }
  const long double angle =
      sign * 2 * std::numbers::pi_v<long double> * static_cast<long double>(k) / static_cast<long double>(n);
  return {static_cast<double>(std::cos(angle)), static_cast<double>(std::sin(angle))};
}

std::vector<Complex> unrolled_transform(const std::vector<Complex>& x, int sign) {
  const std::int64_t n = std::ssize(x);
  if (n == 1) return x;
  if (n == 2) return {x[0] + x[1], x[0] - x[1]};
  std::int64_t radix = n % 4 == 0 && n > 4 ? 4 : 2;
  while (n % radix != 0) ++radix;
  if (radix == n) return of_odd_prime(x, sign);

  const std::int64_t rest = n / radix;
  std::vector<std::vector<Complex>> parts(radix);
  for (std::int64_t j = 0; j < n; ++j) parts[j % radix].push_back(x[j]);
  for (std::vector<Complex>& part : parts) part = unrolled_transform(part, sign);
  std::vector<Complex> y(n);
  for (std::int64_t k = 0; k < rest; ++k) {
    std::vector<Complex> turned(radix);
    for (std::int64_t j = 0; j < radix; ++j) turned[j] = parts[j][k] * root_of_unity(j * k, n, sign);
    const std::vector<Complex> joined = unrolled_transform(turned, sign);
    for (std::int64_t j = 0; j < radix; ++j) y[k + (j * rest)] = joined[j];
  }
  return y;
}

}  // namespace abreast::passes
