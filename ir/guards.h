// Every call checks its plan's guards, and planning leaves hundreds.
#pragma once

#include <span>
#include <vector>

#include "ir/size.h"

namespace abreast::ir {

/// Of sizes that must each be at least zero, those that do not plainly follow from the others. The same calls pass.
std::vector<Size> without_implied(std::span<const Size> guards);

}  // namespace abreast::ir
