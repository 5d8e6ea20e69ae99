// A symbol may be any i64, such as a slice's bound, so the parts of a size may overflow where the whole does not.
// Sizes are evaluated in 64 bits, and if that overflows, again in 128.
#include "ir/size_evaluate.h"

#include <algorithm>
#include <unordered_map>

#include "ir/size_intricate.h"
#include "ir/size_terms.h"

namespace abreast::ir {
namespace {

__extension__ using Wide = __int128;

template <class Integer, class ValueOf>
class Evaluator {
 public:
  explicit Evaluator(const ValueOf& value_of) : value_of_(value_of) {}

  /// If so, the values mean nothing.
  bool overflowed() const { return overflowed_; }

  Integer evaluate(const Size& size) {
    Integer sum = size.offset();
    for (const Term& term : size.terms()) {
      Integer value = term.coefficient;
      bool too_large = false;
      for (const detail::AtomPtr& atom : term.factors) {
        const Integer factor = evaluate(*atom);
        too_large |= __builtin_mul_overflow(value, factor, &value);
        if (factor == 0) too_large = false;  // an empty tensor's other extents may be huge
      }
      overflowed_ |= too_large || __builtin_add_overflow(sum, value, &sum);
    }
    return sum;
  }

 private:
  Integer evaluate(const Atom& atom) {
    if (atom.kind == Atom::Kind::Symbol) return value_of_(atom.symbol);
    if (!is_intricate(atom)) return combine(atom);
    if (!known_) known_.emplace();
    if (const auto found = known_->find(&atom); found != known_->end()) return found->second;
    const Integer value = combine(atom);
    known_->emplace(&atom, value);
    return value;
  }

  Integer combine(const Atom& atom) {
    Integer a = evaluate(atom.left);
    const Integer b = evaluate(atom.right);
    if (atom.kind != Atom::Kind::FloorDiv) return atom.kind == Atom::Kind::Min ? std::min(a, b) : std::max(a, b);
    if (b != -1) return detail::round_down(a, b);
    overflowed_ |= __builtin_sub_overflow(Integer{0}, a, &a);
    return a;
  }

  const ValueOf& value_of_;
  bool overflowed_ = false;
  std::optional<std::unordered_map<const Atom*, Integer>> known_;
};

enum class OnOverflow : std::uint8_t { Throw, Saturate };

template <class ValueOf>
std::int64_t value_of_size(const Size& size, const ValueOf& value_of, OnOverflow policy) {
  Evaluator<std::int64_t, ValueOf> narrow(value_of);
  if (const std::int64_t value = narrow.evaluate(size); !narrow.overflowed()) return value;
  Evaluator<Wide, ValueOf> wide(value_of);
  const Wide exact = wide.evaluate(size);
  const Wide nearest = std::clamp<Wide>(exact, INT64_MIN, INT64_MAX);
  if (wide.overflowed() || (nearest != exact && policy == OnOverflow::Throw)) detail::overflow();
  return static_cast<std::int64_t>(nearest);
}

auto by_id(std::span<const std::int64_t> values) {
  return [values](const Symbol& symbol) { return values[symbol.id]; };
}

}  // namespace

std::int64_t Size::evaluate(const std::function<std::int64_t(const Symbol&)>& value_of) const {
  return value_of_size(*this, value_of, OnOverflow::Throw);
}

std::int64_t Size::evaluate(std::span<const std::int64_t> values_by_id) const {
  return value_of_size(*this, by_id(values_by_id), OnOverflow::Throw);
}

bool may_wrap(const Size& size, Assumptions& sizes) {
  if (size.symbol() != nullptr || std::ranges::all_of(size.symbols(), &Symbol::nonnegative)) return false;
  // An index has no value yet, but moves the size too little to matter.
  const Size known = size.substitute(
      [&](const Symbol& symbol) { return sizes.estimate(Size(symbol)) ? std::nullopt : std::optional<Size>(0); });
  return !sizes.at_most(-far_size, known) || !sizes.at_most(known, far_size);
}

std::int64_t evaluate_saturated(const Size& size, const std::function<std::int64_t(const Symbol&)>& value_of) {
  return value_of_size(size, value_of, OnOverflow::Saturate);
}

std::int64_t evaluate_saturated(const Size& size, std::span<const std::int64_t> values_by_id) {
  return value_of_size(size, by_id(values_by_id), OnOverflow::Saturate);
}

}  // namespace abreast::ir
