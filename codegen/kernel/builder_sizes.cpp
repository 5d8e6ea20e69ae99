// Sizes as values. The parts of a size that the host knows become the kernel's arguments.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "codegen/kernel/builder.h"
#include "cost/model.h"
#include "ir/size_intricate.h"

namespace abreast::codegen::kernel {
namespace {

/// Leaves room for a tile or a block past the end.
constexpr std::int64_t narrow_limit = (std::int64_t{1} << 31) - (std::int64_t{1} << 24);

/// The sum of the lone atoms that the size subtracts, and that have a symbol of any sign and magnitude. Products are
/// left out: those in a remainder may wrap, and cancel all the same.
Size unbounded_subtrahend(const Size& size) {
  Size sum;
  for (const ir::Term& term : size.terms()) {
    const Size part(term);
    if (term.coefficient != -1 || term.factors.size() != 1) continue;
    if (!std::ranges::all_of(part.symbols(), &ir::Symbol::nonnegative)) sum = sum - part;
  }
  return sum;
}

/// In two halves, since the least i64 cannot be negated.
Size without_offset(const Size& size) { return size - size.offset() / 2 - (size.offset() - size.offset() / 2); }

/// Replaces only those that are factors of its terms.
Size with_intricate_atoms_as(const Size& size, const std::function<Size(const Size&)>& replacement) {
  if (!ir::is_intricate(size)) return size;
  Size sum = size.offset();
  for (const ir::Term& term : size.terms()) {
    Size product = term.coefficient;
    for (const auto& factor : term.factors) {
      const Size alone(ir::Term{1, {factor}});
      product = product * (ir::is_intricate(*factor) ? replacement(alone) : alone);
    }
    sum = sum + product;
  }
  return sum;
}

}  // namespace

Size Builder::symbol_for(Id value, bool nonnegative, ir::Bounds range) {
  const ir::Symbol symbol = facts_.new_symbol(nonnegative, std::move(range));
  symbol_values_[symbol.id] = value;
  sizes_[value] = Size(symbol);
  return Size(symbol);
}

Size Builder::thread() {
  if (threads() == 1) return 0;
  if (!thread_) {
    const Id id = numbered({.code = Code::Thread, .type = built_.kernel.index_type}, 0);
    thread_ = symbol_for(id, true, {Size(0), Size(threads() - 1)});
  }
  return *thread_;
}

Size Builder::block() {
  if (block_) return *block_;
  const Id id = numbered({.code = Code::Block, .type = built_.kernel.index_type}, 0);
  block_ = Size(facts_.block());
  // It is not in `sizes_`: where the block is the step, its value must stand for the step's symbol, which has a bound.
  symbol_values_[facts_.block().id] = id;
  return *block_;
}

Size Builder::block_count() {
  const Id id = numbered({.code = Code::BlockCount, .type = built_.kernel.index_type}, 0);
  return sizes_.contains(id) ? sizes_.at(id) : symbol_for(id, true, {});
}

Id Builder::integer(const Size& size) {
  const Id value = materialise(size, i64);
  sizes_.try_emplace(value, size);
  return value;
}

Size Builder::as_size(Id value) {
  if (const auto literal = constant_of(value)) return literal->to_integer();
  const auto found = sizes_.find(value);
  if (found != sizes_.end()) return found->second;
  // Seeing through a small constant shows that the elements i and i + 1 are neighbours.
  const Instruction& sum = built_.kernel[value];
  if (sum.code == Code::Scalar && sum.op->core == Core::Add && sizes_.contains(sum.operands[0])) {
    const Size& base = sizes_.at(sum.operands[0]);
    const std::optional<ir::Literal> distance = constant_of(sum.operands[1]);
    if (distance && distance->bits() <= cost::neighbouring_elements && base.is_nonnegative())
      return base + distance->to_integer();
  }
  return symbol_for(value, false, {});
}

Size Builder::bounded_size(Id value, const Size& upper) {
  const auto found = sizes_.find(value);
  if (found != sizes_.end() && found->second.is_nonnegative()) return found->second;
  return sizes_[value] = position(value, 0, upper);
}

// The symbol is always new, since the range may hold only where it is used, and the value may be used elsewhere too.
Size Builder::position(Id value, const Size& lower, const Size& upper) {
  if (const auto literal = constant_of(value)) return literal->to_integer();
  needs_range(upper);
  const ir::Symbol symbol = facts_.new_symbol(true, {lower, upper});
  symbol_values_[symbol.id] = cast(value, built_.kernel.index_type);
  return Size(symbol);
}

void Builder::needs_range(const Size& size) {
  if (built_.kernel.index_type == i32 && index_type_suffices_ && ranges_needed_.insert(size).second)
    index_type_suffices_ = facts_.at_most(size, narrow_limit);
}

DType Builder::exact_type(const Size& a, const Size& b) {
  if (built_.kernel.index_type == i64) return i64;
  for (const Size* size : {&a, &b}) {
    if (size->offset() > narrow_limit || size->offset() < -narrow_limit) return i64;
    for (const ir::Symbol& symbol : size->symbols()) {
      if (!facts_.on_host(symbol)) {
        if (type(symbol_values_.at(symbol.id)) == i64) return i64;
      } else if (!symbol.nonnegative || !facts_.at_most(Size(symbol), narrow_limit)) {
        return i64;
      }
    }
    // Small symbols may still have a large product. A size with no bound is a position in the grid, which fits.
    for (const Size& side : {*size, -*size}) {
      const std::optional<Size> bound = (-side).is_nonnegative() ? std::nullopt : facts_.host_bound(side);
      if (bound && !facts_.at_most(*bound, narrow_limit)) return i64;
    }
  }
  return i32;
}

Id Builder::is_less(const Size& a, const Size& b) {
  if (facts_.provably_nonnegative(b - a - 1)) return constant(boolean, 1);
  if (facts_.provably_nonnegative(a - b)) return constant(boolean, 0);
  const DType type = exact_type(a, b);
  return apply(Core::Less, {materialise(a, type), materialise(b, type)});
}

Id Builder::is_equal(const Size& a, const Size& b) {
  if (a == b) return constant(boolean, 1);
  if (facts_.provably_nonnegative(a - b - 1) || facts_.provably_nonnegative(b - a - 1)) return constant(boolean, 0);
  const DType type = exact_type(a, b);
  return apply(Core::Equal, {materialise(a, type), materialise(b, type)});
}

Id Builder::materialise_host(const Size& size, DType type) {
  const auto argument = [&](const Size& value) {
    const auto found = std::ranges::find(built_.arguments, value);
    const int number = static_cast<int>(found - built_.arguments.begin());
    if (found == built_.arguments.end()) built_.arguments.push_back(value);
    return numbered({.code = Code::Argument, .type = type, .number = number}, 0);
  };
  Id sum = constant(ir::Literal::integer(type, size.offset()));
  if (size.terms().size() > cost::most_argument_terms) return add(sum, argument(size - size.offset()));
  for (const ir::Term& term : size.terms()) {
    const Id coefficient = constant(ir::Literal::integer(type, term.coefficient));
    sum = add(sum, mul(argument(Size(ir::Term{1, term.factors})), coefficient));
  }
  return sum;
}

Size Builder::first_of_block(const Size& dividend, const Size& divisor) {
  const auto is_aligned = [&](const Size& size) {
    const auto is_multiple = [&](const ir::Term& term) { return term.coefficient % threads() == 0; };
    return size.offset() % threads() == 0 && std::ranges::all_of(size.terms(), is_multiple);
  };
  if (!thread_ || !is_aligned(divisor) || !dividend.depends_on(*thread_->symbol())) return dividend;
  const Size first = dividend - *thread_;
  return is_aligned(first) ? first : dividend;
}

Id Builder::materialise(const ir::Atom& atom, DType type) {
  if (atom.kind == ir::Atom::Kind::Symbol) return cast(symbol_values_.at(atom.symbol.id), type);
  // An intricate part stands as a symbol, so that the search for a type does not go into it.
  const auto shallow = [&](const Size& size) {
    return with_intricate_atoms_as(size, [&](const Size& part) {
      const Id value = materialise(part, i64);
      const ir::Symbol symbol = facts_.new_symbol(false);
      symbol_values_[symbol.id] = value;
      return Size(symbol);
    });
  };
  const Size right = shallow(atom.right);
  const Size left = shallow(atom.kind == ir::Atom::Kind::FloorDiv ? first_of_block(atom.left, right) : atom.left);
  const DType exact = exact_type(left, right);
  if (atom.kind == ir::Atom::Kind::FloorDiv) {
    const DType natural = exact == i32 ? u32 : u64;
    const DType divided = atom.nonnegative ? natural : exact;
    const Id dividend = cast(materialise(left, exact), divided);
    return cast(cast(apply(Core::FloorDiv, {dividend, cast(materialise(right, exact), divided)}), exact), type);
  }
  // max(stop - start, 0) is found as max(stop, start) - start, since the difference may wrap.
  const Size shift = exact == i64 && right == 0 ? unbounded_subtrahend(left) : 0;
  const Core core = atom.kind == ir::Atom::Kind::Min ? Core::Min : Core::Max;
  const Id extreme = apply(core, {materialise(left + shift, exact), materialise(right + shift, exact)});
  return cast(shift == 0 ? extreme : apply(Core::Sub, {extreme, materialise(shift, exact)}), type);
}

// The constant is added last, so that neighbouring elements share the rest.
Id Builder::materialise(const Size& size, DType type) {
  const Id offset = constant(ir::Literal::integer(type, size.offset()));
  if (size.constant()) return offset;
  const Size terms = without_offset(size);
  const auto known = sums_[type].find(terms);
  if (known != sums_[type].end() && visible(known->second)) return add(known->second, offset);
  const Id sum = materialise_terms(terms, type);
  sums_[type].insert_or_assign(terms, sum);
  return add(sum, offset);
}

// The outermost are added first, so that loops share the most.
Id Builder::materialise_terms(const Size& size, DType type) {
  const auto is_on_host = [&](const ir::Term& term) { return facts_.on_host(Size(term)); };
  if (std::cmp_greater(std::ranges::count_if(size.terms(), is_on_host), cost::most_argument_terms)) {
    Size on_host;
    for (const ir::Term& term : size.terms()) on_host = is_on_host(term) ? on_host + Size(term) : on_host;
    const Id first = materialise_host(on_host, type);
    return add(first, materialise(size - on_host, type));
  }

  std::vector<Id> terms;
  for (const ir::Term& term : size.terms()) {
    ir::Term host_part{term.coefficient, {}};
    Id value = constant(type, 1);
    for (const auto& factor : term.factors) {
      const Size alone(ir::Term{1, {factor}});
      if (facts_.on_host(alone)) {
        host_part.factors.push_back(factor);
      } else {
        value = mul(value, alone == size ? materialise(*factor, type) : materialise(alone, type));
      }
    }
    terms.push_back(mul(value, materialise_host(Size(host_part), type)));
  }
  std::ranges::stable_sort(terms, {}, [&](Id term) { return depth_of(term); });
  Id sum = constant(type, 0);
  for (const Id term : terms) sum = add(sum, term);
  return sum;
}

}  // namespace abreast::codegen::kernel
