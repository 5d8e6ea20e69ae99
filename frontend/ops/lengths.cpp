#include "frontend/ops/lengths.h"

#include <limits>

#include "ir/scalar_ops/formula.h"

namespace abreast::frontend {

using namespace ir::formula;
using ir::Value;

// After Blue: the large and the small elements are also summed apart, scaled towards 1. One of those sums serves if
// the plain one is out of range, and then the elements that it leaves out do not count.
Euclidean euclidean(const Value& x, int axes) {
  const double edge = x.dtype() == f32 ? 0x1p40 : 0x1p400;
  const double scale = x.dtype() == f32 ? 0x1p90 : 0x1p600;
  const auto sum_of_squares = [&](const Value& terms) { return ir::reduce(ir::Monoid::Sum, {terms * terms}, axes)[0]; };
  const Value plain = sum_of_squares(x);
  const Value large = sum_of_squares(x * replace(above(magnitude(x), edge), 1 / scale, ir::like(x, 0)));
  const Value small = sum_of_squares(x * replace(below(magnitude(x), 1 / edge), scale, ir::like(x, 0)));

  const Value is_large = is(plain, std::numeric_limits<double>::infinity());
  const Value is_small = below(plain, 1 / (edge * edge));
  const auto factor = [&](double if_small) {
    return replace(is_large, 1 / if_small, replace(is_small, if_small, ir::like(plain, 1)));
  };
  const Value root = call("sqrt", ir::select(is_large, large, ir::select(is_small, small, plain)));
  const auto spread = [&](const Value& each) { return ir::view(each, ir::identity_axes(each.rank()), x.shape()); };
  const Value is_zero = is(root, 0);
  return {root * factor(1 / scale), x * spread(replace(is_zero, 0, factor(scale))) / spread(replace(is_zero, 1, root))};
}

Value with_slopes(const Value& result, const Value& x, const Value& slopes, int axes) {
  return ir::stop_gradient(result) + ir::reduce(ir::Monoid::Sum, {call("zero_with_slope", x, slopes)}, axes)[0];
}

}  // namespace abreast::frontend
