// Rows that pass through the same matrices: in a map, in a loop within one, all at once, and summed over.
#include <algorithm>

#include "tests/fuzz/generator.h"

namespace abreast::fuzz {

Expr Generator::times_matrix(const Expr& rows, const Extent& from, const Extent& to, DType type) {
  const int kind = dice_.below(rows.ndim() == 1 ? 6 : 5);
  if (kind == 5) return matmul(input({to, from}, type).expr, rows);
  if (kind == 4) return matmul(rows, transpose(input({to, from}, type).expr));
  const Expr matrix = input({from, to}, type).expr;
  return matmul(rows, kind == 3 ? flip(matrix, dice_.below(2)) : kind == 2 ? matrix / 4 : matrix);
}

Expr Generator::layers(const Item& rows, const Extent& hidden) {
  const DType type = rows.dtype();
  const Extent width = rows.shape.back();
  const int kind = dice_.below(6);
  if (kind == 0) return tame(times_matrix(rows.expr, width, width, type) / 8);
  if (kind == 1) {  // as in the gradient of a regression
    const Expr matrix = input({width, hidden}, type).expr;
    return tame(matmul(tame(matmul(rows.expr, matrix) / 8), transpose(matrix)) / 8);
  }
  Shape inner = rows.shape;
  inner.back() = hidden;
  Expr middle = times_matrix(rows.expr, width, hidden, type) / 8;
  if (kind == 2) middle = middle - expand_dims(sum(middle, -1), -1) / 8;
  if (kind == 3) middle = middle + times_matrix(tame(rows.expr), width, hidden, type) / 8;
  if (kind == 4) {
    nested([&] {
      add(middle, inner);
      statements(dice_.between(1, 2));
      middle = middle + operand(inner, type, /*may_broadcast=*/true);
    });
  }
  return tame(times_matrix(tame(middle), hidden, width, type) / 8);
}

void Generator::network() {
  const DType type = float_type();
  const int kind = dice_.below(5);
  Shape row = {extents_[1]};
  if (kind > 0 && dice_.percent(15)) row.insert(row.begin(), fixed(dice_.between(2, 3)));
  const Shape all = joined({extents_[0]}, row);
  const Item start = input(all, type);
  if (kind == 0) return add(layers(start, extents_[2]), all);

  // The interpreter has to follow in seconds.
  constexpr std::int64_t most_products = 10'000'000;
  const std::int64_t width = std::max<std::int64_t>(row.back().most, 1);
  const std::int64_t products = std::max<std::int64_t>(extents_[0].most, 1) * width * width * (row.size() > 1 ? 3 : 1);
  const Extent trips =
      fixed(dice_.between(2, static_cast<int>(std::clamp<std::int64_t>(most_products / products, 2, 9))));
  const bool keeps_history = kind == 2;
  const Expr drive = input(joined({extents_[0], trips}, row), type).expr;
  const std::int64_t repeats = repeats_;
  repeats_ *= std::max<std::int64_t>(extents_[0].most, 1) * (kind == 1 ? 1 : trips.most);
  const auto each = [&](const Expr& first, const Expr& forces) {
    if (kind == 1) return layers({first, row}, extents_[2]);
    const auto step = [&](const Expr& force, const Expr& state) {
      const Expr push = dice_.percent(50) ? force : times_matrix(force, row.back(), row.back(), type) / 8;
      return layers({state, row}, extents_[2]) + push;
    };
    const ScanOptions options = {.sequences = {forces}, .outputs_info = {first}, .go_backwards = dice_.percent(20)};
    return keeps_history ? scan(step, options) : reduce(step, options);
  };
  const Expr results = map(each, {.sequences = {start.expr, drive}});
  repeats_ = repeats;
  add(results, keeps_history ? joined({extents_[0], trips}, row) : all);
}

void Generator::regression() {
  const DType type = float_type();
  const Extent &length = extents_[0], &width = extents_[1], &classes = extents_[2];
  const Expr X = input({length, width}, type).expr;
  const Expr fit = tame(matmul(X, input({width}, type).expr) / 4) - operand({length}, type);
  if (dice_.percent(70)) add(dice_.percent(50) ? matmul(transpose(X), fit) : matmul(fit, X), {width});
  if (dice_.percent(50)) add(matmul(transpose(X * expand_dims(fit, 1)), X), {width, width});
  if (dice_.percent(40)) add(sum(fit * fit), {});
  if (dice_.percent(40)) add(matmul(transpose(X), tame(times_matrix(X, width, classes, type))), {width, classes});
  if (dice_.percent(15)) add(fit, {length});
}

}  // namespace abreast::fuzz
