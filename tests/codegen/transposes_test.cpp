// Large elementwise kernels with an operand that lies transposed, against the interpreter.
#include "tests/codegen/checked.h"

namespace abreast::support {
namespace {

using Transposes = CheckedTest;
ON_COMPILED_BACKENDS(Transposes);

TEST_P(Transposes, EndAnywhereInATile) {
  for (const auto& [dtype, order] : {std::pair(f32, 1028), {f32, 1027}, {f64, 1030}}) {
    const Expr a = matrix("a", dtype);
    const Compiled f = checked({a}, {a + transpose(a)}, {random_tensor({order, order}, dtype)}, {}, 0);
    EXPECT_THAT(f.function().kernels(), testing::HasSubstr(on_cuda() ? "__syncthreads" : "prefetch"));
  }
}

TEST_P(Transposes, MayCrossAnyAxis) {
  const Expr a = tensor("a", f32, {{}, {}, {}});
  checked({a}, {transpose(a, {0, 2, 1}) * 2, transpose(a, {2, 1, 0}) * 3}, {random_tensor({70, 151, 100}, f32)}, {}, 0);
}

TEST_P(Transposes, TakeAnImagesHeightAndWidthAsOneAxis) {
  const Expr a = tensor("a", f32, {{}, {}, {}, {}}), bias = vector("bias", f32);
  for (const Extents& shape : {Extents{9, 61, 59, 35}, {90, 7, 7, 250}}) {
    const Expr channels_first = transpose(a + bias, {0, 3, 1, 2}) * 2;
    const Compiled f =
        checked({a, bias}, {channels_first}, {random_tensor(shape, f32), random_tensor({shape[3]}, f32)}, {}, 0);
    if (on_cuda() && shape[3] == 35) {
      EXPECT_THAT(f.function().kernels(), testing::HasSubstr("__syncthreads"));
    }
    checked({a}, {transpose(a, {0, 2, 3, 1}) * 2}, {random_tensor(shape, f32)}, {}, 0);
  }
}

TEST_P(Transposes, MayBeFlatOrReversedOrOfSeveralTypes) {
  const Expr a = matrix("a", f32), b = matrix("b", f64);
  for (const Extents& shape : {Extents{40001, 33}, {33, 40001}, {140001, 9}}) {
    checked({a, b}, {transpose(flip(a, 1)) + transpose(b)}, {random_tensor(shape, f32), random_tensor(shape)}, {}, 0);
  }
}

}  // namespace
}  // namespace abreast::support
