// Floor division, minima and maxima of sizes, and the proofs of sign that simplify them.
//
// A proof removes one atom at a time. A minimum is nonnegative if both its sides are and a maximum if either is;
// taking the former first lets each case choose its own side of the latter, as in min(i + w, n) - min(i, n).
// A quotient is replaced by the dividend that bounds it. The search has a budget, so it may miss a true fact.
#include <algorithm>
#include <numeric>
#include <utility>

#include "abreast/error.h"
#include "ir/size.h"
#include "ir/size_intricate.h"
#include "ir/size_samples.h"
#include "ir/size_terms.h"

namespace abreast::ir {
namespace {

using detail::AtomPtr;
using detail::Linear;
using Kind = Atom::Kind;

/// Up to this many atoms, clamps stay nested as they were written, which is how the passes know windows.
constexpr int max_nested_weight = 10;

bool plainly_nonnegative(const Size& size) {
  if (size.offset() < 0) return false;
  for (const Term& term : size.terms()) {
    if (term.coefficient < 0) return false;
    for (std::size_t k = 0; k < term.factors.size(); ++k) {
      if (term.factors[k]->nonnegative) continue;
      const bool squared =
          k + 1 < term.factors.size() && std::is_eq(detail::compare(*term.factors[k], *term.factors[k + 1]));
      if (!squared) return false;
      ++k;
    }
  }
  return true;
}

class Prover {
 public:
  /// An intricate size is seldom settled by a long search, each step of which makes it longer.
  static bool proves_nonnegative(const Size& size) {
    if (plainly_nonnegative(size)) return true;
    return !is_negative_somewhere(size) && Prover(is_intricate(size) ? 6 : 48).nonnegative(size);
  }

 private:
  explicit Prover(int budget) : budget_(budget) {}

  bool nonnegative(const Size& size) {
    if (plainly_nonnegative(size)) return true;
    if (--budget_ < 0) return false;
    std::vector<Occurrence> choices;
    for (const Term& term : size.terms()) {
      for (const AtomPtr& atom : term.factors) {
        if (atom->kind == Kind::Symbol) continue;
        Linear linear = detail::split(size, *atom);
        const bool rising = plainly_nonnegative(linear.slope);
        if (!rising && !plainly_nonnegative(-linear.slope)) continue;
        if (atom->kind == (rising ? Kind::Min : Kind::Max)) {
          return nonnegative(linear.at(atom->left)) && nonnegative(linear.at(atom->right));
        }
        choices.push_back({atom.get(), std::move(linear), rising});
      }
    }
    return std::any_of(choices.begin(), choices.end(), [&](const Occurrence& choice) { return by_removing(choice); });
  }

  struct Occurrence {
    const Atom* atom;
    Linear size;
    bool rising;
  };

  bool by_removing(const Occurrence& occurrence) {
    const auto& [atom, size, rising] = occurrence;
    if (budget_ < 0) return false;
    if (atom->kind != Kind::FloorDiv) return nonnegative(size.at(atom->left)) || nonnegative(size.at(atom->right));
    if (rising && atom->nonnegative && nonnegative(size.rest)) return true;
    if (const std::int64_t d = atom->right.constant().value_or(0); d > 0) {
      // x - (d - 1) <= d * (x // d) <= x, and an integer above -1 is nonnegative.
      return nonnegative(size.slope * (rising ? atom->left - (d - 1) : atom->left) + size.rest * d + (d - 1));
    }
    if (rising || !nonnegative(atom->left) || !nonnegative(atom->right)) return false;
    // (x // d) * d <= x, and x // d <= x.
    return nonnegative(detail::exact_quotient(size.slope, atom->right).value_or(size.slope) * atom->left + size.rest);
  }

  int budget_;
};

bool provably_at_most(const Size& a, const Size& b) {
  try {
    return Prover::proves_nonnegative(b - a);
  } catch (const ShapeError&) {
    return false;  // a proof that overflows is no proof
  }
}

/// The greatest common divisor of `start`, which is positive, and the size's coefficients.
std::int64_t common_divisor(const Size& size, std::int64_t start) {
  for (const Term& term : size.terms()) start = std::gcd(start, term.coefficient % start);
  return start;
}

/// Each coefficient, and the offset, divided and rounded down.
Size scaled_down(const Size& size, std::int64_t divisor) {
  Size result = detail::floor_divide(size.offset(), divisor);
  for (const Term& term : size.terms()) result = result + Size(Term{term.coefficient / divisor, term.factors});
  return result;
}

Size quotient_atom(const Size& a, const Size& b) {
  const bool nonnegative = a.is_nonnegative();
  if (a == 0 || (nonnegative && provably_at_most(a + 1, b))) return 0;
  return detail::make_atom(Kind::FloorDiv, a, b, nonnegative && b.is_nonnegative());
}

Size divide_by_positive(const Size& a, std::int64_t divisor) {
  Size whole = detail::floor_divide(a.offset(), divisor);
  const std::int64_t remainder = a.offset() % divisor;
  Size rest = remainder < 0 ? remainder + divisor : remainder;
  for (const Term& term : a.terms()) {
    if (term.coefficient % divisor == 0) {
      whole = whole + Size(Term{term.coefficient / divisor, term.factors});
    } else {
      rest = rest + Size(term);
    }
  }
  if (rest.constant()) return whole;
  const std::int64_t common = common_divisor(rest, divisor);
  rest = scaled_down(rest, common);
  divisor /= common;
  if (const Atom* inner = detail::sole_atom(rest); inner != nullptr && inner->kind == Kind::FloorDiv) {
    const std::int64_t first = inner->right.constant().value_or(0);
    std::int64_t both = 0;
    if (first > 0 && !__builtin_mul_overflow(first, divisor, &both)) {
      return whole + divide_by_positive(inner->left + Size(first) * rest.offset(), both);
    }
  }
  return whole + quotient_atom(rest, divisor);
}

/// Whether `size` is zero wherever `divisor`, a single term, is.
bool vanishes_with(const Size& size, const Size& divisor) {
  const auto& factors = divisor.terms()[0].factors;
  return std::all_of(factors.begin(), factors.end(), [&](const AtomPtr& factor) {
    return detail::split(size, *factor).rest == 0 || provably_at_most(1, Size(Term{1, {factor}}));
  });
}

/// A zero divisor gives 0, so (m * k) // m is not k, and only factors that cannot be zero cancel.
Size divide_by_symbolic(const Size& a, const Size& b) {
  if (a == b && provably_at_most(1, b)) return 1;
  Size whole;
  Size rest = a.offset();
  for (const Term& term : a.terms()) {
    const std::optional<Size> quotient = detail::exact_quotient(Size(term), b);
    if (quotient && vanishes_with(*quotient, b)) {
      whole = whole + *quotient;
    } else {
      rest = rest + Size(term);
    }
  }
  for (const AtomPtr& factor : b.terms()[0].factors) {
    const Linear top = detail::split(rest, *factor);
    const Linear bottom = detail::split(b, *factor);
    if (top.rest == 0 && bottom.rest == 0 && provably_at_most(1, Size(Term{1, {factor}}))) {
      return whole + floor_div(top.slope, bottom.slope);
    }
  }
  const std::int64_t leading = std::max<std::int64_t>(b.terms()[0].coefficient, 1);
  std::int64_t common = common_divisor(rest, common_divisor(b, std::gcd(leading, b.offset() % leading)));
  // Rounding the offset down changes nothing only if the divisor is not negative.
  if (common > 1 && !b.is_nonnegative()) common = std::gcd(common, rest.offset() % common);
  return whole + quotient_atom(scaled_down(rest, common), scaled_down(b, common));
}

Kind opposite(Kind kind) { return kind == Kind::Min ? Kind::Max : Kind::Min; }

/// Whether `a` is sure to be the minimum, or maximum, of the two.
bool wins(Kind kind, const Size& a, const Size& b) {
  return kind == Kind::Min ? provably_at_most(a, b) : provably_at_most(b, a);
}

/// n - min(k, n) as max(n - k, 0). It mentions n once, so a slice of a slice of a slice does not double at each step.
Size without_repeat(const Size& size) {
  for (const Term& term : size.terms()) {
    const Atom& atom = *term.factors[0];
    if (term.coefficient != -1 || term.factors.size() != 1 || atom.kind < Kind::Min) continue;
    const Size rest = size - Size(term);
    if (!rest.constant() && (rest == atom.left || rest == atom.right)) {
      return detail::combine(opposite(atom.kind), rest - atom.left, rest - atom.right);
    }
  }
  return size;
}

bool may_be_far(const Size& size) { return !std::ranges::all_of(size.symbols(), &Symbol::nonnegative); }

/// Where `nested` is itself such an extreme (plus other terms) and `other` beats one of its sides, the other side.
std::optional<Size> surviving_side(Kind kind, const Size& nested, const Size& other) {
  for (const Term& term : nested.terms()) {
    const Atom& atom = *term.factors[0];
    if (term.factors.size() != 1 || atom.kind != (term.coefficient > 0 ? kind : opposite(kind))) continue;
    const Linear linear{term.coefficient, nested - Size(term)};
    // Kernels can subtract one integer of any magnitude without harm, but not a sum of them.
    if (may_be_far(linear.rest) && may_be_far(Size(term))) continue;
    if (wins(kind, other, linear.at(atom.left))) return linear.at(atom.right);
    if (wins(kind, other, linear.at(atom.right))) return linear.at(atom.left);
  }
  return std::nullopt;
}

Size extreme(Kind kind, const Size& a, const Size& b) {
  if (a.constant() && b.constant()) {
    return kind == Kind::Min ? std::min(a.offset(), b.offset()) : std::max(a.offset(), b.offset());
  }
  const auto order = detail::compare(a, b);
  if (std::is_eq(order)) return a;
  if (std::is_gt(order)) return extreme(kind, b, a);
  if (detail::weight_of(a, b) > max_nested_weight) {
    if (const std::optional<Size> flat = detail::flat_extreme(kind, a, b)) return *flat;
  }
  if (wins(kind, b, a)) return without_repeat(b);
  if (wins(kind, a, b)) return without_repeat(a);
  if (const std::optional<Size> side = surviving_side(kind, a, b)) return extreme(kind, *side, b);
  if (const std::optional<Size> side = surviving_side(kind, b, a)) return extreme(kind, a, *side);
  const bool nonnegative =
      kind == Kind::Min ? a.is_nonnegative() && b.is_nonnegative() : b.is_nonnegative() || a.is_nonnegative();
  return detail::make_atom(kind, a, b, nonnegative);
}

}  // namespace

Size detail::combine(Kind kind, const Size& left, const Size& right) {
  if (weight_of(left, right) <= max_plain_weight) {
    return kind == Kind::FloorDiv ? floor_div(left, right) : extreme(kind, left, right);
  }
  if (kind == Kind::FloorDiv && (left == 0 || right == 0)) return 0;
  if (kind == Kind::FloorDiv ? right == 1 : left == right) return left;
  const bool nonnegative = kind == Kind::Max ? plainly_nonnegative(left) || plainly_nonnegative(right)
                                             : plainly_nonnegative(left) && plainly_nonnegative(right);
  const bool in_order = kind == Kind::FloorDiv || std::is_lt(compare(left, right));
  return in_order ? make_atom(kind, left, right, nonnegative) : make_atom(kind, right, left, nonnegative);
}

bool Size::is_nonnegative() const { return provably_at_most(0, *this); }

Size floor_div(const Size& a, const Size& b) {
  if (!b.constant()) return divide_by_symbolic(a, b);
  if (a.constant() || b == 0) return detail::floor_divide(a.offset(), b.offset());
  if (b == 1) return a;
  return b.offset() > 0 ? divide_by_positive(a, b.offset()) : floor_div(-a, -b);
}

Size mod(const Size& a, const Size& b) { return a - floor_div(a, b) * b; }

Size ceil_div(const Size& a, const Size& b) {
  // The first form keeps a nonnegative dividend nonnegative; the second holds for a divisor of any sign.
  return b.is_nonnegative() ? floor_div(a + (b - 1), b) : -floor_div(-a, b);
}

Size min(const Size& a, const Size& b) { return extreme(Kind::Min, a, b); }

Size max(const Size& a, const Size& b) { return extreme(Kind::Max, a, b); }

}  // namespace abreast::ir
