// What the files that implement Size share.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <vector>

#include "ir/size.h"

namespace abreast::ir::detail {

using AtomPtr = std::shared_ptr<const Atom>;

/// An atom is intricate if, written out, it has more atoms than this.
inline constexpr int max_plain_weight = 64;

/// Every atom but a symbol is one of these. It holds what would otherwise take a walk of the atom's tree.
struct Compound : Atom {
  /// The atoms of the tree, counted no further than needed to tell that it is intricate.
  int weight = 0;
  int depth = 0;
  /// With `hash`, 128 bits that identify the atom.
  std::uint64_t second_hash = 0;
  /// Only of an intricate atom.
  std::vector<Symbol> symbols = {};
};
inline const Compound& compound(const Atom& atom) { return static_cast<const Compound&>(atom); }
int weight_of(const Size& left, const Size& right);

/// Total orders that depend only on the relative order of symbol ids.
std::strong_ordering compare(const Atom& a, const Atom& b);
std::strong_ordering compare(const Size& a, const Size& b);

/// The atom as given, with no simplification.
Size make_atom(Atom::Kind kind, const Size& left, const Size& right, bool nonnegative);
/// floor_div, min or max, for an atom that was simplified before. No proof is tried if it is intricate.
Size combine(Atom::Kind kind, const Size& left, const Size& right);
/// The minimum or maximum with no clamp inside another, if both are functions of one quantity and that is shorter.
std::optional<Size> flat_extreme(Atom::Kind kind, const Size& left, const Size& right);
/// The atom, if the size less its offset is exactly one atom.
const Atom* sole_atom(const Size& size);

/// A size as slope * atom + rest, where no term of `rest` has the atom as a factor.
struct Linear {
  Size slope, rest;
  Size at(const Size& value) const { return slope * value + rest; }
};
Linear split(const Size& size, const Atom& atom);

/// size / divisor, if the divisor is a single term that divides every term.
std::optional<Size> exact_quotient(const Size& size, const Size& divisor);

/// Throws ShapeError.
[[noreturn]] void overflow();
std::int64_t floor_divide(std::int64_t a, std::int64_t b);

/// floor_divide with no check for overflow.
template <class Integer>
Integer round_down(Integer a, Integer b) {
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

}  // namespace abreast::ir::detail
