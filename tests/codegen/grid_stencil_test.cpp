// Stencils over several axes, against the interpreter.
#include "tests/codegen/checked.h"
#include "tests/codegen/planned.h"

namespace abreast::support {
namespace {

using testing::HasSubstr;

const Slice inner(1, -1), before(0, -2), after(2);

Expr relax(const Expr& u) {
  return set_subtensor(subtensor(u, {inner, inner}), (subtensor(u, {before, inner}) + subtensor(u, {after, inner}) +
                                                      subtensor(u, {inner, before}) + subtensor(u, {inner, after})) /
                                                         4);
}

class GridStencils : public CheckedTest {
 protected:
  template <class Step>
  static void check_tiled(const Step& step, const Extents& shape) {
    const Expr u = tensor("u", f64, std::vector<Dim>(shape.size())), rate = tensor("rate", f64, {symbolic});
    const Expr last = reduce([&](Expr v) { return step(v, rate); }, {.outputs_info = {u}, .n_steps = 19});
    const Compiled f =
        checked({u, rate}, {last}, {random_tensor(shape), random_tensor({shape.back()})}, {.threads = 1});
    EXPECT_THAT(f.function().explain(), HasSubstr("tiles"));
  }
};
ON_COMPILED_BACKENDS(GridStencils);

TEST_P(GridStencils, KeepTheirEdges) {
  check_tiled([](const Expr& u, const Expr& rate) { return relax(u) * rate; }, {150, 131});
}

TEST_P(GridStencils, WrapAround) {
  check_tiled([](const Expr& u, const Expr&) { return (roll(u, 1, 0) + roll(roll(u, -1, 0), 1, 1)) / 2; }, {100, 99});
}

TEST_P(GridStencils, CopyRowsAndColumnsToTheirEdges) {
  const auto copy_row = [](Expr u, const Expr&) {
    u = relax(u);
    return set_subtensor(u[0], u[1]);
  };
  const auto copy_column = [](Expr u, const Expr&) {
    u = relax(u);
    return set_subtensor(subtensor(u, {Slice(), -1}), subtensor(u, {Slice(), -2}));
  };
  check_tiled(copy_row, {140, 120});
  check_tiled(copy_column, {140, 120});
}

TEST_P(GridStencils, NeedNoHaloAlongAnAxisThatDoesNotMix) {
  const auto step = [](const Expr& u, const Expr&) {
    const Expr padded = pad(u, {{0, 0}, {1, 0}, {0, 1}});
    return (subtensor(padded, {Slice(), Slice(0, -1), Slice(0, -1)}) +
            subtensor(padded, {Slice(), Slice(1), Slice(1)})) /
           2;
  };
  check_tiled(step, {3, 70, 90});
}

TEST_F(GpuPlan, TilesALargePlateAndAMiddlingRod) {
  EXPECT_THAT(plan({{X, {3000, 3000}}}, {reduce(relax, {.outputs_info = {X}, .n_steps = 100})}).remarks,
              HasSubstr("tiles"));
  const auto step = [](Expr u) { return roll(u, 1) + roll(u, -1); };
  EXPECT_THAT(plan({{x, {10'000}}}, {reduce(step, {.outputs_info = {x}, .n_steps = 100})}).remarks, HasSubstr("tiles"));
}

}  // namespace
}  // namespace abreast::support
