#include "frontend/draws/philox.h"

#include "abreast/elementwise.h"

namespace abreast::frontend {
namespace {

constexpr int rounds = 10;
constexpr std::array<std::uint32_t, 2> multipliers = {0xD2511F53, 0xCD9E8D57};
constexpr std::array<std::uint32_t, 2> key_steps = {0x9E3779B9, 0xBB67AE85};

/// The low and the high half of 64 bits.
PhiloxKey halves(const Expr& integer) {
  const Expr bits = cast(integer, u64);
  return {cast(bits, u32), cast(bits >> 32, u32)};
}

PhiloxBlock block_at(const PhiloxKey& key, const Expr& first, const Expr& second) {
  const auto [a, b] = halves(first);
  const auto [c, d] = halves(second);
  return philox({a, b, c, d}, key);
}

PhiloxKey hashed(const PhiloxKey& key, const Expr& first, const Expr& second) {
  const PhiloxBlock block = block_at(key, first, second);
  return {block[0], block[1]};
}

}  // namespace

PhiloxBlock philox(PhiloxBlock counter, PhiloxKey key) {
  for (int round = 0; round < rounds; ++round) {
    const auto [low0, high0] = halves(cast(counter[0], u64) * multipliers[0]);
    const auto [low1, high1] = halves(cast(counter[2], u64) * multipliers[1]);
    counter = {high1 ^ counter[1] ^ key[0], low1, high0 ^ counter[3] ^ key[1], low0};
    key = {key[0] + key_steps[0], key[1] + key_steps[1]};
  }
  return counter;
}

PhiloxBlock philox_at(PhiloxKey key, const std::vector<Expr>& coordinates) {
  std::vector<Expr> padded = coordinates;
  while (padded.empty() || padded.size() % 2 != 0) padded.insert(padded.begin(), 0);
  const std::size_t last = padded.size() - 2;
  for (std::size_t k = 0; k < last; k += 2) key = hashed(key, padded[k], padded[k + 1]);
  return block_at(key, padded[last + 1], padded[last]);
}

PhiloxKey key_of_draw(const Expr& seed, const Expr& counter, std::int64_t draw) {
  return hashed(halves(seed), counter, draw);
}

}  // namespace abreast::frontend
