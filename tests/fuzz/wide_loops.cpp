// Sequential loops over tensors that no one group of lanes holds: recurrent networks, solvers and stencils.
#include <algorithm>

#include "tests/fuzz/generator.h"

namespace abreast::fuzz {

/// A layer that mixes the elements of x, which has the shape of the states, with one another and with `other`,
/// perhaps only with their neighbours.
Expr Generator::layer(const Expr& x, const Expr& other, const Shape& shape, bool is_local) {
  const DType type = x.dtype();
  const Extent& width = shape.back();
  const int last = static_cast<int>(shape.size()) - 1;
  const auto weights = [&](const Extent& rows, const Extent& columns) {
    return clip(input({rows, columns}, type).expr, -1, 1) / sqrt(cast(rows.size + 1, type));
  };
  const int kind = dice_.between(is_local ? 6 : width.most * width.most <= theme_.budget / 4 ? 0 : 4, 10);
  if (kind == 0) return tanh(dot(x, weights(width, width)));
  if (kind == 1) return tanh(transpose(dot(weights(width, width), transpose(x))) + other);
  if (kind == 2) {
    const Extent hidden = fixed(dice_.among({5, 48, 130}));
    const Expr inner = tanh(dot(x, weights(width, hidden)));
    return tanh(dot(inner, weights(hidden, width)));
  }
  if (kind == 3) {
    const Expr first = weights(width, width);
    const Expr gates = dot(x, concatenate({first, weights(width, width)}, 1));
    return sigmoid(along(gates, last, Slice(0, width.size))) * tanh(along(gates, last, Slice(width.size)) + other);
  }
  if (kind == 4) return x / sqrt(1 + sum(x * other * other * x));
  if (kind == 5) return (x - expand_dims(max(other, last), last)) / 2;
  if (kind == 6) return clip(x, -1, 1) * cos(cast(indices_.back(), type) + other);
  const int axis = dice_.below(std::ssize(shape));
  if (kind <= 8) return (roll(x, dice_.among({1, -1, 2}), axis) + roll(other, dice_.between(-1, 1), last)) / 2;
  if (shape[axis].least < 3) return x;
  const Expr around = along(x, axis, Slice(0, -2)) + along(other, axis, Slice(2));
  if (kind == 9) return set_subtensor(along(x, axis, Slice(1, -1)), around / 2);
  return concatenate({along(x, axis, Slice(0, 1)), around / 2, along(other, axis, Slice(-1))}, axis);
}

void Generator::wide_loop() {
  const DType type = float_type();
  Shape shape = {extents_[0]};
  for (const int k : {1, 2}) {
    if (dice_.percent(k == 1 ? 70 : 15) && affordable(joined({extents_[k], fixed(4)}, shape)))
      shape = joined({extents_[k]}, shape);
  }
  if (!affordable(shape) || std::ranges::any_of(shape, [](const Extent& extent) { return extent.least == 0; }))
    return arithmetic();
  const bool is_stencil = dice_.percent(25);
  const bool folds = dice_.percent(40) || is_stencil;
  const bool stops = dice_.percent(25) && !is_stencil;
  const Extent trips = fixed(dice_.among({9, 17, 22}));
  ScanOptions options{.sequences = {arange(trips.size)}, .go_backwards = dice_.percent(20)};
  if (dice_.percent(40)) options.sequences.emplace_back(clip(input(joined({trips}, shape), type).expr, -1, 1));
  const int state_count = dice_.between(1, 3);
  for (int k = 0; k < state_count; ++k) options.outputs_info.emplace_back(clip(input(shape, type).expr, -1, 1));

  const auto step = [&](const std::vector<Expr>& arguments) {
    Until<std::vector<Expr>> result;
    nested([&] {
      indices_.push_back(arguments[0]);
      std::vector<Expr> values(arguments.begin() + 1, arguments.end());
      for (int k = 0; k < state_count; ++k) {
        for (int layers = dice_.between(k == 0 ? 1 : 0, 2); layers > 0; --layers) {
          const Expr next = layer(values.back(), dice_.among(values), shape, is_stencil);
          if (keep(mix(statement_, 100 + (4 * k) + layers))) values.push_back(next);
        }
        result.outputs.push_back(dice_.percent(70) ? values.back() : dice_.among(values));
      }
      if (stops) result.condition = max(values.back()) > -4 && arguments[0] == dice_.below(trips.most);
    });
    return result;
  };
  for (const Expr& result : folds ? reduce(step, options) : scan(step, options)) {
    const bool keeps_all = !folds && !stops && dice_.percent(60);
    add(folds || keeps_all ? result : result[-1], keeps_all ? joined({trips}, shape) : shape);
  }
}

}  // namespace abreast::fuzz
