#pragma once

#include "ir/graph.h"

namespace abreast::ir {

/// Whether the value counts the true elements of a mask.
inline bool is_count(const Value& value) {
  const auto* reduce = value.as<op::Reduce>();
  if (reduce == nullptr || reduce->monoid != Monoid::Sum || value.rank() != 0 || value.dtype() != i64) return false;
  const Value* term = &value.operand(0);
  while (term->as<op::View>() != nullptr || term->as<op::Reshape>() != nullptr) term = &term->operand(0);
  const auto* scalar = term->as<op::Scalar>();
  return scalar != nullptr && scalar->op->core == Core::Cast && term->operand(0).dtype() == boolean;
}

}  // namespace abreast::ir
