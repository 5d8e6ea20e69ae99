// What a back end is expected to keep in registers.
#pragma once

#include <algorithm>
#include <vector>

#include "codegen/kernel/kernel.h"

namespace abreast::codegen::kernel {

/// Of 32 bits.
inline int words(DType type) { return std::max(ir::byte_width(type) / 4, 1); }

/// For each instruction, whether it gives the same value in every trip of the loop in whose own body it stands, and so
/// will be moved in front of that loop. A loop whose loads would then hold more than `most_words` keeps them.
std::vector<bool> find_hoisted(const Kernel& kernel, int most_words);

/// The most words of floats that are live at once. Integers are mostly addresses, which compilers work out again.
int live_words(const Kernel& kernel, const std::vector<bool>& hoisted);

}  // namespace abreast::codegen::kernel
