// Counterexamples. Most claims about sizes are false, and a search for a proof of one would use up all of its budget.
#pragma once

#include <functional>
#include <optional>

#include "ir/size.h"

namespace abreast::ir {

/// Tries a few values of the symbols, within any ranges that they have. If so, no proof that the size is nonnegative
/// exists, so which values were tried changes no result.
bool is_negative_somewhere(const Size& size, const std::function<std::optional<Bounds>(const Symbol&)>& range_of = {});

}  // namespace abreast::ir
