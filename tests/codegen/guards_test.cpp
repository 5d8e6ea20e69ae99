// How many lengths a plan serves, and what a call pays to find that out.
#include <algorithm>

#include "runtime/executable.h"
#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

template <class Fixture>
class Guards : public Fixture {
 protected:
  /// Over lengths of one magnitude, with every remainder.
  void expect_few_plans(const Exprs& outputs, std::size_t most) {
    std::vector<runtime::Plan> plans;
    for (std::int64_t length = 300'001; length < 1'000'000; length += 7'001) {
      const std::vector<std::int64_t> slots = {length, 1, 0};
      const auto serves = [&](const runtime::Plan& plan) { return runtime::pass_guards(plan.guards, slots); };
      if (std::ranges::any_of(plans, serves)) continue;
      plans.push_back(this->plan({{this->x, {length}}}, outputs).plan);
      EXPECT_LE(plans.back().guards.size(), 40);
      ASSERT_LE(plans.size(), most);
    }
  }
};
using Targets = testing::Types<GpuPlan, CpuPlan>;
TYPED_TEST_SUITE(Guards, Targets);

TYPED_TEST(Guards, OnePlanServesSumsOfNeighbouringLengths) { this->expect_few_plans({mean(this->x), var(this->x)}, 1); }

TYPED_TEST(Guards, OnePlanServesScansOfNeighbouringLengths) {
  const Expr level = cumsum(this->x);
  this->expect_few_plans({max(cummax(level) - level)}, 1);
}

TYPED_TEST(Guards, AHugeLengthLeavesFewToCheck) {
  EXPECT_LE(this->plan({{this->x, {1 << 27}}}, {mean(this->x), var(this->x)}).plan.guards.size(), 40);
}

}  // namespace
}  // namespace abreast::support
