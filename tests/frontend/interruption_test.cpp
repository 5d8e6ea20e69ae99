#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "tests/support/backends.h"

namespace abreast {
namespace {

TEST(Interruption, StopsALoopOnEveryCoreAndLeavesTheFunctionWhole) {
  if (!Device::cpu().available()) GTEST_SKIP() << "no CPU back end";
  const Expr starts = vector("starts"), steps = scalar("steps", i64);
  const auto orbit = [&](Expr start) {
    return foldl([](Expr x) -> Expr { return 4 * x * (1 - x); }, {.outputs_info = {start}, .n_steps = steps});
  };
  const Shared calls = shared(Tensor::scalar(0));
  const Function f = function({starts, steps}, {sum(scan(orbit, {.sequences = {starts}}))},
                              {.device = Device::cpu(), .updates = {{calls, calls + 1}}});
  const Tensor values = Tensor::from(std::vector<double>(1000, 0.25));
  constexpr std::int64_t for_ever = std::int64_t{1} << 50;
  f.compile(values, for_ever);

  std::atomic<bool> stop = false;
  {
    const Interruptible interruptible(stop);
    const std::jthread other([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      stop = true;
    });
    EXPECT_THROW(f(values, for_ever), Interrupted);
    EXPECT_THROW(function({starts}, {exp(starts)}), Interrupted);
  }
  EXPECT_EQ(calls.get().item<int>(), 0);
  EXPECT_EQ(f(values, 2)[0].item<double>(), 750);
}

}  // namespace
}  // namespace abreast
