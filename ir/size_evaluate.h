// Sizes near the ends of i64, and past them.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "ir/assumptions.h"
#include "ir/size.h"

namespace abreast::ir {

/// Past any axis, but far enough from the ends of i64 that sums with a length cannot overflow.
inline constexpr std::int64_t far_size = std::int64_t{1} << 61;

/// Integers wrap where sizes are exact. This says whether, in this call, the size is so far out that they may differ.
bool may_wrap(const Size& size, Assumptions& sizes);

/// For a size that is only compared, such as a guard. As Size::evaluate, but a value that overflows becomes the nearest
/// i64.
std::int64_t evaluate_saturated(const Size& size, const std::function<std::int64_t(const Symbol&)>& value_of);
std::int64_t evaluate_saturated(const Size& size, std::span<const std::int64_t> values_by_id);

}  // namespace abreast::ir
