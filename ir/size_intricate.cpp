#include "ir/size_intricate.h"

#include <algorithm>

#include "ir/size_terms.h"

namespace abreast::ir {

using detail::AtomPtr;

/// An atom this small has no parts that repeat, so what it becomes is not worth remembering.
constexpr int max_forgotten_weight = 4;

bool is_intricate(const Atom& atom) {
  return atom.kind != Atom::Kind::Symbol && detail::compound(atom).weight > detail::max_plain_weight;
}

bool is_intricate(const Size& size) {
  int weight = 0;
  for (const Term& term : size.terms()) {
    for (const AtomPtr& atom : term.factors) {
      if (atom->kind != Atom::Kind::Symbol) weight += detail::compound(*atom).weight;
    }
    if (weight > detail::max_plain_weight) return true;
  }
  return false;
}

Size Size::substitute(const SizeRewriter::SymbolRule& replacement) const {
  return terms_ ? SizeRewriter(SizeRewriter::SymbolRule(std::cref(replacement)))(*this) : *this;
}

std::optional<Size> SizeRewriter::rewrite(const Size& size) {
  std::optional<Size> sum;  // of the terms so far, once one has changed
  const std::span<const Term> terms = size.terms();
  for (std::size_t k = 0; k < terms.size(); ++k) {
    Term kept{terms[k].coefficient, {}};
    std::optional<Size> replaced;
    for (const AtomPtr& atom : terms[k].factors) {
      if (const std::optional<Size> factor = rewrite(atom)) {
        replaced = replaced ? *replaced * *factor : *factor;
      } else {
        kept.factors.push_back(atom);
      }
    }
    if (replaced && !sum) {
      sum = size.offset();
      for (const Term& earlier : terms.first(k)) sum = *sum + Size(earlier);
    }
    if (sum) sum = *sum + Size(kept) * replaced.value_or(1);
  }
  return sum;
}

std::optional<Size> SizeRewriter::rewrite(const AtomPtr& atom) {
  if (!for_symbols_ && !is_intricate(*atom)) return std::nullopt;
  if (atom->kind == Atom::Kind::Symbol) return for_symbols_(atom->symbol);
  if (detail::compound(*atom).weight <= max_forgotten_weight) return rebuild(*atom);
  const auto is_replaced = [&](const Symbol& symbol) { return for_symbols_(symbol).has_value(); };
  if (for_symbols_ && is_intricate(*atom) && std::ranges::none_of(detail::compound(*atom).symbols, is_replaced)) {
    return std::nullopt;
  }
  const Size key(Term{1, {atom}});
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  std::optional<Size> result = rebuild(*atom);
  known_.emplace(key, result);
  return result;
}

std::optional<Size> SizeRewriter::rebuild(const Atom& atom) {
  const std::optional<Size> left = rewrite(atom.left);
  const std::optional<Size> right = rewrite(atom.right);
  if (for_intricate_) return for_intricate_(atom, left.value_or(atom.left), right.value_or(atom.right));
  if (!left && !right) return std::nullopt;
  return detail::combine(atom.kind, left.value_or(atom.left), right.value_or(atom.right));
}

}  // namespace abreast::ir
