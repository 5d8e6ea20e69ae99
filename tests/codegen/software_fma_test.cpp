// Processors with no fused multiply-add, for which the emitter's narrowest target stands on x86.
#include <gmock/gmock.h>

#include "tests/codegen/emit_fixtures.h"
#include "tests/support/accuracy.h"

namespace abreast::codegen::emit_test {
namespace {

TEST_P(EmitCpu, AnFmaIsRoundedOnce) {
  constexpr std::int64_t count = 1 << 15;
  for (const DType type : {f32, f64}) {
    Sketch k(threads());
    std::vector<Id> loaded(3);
    for (Id& operand : loaded) operand = k.load(k.buffer(type, false), k.step);
    k.store(k.buffer(type, true), k.step, {k.apply(Core::Fma, loaded)});

    const ir::ScalarOp& fma = ir::scalar_op(Core::Fma);
    std::vector<ir::Array> operands = support::sample_operands(fma, type, count);
    std::vector<Memory> memories = {{type, count}, {type, count}, {type, count}, {type, count}};
    for (std::int64_t i = 0; i < count; ++i) {
      // Half of the sums leave only what the product's rounding would lose.
      if (i > count / 2)
        operands[2].set(i, Literal::real(type, -operands[0].get(i).to_real() * operands[1].get(i).to_real()));
      for (std::size_t j = 0; j < operands.size(); ++j) memories[j].set(i, operands[j].get(i));
    }
    build(k).run(count, memories);
    ir::Array results = ir::Array::zeros(type, {count});
    for (std::int64_t i = 0; i < count; ++i) results.set(i, memories[3].get(i));
    EXPECT_EQ(support::expect_within_bound(fma, operands, results), 0);
  }
}

}  // namespace
}  // namespace abreast::codegen::emit_test
