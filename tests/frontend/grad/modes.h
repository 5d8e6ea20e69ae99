// Checks a gradient against forward mode, which keeps no history and sums nothing over steps.
#pragma once

#include <numeric>

#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast::support {

inline Tensor noise(const Extents& shape, std::uint64_t seed = 1) {
  const std::int64_t count = std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
  return tensor_of(f64, shape, random_values(count, seed));
}

/// A scalar in which each element has another weight.
inline Expr weighted(const Expr& y) { return sum(flatten(y) * cos(0.7 * arange(y.size()))); }

class BothModesTest : public BackendTest {
 protected:
  /// The slope along one direction for each float input. The interpreter gives that of forward mode.
  static void expect_modes_agree(const Expr& cost, const std::vector<Expr>& inputs,
                                 const std::vector<std::vector<Tensor>>& calls) {
    std::vector<Expr> reverse;
    std::vector<Expr> forward;
    for (const Expr& x : inputs) {
      if (x.dtype() != f64) continue;
      const Expr direction = reshape(sin(1.0 + arange(x.size())), x.shape());
      reverse.push_back(sum(grad(cost, x, {.zero_if_disconnected = true}) * direction));
      forward.push_back(jvp(cost, x, direction, {.zero_if_disconnected = true}));
    }
    const Compiled f = compile(inputs, {stack(reverse)});
    const Function expected = function(inputs, {stack(forward)}, {.device = Device::interpreter()});
    for (const std::vector<Tensor>& call : calls) EXPECT_THAT(f(call)[0], Holds(values_of(expected(call)[0]), 1e-10));
  }
};

}  // namespace abreast::support
