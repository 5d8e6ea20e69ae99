#pragma once

#include <cstdint>

#include "codegen/size_facts.h"

namespace abreast::codegen {

/// The size if it is constant, or else the next of 1, 2, 3, 4, 6, 8, 12 and so on, with that range guarded. Magnitudes
/// are too coarse for a choice that gives each processor one block or two. The call's own sizes must determine it.
std::int64_t rounded_up(const Size& size, SizeFacts& facts);

}  // namespace abreast::codegen
