#include "runtime/encoding.h"

#include <cstdint>

#include "ir/failure.h"
#include "ir/size_terms.h"

namespace abreast::runtime {
namespace {

using ir::Atom;
using ir::Size;

/// In place of an atom's number: the atom follows, and takes the next number after those within it.
constexpr std::size_t new_atom = SIZE_MAX;

}  // namespace

void Encoder::put_bytes(const void* data, std::size_t count) {
  bytes_.append(std::string_view(static_cast<const char*>(data), count));
}

void Decoder::get_bytes(void* data, std::size_t count) {
  ir::expect(count <= bytes_.size(), "encoded data ends early");
  bytes_.remove_prefix(bytes_.copy(static_cast<char*>(data), count));
}

void Encoder::put(const Size& size) {
  put(size.offset());
  put(size.terms().size());
  for (const ir::Term& term : size.terms()) {
    put(term.coefficient);
    put(term.factors.size());
    for (const auto& atom : term.factors) put_atom(atom);
  }
}

void Decoder::get(Size& size) {
  size = take<std::int64_t>();
  for (auto terms = take<std::size_t>(); terms > 0; --terms) {
    ir::Term term = {take<std::int64_t>(), {}};
    term.factors.resize(take<std::size_t>());
    for (auto& atom : term.factors) atom = take_atom().terms()[0].factors[0];
    size = size + Size(term);
  }
}

void Encoder::put_atom(const std::shared_ptr<const Atom>& atom) {
  const Size key(ir::Term{1, {atom}});
  if (const auto known = atom_numbers_.find(key); known != atom_numbers_.end()) return put(known->second);
  put(new_atom);
  put(atom->kind);
  put(atom->nonnegative);
  if (atom->kind == Atom::Kind::Symbol) {
    put(atom->symbol.id);
  } else {
    put(atom->left);
    put(atom->right);
  }
  atom_numbers_.emplace(key, atom_numbers_.size());
}

Size Decoder::take_atom() {
  if (const auto number = take<std::size_t>(); number != new_atom) return atoms_.at(number);
  const auto kind = take<Atom::Kind>();
  const auto nonnegative = take<bool>();
  if (kind == Atom::Kind::Symbol) return atoms_.emplace_back(ir::Symbol{take<std::uint64_t>(), nonnegative});
  const auto left = take<Size>(), right = take<Size>();
  return atoms_.emplace_back(ir::detail::make_atom(kind, left, right, nonnegative));
}

}  // namespace abreast::runtime
