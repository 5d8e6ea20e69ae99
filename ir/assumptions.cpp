#include "ir/assumptions.h"

#include <algorithm>

#include "ir/size_evaluate.h"

namespace abreast::ir {
namespace {

/// With each symbol counted from the least value that a guard of the form `symbol - least` allows it.
Size from_least_values(const Size& size, const std::vector<Size>& guards) {
  return size.substitute([&](const Symbol& symbol) -> std::optional<Size> {
    for (const Size& guard : guards) {
      if (guard.terms().size() != 1 || !guard.depends_on(symbol) || guard - guard.offset() != Size(symbol)) continue;
      return Size(Symbol{symbol.id, /*nonnegative=*/true, symbol.owner}) - guard.offset();
    }
    return std::nullopt;
  });
}

}  // namespace

void Assumptions::suppose(const Symbol& symbol, std::int64_t value) { values_[symbol.id] = value; }

std::optional<std::int64_t> Assumptions::estimate(const Size& size) const {
  for (const Symbol& symbol : size.symbols()) {
    if (!values_.contains(symbol.id)) return std::nullopt;
  }
  return evaluate_saturated(size, [&](const Symbol& symbol) { return values_.at(symbol.id); });
}

bool Assumptions::at_most(const Size& a, const Size& b) {
  const Size slack = b - a;
  if (slack.is_nonnegative()) return true;
  const std::optional<std::int64_t> value = estimate(slack);
  if (!value) {
    // The lengths of an exported function have no values, but may be guarded from the start.
    const auto is_open = [&](const Symbol& symbol) { return !values_.contains(symbol.id); };
    const bool has_open_guard = !guards_.empty() && std::ranges::any_of(guards_.front().symbols(), is_open);
    return has_open_guard && from_least_values(slack, guards_).is_nonnegative();
  }
  add_guard(*value >= 0 ? slack : -slack - 1);
  return *value >= 0;
}

bool Assumptions::equal(const Size& a, const Size& b) {
  const Size difference = b - a;
  const std::optional<std::int64_t> value = estimate(difference);
  if (!value) return difference.is_nonnegative() && (-difference).is_nonnegative();
  if (*value != 0) {
    add_guard(max(difference, -difference) - 1);
    return false;
  }
  add_guard(difference);
  add_guard(-difference);
  return true;
}

bool Assumptions::divides(std::int64_t divisor, const Size& size) { return equal(mod(size, divisor), 0); }

std::optional<std::int64_t> Assumptions::pin(const Size& size, std::int64_t limit) {
  if (size.constant()) return size.constant();
  const std::optional<std::int64_t> value = estimate(size);
  if (!value) return std::nullopt;
  if (*value > limit) {
    add_guard(size - limit - 1);
    return std::nullopt;
  }
  equal(size, *value);
  return value;
}

void Assumptions::add_guard(const Size& nonnegative) {
  if (std::find(guards_.begin(), guards_.end(), nonnegative) != guards_.end() || nonnegative.is_nonnegative()) return;
  guards_.push_back(nonnegative);
}

}  // namespace abreast::ir
