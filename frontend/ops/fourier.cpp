// Fourier transforms: the axis is brought last and to its length, and the IR's unscaled transform is scaled.
#include "abreast/fourier.h"
#include "frontend/complex/parts.h"
#include "frontend/ops/operand.h"

namespace abreast {

using namespace frontend;
using Kind = ir::op::Fourier::Kind;

namespace {

/// Cut, or padded with zeros, along its last axis but one.
ir::Value with_rows(const ir::Value& x, const ir::Size& rows) {
  const int axis = x.rank() - 2;
  const ir::Size& given = x.shape()[axis];
  if ((given - rows).is_nonnegative()) return ir::slice(x, axis, 0, rows);
  ir::Type margin = x.type();
  margin.shape[axis] = ir::max(rows - given, 0);
  return ir::slice(ir::concat({x, ir::zeros(margin)}, axis), axis, 0, rows);
}

Expr transform(std::string_view op, Kind kind, const Expr& x, const Expr& n, int axis, FftNorm norm) {
  const Operand model(op, kind == Kind::FromReal ? x : real_part(x));
  axis = axis_of(op, axis, model);
  const DType type = float_or_f64(model.dtype());
  const ir::Value numbers =
      kind == Kind::FromReal ? with_new_axis(ir::cast(model.value, type), model.rank()) : packed(x);

  const ir::Size& own = model.length(axis);
  const ir::Size asked = n.has_value() ? size_of(op, n, "n") : kind == Kind::ToReal ? 2 * (own - 1) : own;
  const ir::Size length = asked.is_nonnegative() ? asked : ir::max(asked, 0);
  const Demand is_positive = Demand::at_most(1, asked, {op, "the length is {}, but must be at least 1", asked});
  const int last = model.rank() - 1;
  const ir::Value rows =
      with_rows(ir::move_axis(numbers, axis, last), kind == Kind::ToReal ? ir::floor_div(length, 2) + 1 : length);

  ir::Value result = ir::fourier(kind, length, rows);
  const bool is_forward = kind == Kind::Forward || kind == Kind::FromReal;
  if (norm != (is_forward ? FftNorm::Backward : FftNorm::Forward)) {
    const ir::Value count = ir::cast(ir::from_size(length), f64);
    result = result * ir::cast(1 / (norm == FftNorm::Ortho ? ir::apply(ir::Core::Sqrt, {count}) : count), type);
  }
  result = ir::move_axis(is_positive.on(result), last, axis);
  return kind == Kind::ToReal ? wrap(ir::pick(result, model.rank(), 0)) : unpacked(result);
}

}  // namespace

Expr fft(const Expr& x, const Expr& n, int axis, FftNorm norm) {
  return transform("fft", Kind::Forward, x, n, axis, norm);
}
Expr ifft(const Expr& x, const Expr& n, int axis, FftNorm norm) {
  return transform("ifft", Kind::Backward, x, n, axis, norm);
}
Expr rfft(const Expr& x, const Expr& n, int axis, FftNorm norm) {
  return transform("rfft", Kind::FromReal, x, n, axis, norm);
}
Expr irfft(const Expr& x, const Expr& n, int axis, FftNorm norm) {
  return transform("irfft", Kind::ToReal, x, n, axis, norm);
}

}  // namespace abreast
