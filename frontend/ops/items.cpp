#include "frontend/ops/items.h"

#include <utility>

#include "frontend/ops/operand.h"

namespace abreast::frontend {
namespace {

/// x with its first `count` axes replaced by those of `leading`.
ir::Value with_leading_axes(const ir::Value& x, std::size_t count, ir::Shape leading) {
  leading.insert(leading.end(), x.shape().begin() + static_cast<std::ptrdiff_t>(count), x.shape().end());
  return reshaped(x, leading);
}

}  // namespace

Expr map_items(const ir::Shape& batch, const std::vector<Expr>& operands, const ItemFunction& function,
               std::string name) {
  if (batch.empty()) return function(constant(0, i64), operands);
  const ir::Size count = ir::product(batch);
  const auto step = [&](const ir::Size& place) {
    std::vector<Expr> items = operands;
    for (Expr& item : items) {
      if (item.ndim() > 0) item = wrap(ir::pick(with_leading_axes(unwrap(item), batch.size(), {count}), 0, place));
    }
    return ir::Values{unwrap(function(wrap(ir::from_size(place)), items))};
  };
  return wrap(with_leading_axes(ir::map(count, step, std::move(name))[0], 1, batch));
}

}  // namespace abreast::frontend
