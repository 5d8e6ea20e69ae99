// Floats with an exponent of their own, for products that are in range though their partial products are not.
// These work on the bits, and so have no derivatives.
#pragma once

#include "ir/graph.h"

namespace abreast::ir {

/// mantissa 2^exponent, with an i32 exponent. A zero, an infinity or a NaN is its own mantissa.
struct Extended {
  Value mantissa, exponent;
};

/// With mantissas of magnitude in [1, 2).
Extended extended(const Value& x);
/// Along the last axis, of what `extended` gave.
Extended product_of(const Extended& factors);
/// The nearest float.
Value rounded(const Extended& x);
/// The nearest float to the product along the last axis, by the cheapest means that its length allows.
Value product_in_range(const Value& factors);

}  // namespace abreast::ir
