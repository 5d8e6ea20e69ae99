// Finding and counting values.
#include "abreast/arrays.h"
#include "abreast/elementwise.h"
#include "abreast/reductions.h"
#include "abreast/shapes.h"
#include "frontend/ops/items.h"
#include "frontend/ops/operand.h"
#include "frontend/ops/size_choice.h"
#include "passes/support/bisect.h"

namespace abreast {

using namespace frontend;

namespace {

/// Comparing a value with this many elements takes less time than searching them.
constexpr std::int64_t most_counted = 32;

Operand vector_of(std::string_view op, const Expr& x, std::string_view role) {
  Operand vector(op, x, role);
  if (vector.rank() != 1) fail<ShapeError>(op, "{} has shape {}, but must be a vector", vector.label, vector.shape());
  return vector;
}

/// In the order of `sort`, which has NaN last.
Expr precedes(const Expr& a, const Expr& b) {
  return ir::is_float(a.dtype()) || ir::is_float(b.dtype()) ? !(a >= b || isnan(a)) : a < b;
}

/// The elements at positions that are known to be in range.
Expr at(const ir::Value& vector, const Expr& positions) { return wrap(ir::gather(vector, {unwrap(positions)})); }

}  // namespace

Expr searchsorted(const Expr& sorted, const Expr& values, Side side) {
  const Operand table = vector_of("searchsorted", sorted, "the sorted vector");
  const Operand sought("searchsorted", values, "the values");
  const auto is_before = [&](const Expr& element, const Expr& value) {
    return side == Side::Left ? precedes(element, value) : !precedes(value, element);
  };
  const auto search = [&](const Expr& /*place*/, const std::vector<Expr>& value) {
    const auto test = [&](const ir::Size& k) { return unwrap(is_before(wrap(ir::pick(table.value, 0, k)), value[0])); };
    return wrap(passes::bisect(table.length(0) + 1, test, "binary search"));
  };
  const auto searched = [&] { return ir::Values{unwrap(map_items(sought.shape(), {values}, search, "searchsorted"))}; };
  const auto counted = [&] {
    return ir::Values{unwrap(sum(is_before(sorted, sought.rank() == 0 ? values : expand_dims(values, -1)), -1))};
  };
  return wrap(choose_by_size(most_counted, table.length(0), searched, counted)[0]);
}

Expr interp(const Expr& x, const Expr& xp, const Expr& fp, const Expr& left, const Expr& right) {
  constexpr std::string_view op = "interp";
  std::vector<Operand> operands = {{op, x, "x"}, vector_of(op, xp, "xp"), vector_of(op, fp, "fp")};
  convert(op, operands, float_or_f64(common_type(operands)));
  match_axes(op, operands[1], 0, operands[2], 0);
  const ir::Size last = operands[1].length(0) - 1;
  const Demand has_points = Demand::at_most(0, last, {op, "{} has no points", operands[1].label});
  const Expr point = wrap(operands[0].value);
  const ir::Value knots = has_points.on(operands[1].value);
  const ir::Value heights = has_points.on(operands[2].value);

  const Expr passed = searchsorted(wrap(knots), point, Side::Right);
  const Expr before = maximum(passed - 1, 0);
  const Expr after = minimum(passed, wrap(ir::from_size(last)));
  const Expr x0 = at(knots, before), x1 = at(knots, after), y0 = at(heights, before), y1 = at(heights, after);
  const Expr slope = (y1 - y0) / where(before == after, 1, x1 - x0);
  const Expr line = y0 + slope * (point - x0);
  // Beside an infinite height the line may be NaN from one end, and right from the other.
  const Expr mended = where(point == x0 || y0 == y1, y0, y1 + slope * (point - x1));
  Expr result = where(before == after, y0, where(isnan(line), mended, line));
  if (left.has_value()) result = where(point < x0, cast(left, result.dtype()), result);
  if (right.has_value()) result = where(point > x1, cast(right, result.dtype()), result);
  return where(isnan(point), point, result);
}

Expr unique(const Expr& x) { return unique_all(x).values; }

Unique unique_all(const Expr& x) {
  const Operand source("unique", x);
  const ir::Value elements = flattened(source.value);
  const ir::Value order = ir::argsort(elements);
  const Expr places = wrap(ir::iota(order.shape()[0]));
  const ir::Value sorted = ir::gather(elements, {order});
  const Expr is_first = places == 0 || precedes(at(sorted, maximum(places - 1, 0)), wrap(sorted));
  const Expr starts = nonzero(is_first)[0];
  const ir::Value ranks = unwrap(cumsum(is_first) - 1);
  const ir::Value inverse = ir::scatter(ir::like(ranks, 0), ranks, {order}, {ir::Combine::Set, /*unique=*/true});
  const ir::Value bounds = ir::concat({unwrap(starts), with_new_axis(unwrap(x.size()), 0)}, 0);
  const Expr ends = wrap(ir::slice(bounds, 0, 1, unwrap(starts).shape()[0]));
  return {at(sorted, starts), at(order, starts), wrap(reshaped(inverse, source.shape())), ends - starts};
}

Expr bincount(const Expr& x, const BincountOptions& options) {
  constexpr std::string_view op = "bincount";
  Operand items = vector_of(op, x, "x");
  if (items.dtype() == boolean) convert(op, items, i64);
  Expr amounts = constant(1, i64);
  if (options.weights.has_value()) {
    Operand weights = vector_of(op, options.weights, "the weights");
    match_axes(op, items, 0, weights, 0);
    amounts = cast(wrap(weights.value), float_or_f64(weights.dtype()));
  }
  const Expr bins = wrap(integers_of(op, items));
  const Expr needed = wrap(ir::reduce(ir::Monoid::Max, {unwrap(bins)}, 1)[0]) + 1;
  Extents extents(op);
  const ir::Size least = extents.extent(options.minlength, "minlength");
  const ir::Size length =
      extents.shape({options.length.has_value() ? options.length : maximum(needed, wrap(ir::from_size(least)))})[0];

  // A negative element must not count from the end, so it is moved out of range.
  const ir::Failure failure = {ir::Failure::Kind::Index,
                               "bincount: an element is negative, or beyond the number of bins"};
  const ir::Value places =
      ir::checked_index(unwrap(where(bins < 0, wrap(ir::from_size(length)), bins)), length, 1, failure);
  return wrap(ir::scatter(extents.checked(ir::zeros({amounts.dtype(), {length}})),
                          ir::broadcast(unwrap(amounts), places.shape()), {places}, {ir::Combine::Add}));
}

}  // namespace abreast
