// Programs that are written out at length give kernels of bounded size, and so compile in near-linear time.
#include <cmath>
#include <numeric>

#include "tests/support/backends.h"
#include "tests/support/tensors.h"

namespace abreast::support {
namespace {

using LargeGraphs = BackendTest;
ON_COMPILED_BACKENDS(LargeGraphs);

double code_size(const Compiled& f) { return static_cast<double>(f.function().kernels().size()); }

TEST_P(LargeGraphs, RepeatedDifferencesComputeEachRowAFewTimesAtMost) {
  const Expr x = vector("x");
  std::vector<double> powers(120);
  for (int k = 0; k < std::ssize(powers); ++k) powers[k] = std::ldexp(1, k);
  std::vector<double> sizes;
  for (const int times : {50, 100}) {
    Expr y = x;
    for (int k = 0; k < times; ++k) y = slice(y, 0, 1, y.size() - 1) - slice(y, 0, 0, y.size() - 1);
    const Compiled f = compile({x}, {y}, {.schedule = Schedule::thread});
    EXPECT_THAT(f(Tensor::from(powers))[0], Holds(std::vector(powers.begin(), powers.end() - times)));
    sizes.push_back(code_size(f));
  }
  EXPECT_LT(sizes[1], 2.5 * sizes[0]);
}

TEST_P(LargeGraphs, ALongChainOfSmallOpsIsCutIntoKernels) {
  const Expr W = tensor("W", f64, {4, 4});
  const Expr start = tensor("start", f64, {4});
  Expr y = start;
  for (int k = 0; k < 40; ++k) y = tanh(dot(W, y));
  const Compiled f = compile({W, start}, {grad(sum(y), start)});
  // Zero is a fixed point, where each layer's derivative is W.
  const Tensor doubling = function({}, {2.0 * eye(4, 4)}, {.device = Device::interpreter()})()[0];
  EXPECT_THAT(f(doubling, Tensor::from({0.0, 0.0, 0.0, 0.0}))[0], Holds(std::vector(4, 0x1p40)));
  EXPECT_THAT(f.function().explain(), testing::HasSubstr("kernel 1:"));
}

TEST_P(LargeGraphs, ManyPartsOfUnknownLengthsAreJoined) {
  std::vector<double> sizes;
  for (const int count : {30, 60}) {
    std::vector<Expr> parts;
    std::vector<Tensor> arguments;
    std::vector<double> all;
    for (int k = 0; k < count; ++k) {
      std::vector<double> values(k % 7);
      std::iota(values.begin(), values.end(), static_cast<double>(all.size()));
      all.insert(all.end(), values.begin(), values.end());
      parts.push_back(vector("part " + std::to_string(k)));
      arguments.push_back(Tensor::from(values));
    }
    const Compiled f = compile(parts, {concatenate(parts)});
    EXPECT_THAT(f(arguments)[0], Holds(all));
    sizes.push_back(code_size(f));
  }
  EXPECT_LT(sizes[1], 2.5 * sizes[0]);
}

}  // namespace
}  // namespace abreast::support
