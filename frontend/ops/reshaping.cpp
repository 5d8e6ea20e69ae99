// Ops that rearrange axes and move no data.
#include <algorithm>

#include "abreast/shapes.h"
#include "frontend/complex/parts.h"
#include "frontend/ops/operand.h"

namespace abreast {

using namespace frontend;

namespace {

/// The size of `whole` over that of `part`. Lengths that both have cancel, which keeps the quotient simple.
ir::Size remaining_length(ir::Shape whole, const ir::Shape& part) {
  ir::Size divisor = 1;
  for (const ir::Size& length : part) {
    const auto same = std::ranges::find(whole, length);
    if (same == whole.end()) {
      divisor = divisor * length;
    } else {
      whole.erase(same);
    }
  }
  return ir::floor_div(ir::product(whole), divisor);
}

/// The axes `kept` of x, in that order. The others must have length 1.
ir::Value keep_axes(std::string_view op, const Operand& x, const std::vector<int>& kept) {
  ir::Value checked = x.value;
  for (const int axis : other_axes(kept, x.rank())) {
    const Message message(op, "{} has shape {}, so axis {} cannot be dropped", x.label, x.shape(), axis);
    checked = Demand::equal(x.length(axis), 1, message).on(checked);
  }
  std::vector<ir::AxisMap> axes(x.rank());
  for (int k = 0; k < std::ssize(kept); ++k) axes[kept[k]].axis = k;
  return ir::view(checked, std::move(axes), lengths_of(x.shape(), kept));
}

}  // namespace

Expr shape(const Expr& x) { return Operand("shape", real_part(x)).rank() == 0 ? zeros(0, i64) : stack(x.shape()); }

Expr specify_shape(const Expr& x, const Sizes& shape) {
  if (is_complex(x)) return by_parts(specify_shape, x, shape);
  const Operand source("specify_shape", x);
  if (std::ssize(shape) != source.rank()) {
    fail<ShapeError>("specify_shape", "{} has shape {}, but {} lengths are given", source.label, source.shape(),
                     shape.size());
  }
  Extents extents("specify_shape");
  ir::Shape wanted = source.shape();
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (shape[axis].has_value()) wanted[axis] = extents.extent(shape[axis], "a length");
  }
  const Message message("specify_shape", "{} has shape {}, not {}", source.label, source.shape(), wanted);
  ir::Value result = extents.checked(source.value);
  for (int axis = 0; axis < source.rank(); ++axis) result = with_length(result, axis, wanted[axis], message);
  return wrap(result);
}

Expr reshape(const Expr& x, const Sizes& shape) {
  if (is_complex(x)) return by_parts(reshape, x, shape);
  const Operand source("reshape", x);
  ir::Shape written;
  for (const Expr& length : shape) written.push_back(size_of("reshape", length, "a length"));
  if (std::ranges::count(written, ir::Size(-1)) > 1) fail<ShapeError>("reshape", "{} has more than one -1", written);
  const auto unknown = std::ranges::find(written, ir::Size(-1)) - written.begin();

  Sizes known = shape;
  if (unknown < std::ssize(shape)) known[unknown] = 1;
  Extents extents("reshape");
  ir::Shape target = extents.shape(known);
  if (unknown < std::ssize(shape)) target[unknown] = remaining_length(source.shape(), target);

  const Message message("reshape", "{} has shape {}, which cannot become {}", source.label, source.shape(), written);
  const ir::Size count = ir::product(target);
  const ir::Value checked = extents.checked(source.value);
  if (ir::product(source.shape()) == count) return wrap(reshaped(checked, target));
  return wrap(reshaped(with_length(flattened(checked), 0, count, message), target));
}

Expr flatten(const Expr& x) {
  if (is_complex(x)) return by_parts(flatten, x);
  return wrap(flattened(Operand("flatten", x).value));
}

Expr transpose(const Expr& x, const Axes& order) {
  if (is_complex(x)) return by_parts(transpose, x, order);
  const Operand source("transpose", x);
  std::vector<int> axes = axes_of("transpose", order, source.rank(), source.label);
  if (!order.list()) std::ranges::reverse(axes);
  if (std::ssize(axes) != source.rank()) {
    fail<ShapeError>("transpose", "{} has shape {}, but the order lists {} axes", source.label, source.shape(),
                     axes.size());
  }
  return wrap(ir::permute(source.value, axes));
}

Expr swapaxes(const Expr& x, int a, int b) {
  if (is_complex(x)) return by_parts(swapaxes, x, a, b);
  const Operand source("swapaxes", x);
  std::vector<int> order = other_axes({}, source.rank());
  std::swap(order[axis_of("swapaxes", a, source)], order[axis_of("swapaxes", b, source)]);
  return wrap(ir::permute(source.value, order));
}

Expr moveaxis(const Expr& x, int source, int destination) {
  if (is_complex(x)) return by_parts(moveaxis, x, source, destination);
  const Operand moved("moveaxis", x);
  return wrap(ir::move_axis(moved.value, axis_of("moveaxis", source, moved), axis_of("moveaxis", destination, moved)));
}

Expr dimshuffle(const Expr& x, const std::vector<int>& pattern) {
  if (is_complex(x)) return by_parts(dimshuffle, x, pattern);
  const Operand source("dimshuffle", x);
  std::vector<int> kept;
  std::vector<int> added;
  for (int k = 0; k < std::ssize(pattern); ++k) {
    if (pattern[k] == 'x') {
      added.push_back(k);
    } else {
      kept.push_back(pattern[k]);
    }
  }
  return expand_dims(wrap(keep_axes("dimshuffle", source, axes_of("dimshuffle", kept, source.rank(), source.label))),
                     added);
}

Expr expand_dims(const Expr& x, const Axes& axes) {
  if (is_complex(x)) return by_parts(expand_dims, x, axes);
  const Operand source("expand_dims", x);
  if (!axes.list()) fail<Error>("expand_dims", "no axis is given");
  const int rank = source.rank() + static_cast<int>(axes.list()->size());
  const std::vector<int> placement = other_axes(axes_of("expand_dims", axes, rank, "the result"), rank);
  ir::Shape shape(rank, 1);
  for (int axis = 0; axis < source.rank(); ++axis) shape[placement[axis]] = source.length(axis);
  return wrap(ir::broadcast(source.value, shape, placement));
}

Expr squeeze(const Expr& x, const Axes& axes) {
  if (is_complex(x)) return by_parts(squeeze, x, axes);
  const Operand source("squeeze", x);
  std::vector<int> dropped = axes_of("squeeze", axes, source.rank(), source.label);
  if (!axes.list()) std::erase_if(dropped, [&](int axis) { return source.length(axis) != 1; });
  return wrap(keep_axes("squeeze", source, other_axes(dropped, source.rank())));
}

Expr broadcast_to(const Expr& x, const Sizes& shape) {
  if (is_complex(x)) return by_parts(broadcast_to, x, shape);
  Operand source("broadcast_to", x);
  Extents extents("broadcast_to");
  const ir::Shape target = extents.shape(shape);
  source.value = extents.checked(source.value);
  return wrap(broadcast_into("broadcast_to", source, target, "the shape asked for"));
}

Expr flip(const Expr& x, const Axes& axes) {
  if (is_complex(x)) return by_parts(flip, x, axes);
  const Operand source("flip", x);
  ir::Value result = source.value;
  for (const int axis : axes_of("flip", axes, source.rank(), source.label)) {
    result = ir::slice(result, axis, source.length(axis) - 1, source.length(axis), -1);
  }
  return wrap(result);
}

}  // namespace abreast
