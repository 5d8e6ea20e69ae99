#pragma once

#include "frontend/grad/common.h"

namespace abreast::autodiff {

/// The gradient of each matrix's determinant. It holds for singular matrices, and where the determinant itself is out
/// of range. It cannot be differentiated.
Value cofactors(const Value& a);

}  // namespace abreast::autodiff
