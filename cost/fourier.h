// The cost model's questions about Fourier transforms.
#pragma once

#include <cstdint>

#include "ir/graph.h"
#include "ir/target.h"

namespace abreast::cost {

/// The longest transform that is unrolled in one lane's registers. Up to there that beats a library, since it fuses.
std::int64_t longest_unrolled_transform(ir::op::Fourier::Kind kind, DType dtype);
/// How many numbers a sequential loop must transform in each step to pay for running the steps from the host.
std::int64_t numbers_to_serialise_loop(const ir::Target& target);

/// The most inputs of one butterfly, where a transform takes several stages.
inline constexpr std::int64_t largest_radix = 16;
/// A length with a prime factor above that is summed term by term up to here, and beyond by Bluestein's method.
inline constexpr std::int64_t longest_summed_transform = 64;

}  // namespace abreast::cost
