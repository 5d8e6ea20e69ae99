// Products of tensors, which all come down to one batched matrix product.
#include "frontend/ops/products.h"

#include "abreast/elementwise.h"
#include "abreast/linalg.h"
#include "abreast/shapes.h"
#include "frontend/complex/arithmetic.h"
#include "frontend/complex/parts.h"
#include "frontend/ops/operand.h"

namespace abreast {

using namespace frontend;

namespace {

template <class T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<int> free_axes(const Factor& x) { return other_axes(joined(x.batch, x.summed), x.value.rank()); }

/// The factor as a batch of matrices, with some axes merged into rows and the others into columns.
ir::Value as_matrices(const Factor& x, const std::vector<int>& rows, const std::vector<int>& columns) {
  const ir::Shape& shape = x.value.shape();
  const ir::Shape matrix = {ir::product(lengths_of(shape, rows)), ir::product(lengths_of(shape, columns))};
  return reshaped(ir::permute(x.value, joined(joined(x.batch, rows), columns)),
                  joined(lengths_of(shape, x.batch), matrix));
}

std::vector<Operand> factors_of(std::string_view op, const Expr& a, const Expr& b) {
  std::vector<Operand> both = operands_of(op, {a, b});
  convert(op, both, common_type(both));
  return both;
}

Expr sum_over(std::string_view op, std::vector<Operand> both, const std::vector<int>& of_a,
              const std::vector<int>& of_b) {
  for (std::size_t k = 0; k < of_a.size(); ++k) match_axes(op, both[0], of_a[k], both[1], of_b[k]);
  return wrap(contract({both[0].value, {}, of_a}, {both[1].value, {}, of_b}));
}

}  // namespace

ir::Value frontend::contract(const Factor& a, const Factor& b) {
  const std::vector<int> rows = free_axes(a);
  const std::vector<int> columns = free_axes(b);
  const ir::Shape shape =
      joined(lengths_of(a.value.shape(), joined(a.batch, rows)), lengths_of(b.value.shape(), columns));
  if (a.summed.empty()) {
    const auto spread = [&](const Factor& x, const std::vector<int>& own, std::size_t first) {
      std::vector<int> placement = other_axes({}, static_cast<int>(x.batch.size()));
      for (std::size_t k = 0; k < own.size(); ++k) placement.push_back(static_cast<int>(first + k));
      return wrap(ir::broadcast(ir::permute(x.value, joined(x.batch, own)), shape, placement));
    };
    return unwrap(spread(a, rows, a.batch.size()) * spread(b, columns, a.batch.size() + rows.size()));
  }
  const DType dtype = a.value.dtype();
  const DType working = dtype == boolean ? i64 : dtype;
  const ir::Value product = ir::matmul(ir::cast(as_matrices(a, rows, a.summed), working),
                                       ir::cast(as_matrices(b, b.summed, columns), working));
  return reshaped(ir::cast(product, dtype), shape);
}

Expr dot(const Expr& a, const Expr& b) {
  if (any_complex({a, b})) return on_complex::multilinear({a, b}, [](const auto& x) { return dot(x[0], x[1]); });
  const std::vector<Operand> both = factors_of("dot", a, b);
  if (a.ndim() == 0 || b.ndim() == 0) return a * b;
  return sum_over("dot", both, {a.ndim() - 1}, {b.ndim() == 1 ? 0 : b.ndim() - 2});
}

Expr matmul(const Expr& a, const Expr& b) {
  if (any_complex({a, b})) return on_complex::multilinear({a, b}, [](const auto& x) { return matmul(x[0], x[1]); });
  std::vector<Operand> both = factors_of("matmul", a, b);
  for (const Operand& x : both) expect_rank_at_least("matmul", x, 1);
  if (a.ndim() == 1) both[0].value = with_new_axis(both[0].value, 0);
  if (b.ndim() == 1) both[1].value = with_new_axis(both[1].value, 1);
  match_axes("matmul", both[0], -1, both[1], -2);
  const int rank = static_cast<int>(broadcast_together("matmul", both, 2).size());
  const std::vector<int> batch = other_axes({}, rank);
  ir::Value product = contract({both[0].value, batch, {rank + 1}}, {both[1].value, batch, {rank}});
  if (b.ndim() == 1) product = ir::pick(product, rank + 1, 0);
  if (a.ndim() == 1) product = ir::pick(product, rank, 0);
  return wrap(product);
}

Expr outer(const Expr& a, const Expr& b) {
  if (any_complex({a, b})) return on_complex::multilinear({a, b}, [](const auto& x) { return outer(x[0], x[1]); });
  std::vector<Operand> both = factors_of("outer", a, b);
  for (Operand& x : both) {
    if (x.rank() == 0) x.value = with_new_axis(x.value, 0);
  }
  const std::vector<int> batch = other_axes({}, static_cast<int>(broadcast_together("outer", both, 1).size()));
  return wrap(contract({both[0].value, batch, {}}, {both[1].value, batch, {}}));
}

Expr tensordot(const Expr& a, const Expr& b, int axes) {
  if (any_complex({a, b}))
    return on_complex::multilinear({a, b}, [&](const auto& x) { return tensordot(x[0], x[1], axes); });
  const std::vector<Operand> both = factors_of("tensordot", a, b);
  if (axes < 0) fail<IndexError>("tensordot", "the number of axes is {}, but cannot be negative", axes);
  for (const Operand& x : both) expect_rank_at_least("tensordot", x, axes);
  return sum_over("tensordot", both, other_axes(other_axes({}, a.ndim() - axes), a.ndim()), other_axes({}, axes));
}

Expr tensordot(const Expr& a, const Expr& b, const Axes& axes_of_a, const Axes& axes_of_b) {
  if (any_complex({a, b}))
    return on_complex::multilinear({a, b}, [&](const auto& x) { return tensordot(x[0], x[1], axes_of_a, axes_of_b); });
  const std::vector<Operand> both = factors_of("tensordot", a, b);
  const std::vector<int> of_a = axes_of("tensordot", axes_of_a, a.ndim(), both[0].label);
  const std::vector<int> of_b = axes_of("tensordot", axes_of_b, b.ndim(), both[1].label);
  if (of_a.size() != of_b.size()) {
    fail<ShapeError>("tensordot", "{} axes of {} cannot pair with {} of {}", of_a.size(), both[0].label, of_b.size(),
                     both[1].label);
  }
  return sum_over("tensordot", both, of_a, of_b);
}

Expr matrix_transpose(const Expr& x) {
  if (is_complex(x)) return by_parts(matrix_transpose, x);
  const Operand matrices("matrix_transpose", x);
  expect_rank_at_least("matrix_transpose", matrices, 2);
  return wrap(ir::transposed(matrices.value));
}

}  // namespace abreast
