// Evenly spaced numbers, with NumPy's lengths.
#include <algorithm>
#include <cmath>

#include "abreast/elementwise.h"
#include "abreast/shapes.h"
#include "frontend/ops/operand.h"

namespace abreast {

using namespace frontend;

namespace {

ir::Size as_size(const Expr& x) { return ir::max(size_of("arange", constant(x, i64), "the length"), 0); }

/// `values`, or an error where the condition is false.
ir::Value provided(const Expr& condition, std::string_view complaint, const ir::Value& values) {
  return Demand::at_most(1, as_size(condition), {"arange", complaint}).on(values);
}

/// Its length is a polynomial in the bounds, which later ops can reason about.
Expr signed_range(const Expr& start, const Expr& stop, const Expr& step) {
  const ir::Size first = size_of("arange", start, "start");
  const ir::Size stride = size_of("arange", step, "step");
  const ir::Size length = ir::max(-ir::floor_div(first - size_of("arange", stop, "stop"), stride), 0);
  ir::Value values = ir::iota(length);
  if (stride != 1) values = values * ir::from_size(stride);
  if (first != 0) values = values + ir::from_size(first);
  return wrap(Demand::at_most(1, ir::max(stride, -stride), {"arange", "step cannot be zero"}).on(values));
}

bool may_be_negative(const Operand& x) {
  const std::optional<ir::Literal> known = ir::uniform_value(x.value);
  return ir::is_signed(x.dtype()) && (!known || known->to_integer() < 0);
}

/// u64 for a range that may well pass the greatest i64. One that counts up from a constant would fill memory first.
DType type_of_range(const Operand& start, const Operand& stop, const Operand& step) {
  const auto is_modest = [](const Operand& x) {
    const std::optional<ir::Literal> known = ir::uniform_value(x.value);
    return known && std::abs(known->to_real()) < 0x1p24;
  };
  const bool is_unsigned =
      (start.dtype() == u64 || stop.dtype() == u64) && !may_be_negative(start) && !may_be_negative(stop);
  return is_unsigned && !(is_modest(start) && is_modest(step)) ? u64 : i64;
}

/// Constants are folded into a Size at once, which fails if their difference is beyond i64.
bool fits_sizes(std::span<const Operand> operands) {
  const auto constant_part = [&](std::size_t k) {
    const std::optional<ir::Literal> known = ir::uniform_value(operands[k].value);
    return static_cast<long double>(known ? known->to_integer() : 0);
  };
  return std::ranges::count(operands, u64, &Operand::dtype) == 0 &&
         std::max(std::abs(constant_part(1) - constant_part(0)), std::abs(constant_part(2))) < 0x1p63L;
}

/// For operands that a Size cannot hold. The arithmetic wraps, and is exact once it is known which bound is greater.
Expr wide_range(const Expr& start, const Expr& stop, const Expr& step, DType dtype) {
  const Expr first = cast(start, u64);
  const Expr stride = cast(step, u64);
  const Expr rises = step > 0;
  const Expr is_empty = (rises && start >= stop) || (!rises && start <= stop) || step == 0;
  const Expr distance = where(rises, cast(stop, u64) - first, first - cast(stop, u64));
  const Expr length = where(is_empty, 0, floor_divide(distance - 1, where(rises, stride, -stride)) + 1);
  ir::Value places =
      provided(step != 0, "step cannot be zero", ir::iota(ir::max(size_of("arange", length, "the length"), 0)));
  if (dtype == i64) {
    constexpr std::uint64_t end = std::uint64_t{1} << 63;
    places = provided(is_empty || (start < end && stop <= end),
                      "a bound is beyond i64; for such a range, make both start and stop u64", places);
  }
  return cast(first + cast(wrap(places), u64) * stride, dtype);
}

Expr real_range(const Expr& start, const Expr& stop, const Expr& step) {
  const Expr distance = stop - start;
  // A step that is infinite, or long enough for the ratio to underflow, still leaves the first value.
  const Expr has_first = (distance > 0 && step > 0) || (distance < 0 && step < 0);
  const Expr is_finite = isfinite(distance / step);
  const ir::Size length = ir::max(as_size(ceil(distance / step)), as_size(has_first)) * as_size(is_finite);
  const ir::Value places =
      provided(is_finite, "step cannot be zero, and start and stop must be finite", ir::iota(length));
  return start + wrap(places) * where(isinf(step), 0.0, step);
}

}  // namespace

Expr arange(const Expr& stop) { return arange(0, stop); }

Expr arange(const Expr& start, const Expr& stop, const Expr& step) {
  const std::vector<Operand> operands = operands_of("arange", {start, stop, step});
  for (const Operand& x : operands) {
    if (x.rank() != 0) fail<ShapeError>("arange", "{} must be a scalar, but has shape {}", x.label, x.shape());
  }
  if (std::ranges::any_of(operands, ir::is_float, &Operand::dtype)) {
    const auto in_f64 = [](const Expr& x) { return is_weak(x) ? x * 1.0 : cast(x, f64); };
    return cast(real_range(in_f64(start), in_f64(stop), in_f64(step)), common_type(operands));
  }
  if (fits_sizes(operands)) return signed_range(start, stop, step);
  return wide_range(start, stop, step, type_of_range(operands[0], operands[1], operands[2]));
}

}  // namespace abreast
