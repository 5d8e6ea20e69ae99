// Variables that the outputs do not use as they stand, because they were written a second time: `grad(x[0] * 2, x[0])`.
#pragma once

#include <unordered_set>

#include "frontend/grad/common.h"

namespace abreast::autodiff {

/// The nearest used value from which `part` was taken by indexing, or else `part` itself.
Value used_whole(const Value& part, const std::unordered_set<Value>& used);
/// What `part` is of `whole`, of another tensor of that type.
Value same_part(const Value& part, const Value& whole, const Value& other);
/// The tangent of `whole` when only `part` moves.
Value spread_to_whole(const Value& part, const Value& whole, const Value& tangent);

/// Whether some used value is plainly the same ops on the same leaves.
bool has_twin(const Value& value, const std::unordered_set<Value>& used);

}  // namespace abreast::autodiff
