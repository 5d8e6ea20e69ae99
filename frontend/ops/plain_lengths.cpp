#include "frontend/ops/plain_lengths.h"

#include <algorithm>

#include "ir/build.h"
#include "ir/size_terms.h"

namespace abreast::frontend {
namespace {

/// A joined tensor is named well before its slices would be. Named apart, they would each get the bound of the whole,
/// and joining them again would double it.
constexpr int most_joined_atoms = 12, most_sliced_atoms = ir::detail::max_plain_weight;

bool varies(const ir::Symbol& symbol) { return !ir::value_of(symbol).node().open_binders.empty(); }

std::optional<ir::Bounds> range_over_steps(const ir::Symbol& symbol) {
  if (!varies(symbol)) return std::nullopt;
  const auto* index = ir::value_of(symbol).as<ir::op::Index>();
  return index != nullptr ? ir::Bounds{0, index->bound - index->window} : ir::Bounds{};
}

/// A bound by the one earlier length in it, and a constant. It stays short, however many follow one another.
std::optional<ir::Size> bound_by_earlier(const ir::Size& length) {
  constexpr int most_added = 4;
  const auto unless_length = [](const ir::Symbol& symbol) {
    return symbol.nonnegative ? std::nullopt : range_over_steps(symbol);
  };
  const std::optional<ir::Size> most = ir::bounds(length, unless_length).upper;
  if (!most || most->symbols().size() != 1) return std::nullopt;
  const ir::Size earlier(most->symbols()[0]);
  for (int added = 0; added <= most_added; ++added) {
    if ((earlier + added - *most).is_nonnegative()) return earlier + added;
  }
  return std::nullopt;
}

/// The symbol is a checked index, whose range every later stage knows. The check never fails.
ir::Size named_past(int most_atoms, const ir::Size& length) {
  if (ir::detail::weight_of(length, 0) <= most_atoms || std::ranges::none_of(length.symbols(), varies)) return length;
  const std::optional<ir::Size> most = ir::bounds(bound_by_earlier(length).value_or(length), range_over_steps).upper;
  if (!most) return length;
  const ir::Failure failure = {ir::Failure::Kind::Shape, "size: a length of {} and {} more is past its bound of {}"};
  return ir::as_size(ir::checked_index(ir::from_size(length), *most, 0, failure));
}

}  // namespace

ir::Size plain_slice_length(const ir::Size& length) { return named_past(most_sliced_atoms, length); }

ir::Size plain_joined_length(const ir::Size& length) { return named_past(most_joined_atoms, length); }

}  // namespace abreast::frontend
