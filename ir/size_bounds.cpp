// Bounds of a size over ranges of its symbols.
//
// Atoms are removed one at a time from the whole size, not bounded term by term, so that what cancels still does:
// min(i + w, n) - i is split into the cases w and n - i before i is replaced by an end of its range. Compound atoms
// go first, then symbols from the newest, whose ranges may mention older ones. Only a few intricate atoms are opened.
#include <algorithm>

#include "abreast/error.h"
#include "ir/interruption.h"
#include "ir/size.h"
#include "ir/size_intricate.h"
#include "ir/size_terms.h"

namespace abreast::ir {
namespace {

using detail::AtomPtr;
using detail::Linear;
using Kind = Atom::Kind;
using Bound = std::optional<Size>;
using RangeOf = std::function<std::optional<Bounds>(const Symbol&)>;

enum class Side : std::uint8_t { Lower, Upper };

Side flipped(Side side) { return side == Side::Lower ? Side::Upper : Side::Lower; }

/// From bounds of cases, any of which may apply.
Bound loosest(Side side, const Bound& a, const Bound& b) {
  if (!a || !b) return std::nullopt;
  return side == Side::Upper ? max(*a, *b) : min(*a, *b);
}

/// From bounds that both hold.
Bound tightest(Side side, const Bound& a, const Bound& b) {
  if (!a || !b) return a ? a : b;
  return loosest(flipped(side), a, b);
}

class Bounder {
 public:
  explicit Bounder(const RangeOf& range_of) : range_of_(range_of) {}

  Bound bound(const Size& size, Side side) {
    const Atom* atom = next_atom(size, side);
    if (atom == nullptr) return size;
    if (++steps_ > max_steps) return std::nullopt;
    const Linear linear = detail::split(size, *atom);
    const int sign = sign_of(linear.slope);
    if (sign == 0) {
      return loosest(side, bound_at(linear, atom_bound(*atom, Side::Lower), side),
                     bound_at(linear, atom_bound(*atom, Side::Upper), side));
    }
    const Side atom_side = sign > 0 ? side : flipped(side);
    const bool thorough =
        steps_ < max_thorough_steps && size.terms().size() <= max_thorough_terms && !is_intricate(size);
    if (thorough && atom->kind >= Kind::Min) return by_cases(*atom, linear, side, atom_side);
    Bound plain = bound_at(linear, atom_bound(*atom, atom_side), side);
    if (!thorough || atom->kind != Kind::FloorDiv || !varies(linear.rest)) return plain;
    return tightest(side, plain, through_dividend(*atom, linear, side, atom_side));
  }

 private:
  /// Cases double with each atom; past the first two limits atoms are bounded alone.
  static constexpr std::size_t max_thorough_terms = 12;
  static constexpr int max_thorough_steps = 256;
  static constexpr int max_steps = 4096;
  static constexpr int max_intricate_steps = 4;

  bool varies(const Size& size) const {
    const std::vector<Symbol> symbols = size.symbols();
    return std::any_of(symbols.begin(), symbols.end(), [&](const Symbol& s) { return range_of_(s).has_value(); });
  }

  bool varies(const Atom& atom) const {
    return atom.kind == Kind::Symbol ? range_of_(atom.symbol).has_value() : varies(atom.left) || varies(atom.right);
  }

  static bool needs_both_cases(const Atom& atom, Side atom_side) {
    return atom.kind == (atom_side == Side::Upper ? Kind::Max : Kind::Min);
  }

  bool hides_cases(const Atom& atom) const {
    const auto has_cases = [&](const Size& side) {
      return std::ranges::any_of(side.terms(), [&](const Term& term) {
        return std::ranges::any_of(term.factors, [&](const AtomPtr& x) { return x->kind >= Kind::Min && varies(*x); });
      });
    };
    return atom.kind >= Kind::Min && (has_cases(atom.left) || has_cases(atom.right));
  }

  /// The later an atom's side is chosen, the more cases can choose for themselves. So nested atoms are opened first.
  bool goes_before(const Atom& a, const Atom& b) const {
    const bool hides = hides_cases(a);
    return hides != hides_cases(b) ? hides : std::is_gt(detail::compare(a, b));
  }

  const Atom* next_atom(const Size& size, Side side) const {
    const Atom* best = nullptr;
    for (const Term& term : size.terms()) {
      for (const AtomPtr& atom : term.factors) {
        if (!varies(*atom)) continue;
        // Splitting such an atom loses nothing, and lets each case choose for itself among the others.
        if (needs_both_cases(*atom, term.coefficient > 0 ? side : flipped(side))) return atom.get();
        if (best == nullptr || goes_before(*atom, *best)) best = atom.get();
      }
    }
    return best;
  }

  bool nonnegative(const Size& size) {
    if (size.is_nonnegative()) return true;
    const Bound lower = bound(size, Side::Lower);
    return lower && lower->is_nonnegative();
  }

  int sign_of(const Size& size) {
    if (size.constant()) return size.offset() > 0 ? 1 : -1;
    if (nonnegative(size)) return 1;
    return nonnegative(-size) ? -1 : 0;
  }

  Bound bound_at(const Linear& linear, const Bound& value, Side side) {
    return value ? bound(linear.at(*value), side) : std::nullopt;
  }

  Bound by_cases(const Atom& atom, const Linear& linear, Side side, Side atom_side) {
    const Bound left = bound(linear.at(atom.left), side);
    const Bound right = bound(linear.at(atom.right), side);
    return needs_both_cases(atom, atom_side) ? loosest(side, left, right) : tightest(side, left, right);
  }

  /// Uses x - d < d * (x // d) <= x, which bounds a remainder.
  Bound through_dividend(const Atom& atom, const Linear& linear, Side side, Side atom_side) {
    const Size& divisor = atom.right;
    const Size multiple = atom_side == Side::Upper ? atom.left : atom.left - divisor + 1;
    if (divisor.constant().value_or(0) > 0) {
      const Bound scaled = bound(linear.slope * multiple + linear.rest * divisor, side);
      if (!scaled) return std::nullopt;
      return side == Side::Upper ? floor_div(*scaled, divisor) : ceil_div(*scaled, divisor);
    }
    const std::optional<Size> slope = detail::exact_quotient(linear.slope, divisor);
    const bool holds =
        nonnegative(divisor - 1) || (atom_side == Side::Upper && nonnegative(divisor) && nonnegative(atom.left));
    return slope && holds ? bound(*slope * multiple + linear.rest, side) : std::nullopt;
  }

  Bound quotient_bound(const Size& dividend, const Size& divisor, Side side) {
    if (nonnegative(divisor) && !varies(divisor)) {
      const Bound end = bound(dividend, side);
      return end ? Bound(floor_div(*end, divisor)) : std::nullopt;
    }
    if (nonnegative(divisor) && nonnegative(dividend)) {
      const Bound end = bound(dividend, side);
      const Bound by = bound(divisor, flipped(side));
      if (side == Side::Upper) return end && by ? floor_div(*end, max(*by, 1)) : end;
      return end && by && nonnegative(divisor - 1) ? floor_div(*end, *by) : Size(0);
    }
    const Bound magnitude = bound(max(dividend, -dividend), Side::Upper);
    return magnitude && side == Side::Lower ? -*magnitude : magnitude;
  }

  Bound atom_bound(const Atom& atom, Side side) {
    Bound result;
    if (is_intricate(atom) && ++intricate_steps_ > max_intricate_steps) {
      result = std::nullopt;
    } else if (atom.kind == Kind::Symbol) {
      const Bounds range = range_of_(atom.symbol).value_or(Bounds{});
      result = side == Side::Upper ? range.upper : range.lower;
    } else if (atom.kind == Kind::FloorDiv) {
      result = quotient_bound(atom.left, atom.right, side);
    } else {
      result = by_cases(atom, {1, 0}, side, side);
    }
    return !result && side == Side::Lower && atom.nonnegative ? Size(0) : result;
  }

  const RangeOf& range_of_;
  int steps_ = 0, intricate_steps_ = 0;
};

}  // namespace

Bounds bounds(const Size& size, const RangeOf& range_of) {
  heed_interruption();
  const auto bound = [&](Side side) -> Bound {
    try {
      return Bounder(range_of).bound(size, side);
    } catch (const ShapeError&) {
      return std::nullopt;  // the bound overflows
    }
  };
  return {bound(Side::Lower), bound(Side::Upper)};
}

}  // namespace abreast::ir
