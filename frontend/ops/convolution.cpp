// Every form is one operand padded, and a map of the other's products with each window of that.
#include "abreast/convolution.h"

#include "abreast/complex.h"
#include "abreast/derivatives.h"
#include "abreast/elementwise.h"
#include "abreast/shapes.h"
#include "frontend/complex/arithmetic.h"
#include "frontend/ops/operand.h"
#include "frontend/ops/size_choice.h"

namespace abreast {

using namespace frontend;
using ir::Size;
using ir::Value;

namespace {

using Exprs = std::vector<Expr>;
/// Before and after, for each axis.
using Margins = std::vector<std::pair<Expr, Expr>>;

Expr number(const Size& size) { return wrap(ir::from_size(size)); }

/// The windows' positions on the axes before `axis` are fixed already.
Value window_products(const Value& x, const Value& weights, const ir::Shape& shape, int axis) {
  if (axis == x.rank()) {
    return ir::reduce(x.dtype() == boolean ? ir::Monoid::Max : ir::Monoid::Sum, {unwrap(wrap(x) * wrap(weights))},
                      axis)[0];
  }
  const auto step = [&](const Size& shift) {
    return ir::Values{window_products(ir::slice(x, axis, shift, weights.shape()[axis]), weights, shape, axis + 1)};
  };
  return ir::map(shape[axis], step, "convolution")[0];
}

/// The weights' product with each window of x, which is just large enough for a result of this shape. Its derivatives
/// are such products too. Those of the map would add up a patch for every window.
Expr slide(const Expr& x, const Expr& weights, const ir::Shape& shape) {
  const auto value = [&](const Exprs& both) {
    return Exprs{wrap(window_products(unwrap(both[0]), unwrap(both[1]), shape, 0))};
  };
  const auto tangent = [&](const Exprs& both, const Exprs& /*results*/, const Exprs& changes) {
    return Exprs{slide(changes[0], both[1], shape) + slide(both[0], changes[1], shape)};
  };
  const auto cotangents = [&](const Exprs& both, const Exprs& /*results*/, const Exprs& given) {
    Margins margins;
    for (const Expr& length : both[1].shape()) margins.emplace_back(length - 1, length - 1);
    return Exprs{slide(pad(given[0], margins), flip(both[1]), unwrap(both[0]).shape()),
                 slide(both[0], given[0], unwrap(both[1]).shape())};
  };
  return custom_derivative(value, {x, weights}, {.jvp = tangent, .vjp = cotangents, .name = "convolution"})[0];
}

/// The two operands, of one type and neither empty.
class Inputs {
 public:
  Inputs(std::string_view op, const Expr& first, const Expr& second, int rank) {
    std::vector<Operand> both = operands_of(op, {first, second});
    convert(op, both, common_type(both));
    for (const Operand& x : both) {
      const Message message(op, "{} has shape {}, but must be a {} that is not empty", x.label, x.shape(),
                            rank == 1 ? "vector" : "matrix");
      if (x.rank() != rank) throw ShapeError(message.text());
      for (const Size& length : x.shape()) demands_.push_back(Demand::at_most(1, length, message));
    }
    a = checked(both[0].value);
    v = checked(both[1].value);
  }

  /// The result needs this too, since an empty sum reads neither operand.
  Value checked(Value x) const {
    for (const Demand& demand : demands_) x = demand.on(x);
    return x;
  }

  Value a, v;

 private:
  std::vector<Demand> demands_;
};

struct Convolution {
  std::string_view op;
  Overlap mode;
  PadMode padding = PadMode::Constant;
  Expr fill = {};
  /// Of an even number of weights, whether `Same` takes the later of the two in the middle for the centre.
  bool centres_late = false;

  Message misfit(const Value& a, const Value& v) const {
    return {op, "of shapes {} and {}, neither lies within the other", a.shape(), v.shape()};
  }

  /// The overhang is the number of weights less 1.
  Size result_length(const Size& length, const Size& overhang) const {
    if (mode == Overlap::Same) return length;
    return ir::max(mode == Overlap::Full ? length + overhang : length - overhang, 0);
  }

  ir::Values of(Value x, const Value& weights) const {
    Margins margins;
    ir::Shape shape;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const Size length = x.shape()[axis];
      const Size overhang = weights.shape()[axis] - 1;
      const Size after = mode == Overlap::Same ? ir::floor_div(overhang + (centres_late ? 1 : 0), 2) : overhang;
      margins.emplace_back(number(mode == Overlap::Same ? overhang - after : overhang), number(after));
      shape.push_back(result_length(length, overhang));
      if (mode != Overlap::Valid) continue;
      x = Demand::at_most(overhang + 1, length, misfit(x, weights)).on(x);
    }
    const Expr value = fill.has_value() ? cast(fill, x.dtype()) : zeros({}, x.dtype());
    return {unwrap(
        slide(mode == Overlap::Valid ? wrap(x) : pad(wrap(x), margins, padding, value), flip(wrap(weights)), shape))};
  }

  /// The larger is the one that the other slides along. If that is v, it goes as `swapped` says.
  Value of_either_order(const Value& a, const Value& v, const Convolution& swapped) const {
    const auto resized = [&](ir::Values result) {
      for (int axis = 0; axis < a.rank(); ++axis) {
        const Size longer = ir::max(a.shape()[axis], v.shape()[axis]);
        const Size overhang = ir::min(a.shape()[axis], v.shape()[axis]) - 1;
        result[0] = with_length(result[0], axis, result_length(longer, overhang), misfit(a, v));
      }
      return result;
    };
    return choose_by_size(
        ir::product(a.shape()), ir::product(v.shape()), [&] { return resized(swapped.of(v, a)); },
        [&] { return resized(of(a, v)); })[0];
  }
};

Expr of_vectors(std::string_view op, const Expr& a, const Expr& v, Overlap mode, bool correlates) {
  if (any_complex({a, v}))
    return on_complex::multilinear({a, correlates ? conj(v) : v},
                                   [&](const Exprs& x) { return of_vectors(op, x[0], x[1], mode, correlates); });
  const Inputs given(op, a, v, 1);
  const Value weights = correlates ? unwrap(flip(wrap(given.v))) : given.v;
  const Convolution swapped = {.op = op, .mode = mode, .centres_late = correlates};
  return wrap(given.checked(Convolution{.op = op, .mode = mode}.of_either_order(given.a, weights, swapped)));
}

Expr of_matrices(std::string_view op, const Expr& a, const Expr& v, Overlap mode, Boundary boundary,
                 const Expr& fillvalue, bool correlates) {
  if (any_complex({a, v})) {
    // The fill belongs to the real part of a.
    const auto by_weights = [&](const Expr& part, const Expr& fill) {
      return by_parts(correlates ? conj(as_complex(v)) : v, [&](const Expr& weights) {
        return of_matrices(op, part, weights, mode, boundary, fill, correlates);
      });
    };
    const Expr of_real = by_weights(real(a), fillvalue);
    return is_complex(a) ? of_real + complex(0, 1) * by_weights(imag(a), 0) : of_real;
  }
  constexpr PadMode paddings[] = {PadMode::Constant, PadMode::Wrap, PadMode::Symmetric};
  const Inputs given(op, a, v, 2);
  const Value weights = correlates ? unwrap(flip(wrap(given.v))) : given.v;
  const Convolution how = {op, mode, paddings[static_cast<int>(boundary)], fillvalue, correlates};
  return wrap(
      given.checked(mode == Overlap::Valid ? how.of_either_order(given.a, weights, how) : how.of(given.a, weights)[0]));
}

}  // namespace

Expr convolve(const Expr& a, const Expr& v, Overlap mode) { return of_vectors("convolve", a, v, mode, false); }
Expr correlate(const Expr& a, const Expr& v, Overlap mode) { return of_vectors("correlate", a, v, mode, true); }

Expr convolve2d(const Expr& a, const Expr& v, Overlap mode, Boundary boundary, const Expr& fillvalue) {
  return of_matrices("convolve2d", a, v, mode, boundary, fillvalue, false);
}

Expr correlate2d(const Expr& a, const Expr& v, Overlap mode, Boundary boundary, const Expr& fillvalue) {
  return of_matrices("correlate2d", a, v, mode, boundary, fillvalue, true);
}

}  // namespace abreast
