// Which loops stay resident on a GPU, and how they are spread. python/tests/test_resident_loops.py runs such loops.
#include <algorithm>

#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

using testing::HasSubstr;
using testing::Not;

class ResidentLoops : public GpuPlan {
 protected:
  Planned network(std::int64_t width, std::int64_t batch, const PlanOptions& options = {}) const {
    const Expr states = scan([&](Expr input, Expr h) { return tanh(input + dot(h, W)); },
                             {.sequences = {stacked}, .outputs_info = {X}});
    return plan({{W, {width, width}}, {X, {batch, width}}, {stacked, {200, batch, width}}}, {states}, options);
  }

  static Expr relaxed(const Expr& start, std::int64_t most_steps = 1000) {
    const auto step = [](Expr u) {
      const Expr next = (roll(u, 1) + roll(u, -1)) / 2;
      return until(max(abs(next - u)) < 1e-6, next);
    };
    return reduce(step, {.outputs_info = {start}, .n_steps = most_steps});
  }
  Planned relaxation(std::int64_t length) const { return plan({{x, {length}}}, {relaxed(x)}); }

  static bool is_cooperative(const Planned& planned) {
    return std::ranges::any_of(planned.plan.kernels, &runtime::KernelSource::is_cooperative);
  }
  const char* const resident = "stays resident";
};

TEST_F(ResidentLoops, KeepTheirMatricesInRegistersAndNeedNoFenceInAStep) {
  const Planned planned = network(300, 32);
  EXPECT_THAT(planned.remarks, HasSubstr("with the matrices in registers"));
  EXPECT_EQ(planned.plan.kernels.size(), 1);
  EXPECT_TRUE(is_cooperative(planned));
  EXPECT_EQ(planned.count(" fence();"), 2) << "those of the meeting before the first step";
}

TEST_F(ResidentLoops, WaitForNoOtherBlockWhereOneHoldsTheMatrix) {
  const Planned planned = network(100, 12);
  EXPECT_THAT(planned.remarks, HasSubstr(resident));
  EXPECT_FALSE(is_cooperative(planned));
  EXPECT_EQ(planned.count("volatile"), 0);
}

TEST_F(ResidentLoops, HaveNoMoreBlocksThanTheGpuHasMultiprocessors) {
  for (const std::int64_t batch : {1, 33, 200}) {
    const Planned planned = network(300, batch);
    for (const runtime::Command& command : planned.plan.commands) {
      const auto* launch = std::get_if<runtime::command::Launch>(&command.action);
      if (launch == nullptr) continue;
      const auto unbounded = [](const ir::Symbol&) { return std::int64_t{1} << 30; };
      EXPECT_LE(launch->blocks.evaluate(unbounded), ir::Target::cuda().processors);
      EXPECT_LE(launch->shared_bytes.evaluate(unbounded), ir::Target::cuda().shared_bytes);
    }
    EXPECT_THAT(planned.remarks, HasSubstr(resident));
  }
}

TEST_F(ResidentLoops, TestTheirEndOnTheDevice) {
  for (const std::int64_t length : {10'000, 1'000'000}) {
    const Planned planned = relaxation(length);
    EXPECT_THAT(planned.remarks, HasSubstr(resident));
    EXPECT_THAT(planned.remarks, Not(HasSubstr("back to the host")));
  }
}

TEST_F(ResidentLoops, MayStandInABranchOrALoopThatOneBlockCouldRun) {
  EXPECT_THAT(plan({{x, {20'000}}}, {cond(x[0] > 0, relaxed(x), x)}).remarks, HasSubstr(resident));
  const Expr outer = reduce([](Expr u) { return relaxed(u) * u; }, {.outputs_info = {x}, .n_steps = 10});
  EXPECT_THAT(plan({{x, {20'000}}}, {outer}).remarks, HasSubstr(resident));
}

TEST_F(ResidentLoops, MayHaveTheGreatestCountOfSteps) {
  EXPECT_THAT(plan({{x, {20'000}}}, {relaxed(x, INT64_MAX)}).remarks, HasSubstr(resident));
}

TEST_F(ResidentLoops, LeaveSmallStepsToOneGroupAndHugeOnesToTheHost) {
  EXPECT_THAT(network(4, 1).remarks, Not(HasSubstr(resident)));
  EXPECT_THAT(network(4000, 1000).remarks, HasSubstr("launched across the device"));
  EXPECT_THAT(relaxation(200'000'000).remarks, HasSubstr("launched across the device"));
}

TEST_F(ResidentLoops, CanBeSwitchedOff) {
  const Planned planned = network(300, 32, {.disabled = "resident_loops"});
  EXPECT_THAT(planned.remarks, HasSubstr("launched across the device"));
  EXPECT_FALSE(is_cooperative(planned));
}

}  // namespace
}  // namespace abreast::support
