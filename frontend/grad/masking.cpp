#include "frontend/grad/masking.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

namespace abreast::autodiff {
namespace {

/// Whether any element is not zero or false, for each position along the first `rank` axes.
Value any_within(const Value& x, int rank) {
  const Value flags = ir::cast(x, boolean);
  return x.rank() == rank ? flags : ir::reduce(Monoid::Max, {flags}, x.rank() - rank)[0];
}

bool is_finite_constant(const Value& x) {
  if (x.as<ir::op::View>() != nullptr) return is_finite_constant(x.operand(0));
  const auto* constant = x.as<ir::op::Constant>();
  if (constant == nullptr) return false;
  return std::ranges::all_of(std::views::iota(std::int64_t{0}, constant->data->count()),
                             [&](std::int64_t k) { return std::isfinite(constant->data->get(k).to_real()); });
}

}  // namespace

Product without_masked_terms(const Product& factors, const Node& product) {
  const auto& [cotangent, operand] = factors;
  if (is_finite_constant(operand)) return factors;
  const int row_rank = operand.rank() - 1;
  const std::vector<ir::Binder>& loops = operand.node().open_binders;
  if (std::ranges::includes(loops, product.open_binders) &&
      std::ranges::includes(loops, cotangent.node().open_binders)) {
    return {cotangent, kept_where(spread_over(operand, any_within(cotangent, row_rank)), operand)};
  }
  // An operand that steps share must stay the same in all of them. So it loses its NaNs and infinities once, and they
  // come back as NaN in the cotangent, wherever that meets their rows and is not zero.
  const Value is_finite =
      ir::less(ir::apply(Core::Abs, {operand}), ir::like(operand, std::numeric_limits<double>::infinity()));
  const Value is_spoilt = spread_over(cotangent, any_within(ir::apply(Core::Not, {is_finite}), row_rank));
  const Value counts = ir::apply(Core::And, {is_spoilt, ir::cast(cotangent, boolean)});
  return {ir::select(counts, ir::like(cotangent, std::numeric_limits<double>::quiet_NaN()), cotangent),
          kept_where(is_finite, operand)};
}

Value without_masked_matrices(const Value& cotangent, const std::vector<Cotangent>& results) {
  Value is_used;
  for (const Cotangent& result : results) {
    if (result.empty()) continue;
    const Value uses = any_within(result.total(), cotangent.rank() - 2);
    is_used = is_used ? ir::apply(Core::Or, {is_used, uses}) : uses;
  }
  return kept_where(spread_over(cotangent, is_used), cotangent);
}

Values without_idle_steps(Values matrix, const Values& b) {
  Value is_driven = ir::zeros({boolean, matrix[0].shape()});
  for (const Value& entry : b) {
    if (entry) is_driven = ir::apply(Core::Or, {is_driven, ir::cast(entry, boolean)});
  }
  const Value has_started = delayed(ir::prefix(Monoid::Max, {is_driven})[0], 0);
  for (Value& entry : matrix) entry = kept_where(has_started, entry);
  return matrix;
}

}  // namespace abreast::autodiff
