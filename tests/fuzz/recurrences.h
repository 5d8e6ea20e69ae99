// Long linear recurrences, which are too long to interpret. A parallel form must be as accurate as the plain loop.
#pragma once

#include <cstdint>
#include <string>

#include "tests/fuzz/checks.h"

namespace abreast::fuzz {

Outcome check_recurrence(std::uint64_t seed, const Settings& settings);
std::string describe_recurrence(std::uint64_t seed);

}  // namespace abreast::fuzz
