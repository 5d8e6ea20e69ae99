// The side of a `where` that is not chosen gets a cotangent of zero, and must add nothing, even where its values are
// NaN. Scalar ops see to that in `scaled`. These do it for the ops that work on whole tensors, at some cost.
#pragma once

#include <vector>

#include "frontend/grad/cotangent.h"

namespace abreast::autodiff {

/// Factors with the same product, where `left` is the cotangent of `product` and `right` one of its operands, except
/// that a row of the operand adds nothing if it meets only zeros.
Product without_masked_terms(const Product& factors, const Node& product);

/// The cotangent of a batch of matrices, with zeros for each one whose results have only zeros in theirs.
Value without_masked_matrices(const Value& cotangent, const std::vector<Cotangent>& results);

/// The entries of A in h = A h + b from zero, with zeros until a b has been other than zero. Empty entries of b are.
Values without_idle_steps(Values matrix, const Values& b);

}  // namespace abreast::autodiff
