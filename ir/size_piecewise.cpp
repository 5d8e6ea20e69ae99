// Clamps of clamps of one quantity, in a flat form.
//
// Slicing with constant bounds, and joining the slices, gives lengths that are piecewise linear in the first length t.
// On the integers every such function is offset + slope * t + a sum of terms bend * max(t - k, 0), in just one way. So
// the length of concatenate(x[1:], x[:1]) is t, and however often such steps are repeated, lengths stay short.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "ir/size_intricate.h"
#include "ir/size_terms.h"

namespace abreast::ir::detail {
namespace {

/// Within these, no value of a function overflows.
constexpr std::int64_t max_number = std::int64_t{1} << 28;
constexpr std::size_t max_bends = 24;

bool is_modest(std::int64_t number) { return -max_number <= number && number <= max_number; }

struct Piecewise {
  /// t, a sum of terms with no common factor; 0 for a constant function.
  Size variable = 0;
  std::int64_t offset = 0, slope = 0;
  /// The change of slope at each k.
  std::map<std::int64_t, std::int64_t> bends = {};

  std::int64_t operator()(std::int64_t t) const {
    std::int64_t value = offset + slope * t;
    for (const auto& [k, bend] : bends) value += bend * std::max<std::int64_t>(t - k, 0);
    return value;
  }
};

/// Nothing stands for a size of another form.
using Result = std::optional<Piecewise>;

Result if_modest(Piecewise f) {
  std::erase_if(f.bends, [](const auto& entry) { return entry.second == 0; });
  const bool fits = f.bends.size() <= max_bends && is_modest(f.offset) && is_modest(f.slope) &&
                    std::ranges::all_of(f.bends, [](const auto& entry) { return is_modest(entry.second); });
  return fits ? Result(std::move(f)) : std::nullopt;
}

/// f + factor * g.
Result plus(Result f, std::int64_t factor, const Result& g) {
  if (!f || !g || !is_modest(factor)) return std::nullopt;
  if (f->variable == 0) f->variable = g->variable;
  if (g->variable != 0 && g->variable != f->variable) return std::nullopt;
  f->offset += factor * g->offset;
  f->slope += factor * g->slope;
  for (const auto& [k, bend] : g->bends) f->bends[k] += factor * bend;
  return if_modest(std::move(*f));
}

/// max(f, 0), which can bend only where f does, and on either side of where one of its pieces crosses zero.
Result positive_part(const Result& given) {
  if (!given) return std::nullopt;
  const Piecewise& f = *given;
  std::set<std::int64_t> places = {0};
  for (const auto& entry : f.bends) places.insert(entry.first);
  for (const std::int64_t k : std::set(places)) {
    for (const std::int64_t slope : {f(k) - f(k - 1), f(k + 1) - f(k)}) {
      const std::int64_t crossing = k + round_down(-f(k), slope);
      if (!is_modest(crossing)) return std::nullopt;
      places.insert({crossing, crossing + 1});
    }
  }
  const auto value = [&](std::int64_t t) { return std::max<std::int64_t>(f(t), 0); };
  const std::int64_t first = *places.begin();
  Piecewise part = {.variable = f.variable, .slope = value(first) - value(first - 1)};
  part.offset = value(first) - part.slope * first;
  for (const std::int64_t k : places) part.bends[k] = (value(k + 1) - value(k)) - (value(k) - value(k - 1));
  return if_modest(std::move(part));
}

Result as_piecewise(const Size& size);

Result as_piecewise(Atom::Kind kind, const Size& left, const Size& right) {
  const Result a = as_piecewise(left);
  const Result b = a ? as_piecewise(right) : std::nullopt;
  const Result excess = positive_part(plus(a, -1, b));
  return kind == Atom::Kind::Min ? plus(a, -1, excess) : plus(b, 1, excess);
}

Result as_piecewise(const Size& size) {
  Result sum = if_modest({.offset = size.offset()});
  std::vector<Term> others;
  std::int64_t common = 0;
  for (const Term& term : size.terms()) {
    if (!is_modest(term.coefficient)) return std::nullopt;
    const Atom& atom = *term.factors[0];
    const bool is_clamp = term.factors.size() == 1 && atom.kind >= Atom::Kind::Min && !is_intricate(atom);
    if (const Result clamp = is_clamp ? as_piecewise(atom.kind, atom.left, atom.right) : std::nullopt) {
      sum = plus(std::move(sum), term.coefficient, clamp);
    } else {
      others.push_back(term);
      common = std::gcd(common, term.coefficient);
    }
  }
  if (others.empty() || !sum) return sum;
  if (others[0].coefficient < 0) common = -common;
  Size variable;
  for (const Term& term : others) variable = variable + Size(Term{term.coefficient / common, term.factors});
  return plus(std::move(sum), common, Piecewise{.variable = variable, .slope = 1});
}

}  // namespace

std::optional<Size> flat_extreme(Atom::Kind kind, const Size& left, const Size& right) {
  const Result f = as_piecewise(kind, left, right);
  if (!f) return std::nullopt;
  const Size& t = f->variable;
  const bool from_zero = t.is_nonnegative();
  Size flat = f->offset + f->slope * t;
  for (const auto& [k, bend] : f->bends) {
    flat = flat + bend * (from_zero && k <= 0 ? t - k : make_atom(Atom::Kind::Max, t - k, 0, /*nonnegative=*/true));
  }
  // The sign of a length must stay provable.
  if (kind == Atom::Kind::Max && right == 0 && !flat.is_nonnegative()) flat = make_atom(kind, flat, 0, true);
  return weight_of(flat, 0) < weight_of(left, right) ? std::optional(flat) : std::nullopt;
}

}  // namespace abreast::ir::detail
