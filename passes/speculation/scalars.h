// Short spellings for the integers and conditions that steer chunks.
#pragma once

#include "passes/support/graph.h"

namespace abreast::passes {

inline Value integer(const Size& size) { return ir::from_size(size); }
inline Value truth(bool is_true) { return ir::constant(Literal::integer(boolean, is_true ? 1 : 0)); }
inline Value is(const Value& x, std::int64_t number) { return ir::equal(x, integer(number)); }
inline Value both(const Value& a, const Value& b) { return ir::apply(Core::And, {a, b}); }
inline Value either(const Value& a, const Value& b) { return ir::apply(Core::Or, {a, b}); }
inline Value negated(const Value& a) { return ir::apply(Core::Not, {a}); }
inline Size choose(const Value& condition, const Size& a, const Size& b) {
  return ir::as_size(ir::select(condition, integer(a), integer(b)));
}

}  // namespace abreast::passes
