#include "codegen/typical_sizes.h"

#include <algorithm>
#include <cmath>

namespace abreast::codegen {
namespace {

/// x / c + d, for constants c and d.
bool is_fraction(const Size& size) {
  if (size.terms().size() != 1 || size.terms()[0].coefficient != 1 || size.terms()[0].factors.size() != 1) return false;
  const ir::Atom& atom = *size.terms()[0].factors[0];
  return atom.kind == ir::Atom::Kind::FloorDiv && atom.right.constant();
}

}  // namespace

TypicalSizes TypicalSizes::of_present_call(SizeFacts& facts) {
  TypicalSizes sizes(facts);
  sizes.part_.reset();
  return sizes;
}

double TypicalSizes::as_a_whole(const Size& size) {
  if (!part_) return facts_.estimate(size);
  const double magnitude = facts_.magnitude(size);
  const bool is_round = magnitude >= cost::least_round_size && facts_.assumptions().estimate(size) &&
                        facts_.assumptions().at_most(static_cast<std::int64_t>(magnitude), size);
  are_exact_ = are_exact_ && is_round;
  return is_round ? magnitude : std::ceil(*part_ * magnitude);
}

double TypicalSizes::operator()(const Size& size) {
  if (size.constant()) return static_cast<double>(size.offset());
  const std::optional<std::int64_t> present = facts_.assumptions().estimate(size);
  if (present && !part_) return static_cast<double>(*present);
  // A loop that takes several steps a trip makes fewer trips, even if nothing is known of the steps.
  if (facts_.depends_on_data(size) && !is_fraction(size)) return as_a_whole(size);

  // Sizes of one magnitude would cancel, so a difference counts as one quantity.
  const auto is_symbol = [](const auto& factor) { return factor->kind == ir::Atom::Kind::Symbol; };
  const auto is_monomial = [&](const ir::Term& term) { return std::ranges::all_of(term.factors, is_symbol); };
  const auto subtracts = [](const ir::Term& term) { return term.coefficient < 0; };
  const auto& terms = size.terms();
  auto total = static_cast<double>(size.offset());
  if (present && terms.size() > 1 && std::ranges::all_of(terms, is_monomial) && std::ranges::any_of(terms, subtracts)) {
    const Size difference = size - size.offset();
    return total + (facts_.assumptions().at_most(0, difference) ? as_a_whole(difference) : -as_a_whole(-difference));
  }
  for (const ir::Term& term : terms) {
    auto product = static_cast<double>(term.coefficient);
    for (const auto& factor : term.factors) product *= remembered(factor);
    total += product;
  }
  return total;
}

double TypicalSizes::remembered(const std::shared_ptr<const ir::Atom>& atom) {
  if (const auto known = atoms_.find(atom); known != atoms_.end()) return known->second;
  const double value = of_atom(*atom);
  return atoms_[atom] = value;
}

double TypicalSizes::of_atom(const ir::Atom& atom) {
  TypicalSizes& of = *this;
  switch (atom.kind) {
    case ir::Atom::Kind::Min: return std::min(of(atom.left), of(atom.right));
    case ir::Atom::Kind::Max: return std::max(of(atom.left), of(atom.right));
    case ir::Atom::Kind::FloorDiv: return std::floor(of(atom.left) / std::max(of(atom.right), 1.0));
    case ir::Atom::Kind::Symbol: break;
  }
  if (atom.symbol.id == facts_.block().id) return 0;
  const ir::Bounds range = facts_.range_of(atom.symbol).value_or(ir::Bounds{});
  return range.lower && range.upper ? std::floor((of(*range.lower) + of(*range.upper)) / 2)
                                    : as_a_whole(Size(atom.symbol));
}

}  // namespace abreast::codegen
