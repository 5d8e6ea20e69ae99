// The guards on single symbols give each a range, over which the others are evaluated in interval arithmetic.
#include "ir/guards.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ir/size_terms.h"

namespace abreast::ir {
namespace {

/// Integers are exact in doubles up to here, so a bound past it counts as none.
constexpr double exact_limit = 0x1p52;

struct Interval {
  double low = -INFINITY, high = INFINITY;
};

Interval between(double low, double high) {
  return {std::abs(low) <= exact_limit ? low : -INFINITY, std::abs(high) <= exact_limit ? high : INFINITY};
}

Interval exactly(std::int64_t value) { return between(static_cast<double>(value), static_cast<double>(value)); }

/// Of a function that is monotonic in each argument.
Interval at_corners(const Interval& a, const Interval& b, double (*function)(double, double)) {
  if (!std::isfinite(a.low + a.high + b.low + b.high)) return {};
  const auto [low, high] =
      std::minmax({function(a.low, b.low), function(a.low, b.high), function(a.high, b.low), function(a.high, b.high)});
  return between(low, high);
}

class Intervals {
 public:
  /// Whether the guard is a bound on one symbol, which is then kept in mind.
  bool learn(const Size& guard) {
    const Size rising = guard - guard.offset(), falling = -rising;
    if (const Symbol* symbol = rising.symbol()) {
      Interval& range = range_of(*symbol);
      range.low = std::max(range.low, -exactly(guard.offset()).high);
    } else if (falling.symbol() != nullptr) {
      Interval& range = range_of(*falling.symbol());
      range.high = std::min(range.high, exactly(guard.offset()).high);
    }
    return rising.symbol() != nullptr || falling.symbol() != nullptr;
  }

  Interval of(const Size& size) {
    Interval sum = exactly(size.offset());
    for (const Term& term : size.terms()) {
      Interval product = exactly(term.coefficient);
      for (const auto& factor : term.factors)
        product = at_corners(product, of(*factor), [](double a, double b) { return a * b; });
      sum = between(sum.low + product.low, sum.high + product.high);
    }
    return sum;
  }

 private:
  Interval& range_of(const Symbol& symbol) {
    return symbols_.try_emplace(symbol.id, Interval{.low = symbol.nonnegative ? 0 : -INFINITY}).first->second;
  }

  Interval of(const Atom& atom) {
    if (atom.kind == Atom::Kind::Symbol) return range_of(atom.symbol);
    if (const auto found = atoms_.find(&atom); found != atoms_.end()) return found->second;
    const Interval a = of(atom.left), b = of(atom.right);
    Interval range;
    if (atom.kind == Atom::Kind::Min) range = {std::min(a.low, b.low), std::min(a.high, b.high)};
    if (atom.kind == Atom::Kind::Max) range = {std::max(a.low, b.low), std::max(a.high, b.high)};
    if (atom.kind == Atom::Kind::FloorDiv && b.low > 0) {
      range = at_corners(a, b, [](double x, double y) {
        return static_cast<double>(detail::round_down(static_cast<std::int64_t>(x), static_cast<std::int64_t>(y)));
      });
    }
    return atoms_[&atom] = range;
  }

  std::unordered_map<std::uint64_t, Interval> symbols_;
  std::unordered_map<const Atom*, Interval> atoms_;
};

/// Of those that differ only by a constant, the strictest.
std::vector<Size> strictest(std::span<const Size> guards) {
  std::vector<Size> kept;
  std::unordered_map<Size, std::size_t> places;
  for (const Size& guard : guards) {
    const auto [place, is_new] = places.try_emplace(guard - guard.offset(), kept.size());
    if (is_new) kept.push_back(guard);
    if (guard.offset() < kept[place->second].offset()) kept[place->second] = guard;
  }
  return kept;
}

}  // namespace

std::vector<Size> without_implied(std::span<const Size> guards) {
  Intervals intervals;
  std::vector<Size> kept, others;
  for (const Size& guard : strictest(guards)) (intervals.learn(guard) ? kept : others).push_back(guard);
  std::ranges::copy_if(others, std::back_inserter(kept),
                       [&](const Size& guard) { return intervals.of(guard).low < 0; });
  return kept;
}

}  // namespace abreast::ir
