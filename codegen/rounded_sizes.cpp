#include "codegen/rounded_sizes.h"

#include <algorithm>
#include <bit>

namespace abreast::codegen {

std::int64_t rounded_up(const Size& size, SizeFacts& facts) {
  if (const std::optional<std::int64_t> exact = size.constant()) return *exact;
  const std::int64_t value = facts.assumptions().estimate(size).value_or(1);
  std::int64_t below = 0;
  std::int64_t rounded = 1;
  while (rounded < value) {
    below = rounded;
    const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(rounded)));
    rounded += std::max<std::int64_t>(power / 2, 1);
  }
  facts.assumptions().add_guard(rounded - size);
  facts.assumptions().add_guard(size - below - 1);
  return rounded;
}

}  // namespace abreast::codegen
