#include <fmt/format.h>

#include <numeric>
#include <thread>

#include "tests/runtime/harness.h"
#include "tests/support/scratch.h"

namespace abreast::runtime {
namespace {

using support::Holds;

struct TestKernel {
  const char* cuda;
  HostEntry host;
};

// One body for both devices. It runs once for each block i, with the buffers `to` and `from` and the scalar `s`.
#define KERNEL(...)                                                                                            \
  TestKernel {                                                                                                 \
    #__VA_ARGS__, [](void* const* buffers, const std::int64_t* scalars, [[maybe_unused]] std::int64_t* status, \
                     std::byte* memory, std::int64_t first, std::int64_t end, std::int64_t /*blocks*/,         \
                     const std::atomic<bool>* /*stop*/) {                                                      \
      auto* to = static_cast<double*>(buffers[0]);                                                             \
      const auto* from = static_cast<const double*>(buffers[1]);                                               \
      [[maybe_unused]] auto* local = reinterpret_cast<double*>(memory);                                        \
      [[maybe_unused]] const std::int64_t s = scalars[0];                                                      \
      for (std::int64_t i = first; i < end; ++i) {                                                             \
        __VA_ARGS__;                                                                                           \
      }                                                                                                        \
    }                                                                                                          \
  }

enum KernelNumber : std::uint8_t { Add, Store, Limit, Exceeds, SumInShared };
const std::array test_kernels = {
    KERNEL(to[i] = from[i] + s),
    KERNEL(to[s] = from[i]),
    KERNEL(to[i] = from[i]; if (from[i] > s) status[0] = 1, status[1] = i, status[2] = s),
    KERNEL(*(long long*)to = from[i] > s),
    KERNEL(for (int k = 0; k < s; ++k) local[k] = from[i] + k; to[i] = 0; for (int k = s; k-- > 0;) to[i] += local[k]),
};

Command allocate(int buffer, const Size& length, bool zeroed = false) {
  return {command::Allocate{buffer, f64, {length}, "test", zeroed}};
}

Command launch(KernelNumber kernel, const Size& blocks, int to, int from, const Size& s, const Size& shared_bytes = 0) {
  return {command::Launch{kernel, blocks, shared_bytes, {to, from}, {s}, 1, 0, ""}};
}

class Plans : public DeviceTest {
 protected:
  /// Buffer 0 is the argument, and buffer 1 the result.
  static Plan plan_of(Commands commands, const Size& length) {
    Plan plan;
    plan.slot_count = plan.buffer_count = 8;
    plan.commands = std::move(commands);
    plan.outputs = {{1, f64, {length}}};
    plan.failures = {{ir::Failure::Kind::Index, "limit: value {} is past {}"}};
    for (const TestKernel& kernel : test_kernels) plan.kernels.push_back({source_of(kernel), 1});
    return plan;
  }

  static std::string source_of(const TestKernel& kernel) {
    if (!on_gpu()) return std::to_string(reinterpret_cast<std::uintptr_t>(kernel.host));
    return fmt::format(
        "extern \"C\" __global__ void abreast_kernel(double* to, const double* from, long long s, long long* status) {{"
        "extern __shared__ uint4 shared[]; double* local = (double*)shared; long long i = blockIdx.x; {}; }}",
        kernel.cuda);
  }

  static Plan one_kernel(KernelNumber kernel) {
    return plan_of({allocate(1, slot(0)), launch(kernel, slot(0), 1, 0, slot(1))}, slot(0));
  }

  /// h += t for each of slot(0) steps, keeping every h; a new buffer holds each.
  static Plan running_sum() {
    const Commands body = {allocate(3, 1, true),
                           launch(Add, 1, 3, 2, slot(1)),
                           launch(Store, 1, 1, 3, slot(1)),
                           {command::Move{{3}, {2}}}};
    return plan_of({allocate(1, slot(0)), allocate(2, 1), launch(Add, 1, 2, 0, 0), {command::Loop{1, slot(0), body}}},
                   slot(0));
  }

  static std::vector<double> sums_from(double h, int steps) {
    std::vector<double> sums(static_cast<std::size_t>(steps));
    for (int t = 0; t < steps; ++t) sums[t] = h += t;
    return sums;
  }
};
ON_BOTH_DEVICES(Plans);

TEST_P(Plans, LaunchEveryBlockOnce) {
  Executable add(one_kernel(Add), *kernels);
  for (const int n : {0, 1, 2, 31, 1000}) {
    std::vector<double> x(static_cast<std::size_t>(n)), expected(x.size());
    std::iota(x.begin(), x.end(), 0);
    std::iota(expected.begin(), expected.end(), 7);
    const Tensor y = run(add, {Tensor::from(x)}, {n, 7})[0];
    EXPECT_EQ(y.device(), device());
    EXPECT_THAT(y, Holds(expected).shaped({n}));
    EXPECT_EQ(last.launches, n > 0 ? 1 : 0);
    EXPECT_EQ(last.temporary_bytes, 0);
  }
}

TEST_P(Plans, GiveEachBlockMoreThan48KBOfSharedMemory) {
  constexpr int count = 8000;
  Executable sum(plan_of({allocate(1, 9), launch(SumInShared, 9, 1, 0, count, count * 8)}, 9), *kernels);
  const std::vector<double> x = {0, 1, 2, 3, 4, 5, 6, 7, 8};
  std::vector<double> expected = x;
  for (double& value : expected) value = (value * count) + (count * (count - 1) / 2.0);
  EXPECT_THAT(run(sum, {Tensor::from(x)})[0], Holds(expected));
}

TEST_P(Plans, CompileEachSourceOnceAndNoneForAFailedCheck) {
  Plan plan = one_kernel(Add);
  plan.kernels.push_back(plan.kernels[0]);
  plan.commands.push_back({command::SetSlot{2, slot(0) - 2}});
  plan.commands.push_back({command::Check{slot(2), {ir::Failure::Kind::Shape, "test: {} is too short"}, {slot(0)}}});
  Executable first(plan, *kernels), second(plan, *kernels);
  EXPECT_ERROR(run(first, {Tensor::from({1.0})}, {1, 0}), ShapeError, "test: 1 is too short");
  EXPECT_EQ(counts.compilations, 0);
  EXPECT_THAT(run(first, {Tensor::from({1.0, 2.0})}, {2, 1})[0], Holds({2, 3}));
  EXPECT_THAT(run(second, {Tensor::from({1.0, 2.0})}, {2, 2})[0], Holds({3, 4}));
  EXPECT_EQ(counts.compilations, test_kernels.size());
  EXPECT_ERROR(run(first, {Tensor::from({1.0})}, {1, 0}), ShapeError, "test: 1 is too short");
}

TEST_P(Plans, ServeOnlyCallsWhoseGuardsPassInExactArithmetic) {
  Plan plan = one_kernel(Add);
  plan.guards = {slot(0) * slot(0) - 4};
  const Executable guarded(plan, *kernels);
  EXPECT_TRUE(guarded.serves(std::array<std::int64_t, 1>{2}));
  EXPECT_FALSE(guarded.serves(std::array<std::int64_t, 1>{1}));
  EXPECT_TRUE(guarded.serves(std::array{std::int64_t{1} << 32}));

  plan.guards = {Size(4) - slot(0) * slot(0)};
  EXPECT_FALSE(Executable(plan, *kernels).serves(std::array{std::int64_t{1} << 32}));
}

TEST_P(Plans, ReportAKernelsFailureThroughLaterCallsAndThenWork) {
  Executable add(one_kernel(Add), *kernels);
  auto limit = std::make_unique<Executable>(one_kernel(Limit), *kernels);
  const Tensor x = Tensor::from({1.0, 9.0, 2.0});
  EXPECT_ERROR(run(*limit, {x}, {3, 5})[0].to_vector<double>(), IndexError, "limit: value 1 is past 5");
  const auto through_many_calls = [&] {
    Tensor y = run(*limit, {x}, {3, 4})[0];
    for (int i = 0; i < 200; ++i) y = run(*limit, run(add, {y}, {3, 0}), {3, 100})[0];
    return y.to(Device::cpu());
  };
  EXPECT_ERROR(through_many_calls(), IndexError, "limit: value 1 is past 4");
  // Results that are never read, failed or not, leave nothing behind for later calls.
  for (int i = 0; on_gpu() && i < 3000; ++i) run(*limit, {x}, {3, 5});
  EXPECT_THAT(run(*limit, {x}, {3, 9})[0], Holds({1, 9, 2}));
  const auto after_the_plan_is_gone = [&] {
    const Tensor y = run(*limit, {x}, {3, 3})[0];
    limit.reset();
    y.wait();
  };
  EXPECT_ERROR(after_the_plan_is_gone(), IndexError, "limit: value 1 is past 3");
}

TEST_P(Plans, RefuseSizesThatOverflowOrDoNotFit) {
  Executable add(one_kernel(Add), *kernels);
  const Tensor x = Tensor::from({1.0});
  EXPECT_ERROR(run(add, {x}, {std::int64_t{1} << 61, 0}), ShapeError, "test: the size of a tensor of type f64");
  EXPECT_ERROR(run(add, {x}, {std::int64_t{1} << 55, 0}), DeviceError, "needs 288230376151711744 bytes, and");
  EXPECT_THAT(run(add, {x}, {1, 1})[0], Holds({2}));
}

TEST_P(Plans, FeedConstantsAndZeroBuffers) {
  Plan plan = plan_of({allocate(1, 3, true), launch(Store, 1, 1, 2, 1)}, 3);
  plan.constants = {{2, std::make_shared<ir::Array>(ir::Array::scalar(ir::Literal::real(f64, 2.5)))}};
  Executable store(plan, *kernels);
  for (int call = 0; call < 2; ++call) EXPECT_THAT(run(store, {})[0], Holds({0, 2.5, 0}));
}

TEST_P(Plans, SwapBuffersInOneMove) {
  Executable swap(plan_of({allocate(1, 1),
                           allocate(2, 1),
                           launch(Add, 1, 1, 0, 1),
                           launch(Add, 1, 2, 0, 2),
                           {command::Move{{1, 2}, {2, 1}}},
                           {command::Release{2}}},
                          1),
                  *kernels);
  EXPECT_THAT(run(swap, {Tensor::from({10.0})})[0], Holds({12}));
  EXPECT_EQ(last.temporary_bytes, 8);
}

TEST_P(Plans, ReplayALoopThatRepeatsWithNewValuesAndLengths) {
  Executable loop(running_sum(), *kernels);
  std::int64_t replays = 0;
  for (int call = 0; call < 12; ++call) {
    const int steps = call < 10 ? 300 : 300 - call;
    EXPECT_THAT(run(loop, {Tensor::from({1.0 * call})}, {steps})[0], Holds(sums_from(call, steps)));
    EXPECT_EQ(last.launches, 1 + (2 * steps));
    EXPECT_EQ(last.temporary_bytes, 16);
    if (call == 9) replays = last.replays;
  }
  // 900 commands, in scripts of 128 and a tail too short for a graph.
  EXPECT_EQ(replays, on_gpu() ? 7 : 0);
  EXPECT_THAT(run(loop, {Tensor::from({1.0})}, {0})[0], Holds({}).shaped({0}));
}

TEST_P(Plans, LaunchPlainlyWhenGraphsAreOff) {
  const support::ScopedVariable off("ABREAST_CUDA_GRAPHS", "0");
  Executable loop(running_sum(), *kernels);
  for (int call = 0; call < 4; ++call) {
    EXPECT_THAT(run(loop, {Tensor::from({1.0})}, {100})[0], Holds(sums_from(1, 100)));
    EXPECT_EQ(last.replays, 0);
  }
}

TEST_P(Plans, StopALoopOnAValueReadBackAndBranchOnItsCount) {
  const Commands body = {launch(Add, 1, 2, 2, 2), launch(Exceeds, 1, 3, 2, 5), {command::ReadBack{3, 2}}};
  Executable until(
      plan_of({allocate(1, 1),
               allocate(2, 1),
               allocate(3, 1),
               launch(Add, 1, 2, 0, 0),
               {command::Loop{1, slot(0), body, slot(2)}},
               {command::Branch{slot(2), {launch(Add, 1, 1, 2, slot(1) * 100)}, {launch(Add, 1, 1, 2, -100)}}}},
              1),
      *kernels);
  EXPECT_THAT(run(until, {Tensor::from({0.0})}, {10})[0], Holds({306}));
  EXPECT_EQ(last.read_backs, 3);
  EXPECT_THAT(run(until, {Tensor::from({0.0})}, {2})[0], Holds({-96}));
}

TEST_P(Plans, RaiseAFailureBeforeUsingAValueReadBack) {
  Executable failing(
      plan_of({allocate(2, 1), launch(Limit, 1, 2, 0, 0), {command::ReadBack{2, 0}}, allocate(1, slot(0))}, 1),
      *kernels);
  EXPECT_ERROR(run(failing, {Tensor::from({1.0})}), IndexError, "limit: value 0 is past 0");
}

TEST_P(Plans, RunFromManyThreadsAtOnce) {
  Executable loop(running_sum(), *kernels);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      const Tensor x = Tensor::from({1.0 * thread}).to(device());
      const std::array addresses = {x.data()};
      const std::array<std::int64_t, 1> slots = {100};
      for (int call = 0; call < 20; ++call) {
        runtime::Run one = {.slots = slots, .arguments = addresses, .threads = 2};
        loop.run(one);
        EXPECT_THAT(one.results[0], Holds(sums_from(thread, 100)));
      }
    });
  }
}

}  // namespace
}  // namespace abreast::runtime
