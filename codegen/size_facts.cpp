#include "codegen/size_facts.h"

#include <algorithm>

#include "cost/model.h"
#include "ir/counts.h"
#include "ir/size_intricate.h"
#include "ir/size_samples.h"

namespace abreast::codegen {
namespace {

constexpr std::int64_t greatest_magnitude = std::int64_t{1} << 26, greatest_range = std::int64_t{1} << 32;

/// What is left after whole tiles or chunks changes with every length, so it counts as the most that it can be.
Size without_remainder(const Size& size) {
  constexpr std::int64_t longest_chunk = 1 << 16;
  for (const ir::Term& term : size.terms()) {
    const ir::Atom& atom = *term.factors[0];
    const std::int64_t divisor = atom.kind == ir::Atom::Kind::FloorDiv ? atom.right.constant().value_or(0) : 0;
    if (divisor <= 0 || divisor > longest_chunk || term.coefficient != -divisor) continue;
    if (const Size rest = size - ir::mod(atom.left, divisor); rest.constant()) return rest + (divisor - 1);
  }
  return size;
}

}  // namespace

ir::Symbol SizeFacts::new_symbol(bool nonnegative, ir::Bounds range) {
  ir::Symbol symbol{.id = next_id_++, .nonnegative = nonnegative};
  if (range.lower || range.upper) ranges_[symbol.id] = std::move(range);
  return symbol;
}

void SizeFacts::learn_ranges(std::span<const ir::Value> roots) {
  for (const ir::NodePtr& node : ir::reachable(roots)) {
    const ir::Value first(node);
    if (const auto* loop = node->as<ir::op::Loop>()) {
      ranges_[loop->index.id()] = {Size(0), loop->trips - 1};
      if (loop->until) ranges_[node->id + node->types.size() - 1] = {ir::min(loop->trips, 1), loop->trips};
    } else if (const auto* index = node->as<ir::op::Index>()) {
      ranges_[node->id] = {Size(0), index->bound - index->window};
    } else if (ir::is_count(first)) {
      ranges_[node->id] = {Size(0), ir::product(first.operand(0).shape())};
    }
  }
}

std::optional<ir::Bounds> SizeFacts::range_of(const ir::Symbol& symbol) const {
  const auto found = ranges_.find(symbol.id);
  if (found == ranges_.end()) return std::nullopt;
  return found->second;
}

std::optional<Size> SizeFacts::host_value(const ir::Value& value) const {
  const auto found = host_.find(value.id());
  if (found == host_.end()) return std::nullopt;
  return Size(found->second);
}

bool SizeFacts::on_host(const Size& size) const {
  return std::ranges::all_of(size.symbols(), [&](const ir::Symbol& symbol) { return on_host(symbol); });
}

std::optional<Size> SizeFacts::host_bound(const Size& size) const {
  if (on_host(size)) return size;
  return ir::bounds(size,
                    [&](const ir::Symbol& symbol) -> std::optional<ir::Bounds> {
                      if (on_host(symbol)) return std::nullopt;
                      return range_of(symbol).value_or(ir::Bounds{});
                    })
      .upper;
}

ir::Bounds SizeFacts::bounds(const Size& size) const {
  return ir::bounds(size, [&](const ir::Symbol& symbol) { return range_of(symbol); });
}

bool SizeFacts::provably_nonnegative(const Size& size) const {
  if (size.is_nonnegative()) return true;
  if (size.constant() || ir::is_intricate(size)) return false;
  if (ir::is_negative_somewhere(size, [&](const ir::Symbol& symbol) { return range_of(symbol); })) return false;
  const std::optional<Size> lower = bounds(size).lower;
  return lower && lower->is_nonnegative();
}

std::optional<Size> SizeFacts::estimable_bound(const Size& size) const {
  if (assumptions_.estimate(size)) return size;
  return ir::bounds(size,
                    [&](const ir::Symbol& symbol) -> std::optional<ir::Bounds> {
                      if (assumptions_.estimate(Size(symbol))) return std::nullopt;
                      return range_of(symbol).value_or(ir::Bounds{});
                    })
      .upper;
}

bool SizeFacts::at_most(const Size& a, const Size& b) {
  const std::optional<Size> excess = estimable_bound(a - b);
  return excess && assumptions_.at_most(*excess, 0);
}

bool SizeFacts::terms_divisible(const Size& size, std::int64_t divisor) {
  return std::ranges::all_of(size.terms(), [&](const ir::Term& term) {
    if (term.coefficient % divisor == 0) return true;
    Size known = term.coefficient;
    for (const auto& factor : term.factors) {
      const Size alone(ir::Term{1, {factor}});
      if (assumptions_.estimate(alone)) known = known * alone;
    }
    return assumptions_.divides(divisor, known);
  });
}

double SizeFacts::magnitude(const Size& size) {
  const std::optional<Size> bound = estimable_bound(without_remainder(size));
  if (!bound) return cost::unknown_magnitude;
  if (const auto exact = bound->constant()) return static_cast<double>(std::max<std::int64_t>(*exact, 1));
  const std::optional<std::int64_t> value = assumptions_.estimate(*bound);
  if (!value) return cost::unknown_magnitude;
  // A symbol's own range is what spares each call the guards on the sizes that are made from it.
  const std::int64_t limit = bound->symbol() != nullptr ? greatest_range : greatest_magnitude;
  std::int64_t rounded = 1;
  while (rounded < *value && rounded < limit) rounded *= 4;
  if (rounded < limit) assumptions_.add_guard(rounded - *bound);
  if (rounded > 1) assumptions_.add_guard(*bound - (rounded / 4) - 1);
  return static_cast<double>(std::min(rounded, greatest_magnitude));
}

double SizeFacts::estimate(const Size& size) const {
  const std::optional<Size> bound = estimable_bound(size);
  const std::optional<std::int64_t> value = bound ? assumptions_.estimate(*bound) : std::nullopt;
  return value ? static_cast<double>(*value) : cost::unknown_magnitude;
}

bool SizeFacts::depends_on_data(const Size& size) const {
  return std::ranges::any_of(size.symbols(), [&](const ir::Symbol& symbol) {
    const std::optional<ir::Bounds> range = range_of(symbol);
    const bool is_index = symbol.id == block_.id || (range && range->lower && range->upper);
    if (is_index || assumptions_.estimate(Size(symbol))) return false;
    // The only guards on symbols with no value are those on the lengths of an exported function.
    return std::ranges::none_of(assumptions_.guards(), [&](const Size& guard) { return guard.depends_on(symbol); });
  });
}

std::optional<std::vector<std::int64_t>> constant_shape(std::span<const Size> shape) {
  std::vector<std::int64_t> extents;
  for (const Size& size : shape) {
    const std::optional<std::int64_t> extent = size.constant();
    if (!extent) return std::nullopt;
    extents.push_back(*extent);
  }
  return extents;
}

}  // namespace abreast::codegen
