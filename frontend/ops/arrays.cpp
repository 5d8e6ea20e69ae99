// Grids, tolerant comparisons and differences.
#include "abreast/arrays.h"

#include <limits>

#include "abreast/elementwise.h"
#include "abreast/shapes.h"
#include "frontend/complex/parts.h"
#include "frontend/ops/operand.h"

namespace abreast {

using namespace frontend;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// What `diff` joins to x. A scalar fills one position of the axis.
Expr margin_of(const Operand& x, int axis, const Expr& given, std::string_view role) {
  Operand margin("diff", given, role);
  convert("diff", margin, common_type(std::vector{x, margin}));
  if (margin.rank() > 0) return wrap(margin.value);
  ir::Shape shape = x.shape();
  shape[axis] = 1;
  return wrap(ir::broadcast(margin.value, shape));
}

}  // namespace

Expr full_like(const Expr& x, const Expr& value, std::optional<DType> dtype) {
  if (is_complex(x) || ir::is_complex(dtype.value_or(f64))) return full(x.shape(), value, dtype.value_or(x.dtype()));
  const Operand model("full_like", x);
  Operand fill("full_like", value, "the value");
  convert("full_like", fill, dtype.value_or(model.dtype()));
  return wrap(broadcast_into("full_like", fill, model.shape(), model.label));
}

Expr linspace(const Expr& start, const Expr& stop, const Expr& num, bool endpoint, std::optional<DType> dtype) {
  constexpr std::string_view op = "linspace";
  std::vector<Operand> ends = {{op, start, "start"}, {op, stop, "stop"}};
  const DType asked = dtype.value_or(float_or_f64(common_type(ends)));
  convert(op, ends, promote_types(float_or_f64(asked), float_or_f64(common_type(ends))));
  ir::Shape shape = broadcast_together(op, ends);
  Extents extents(op);
  const ir::Size count = extents.shape({num})[0];
  shape.insert(shape.begin(), count);

  const Expr first = wrap(ends[0].value);
  const Expr last = wrap(ends[1].value);
  const Expr place = wrap(extents.checked(ir::positions(shape, 0)));
  const Expr intervals = wrap(ir::from_size(ir::max(endpoint ? count - 1 : count, 1)));
  const Expr step = (last - first) / cast(intervals, first.dtype());
  const Expr values = where(place == intervals, last, first + cast(place, first.dtype()) * step);
  return cast(ir::is_float(asked) ? values : floor(values), asked);
}

std::vector<Expr> meshgrid(const std::vector<Expr>& vectors, Indexing indexing) {
  const std::vector<Operand> sides = operands_of("meshgrid", vectors);
  const auto axis_for = [&](int k) { return indexing == Indexing::Cartesian && sides.size() > 1 && k < 2 ? 1 - k : k; };
  ir::Shape shape(sides.size());
  for (int k = 0; k < std::ssize(sides); ++k) shape[axis_for(k)] = ir::product(sides[k].shape());
  std::vector<Expr> grids;
  grids.reserve(sides.size());
  for (int k = 0; k < std::ssize(sides); ++k)
    grids.push_back(wrap(ir::broadcast(flattened(sides[k].value), shape, {axis_for(k)})));
  return grids;
}

Expr hypot(const Expr& a, const Expr& b) { return elementwise("hypot", {a, b}); }

Expr isclose(const Expr& a, const Expr& b, const Expr& rtol, const Expr& atol, bool equal_nan) {
  if (any_complex({a, b})) {
    const Expr is_close = a == b || (isfinite(b) && abs(a - b) <= atol + rtol * abs(b));
    return equal_nan ? is_close || (isnan(a) && isnan(b)) : is_close;
  }
  std::vector<Operand> operands = operands_of("isclose", {a, b, rtol, atol});
  convert("isclose", operands, float_or_f64(common_type(std::span(operands).first(2))));
  broadcast_together("isclose", operands);
  const std::vector<Expr> x = wrap(values_of(operands));
  const Expr is_close = x[0] == x[1] || (isfinite(x[1]) && abs(x[0] - x[1]) <= x[3] + x[2] * abs(x[1]));
  return equal_nan ? is_close || (isnan(x[0]) && isnan(x[1])) : is_close;
}

Expr nan_to_num(const Expr& x, const Expr& nan, const Expr& posinf, const Expr& neginf) {
  const Operand source("nan_to_num", x);
  if (!ir::is_float(source.dtype())) return x;
  const double greatest =
      source.dtype() == f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  const auto filled = [&](const Expr& value, double by_default, std::string_view role) {
    Operand fill("nan_to_num", value.has_value() ? value : by_default, role);
    convert("nan_to_num", fill, source.dtype());
    return wrap(broadcast_into("nan_to_num", fill, source.shape(), source.label));
  };
  const Expr bounded = where(x == -infinity, filled(neginf, -greatest, "neginf"), x);
  return where(isnan(x), filled(nan, 0, "nan"), where(x == infinity, filled(posinf, greatest, "posinf"), bounded));
}

Expr diff(const Expr& x, int n, int axis, const Expr& prepend, const Expr& append) {
  if (any_complex({x, prepend, append}))
    return jointly_by_parts({x, prepend, append},
                            [&](const auto& reals) { return diff(reals[0], n, axis, reals[1], reals[2]); });
  const Operand source("diff", x);
  axis = axis_of("diff", axis, source);
  if (n < 0) fail<Error>("diff", "n is {}, but cannot be negative", n);
  if (n == 0) return x;
  std::vector<Expr> parts = {x};
  if (prepend.has_value()) parts.insert(parts.begin(), margin_of(source, axis, prepend, "prepend"));
  if (append.has_value()) parts.push_back(margin_of(source, axis, append, "append"));

  ir::Value values = unwrap(parts.size() == 1 ? x : concatenate(parts, axis));
  const ir::Size whole = values.shape()[axis];
  for (int round = 1; round <= n; ++round) {
    const ir::Size length = ir::max(whole - round, 0);
    const Expr later = wrap(ir::slice(values, axis, 1, length));
    const Expr earlier = wrap(ir::slice(values, axis, 0, length));
    values = unwrap(values.dtype() == boolean ? later != earlier : later - earlier);
  }
  return wrap(values);
}

}  // namespace abreast
