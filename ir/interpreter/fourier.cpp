// Every kind of transform is the complex one of a whole row, which is split by its length's least factor.
#include <complex>
#include <numbers>

#include "ir/interpreter/kernels.h"

namespace abreast::ir::interpreter {
namespace {

using Row = std::vector<std::complex<Real>>;

/// The powers of the root of unity that a row of this length is multiplied by.
Row roots_of_unity(std::size_t length, bool is_forward) {
  Row roots(length);
  const Real turn = (is_forward ? -2 : 2) * std::numbers::pi_v<Real>;
  for (std::size_t k = 0; k < length; ++k) roots[k] = std::polar(Real{1}, turn * Real(k) / Real(length));
  return roots;
}

/// The number of roots is a multiple of the length.
Row transformed(const Row& x, const Row& roots) {
  const std::size_t length = x.size();
  if (length == 1) return x;
  std::size_t factor = 2;
  while (length % factor != 0) ++factor;
  Row result(length);
  for (std::size_t first = 0; first < factor; ++first) {
    Row part;
    for (std::size_t j = first; j < length; j += factor) part.push_back(x[j]);
    part = transformed(part, roots);
    for (std::size_t k = 0; k < length; ++k) {
      result[k] += part[k % part.size()] * roots[first * k % length * (roots.size() / length)];
    }
  }
  return result;
}

}  // namespace

void run(const op::Fourier& op, Call& call) {
  using Kind = op::Fourier::Kind;
  const Array& x = *call.operands[0];
  Array& y = call.results[0];
  const std::int64_t length = call.size(op.length);
  if (length < 1) return;  // a check refuses the result
  const Row roots = roots_of_unity(length, op.kind == Kind::Forward || op.kind == Kind::FromReal);
  const std::int64_t given = x.shape.end()[-2], wanted = y.shape.end()[-2];
  for (std::int64_t item = 0; item < count_in(x, 0, x.shape.size() - 2); ++item) {
    Row row(length);
    for (std::int64_t j = 0; j < given; ++j) {
      const std::int64_t place = ((item * given) + j) * x.shape.back();
      const bool is_real = op.kind == Kind::FromReal || (op.kind == Kind::ToReal && 2 * j % length == 0);
      row[j] = {load<Real>(x, place), is_real ? 0 : load<Real>(x, place + 1)};
    }
    for (std::int64_t j = given; j < length; ++j) row[j] = std::conj(row[length - j]);
    row = transformed(row, roots);
    for (std::int64_t k = 0; k < wanted; ++k) {
      const std::int64_t place = ((item * wanted) + k) * y.shape.back();
      store(y, place, row[k].real());
      if (op.kind != Kind::ToReal) store(y, place + 1, row[k].imag());
    }
  }
}

}  // namespace abreast::ir::interpreter
