// Making, reshaping and indexing tensors. Negative axes and indices count from the end.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "abreast/expr.h"

namespace abreast {

Expr zeros(const Sizes& shape, DType dtype = f64);
Expr ones(const Sizes& shape, DType dtype = f64);
Expr full(const Sizes& shape, const Expr& value, std::optional<DType> dtype = std::nullopt);
Expr zeros_like(const Expr& x);
Expr ones_like(const Expr& x);
/// Integers give i64, or u64 for bounds of that type between which a range may pass the greatest i64.
Expr arange(const Expr& stop);
Expr arange(const Expr& start, const Expr& stop, const Expr& step = 1);
Expr eye(const Expr& rows, DType dtype = f64);
/// Ones on diagonal k, which is above the main one if positive.
Expr eye(const Expr& rows, const Expr& columns, const Expr& k = 0, DType dtype = f64);

/// The lengths of the axes, as an i64 vector.
Expr shape(const Expr& x);
/// x, known from here on to have this shape, in which `{}` leaves an axis as it is. A mismatch is an error.
Expr specify_shape(const Expr& x, const Sizes& shape);
/// One extent may be the literal -1, for whatever is left.
Expr reshape(const Expr& x, const Sizes& shape);
Expr flatten(const Expr& x);
/// By default, reverses the axes.
Expr transpose(const Expr& x, const Axes& order = {});
Expr swapaxes(const Expr& x, int a, int b);
Expr moveaxis(const Expr& x, int source, int destination);
/// Theano's: each entry is an axis of x, or 'x' for a new axis of length 1. Axes left out must have length 1.
Expr dimshuffle(const Expr& x, const std::vector<int>& pattern);
Expr expand_dims(const Expr& x, const Axes& axes);
/// By default, drops every axis known to be 1.
Expr squeeze(const Expr& x, const Axes& axes = {});
Expr broadcast_to(const Expr& x, const Sizes& shape);
Expr flip(const Expr& x, const Axes& axes = {});

Expr concatenate(const std::vector<Expr>& parts, int axis = 0);
Expr stack(const std::vector<Expr>& parts, int axis = 0);
/// Into equal parts.
std::vector<Expr> split(const Expr& x, int sections, int axis = 0);
/// Before each of these positions.
std::vector<Expr> split(const Expr& x, const std::vector<Expr>& positions, int axis = 0);
inline std::vector<Expr> split(const Expr& x, std::initializer_list<Expr> positions, int axis = 0) {
  return split(x, std::vector<Expr>(positions), axis);
}
/// With no axis, rolls the flattened tensor and restores its shape.
Expr roll(const Expr& x, const Expr& shift, std::optional<int> axis = std::nullopt);
Expr tile(const Expr& x, const Sizes& repeats);
/// `repeats` is a scalar, or a vector with a count for each position. With no axis, of the flattened tensor.
Expr repeat(const Expr& x, const Expr& repeats, std::optional<int> axis = std::nullopt);

enum class PadMode : std::uint8_t { Constant, Edge, Reflect, Symmetric, Wrap };
/// `widths` holds (before, after) for each axis, or once for all.
Expr pad(const Expr& x, const std::vector<std::pair<Expr, Expr>>& widths, PadMode mode = PadMode::Constant,
         const Expr& value = 0);

/// A vector's diagonal matrix, or a matrix's diagonal.
Expr diag(const Expr& x, std::int64_t k = 0);
/// The diagonal becomes the last axis.
Expr diagonal(const Expr& x, std::int64_t offset = 0, int axis1 = 0, int axis2 = 1);
Expr trace(const Expr& x, std::int64_t offset = 0, int axis1 = 0, int axis2 = 1);
/// Of the last two axes.
Expr tril(const Expr& x, const Expr& k = 0);
Expr triu(const Expr& x, const Expr& k = 0);

/// A window of exactly `size` positions. Unlike a Slice it never clamps: one out of range is an error.
Expr slice(const Expr& x, int axis, const Expr& start, const Expr& size);
/// With no axis, from the flattened tensor.
Expr take(const Expr& x, const Expr& indices, std::optional<int> axis = std::nullopt);
Expr take_along_axis(const Expr& x, const Expr& indices, int axis = -1);
/// For each axis, the positions of the nonzero elements, in row-major order.
std::vector<Expr> nonzero(const Expr& x);

/// Theano's: `set_subtensor(x[i], y)` is a copy of x with that part replaced. `part` comes straight from indexing,
/// `slice` or `take`. Among duplicate indices the last is kept.
Expr set_subtensor(const Expr& part, const Expr& value);
/// Likewise, adding. Duplicate indices all count.
Expr inc_subtensor(const Expr& part, const Expr& value);

}  // namespace abreast
