// Long true recurrences, which are run in chunks from guesses. Their results must be those of the plain loop.
#pragma once

#include <cstdint>
#include <string>

#include "tests/fuzz/checks.h"

namespace abreast::fuzz {

/// Such a seed is a long loop in place of the generator's program. It needs a device.
bool is_long_loop(const Recipe& recipe, const Settings& settings);
Outcome check_long_loop(std::uint64_t seed, const Settings& settings);
std::string describe_long_loop(std::uint64_t seed, const Settings& settings);

}  // namespace abreast::fuzz
