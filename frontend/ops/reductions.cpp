#include "abreast/reductions.h"

#include <algorithm>

#include "abreast/arrays.h"
#include "abreast/complex.h"
#include "abreast/elementwise.h"
#include "frontend/complex/arithmetic.h"
#include "frontend/complex/parts.h"
#include "frontend/ops/lengths.h"
#include "frontend/ops/operand.h"

namespace abreast {

using namespace frontend;
using ir::Monoid;

namespace {

DType accumulator_type(DType type) {
  if (ir::is_float(type)) return type;
  return ir::is_unsigned(type) ? u64 : i64;
}

/// An operand and the axes along which an op reduces it.
class Reduction {
 public:
  Reduction(std::string_view op, const Expr& x, const Axes& axes, bool keepdims)
      : op_(op), x_(op, x), axes_(axes_of(op, axes, x_.rank(), x_.label)), keepdims_(keepdims) {
    std::ranges::sort(axes_);
  }

  DType dtype() const { return x_.dtype(); }
  ir::Size count() const { return ir::product(lengths_of(x_.shape(), axes_)); }

  Reduction& in(DType type) {
    x_.value = ir::cast(x_.value, type);
    return *this;
  }

  Reduction& in_floats() { return in(float_or_f64(dtype())); }

  Reduction& nonempty() {
    for (const int axis : axes_) {
      const Message message(op_, "{} has shape {}, so axis {} has no element to choose", x_.label, x_.shape(), axis);
      x_.value = Demand::at_most(1, x_.length(axis), message).on(x_.value);
    }
    return *this;
  }

  Expr by(Monoid monoid) const { return result(axes_.empty() ? x_.value : ir::reduce_axes(monoid, x_.value, axes_)); }

  Expr position_by(Monoid monoid) const {
    ir::Shape shape = lengths_of(x_.shape(), other_axes(axes_, x_.rank()));
    shape.push_back(count());
    const ir::Value rows = reshaped(reduced_axes_last(), shape);
    return result(ir::reduce(monoid, {rows, ir::positions(shape, rows.rank() - 1)}, 1)[1]);
  }

  Expr variance(int ddof) const { return result(spread(ddof).variance); }

  /// Its slopes are those of the length of the deviations: zero for constant data, and in range if the data is.
  Expr standard_deviation(int ddof) const {
    const auto [x, mean, variance] = spread(ddof);
    const int axes = x.rank() - mean.rank();
    const ir::Value deviations = x - ir::view(mean, ir::identity_axes(mean.rank()), x.shape());
    const ir::Value slopes = euclidean(deviations, axes).direction / ir::apply(ir::Core::Sqrt, {freedom(ddof)});
    return result(with_slopes(ir::apply(ir::Core::Sqrt, {variance}), x, slopes, axes));
  }

 private:
  struct Spread {
    ir::Value samples, mean, variance;
  };

  ir::Value freedom(int ddof) const { return ir::cast(ir::from_size(ir::max(count() - ddof, 0)), dtype()); }

  Spread spread(int ddof) const {
    const ir::Value x = axes_.empty() ? with_new_axis(x_.value, x_.rank()) : reduced_axes_last();
    const int axes = std::max(static_cast<int>(axes_.size()), 1);
    const ir::Values moments = ir::reduce(Monoid::Moments, {ir::like(x, 1), x, ir::like(x, 0)}, axes);
    // An infinite sample must give NaN, whichever order of combination met it.
    const ir::Value mean = ir::stop_gradient(moments[1]);
    return {x, moments[1], (moments[2] + (mean - mean)) / freedom(ddof)};  // NOLINT(misc-redundant-expression)
  }

  ir::Value reduced_axes_last() const {
    std::vector<int> order = other_axes(axes_, x_.rank());
    order.insert(order.end(), axes_.begin(), axes_.end());
    return ir::permute(x_.value, order);
  }

  Expr result(const ir::Value& reduced) const {
    if (!keepdims_) return wrap(reduced);
    ir::Shape shape = x_.shape();
    for (const int axis : axes_) shape[axis] = 1;
    return wrap(ir::broadcast(reduced, shape, other_axes(axes_, x_.rank())));
  }

  std::string_view op_;
  Operand x_;
  std::vector<int> axes_;
  bool keepdims_;
};

Expr accumulate(Reduction reduction, Monoid monoid) {
  return reduction.in(accumulator_type(reduction.dtype())).by(monoid);
}

Expr count_as(const ir::Size& count, DType dtype) { return wrap(ir::cast(ir::from_size(count), dtype)); }

Expr as_float(std::string_view op, const Expr& x) {
  const DType dtype = Operand(op, x).dtype();
  return ir::is_float(dtype) ? x : cast(x, float_type(dtype));
}

/// What to take from x so that exp cannot overflow. Results do not depend on it, so neither do gradients.
Expr peak(std::string_view op, const Expr& x, const Axes& axes) {
  return wrap(ir::stop_gradient(unwrap(Reduction(op, x, axes, true).by(Monoid::Max))));
}

Expr running(std::string_view op, Monoid monoid, const Expr& operand, std::optional<int> along) {
  Operand x(op, operand);
  if (!along) x.value = flattened(x.value);
  const int axis = axis_of(op, along.value_or(0), x);
  if (monoid == Monoid::Sum || monoid == Monoid::Product) x.value = ir::cast(x.value, accumulator_type(x.dtype()));
  const ir::Value rows = ir::move_axis(x.value, axis, x.rank() - 1);
  return wrap(ir::move_axis(ir::prefix(monoid, {rows})[0], x.rank() - 1, axis));
}

}  // namespace

Expr sum(const Expr& x, const Axes& axes, bool keepdims) {
  if (is_complex(x)) return by_parts(sum, x, axes, keepdims);
  return accumulate({"sum", x, axes, keepdims}, Monoid::Sum);
}

Expr prod(const Expr& x, const Axes& axes, bool keepdims) {
  if (is_complex(x)) return on_complex::prod(x, axes, keepdims);
  return accumulate({"prod", x, axes, keepdims}, Monoid::Product);
}

Expr min(const Expr& x, const Axes& axes, bool keepdims) {
  return Reduction("min", x, axes, keepdims).nonempty().by(Monoid::Min);
}

Expr max(const Expr& x, const Axes& axes, bool keepdims) {
  return Reduction("max", x, axes, keepdims).nonempty().by(Monoid::Max);
}

Expr argmin(const Expr& x, const Axes& axes, bool keepdims) {
  return Reduction("argmin", x, axes, keepdims).nonempty().position_by(Monoid::ArgMin);
}

Expr argmax(const Expr& x, const Axes& axes, bool keepdims) {
  return Reduction("argmax", x, axes, keepdims).nonempty().position_by(Monoid::ArgMax);
}

Expr all(const Expr& x, const Axes& axes, bool keepdims) {
  if (is_complex(x)) return all(x != 0, axes, keepdims);
  return Reduction("all", x, axes, keepdims).in(boolean).by(Monoid::Min);
}

Expr any(const Expr& x, const Axes& axes, bool keepdims) {
  if (is_complex(x)) return any(x != 0, axes, keepdims);
  return Reduction("any", x, axes, keepdims).in(boolean).by(Monoid::Max);
}

Expr mean(const Expr& x, const Axes& axes, bool keepdims) {
  if (is_complex(x)) return by_parts(mean, x, axes, keepdims);
  Reduction reduction("mean", x, axes, keepdims);
  const DType dtype = float_or_f64(reduction.dtype());
  return reduction.in(dtype).by(Monoid::Sum) / count_as(reduction.count(), dtype);
}

Expr var(const Expr& x, const Axes& axes, bool keepdims, int ddof) {
  if (is_complex(x)) return var(real(x), axes, keepdims, ddof) + var(imag(x), axes, keepdims, ddof);
  return Reduction("var", x, axes, keepdims).in_floats().variance(ddof);
}

Expr std(const Expr& x, const Axes& axes, bool keepdims, int ddof) {
  if (is_complex(x)) return hypot(std(real(x), axes, keepdims, ddof), std(imag(x), axes, keepdims, ddof));
  return Reduction("std", x, axes, keepdims).in_floats().standard_deviation(ddof);
}

Expr logsumexp(const Expr& x, const Axes& axes, bool keepdims) {
  const Expr values = as_float("logsumexp", x);
  const Expr top = peak("logsumexp", values, axes);
  const Expr shift = where(isinf(top), 0, top);
  const Expr total = log(sum(exp(values - shift), axes, keepdims));
  return total + wrap(reshaped(unwrap(shift), unwrap(total).shape()));
}

Expr softmax(const Expr& x, const Axes& axes) {
  const Expr values = as_float("softmax", x);
  const Expr weights = exp(values - peak("softmax", values, axes));
  return weights / sum(weights, axes, true);
}

Expr log_softmax(const Expr& x, const Axes& axes) {
  const Expr values = as_float("log_softmax", x);
  const Expr shifted = values - peak("log_softmax", values, axes);
  return shifted - log(sum(exp(shifted), axes, true));
}

Expr cumsum(const Expr& x, std::optional<int> axis) {
  if (is_complex(x)) return by_parts(cumsum, x, axis);
  return running("cumsum", Monoid::Sum, x, axis);
}
Expr cumprod(const Expr& x, std::optional<int> axis) {
  if (is_complex(x)) return on_complex::cumprod(x, axis);
  return running("cumprod", Monoid::Product, x, axis);
}
Expr cummax(const Expr& x, std::optional<int> axis) { return running("cummax", Monoid::Max, x, axis); }
Expr cummin(const Expr& x, std::optional<int> axis) { return running("cummin", Monoid::Min, x, axis); }

Expr sort(const Expr& x, int axis) {
  const Operand keys("sort", x);
  axis = axis_of("sort", axis, keys);
  const ir::Value rows = ir::move_axis(keys.value, axis, keys.rank() - 1);
  return wrap(ir::move_axis(ir::gather_in_batch(rows, ir::argsort(rows)), keys.rank() - 1, axis));
}

Expr argsort(const Expr& x, int axis) {
  const Operand keys("argsort", x);
  axis = axis_of("argsort", axis, keys);
  return wrap(ir::move_axis(ir::argsort(ir::move_axis(keys.value, axis, keys.rank() - 1)), keys.rank() - 1, axis));
}

}  // namespace abreast
