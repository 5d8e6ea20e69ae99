// The inputs of a random program: their values, and their layout in memory.
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "tests/fuzz/generator.h"

namespace abreast::fuzz {
namespace {

using ir::Literal;

/// Quarters keep arithmetic exact and make ties. Squares of the huge and the tiny are out of range.
enum class Values : std::uint8_t { Quarters, Reals, SomeExtremes, Extremes, Huge, Tiny, Subnormal };

/// The ends of an integer type and their neighbours; infinities, NaN, negative zero and the least float.
Literal extreme(DType type, Dice& dice) {
  const Literal end = dice.percent(50) ? Literal::lowest(type) : Literal::highest(type);
  if (ir::is_float(type)) {
    const double least = type == f32 ? 0x1p-149 : 0x1p-1074;
    return dice.percent(40) ? end
                            : Literal::real(type, dice.among({std::numeric_limits<double>::quiet_NaN(), -0.0, least}));
  }
  const std::uint64_t inwards = dice.among({0, 0, 1, 3});
  const std::uint64_t near_end = end == Literal::lowest(type) ? end.bits() + inwards : end.bits() - inwards;
  return Literal::integer(type, static_cast<std::int64_t>(dice.percent(70) ? near_end : dice.word()));
}

Literal element(DType type, Values kind, Dice& dice) {
  if (type == boolean) return Literal::integer(type, dice.below(2));
  if (kind >= Values::Huge && ir::is_float(type)) {
    const int far = type == f32 ? 80 : 660, subnormal = type == f32 ? -130 : -1030;
    return Literal::real(type, std::ldexp(dice.real(), kind == Values::Huge   ? far
                                                       : kind == Values::Tiny ? -far
                                                                              : subnormal));
  }
  if (kind >= Values::SomeExtremes && dice.percent(kind == Values::SomeExtremes ? 15 : 60)) return extreme(type, dice);
  if (!ir::is_float(type)) return Literal::integer(type, dice.between(ir::is_signed(type) ? -5 : 0, 7));
  return Literal::real(type, kind == Values::Reals ? 2 * dice.real() : dice.between(-10, 10) / 4.0);
}

/// Dense, or with any order of axes, gaps, reversed axes and an offset. What lies in the gaps is NaN or -1.
Tensor lay_out(const ir::Array& values, Dice dice) {
  const int rank = static_cast<int>(values.shape.size());
  const bool dense = dice.percent(60);
  std::vector<int> order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  for (int k = 1; k < rank && !dense; ++k) std::swap(order[k], order[dice.below(k + 1)]);

  std::vector<std::int64_t> strides(rank);
  std::int64_t first = dice.percent(20) ? dice.between(1, 3) : 0;
  const std::int64_t margin = first;
  std::int64_t span = 1;
  for (const int axis : order) {
    const std::int64_t length = std::max<std::int64_t>(values.shape[axis], 1);
    const std::int64_t stride = dense ? span : dice.among({span, span, span + 1, 2 * span, -span});
    strides[axis] = stride;
    if (stride < 0) first -= stride * (length - 1);
    span = std::abs(stride) * length;
  }

  const int width = ir::byte_width(values.type);
  const auto memory =
      std::make_shared<std::vector<std::uint8_t>>((margin + span) * width, values.type == boolean ? 1 : 255);
  for (std::int64_t position = 0, count = values.count(); position < count; ++position) {
    std::int64_t offset = first;
    std::int64_t rest = position;
    for (int axis = rank - 1; axis >= 0; rest /= values.shape[axis--])
      offset += rest % values.shape[axis] * strides[axis];
    std::memcpy(memory->data() + offset * width, values.bytes.data() + position * width, width);
  }
  return Tensor::borrow(memory->data() + first * width, values.type, values.shape, strides, Device::cpu(), memory);
}

}  // namespace

Item Generator::input(const Shape& shape, DType type, bool is_extreme) {
  Dice dice(dice_.word());
  std::vector<Dim> dims;
  for (const Extent& extent : shape) {
    const bool is_fixed = extent.id == fixed(extent.most).id;
    dims.push_back(is_fixed && dice.percent(85) ? Dim(extent.most) : symbolic);
  }
  using enum Values;
  Values kind = recipe_.smooth                              ? Reals
                : dice.percent(ir::is_float(type) ? 5 : 20) ? SomeExtremes
                                                            : dice.among({Quarters, Reals});
  if (is_extreme || (focus_of(recipe_) == Focus::Extremes && dice.percent(50)))
    kind = dice.among({SomeExtremes, Extremes, Huge, Tiny, Subnormal});
  const std::uint64_t layout = dice.word();
  for (std::size_t call = 0; call < call_count; ++call) {
    std::vector<std::int64_t> lengths;
    for (const Extent& extent : shape) lengths.push_back(extent.lengths[call]);
    ir::Array values = ir::Array::zeros(type, lengths);
    for (std::int64_t i = 0, count = values.count(); i < count; ++i) values.set(i, element(type, kind, dice));
    const Tensor tensor = lay_out(values, Dice(dice.percent(80) ? layout : dice.word()));
    sample_.calls[call].push_back({std::move(values), tensor});
  }
  sample_.inputs.push_back(tensor("x" + std::to_string(sample_.inputs.size()), type, dims));
  return {sample_.inputs.back(), shape};
}

}  // namespace abreast::fuzz
