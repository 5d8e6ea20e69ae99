// Makes well-typed nodes. Operands must already agree, sizes included (the frontend promotes, broadcasts and checks),
// so a mismatch here is an InternalError. Views of views are composed, and a view or reshape that changes nothing is
// its operand; all other simplification belongs to the passes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace abreast::ir {

/// An empty extent becomes a new Extent symbol, named such as "X.shape[0]".
Value input(std::string name, DType dtype, const std::vector<std::optional<std::int64_t>>& extents);
Value constant(Array data);
Value constant(Literal value);
Value full(const Shape& shape, Literal value);
Value zeros(const Type& type);
/// `value` in the type and shape of `model`.
Value like(const Value& model, double value);
/// The one value of all elements, if x is such a constant.
std::optional<Literal> uniform_value(const Value& x);
/// Core::None unless the value is the result of a core scalar op.
Core core_of(const Value& value);

Value iota(const Size& length);
/// The i64 tensor whose elements are their own position along `axis`.
Value positions(const Shape& shape, int axis);

/// An i64 scalar: a constant, the symbol's own value, or a SizeValue.
Value from_size(const Size& size);
/// An integer scalar as a size, seeing through constants, SizeValues and a bounded depth of i64 +, -, *, floor
/// division, min and max.
Size as_size(const Value& scalar);

/// Scalar operands (rank 0) are broadcast to the shape of the others.
Value apply(const ScalarOp& op, Values operands);
Value apply(std::string_view name, Values operands);
Value apply(Core core, Values operands);
Value cast(const Value& x, DType dtype);
Value bitcast(const Value& x, DType dtype);
Value select(const Value& condition, const Value& if_true, const Value& if_false);
Value less(const Value& a, const Value& b);
Value less_equal(const Value& a, const Value& b);
Value equal(const Value& a, const Value& b);
Value operator-(const Value& a);
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
// The number takes the other operand's type.
Value operator+(const Value& a, double b);
Value operator-(const Value& a, double b);
Value operator*(const Value& a, double b);
Value operator/(const Value& a, double b);
Value operator+(double a, const Value& b);
Value operator-(double a, const Value& b);
Value operator*(double a, const Value& b);
Value operator/(double a, const Value& b);

std::vector<Type> types_of(const Values& values);

Value view(const Value& x, std::vector<AxisMap> axes, Shape shape);
/// x, as a held view if it is a view of floats: what is built from it then depends on it.
Value hold(const Value& x);
/// The maps of a view by `outer` of a view by `inner`.
std::vector<AxisMap> compose(std::vector<AxisMap> inner, const std::vector<AxisMap>& outer);
std::vector<AxisMap> identity_axes(int rank);
/// Axis k of the result is axis order[k] of x.
Value permute(const Value& x, const std::vector<int>& order);
/// The order that `permute` would make the value from, if it is such a view, or perhaps one that also reverses axes.
std::optional<std::vector<int>> permutation_of(const Value& value, bool may_reverse = false);
/// For each entry of a scatter's indices, taken flat, the last entry that has the same place. It compares all pairs.
Value last_with_same_place(const Values& indices);
/// For a stack of patches, and a vector of their offsets for each of an Update's axes, the indices of one Scatter.
Values stacked_places(const std::vector<AxisMap>& axes, std::span<const Value> offsets, const Shape& stack);
Value move_axis(const Value& x, int from, int to);
/// Swaps the last two axes.
Value transposed(const Value& x);
/// Axis k of x becomes axis placement[k] of `shape`; the other axes repeat it.
Value broadcast(const Value& x, const Shape& shape, const std::vector<int>& placement);
/// The axes of x become the last axes of `shape`.
Value broadcast(const Value& x, const Shape& shape);
/// x repeated along a new axis.
Value repeated(const Value& x, int axis, const Size& extent);
Value slice(const Value& x, int axis, const Size& start, const Size& length, std::int64_t step = 1);
/// x at one position of `axis`, which is dropped.
Value pick(const Value& x, int axis, const Size& position);
Value reshape(const Value& x, Shape shape);
Value concat(const Values& parts, int axis);
Value update(const Value& x, const Value& patch, std::vector<AxisMap> axes, Combine combine);
Value checked_index(const Value& index, const Size& bound, const Size& window, Failure failure);
Value gather(const Value& x, const Values& indices);
/// For each batch item, x[..., indices[..., j], rest...]: picks along the axis of x that is last in `indices`.
Value gather_in_batch(const Value& x, const Value& indices);
Value scatter(const Value& x, const Value& patch, const Values& indices, op::Scatter how);
/// x itself if the relation provably holds.
Value require(const Value& x, op::Require requirement);
Value stop_gradient(const Value& x);

Values reduce(Monoid monoid, const Values& tuple, int axes);
/// Reduces any axes of x, by moving them last.
Value reduce_axes(Monoid monoid, const Value& x, const std::vector<int>& axes);
Values prefix(Monoid monoid, const Values& tuple);
/// The tuple that changes nothing, for a tuple of these types.
std::vector<Literal> identity_of(Monoid monoid, std::span<const DType> types);
/// The k of an affine map with k * k + k entries, or with k * k remainders too.
std::size_t order_of_affine_map(std::size_t entries);
Value argsort(const Value& x);
Value fourier(op::Fourier::Kind kind, const Size& length, const Value& x);
Value matmul(const Value& a, const Value& b);
Values linalg(op::Linalg what, const Values& operands);

/// A loop with a new binder, its index and a Param of each type; the caller fills in the rest and calls `loop`.
op::Loop begin_loop(const Size& trips, const std::vector<Type>& states, const std::vector<std::string>& names = {});
Values loop(op::Loop body, Values initial, std::string name = {});
/// A parallel loop.
Values map(const Size& trips, const std::function<Values(const Size& index)>& step, std::string name = {},
           op::Loop::Role role = op::Loop::Role::Plain);
Values cond(const Value& condition, Values if_true, Values if_false);

}  // namespace abreast::ir
