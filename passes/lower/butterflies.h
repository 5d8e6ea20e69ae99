// Short Fourier transforms, unrolled into scalar ops.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace abreast::passes {

/// An empty part is a zero that costs nothing.
struct Complex {
  ir::Value re, im;
};

Complex operator*(const Complex& a, const Complex& b);

/// exp(sign 2 pi i k / n), exact where a part is 0 or 1.
std::complex<double> root_of_unity(std::int64_t k, std::int64_t n, int sign);

/// The transform with exp(sign 2 pi i j k / n).
std::vector<Complex> unrolled_transform(const std::vector<Complex>& x, int sign);

}  // namespace abreast::passes
