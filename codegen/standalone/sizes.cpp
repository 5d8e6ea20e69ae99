#include "codegen/standalone/sizes.h"

#include "codegen/cpu/arithmetic.h"

namespace abreast::codegen::standalone {

using cpu::Type;
using cpu::Value;

SizeWriter::SizeWriter(cpu::Writer& out, std::function<Value(const ir::Symbol&)> value_of)
    : out_(out), value_of_(std::move(value_of)), overflowed_(constant(Type::integer(1), 0)) {}

Value SizeWriter::operator()(const ir::Size& size) {
  Value sum = constant(Type::integer(64), size.offset());
  for (const ir::Term& term : size.terms()) {
    Value product = constant(sum.type, term.coefficient);
    for (const auto& factor : term.factors) product = checked("mul", product, of_atom(factor));
    sum = checked("add", sum, product);
  }
  return sum;
}

Value SizeWriter::of_atom(const std::shared_ptr<const ir::Atom>& atom) {
  using Kind = ir::Atom::Kind;
  if (const auto found = known_.find(atom); found != known_.end()) return found->second;
  if (atom->kind == Kind::Symbol) return known_[atom] = value_of_(atom->symbol);
  const ir::Core core = atom->kind == Kind::FloorDiv ? ir::Core::FloorDiv
                        : atom->kind == Kind::Min    ? ir::Core::Min
                                                     : ir::Core::Max;
  const cpu::Values operands = {(*this)(atom->left), (*this)(atom->right)};
  return known_[atom] = cpu::integer_op(out_, core, operands, /*is_signed=*/true);
}

Value SizeWriter::checked(std::string_view opcode, const Value& a, const Value& b) {
  const Value exact = out_.binary(opcode, out_.resize(a, 128, true), out_.resize(b, 128, true));
  Value wrapped = out_.resize(exact, 64, true);
  overflowed_ = out_.binary("or", overflowed_, out_.compare("icmp ne", out_.resize(wrapped, 128, true), exact));
  return wrapped;
}

}  // namespace abreast::codegen::standalone
