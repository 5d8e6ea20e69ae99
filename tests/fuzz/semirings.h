// Long recurrences in up to 16 values, linear in one of four semirings. A parallel form must be as accurate as the
// loop.
#pragma once

#include <cstdint>
#include <string>

#include "tests/fuzz/checks.h"

namespace abreast::fuzz {

/// A third of the long recurrences are of this kind.
inline bool is_in_semiring(const Recipe& recipe, const Settings& settings) {
  return is_recurrence(recipe, settings) && recipe.seed % 3 == 1;
}

Outcome check_semiring_recurrence(std::uint64_t seed, const Settings& settings);
std::string describe_semiring_recurrence(std::uint64_t seed);

}  // namespace abreast::fuzz
