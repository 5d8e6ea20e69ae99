// Quantiles and the greatest few.
#include <algorithm>

#include "abreast/arrays.h"
#include "abreast/elementwise.h"
#include "abreast/reductions.h"
#include "abreast/shapes.h"
#include "frontend/ops/operand.h"

namespace abreast {

using namespace frontend;

namespace {

/// Up to this many passes for the greatest that is left take less time than a sort.
constexpr std::int64_t most_passes = 8;

/// The weighted mean of a and b. It is exact at both ends and for equal values, infinities included.
Expr between(const Expr& a, const Expr& b, const Expr& weight) {
  const Expr gap = b - a;
  const Expr from_nearer = where(weight < 0.5, a + gap * weight, b - gap * (1 - weight));
  return where(isfinite(gap), from_nearer, where(weight == 0, a, a * (1 - weight) + b * weight));
}

/// Where q falls among the positions up to `last`, as a fraction or as the position that the method chooses.
Expr position_of(const Expr& q, const Expr& last, QuantileMethod method) {
  Expr exact = q * last;
  switch (method) {
    case QuantileMethod::Lower: return floor(exact);
    case QuantileMethod::Higher: return ceil(exact);
    case QuantileMethod::Nearest: return round(exact);
    case QuantileMethod::Midpoint: return (floor(exact) + ceil(exact)) / 2;
    default: return exact;
  }
}

Expr quantile_of(std::string_view op, const Expr& x, const Expr& q, const Axes& axes, bool keepdims,
                 QuantileMethod method) {
  const Operand source(op, x);
  const std::vector<int> reduced = axes_of(op, axes, source.rank(), source.label);
  const std::vector<int> kept = other_axes(reduced, source.rank());
  const ir::Size count = ir::product(lengths_of(source.shape(), reduced));
  std::vector<int> order = kept;
  order.insert(order.end(), reduced.begin(), reduced.end());
  ir::Shape shape = lengths_of(source.shape(), kept);
  shape.push_back(count);
  const Demand has_elements = Demand::at_most(
      1, count, {op, "{} has shape {}, so there is no element to choose", source.label, source.shape()});
  const ir::Value rows = has_elements.on(reshaped(ir::permute(source.value, order), shape));
  const Expr sorted = moveaxis(sort(wrap(rows)), -1, 0);

  const Expr levels = cast(wrap(Operand(op, q, "q").value), f64);
  const Expr last = wrap(ir::from_size(count - 1));
  const Expr position =
      position_of(check(levels, levels >= 0 && levels <= 1, std::string(op) + ": q must be from 0 to 1"), last, method);
  const auto element = [&](const Expr& place) {
    return wrap(ir::gather(unwrap(sorted), {unwrap(clip(cast(place, i64), 0, last))}));
  };
  Expr result = element(position);
  if (method == QuantileMethod::Linear || method == QuantileMethod::Midpoint) {
    const DType dtype = float_or_f64(source.dtype());
    const ir::Value weight = unwrap(cast(position - floor(position), dtype));
    result = between(cast(result, dtype), cast(element(position + 1), dtype),
                     wrap(ir::view(weight, ir::identity_axes(weight.rank()), unwrap(result).shape())));
  }
  if (ir::is_float(source.dtype())) result = where(isnan(sorted[-1]), sorted[-1], result);
  if (!keepdims) return result;
  std::vector<int> restored = reduced;
  for (int& axis : restored) axis += levels.ndim();
  return expand_dims(result, restored);
}

/// Along the last axis. An element that is taken gets the least value and a position past the end, so it loses any tie.
ir::Value greatest_by_passes(ir::Value values, std::int64_t k) {
  const int last = values.rank() - 1;
  const ir::Shape shape = values.shape();
  ir::Value places = ir::positions(shape, last);
  ir::Values winners;
  for (std::int64_t pass = 0; pass < k; ++pass) {
    const ir::Value winner = ir::reduce(ir::Monoid::ArgMax, {values, places}, 1)[1];
    const ir::Value is_taken = ir::equal(places, ir::repeated(winner, last, shape.back()));
    values = ir::select(is_taken, ir::full(shape, ir::Literal::lowest(values.dtype())), values);
    places = ir::select(is_taken, ir::from_size(shape.back()), places);
    winners.push_back(with_new_axis(winner, last));
  }
  return ir::concat(winners, last);
}

/// Along the last axis. Sorting the reversed elements puts the first of equals last.
ir::Value greatest_by_sorting(const ir::Value& values, const ir::Size& k) {
  const int last = values.rank() - 1;
  const ir::Size& length = values.shape().back();
  const ir::Value order = ir::argsort(ir::slice(values, last, length - 1, length, -1));
  return ir::from_size(length - 1) - ir::slice(order, last, length - 1, k, -1);
}

}  // namespace

Expr quantile(const Expr& x, const Expr& q, const Axes& axes, bool keepdims, QuantileMethod method) {
  return quantile_of("quantile", x, q, axes, keepdims, method);
}

Expr median(const Expr& x, const Axes& axes, bool keepdims) {
  return quantile_of("median", x, 0.5, axes, keepdims, QuantileMethod::Linear);
}

std::pair<Expr, Expr> top_k(const Expr& x, const Expr& k, int axis) {
  const Operand source("top_k", x);
  axis = axis_of("top_k", axis, source);
  Extents extents("top_k");
  const ir::Size count = extents.extent(k, "k");
  const Message message("top_k", "k is {}, but {} has shape {}", count, source.label, source.shape());
  const int last = source.rank() - 1;
  const ir::Value rows =
      ir::move_axis(Demand::at_most(count, source.length(axis), message).on(extents.checked(source.value)), axis, last);
  const std::int64_t passes = count.constant().value_or(0);
  const ir::Value places =
      passes > 0 && passes <= most_passes ? greatest_by_passes(rows, passes) : greatest_by_sorting(rows, count);
  return {wrap(ir::move_axis(ir::gather_in_batch(rows, places), last, axis)), wrap(ir::move_axis(places, last, axis))};
}

}  // namespace abreast
