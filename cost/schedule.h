#pragma once

#include <cstdint>

namespace abreast::cost {

/// How many lanes serve one step of a parallel loop.
enum class Schedule : std::uint8_t {
  Automatic,
  Thread,
  Subwarp,
  Warp,
  Block,
  Device,  // the loop is distributed over its body, and linear algebra goes to libraries
};

}  // namespace abreast::cost
