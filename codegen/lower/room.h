#pragma once

#include <cstdint>

#include "codegen/size_facts.h"

namespace abreast::codegen {

/// A constant number of elements for a tile that holds so many, as shared memory needs. It is exact if they are
/// constant, and else the next power of two; or only a guess, if they depend on data.
inline std::int64_t room_for(SizeFacts& facts, const Size& elements) {
  const auto magnitude = static_cast<std::int64_t>(facts.magnitude(elements));
  return magnitude > 1 && facts.at_most(elements, magnitude / 2) ? magnitude / 2 : magnitude;
}

}  // namespace abreast::codegen
