// Tensors made from sizes alone, and the diagonals and triangles of matrices.
#include <cstdlib>

#include "abreast/elementwise.h"
#include "abreast/reductions.h"
#include "abreast/shapes.h"
#include "frontend/complex/parts.h"
#include "frontend/ops/operand.h"

namespace abreast {

using namespace frontend;

namespace {

Expr filled(std::string_view op, const Sizes& sizes, const Expr& value, std::optional<DType> dtype) {
  if (dtype ? ir::is_complex(*dtype) : is_complex(value)) {
    const DType part = ir::part_type(dtype.value_or(value.dtype()));
    return by_parts(value, [&](const Expr& x) { return filled(op, sizes, x, part); });
  }
  Operand fill(op, value, "the value");
  if (dtype) convert(op, fill, *dtype);
  Extents extents(op);
  const ir::Shape shape = extents.shape(sizes);
  fill.value = extents.checked(fill.value);
  return wrap(broadcast_into(op, fill, shape, "the shape asked for"));
}

/// The column less the row of each element in the last two axes: 0 on the main diagonal.
Expr diagonal_numbers(const ir::Shape& shape) {
  const ir::Shape matrix(shape.end() - 2, shape.end());
  return wrap(ir::positions(matrix, 1) - ir::positions(matrix, 0));
}

Expr diagonal_number(std::string_view op, const Expr& k) { return wrap(ir::from_size(size_of(op, k, "k"))); }

Expr diagonal_of(std::string_view op, const Expr& operand, std::int64_t offset, int axis1, int axis2) {
  const Operand x(op, operand);
  expect_rank_at_least(op, x, 2);
  const std::vector<int> pair = axes_of(op, {axis1, axis2}, x.rank(), x.label);
  const std::vector<int> rest = other_axes(pair, x.rank());
  const ir::Size row = ir::max(-ir::Size(offset), 0);
  const ir::Size column = ir::max(offset, 0);
  ir::Shape shape = lengths_of(x.shape(), rest);
  shape.push_back(ir::max(ir::min(x.length(pair[0]) - row, x.length(pair[1]) - column), 0));
  std::vector<ir::AxisMap> axes(x.rank());
  for (int k = 0; k < std::ssize(rest); ++k) axes[rest[k]].axis = k;
  axes[pair[0]] = {.offset = row, .axis = x.rank() - 2};
  axes[pair[1]] = {.offset = column, .axis = x.rank() - 2};
  return wrap(ir::view(x.value, std::move(axes), std::move(shape)));
}

Expr triangle(std::string_view op, const Expr& x, const Expr& k, bool lower) {
  const Operand matrices(op, x);
  expect_rank_at_least(op, matrices, 2);
  const Expr numbers = diagonal_numbers(matrices.shape());
  return where(lower ? numbers <= diagonal_number(op, k) : numbers >= diagonal_number(op, k), x, zeros_like(x));
}

}  // namespace

Expr zeros(const Sizes& shape, DType dtype) { return filled("zeros", shape, 0, dtype); }
Expr ones(const Sizes& shape, DType dtype) { return filled("ones", shape, 1, dtype); }
Expr full(const Sizes& shape, const Expr& value, std::optional<DType> dtype) {
  return filled("full", shape, value, dtype);
}
Expr zeros_like(const Expr& x) {
  if (is_complex(x)) return by_parts(zeros_like, x);
  return wrap(ir::like(Operand("zeros_like", x).value, 0));
}
Expr ones_like(const Expr& x) {
  if (is_complex(x)) return from_parts(ones_like(parts_of(x).re), 0);
  return wrap(ir::like(Operand("ones_like", x).value, 1));
}

Expr eye(const Expr& rows, DType dtype) { return eye(rows, rows, 0, dtype); }

Expr eye(const Expr& rows, const Expr& columns, const Expr& k, DType dtype) {
  Extents extents("eye");
  const ir::Shape shape = extents.shape({rows, columns});
  return cast(diagonal_numbers(shape) == wrap(extents.checked(unwrap(diagonal_number("eye", k)))), dtype);
}

Expr diag(const Expr& x, std::int64_t k) {
  if (is_complex(x)) return by_parts(diag, x, k);
  const Operand entries("diag", x);
  if (entries.rank() == 2) return diagonal_of("diag", x, k, 0, 1);
  if (entries.rank() != 1) {
    fail<ShapeError>("diag", "{} has shape {}, but must be a vector or a matrix", entries.label, entries.shape());
  }
  const ir::Size row = ir::max(-ir::Size(k), 0);
  const ir::Size column = ir::max(k, 0);
  const ir::Size order = entries.length(0) + row + column;
  return wrap(ir::update(ir::zeros({entries.dtype(), {order, order}}), entries.value,
                         {{.offset = row, .axis = 0}, {.offset = column, .axis = 0}}, ir::Combine::Set));
}

Expr diagonal(const Expr& x, std::int64_t offset, int axis1, int axis2) {
  if (is_complex(x)) return by_parts(diagonal, x, offset, axis1, axis2);
  return diagonal_of("diagonal", x, offset, axis1, axis2);
}

Expr trace(const Expr& x, std::int64_t offset, int axis1, int axis2) {
  if (is_complex(x)) return by_parts(trace, x, offset, axis1, axis2);
  return sum(diagonal_of("trace", x, offset, axis1, axis2), -1);
}

Expr tril(const Expr& x, const Expr& k) {
  if (is_complex(x)) return by_parts(tril, x, k);
  return triangle("tril", x, k, /*lower=*/true);
}
Expr triu(const Expr& x, const Expr& k) {
  if (is_complex(x)) return by_parts(triu, x, k);
  return triangle("triu", x, k, /*lower=*/false);
}

}  // namespace abreast
