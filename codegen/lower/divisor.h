#pragma once

#include "codegen/lower/group.h"

namespace abreast::codegen {

/// Divides by multiplying with a reciprocal. That of a subnormal would overflow, so then both sides are scaled up
/// first.
class Divisor {
 public:
  Divisor(Builder& b, Id divisor) : b_(b) {
    const DType type = b.type(divisor);
    const Id is_subnormal =
        b.apply(ir::Core::Less, {b.abs(divisor), b.constant(type, type == f32 ? 0x1p-126 : 0x1p-1022)});
    boost_ = b.select(is_subnormal, b.constant(type, 0x1p52), b.constant(type, 1));
    reciprocal_ = b.div(b.constant(type, 1), b.mul(divisor, boost_));
  }

  Id divide(Id x) const { return b_.mul(b_.mul(x, boost_), reciprocal_); }

 private:
  Builder& b_;
  Id boost_, reciprocal_;
};

}  // namespace abreast::codegen
