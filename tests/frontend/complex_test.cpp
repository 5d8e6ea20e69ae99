// Complex numbers as C++ spells them, and transforms with no library. python/tests/ compares them with NumPy's.
#include <complex>

#include "frontend/expr_access.h"
#include "ir/interpreter.h"
#include "passes/pipeline.h"
#include "runtime/tensor_data.h"
#include "tests/frontend/grad/modes.h"

namespace abreast::support {
namespace {

using namespace std::complex_literals;
using Complex = std::complex<float>;

using ComplexNumbers = BackendTest;
ON_EVERY_BACKEND(ComplexNumbers);

TEST_P(ComplexNumbers, AreLiteralsArgumentsAndResults) {
  const Expr z = vector("z", c64);
  const Expr k = scalar("k", c64);
  const Compiled f = compile({z, k}, {conj(z) * 1i + k, fft(z)});
  const Tensor values = Tensor::from(std::vector<Complex>{{1, 2}, {3, 0}});
  EXPECT_EQ(f(values, 0.5i)[0].to_vector<Complex>(), (std::vector<Complex>{{2, 1.5}, {0, 3.5}}));
  EXPECT_EQ(f(values, 1)[1].to_vector<Complex>(), (std::vector<Complex>{{4, 2}, {-2, 2}}));
  EXPECT_THROW(f(Tensor::from({1.F, 2.F}), 1), TypeError);
}

TEST(Transforms, NeedNoLibrary) {
  for (const std::int64_t length : {1024, 131}) {
    const Expr x = matrix("x", f64, 2, length);
    const ir::Program program = {{frontend::unwrap(x)}, {frontend::unwrap(irfft(rfft(x), length))}};
    passes::Context context;
    context.has_fourier_library = false;
    ir::Assumptions sizes;
    const ir::Program lowered = passes::specialise(passes::optimise(program, context), sizes, context);
    for (const ir::NodePtr& node : ir::reachable(lowered.outputs)) EXPECT_EQ(node->as<ir::op::Fourier>(), nullptr);
    const Tensor given = noise({2, length});
    EXPECT_THAT(runtime::to_tensor(ir::interpret(lowered, std::vector{runtime::to_array(given)})[0]),
                Holds(values_of(given), 1e-12));
  }
}

}  // namespace
}  // namespace abreast::support
