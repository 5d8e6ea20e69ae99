// Sizes as polynomials: their order, arithmetic and text. Division, minima and maxima are in size_simplify.cpp.
#include "ir/size.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

#include "abreast/error.h"
#include "ir/size_intricate.h"
#include "ir/size_terms.h"

namespace abreast::ir {
namespace {

using detail::AtomPtr;
using detail::compound;
using detail::overflow;
using Factors = std::vector<AtomPtr>;
using NameOf = std::function<std::string(const Symbol&)>;

constexpr std::int64_t least_integer = std::numeric_limits<std::int64_t>::min();

std::int64_t add(std::int64_t a, std::int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) overflow();
  return a;
}

std::int64_t multiply(std::int64_t a, std::int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) overflow();
  return a;
}

std::size_t mix(std::size_t seed, std::uint64_t value) {
  seed = (seed ^ value) * 0x9e3779b97f4a7c15U;
  return seed ^ (seed >> 29U);
}

std::uint64_t mix_again(std::uint64_t seed, std::uint64_t value) {
  seed = seed * 0xbf58476d1ce4e5b9U + value + 1;
  for (int round = 0; round < 2; ++round) seed = (seed ^ (seed >> 32U)) * 0xd6e8feb86659fd93U;
  return seed ^ (seed >> 32U);
}

/// Adds one of its arguments to the atom's depth and second hash.
void take_in(detail::Compound& atom, const Size& argument) {
  const auto add_word = [&](std::uint64_t word) { atom.second_hash = mix_again(atom.second_hash, word); };
  add_word(static_cast<std::uint64_t>(argument.offset()));
  add_word(argument.terms().size());
  for (const Term& term : argument.terms()) {
    add_word(static_cast<std::uint64_t>(term.coefficient));
    add_word(term.factors.size());
    for (const AtomPtr& factor : term.factors) {
      const bool is_symbol = factor->kind == Atom::Kind::Symbol;
      add_word(is_symbol ? factor->symbol.id : compound(*factor).second_hash);
      atom.depth = std::max(atom.depth, is_symbol ? 1 : compound(*factor).depth + 1);
    }
  }
}

bool atom_before(const AtomPtr& a, const AtomPtr& b) { return std::is_lt(detail::compare(*a, *b)); }

std::strong_ordering compare_factors(const Factors& a, const Factors& b) {
  for (std::size_t k = 0; k < a.size() && k < b.size(); ++k) {
    if (const auto order = detail::compare(*a[k], *b[k]); std::is_neq(order)) return order;
  }
  return a.size() <=> b.size();
}

/// Sums the like terms of a sorted list.
void collect(std::vector<Term>& sorted) {
  std::size_t kept = 0;
  for (std::size_t k = 0; k < sorted.size();) {
    Term term = std::move(sorted[k++]);
    for (; k < sorted.size() && std::is_eq(compare_factors(term.factors, sorted[k].factors)); ++k) {
      term.coefficient = add(term.coefficient, sorted[k].coefficient);
    }
    if (term.coefficient != 0) sorted[kept++] = std::move(term);
  }
  sorted.resize(kept);
}

bool term_before(const Term& a, const Term& b) { return std::is_lt(compare_factors(a.factors, b.factors)); }

/// Calls `visit` on each symbol, perhaps more than once, until it returns true.
template <class Visit>
bool any_symbol(const Size& size, const Visit& visit) {
  for (const Term& term : size.terms()) {
    for (const AtomPtr& atom : term.factors) {
      const bool found = atom->kind == Atom::Kind::Symbol ? visit(atom->symbol)
                         : is_intricate(*atom)            ? std::ranges::any_of(compound(*atom).symbols, visit)
                                               : any_symbol(atom->left, visit) || any_symbol(atom->right, visit);
      if (found) return true;
    }
  }
  return false;
}

/// Keeps `found` sorted by id.
void add_symbols(const Size& size, std::vector<Symbol>& found) {
  any_symbol(size, [&](const Symbol& symbol) {
    const auto place = std::ranges::lower_bound(found, symbol.id, {}, &Symbol::id);
    if (place == found.end() || place->id != symbol.id) found.insert(place, symbol);
    return false;
  });
}

std::string operand_text(const Size& size, const NameOf& name_of) {
  const Atom* atom = size.offset() == 0 ? detail::sole_atom(size) : nullptr;
  const bool plain = size.constant() || (atom != nullptr && atom->kind != Atom::Kind::FloorDiv);
  return plain ? size.to_string(name_of) : "(" + size.to_string(name_of) + ")";
}

std::string atom_text(const Atom& atom, const NameOf& name_of) {
  if (atom.kind == Atom::Kind::Symbol) return name_of(atom.symbol);
  if (is_intricate(atom) && atom.kind == Atom::Kind::FloorDiv) return "... // ...";
  if (is_intricate(atom)) return atom.kind == Atom::Kind::Min ? "min(...)" : "max(...)";
  if (atom.kind == Atom::Kind::FloorDiv) {
    return operand_text(atom.left, name_of) + " // " + operand_text(atom.right, name_of);
  }
  return (atom.kind == Atom::Kind::Min ? "min(" : "max(") + atom.left.to_string(name_of) + ", " +
         atom.right.to_string(name_of) + ")";
}

void append_term(std::string& text, const Term& term, const NameOf& name_of) {
  const bool subtract = term.coefficient < 0 && term.coefficient != least_integer;
  if (!text.empty()) text += subtract ? " - " : " + ";
  if (text.empty() && subtract) text += '-';
  const std::int64_t magnitude = subtract ? -term.coefficient : term.coefficient;
  const char* separator = "";
  if (magnitude != 1 || term.factors.empty()) {
    text += std::to_string(magnitude);
    separator = "*";
  }
  for (const AtomPtr& atom : term.factors) {
    text += std::exchange(separator, "*");
    text += atom->kind == Atom::Kind::FloorDiv ? "(" + atom_text(*atom, name_of) + ")" : atom_text(*atom, name_of);
  }
}

}  // namespace

namespace detail {

std::strong_ordering compare(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.kind == Atom::Kind::Symbol) return a.symbol.id <=> b.symbol.id;
  const auto tier = [](const Atom& atom) { return is_intricate(atom) ? compound(atom).depth : 0; };
  if (tier(a) != tier(b)) return tier(a) <=> tier(b);
  if (a.hash == b.hash && compound(a).second_hash == compound(b).second_hash) return std::strong_ordering::equal;
  const auto order = compare(a.left, b.left);
  return std::is_neq(order) ? order : compare(a.right, b.right);
}

std::strong_ordering compare(const Size& a, const Size& b) {
  const std::span<const Term> left = a.terms();
  const std::span<const Term> right = b.terms();
  if (left.size() != right.size()) return right.size() <=> left.size();  // constants last, as people write them
  for (std::size_t k = 0; k < left.size() && left.data() != right.data(); ++k) {
    if (const auto order = compare_factors(left[k].factors, right[k].factors); std::is_neq(order)) return order;
    if (left[k].coefficient != right[k].coefficient) return left[k].coefficient <=> right[k].coefficient;
  }
  return a.offset() <=> b.offset();
}

int weight_of(const Size& left, const Size& right) {
  int weight = 1;
  for (const Size* argument : {&left, &right}) {
    for (const Term& term : argument->terms()) {
      for (const AtomPtr& atom : term.factors) {
        weight += atom->kind == Atom::Kind::Symbol ? 1 : compound(*atom).weight;
        if (weight > max_plain_weight) return weight;
      }
    }
  }
  return weight;
}

Size make_atom(Atom::Kind kind, const Size& left, const Size& right, bool nonnegative) {
  const std::size_t hash = mix(mix(static_cast<std::size_t>(kind), left.hash()), right.hash());
  Compound atom{{kind, {}, left, right, hash, nonnegative}};
  atom.weight = std::min(weight_of(left, right), max_plain_weight + 1);
  atom.second_hash = static_cast<std::uint64_t>(kind);
  for (const Size* argument : {&left, &right}) {
    take_in(atom, *argument);
    if (is_intricate(atom)) add_symbols(*argument, atom.symbols);
  }
  if (atom.depth > max_size_depth) {
    throw ShapeError("size: minima, maxima and quotients may nest " + std::to_string(max_size_depth) + " deep");
  }
  return Size(Term{1, {std::make_shared<const Compound>(std::move(atom))}});
}

const Atom* sole_atom(const Size& size) {
  const std::span<const Term> terms = size.terms();
  if (terms.size() != 1 || terms[0].coefficient != 1 || terms[0].factors.size() != 1) return nullptr;
  return terms[0].factors[0].get();
}

Linear split(const Size& size, const Atom& atom) {
  Size slope, with_atom;
  for (const Term& term : size.terms()) {
    const auto found = std::find_if(term.factors.begin(), term.factors.end(), [&](const AtomPtr& factor) {
      return factor->hash == atom.hash && std::is_eq(compare(*factor, atom));
    });
    if (found == term.factors.end()) continue;
    Term others = term;
    others.factors.erase(others.factors.begin() + (found - term.factors.begin()));
    slope = slope + Size(others);
    with_atom = with_atom + Size(term);
  }
  return {slope, size - with_atom};
}

std::optional<Size> exact_quotient(const Size& size, const Size& divisor) {
  if (size.offset() != 0 || divisor.offset() != 0 || divisor.terms().size() != 1) return std::nullopt;
  const Term& by = divisor.terms()[0];
  Size quotient;
  for (const Term& term : size.terms()) {
    Term part{floor_divide(term.coefficient, by.coefficient), {}};
    std::set_difference(term.factors.begin(), term.factors.end(), by.factors.begin(), by.factors.end(),
                        std::back_inserter(part.factors), atom_before);
    if (term.coefficient % by.coefficient != 0 || part.factors.size() + by.factors.size() != term.factors.size()) {
      return std::nullopt;
    }
    quotient = quotient + Size(part);
  }
  return quotient;
}

void overflow() { throw ShapeError("size: the result overflows 64 bits"); }

std::int64_t floor_divide(std::int64_t a, std::int64_t b) { return b == -1 ? multiply(a, -1) : round_down(a, b); }

}  // namespace detail

Size::Size(Symbol symbol) {
  const std::size_t hash = mix(0, symbol.id + 1);
  const bool nonnegative = symbol.nonnegative;
  auto atom = std::make_shared<const Atom>(Atom{Atom::Kind::Symbol, std::move(symbol), 0, 0, hash, nonnegative});
  terms_ = std::make_shared<const std::vector<Term>>(1, Term{1, {std::move(atom)}});
}

Size::Size(const Term& term) {
  if (term.factors.empty()) {
    offset_ = term.coefficient;
  } else if (term.coefficient != 0) {
    std::vector<Term> terms{term};
    std::sort(terms[0].factors.begin(), terms[0].factors.end(), atom_before);
    terms_ = std::make_shared<const std::vector<Term>>(std::move(terms));
  }
}

std::span<const Term> Size::terms() const { return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>(); }

std::optional<std::int64_t> Size::constant() const { return terms_ ? std::nullopt : std::optional(offset_); }

const Symbol* Size::symbol() const {
  const Atom* atom = offset_ == 0 ? detail::sole_atom(*this) : nullptr;
  return atom != nullptr && atom->kind == Atom::Kind::Symbol ? &atom->symbol : nullptr;
}

std::vector<Symbol> Size::symbols() const {
  std::vector<Symbol> found;
  add_symbols(*this, found);
  return found;
}

bool Size::depends_on(const Symbol& symbol) const {
  return any_symbol(*this, [&](const Symbol& other) { return other.id == symbol.id; });
}

std::string Size::to_string(const NameOf& name_of) const {
  if (const Atom* atom = detail::sole_atom(*this); atom != nullptr && offset_ == 0) return atom_text(*atom, name_of);
  std::string text;
  for (const Term& term : terms()) {
    if (term.coefficient > 0) append_term(text, term, name_of);
  }
  const bool offset_leads = text.empty() && (offset_ > 0 || !terms_);
  if (offset_leads) text = std::to_string(offset_);
  for (const Term& term : terms()) {
    if (term.coefficient < 0) append_term(text, term, name_of);
  }
  if (!offset_leads && offset_ != 0) append_term(text, {offset_, {}}, name_of);
  return text;
}

std::size_t Size::hash() const {
  std::size_t hash = mix(1, static_cast<std::uint64_t>(offset_));
  for (const Term& term : terms()) {
    hash = mix(hash, static_cast<std::uint64_t>(term.coefficient));
    for (const AtomPtr& atom : term.factors) hash = mix(hash, atom->hash);
  }
  return hash;
}

bool operator==(const Size& a, const Size& b) {
  return a.offset_ == b.offset_ && (a.terms_ == b.terms_ || std::is_eq(detail::compare(a, b)));
}

Size operator+(const Size& a, const Size& b) {
  Size sum = add(a.offset_, b.offset_);
  if (!a.terms_ || !b.terms_) {
    sum.terms_ = a.terms_ ? a.terms_ : b.terms_;
    return sum;
  }
  std::vector<Term> terms;
  terms.reserve(a.terms_->size() + b.terms_->size());
  auto left = a.terms_->begin(), right = b.terms_->begin();
  while (left != a.terms_->end() && right != b.terms_->end()) {
    const auto order = compare_factors(left->factors, right->factors);
    if (std::is_neq(order)) {
      terms.push_back(std::is_lt(order) ? *left++ : *right++);
    } else if (const std::int64_t coefficient = add(left++->coefficient, right++->coefficient); coefficient != 0) {
      terms.push_back({coefficient, std::prev(left)->factors});
    }
  }
  terms.insert(terms.end(), left, a.terms_->end());
  terms.insert(terms.end(), right, b.terms_->end());
  if (!terms.empty()) sum.terms_ = std::make_shared<const std::vector<Term>>(std::move(terms));
  return sum;
}

Size operator*(const Size& a, const Size& b) {
  if (!a.terms_ && a.offset_ == 1) return b;
  if (!b.terms_ && b.offset_ == 1) return a;
  Size result = multiply(a.offset_, b.offset_);
  if (!a.terms_ && !b.terms_) return result;
  std::vector<Term> terms;
  terms.reserve((a.terms().size() + 1) * (b.terms().size() + 1));
  const auto add_scaled = [&](const Size& size, std::int64_t scale) {
    if (scale == 0) return;
    for (const Term& term : size.terms()) terms.push_back({multiply(term.coefficient, scale), term.factors});
  };
  add_scaled(a, b.offset_);
  add_scaled(b, a.offset_);
  for (const Term& left : a.terms()) {
    for (const Term& right : b.terms()) {
      Term& term = terms.emplace_back(Term{multiply(left.coefficient, right.coefficient), {}});
      std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(), right.factors.end(),
                 std::back_inserter(term.factors), atom_before);
    }
  }
  if (a.terms_ && b.terms_) {
    std::sort(terms.begin(), terms.end(), term_before);
    collect(terms);
  }
  if (!terms.empty()) result.terms_ = std::make_shared<const std::vector<Term>>(std::move(terms));
  return result;
}

Size operator-(const Size& a) { return a * -1; }

Size operator-(const Size& a, const Size& b) { return a + -b; }

Size product(std::span<const Size> sizes) {
  if (std::find(sizes.begin(), sizes.end(), Size(0)) != sizes.end()) return 0;
  Size result = 1;
  for (const Size& size : sizes) result = result * size;
  return result;
}

}  // namespace abreast::ir
