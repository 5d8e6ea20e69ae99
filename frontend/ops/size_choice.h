// Two ways to compute the same values, of which the sizes say which is faster.
#pragma once

#include "ir/build.h"

namespace abreast::frontend {

/// `if_less()` where a < b, and else `otherwise()`. If the sizes are not known yet both are built, under a test of a
/// sign, which `remove_checks` settles for each call: only one of them is then compiled.
template <class IfLess, class Otherwise>
ir::Values choose_by_size(const ir::Size& a, const ir::Size& b, const IfLess& if_less, const Otherwise& otherwise) {
  if ((b - a - 1).is_nonnegative()) return if_less();
  if ((a - b).is_nonnegative()) return otherwise();
  const ir::Values if_true = if_less();
  return ir::cond(ir::less(ir::from_size(0), ir::from_size(b - a)), if_true, otherwise());
}

}  // namespace abreast::frontend
