#include <fmt/core.h>

#include <array>

#include "codegen/cuda/expressions.h"

namespace abreast::codegen::cuda {
namespace {

constexpr std::string_view type_names = R"(using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
)";

struct Helper {
  std::string_view name, definition;
};

constexpr std::array helpers{
    Helper{"floor_divide", R"(
template <class T> __device__ T floor_divide(T a, T b) {
  if (b == 0) return 0;
  if (T(-1) > 0) return a / b;
  if (b == T(-1)) return T(0 - u64(a));
  const T quotient = a / b, remainder = a % b;
  return quotient - (remainder != 0 && (remainder ^ b) < 0);
}
)"},
    Helper{"magnitude", R"(
template <class T> __device__ T magnitude(T a) { return a < 0 ? T(0 - u64(a)) : a; }
)"},
    Helper{"shift_left", R"(
template <class T> __device__ T shift_left(T a, T count) {
  return u64(count) >= 8 * sizeof(T) ? 0 : sizeof(T) == 8 ? T(u64(a) << count) : T(u32(a) << count);
}
)"},
    Helper{"shift_right", R"(
template <class T> __device__ T shift_right(T a, T count) {
  return u64(count) < 8 * sizeof(T) ? a >> count : a >> (8 * sizeof(T) - 1) >> 1;
}
)"},
    // No operand of inline assembly is both read and written: NVRTC 13.0 mixes such operands up between branches.
    Helper{"minimum", R"(
template <class T> __device__ T minimum(T a, T b) { return a != a || a < b ? a : b; }
#if __CUDA_ARCH__ >= 800
__device__ f32 minimum(f32 a, f32 b) { f32 c; asm("min.NaN.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b)); return c; }
#endif
)"},
    Helper{"maximum", R"(
template <class T> __device__ T maximum(T a, T b) { return a != a || a > b ? a : b; }
#if __CUDA_ARCH__ >= 800
__device__ f32 maximum(f32 a, f32 b) { f32 c; asm("max.NaN.f32 %0, %1, %2;" : "=f"(c) : "f"(a), "f"(b)); return c; }
#endif
)"},
    Helper{"rounded_exp", R"(
// expf ends in a product. Fused with a sum that follows, it would not overflow where it should.
__device__ f32 rounded_exp(f32 x) { return __fadd_rn(expf(x), -0.0f); }
)"},
    // The instruction saturates, but gives 0 for NaN only between types of 4 bytes.
    Helper{"to_i32", R"(
__device__ i32 to_i32(f32 x) { i32 n; asm("cvt.rzi.s32.f32 %0, %1;" : "=r"(n) : "f"(x)); return n; }
__device__ i32 to_i32(f64 x) { i32 n; asm("cvt.rzi.s32.f64 %0, %1;" : "=r"(n) : "d"(x)); return x == x ? n : 0; }
)"},
    Helper{"to_u32", R"(
__device__ u32 to_u32(f32 x) { u32 n; asm("cvt.rzi.u32.f32 %0, %1;" : "=r"(n) : "f"(x)); return n; }
__device__ u32 to_u32(f64 x) { u32 n; asm("cvt.rzi.u32.f64 %0, %1;" : "=r"(n) : "d"(x)); return x == x ? n : 0; }
)"},
    Helper{"to_i64", R"(
__device__ i64 to_i64(f32 x) { i64 n; asm("cvt.rzi.s64.f32 %0, %1;" : "=l"(n) : "f"(x)); return x == x ? n : 0; }
__device__ i64 to_i64(f64 x) { i64 n; asm("cvt.rzi.s64.f64 %0, %1;" : "=l"(n) : "d"(x)); return x == x ? n : 0; }
)"},
    Helper{"to_u64", R"(
__device__ u64 to_u64(f32 x) { u64 n; asm("cvt.rzi.u64.f32 %0, %1;" : "=l"(n) : "f"(x)); return x == x ? n : 0; }
__device__ u64 to_u64(f64 x) { u64 n; asm("cvt.rzi.u64.f64 %0, %1;" : "=l"(n) : "d"(x)); return x == x ? n : 0; }
)"},
    Helper{"add_atomically", R"(
// atomicAdd flushes subnormal floats to zero, which can change the sum only if the term is tiny.
__device__ void add_atomically(f32* place, f32 term) {
  if (!(fabsf(term) < 0x1p-100f)) { atomicAdd(place, term); return; }
  for (u32 seen = *(volatile u32*)place;;) {
    const u32 old = seen, sum = __float_as_uint(__uint_as_float(old) + term);
    if (sum == old || (seen = atomicCAS((u32*)place, old, sum)) == old) return;
  }
}
)"},
    Helper{"fence", R"(
#if __CUDA_ARCH__ >= 700
__device__ void fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
#else
__device__ void fence() { __threadfence(); }
#endif
)"},
    Helper{"claim", R"(
// The read spares the threads that fail later from queuing for the atomic.
__device__ bool claim(i64* status, u64 code) {
  return *(volatile i64*)status == 0 && atomicCAS((u64*)status, 0ull, code) == 0;
}
)"},
};

}  // namespace

std::string Prelude::call(std::string_view helper, std::string_view arguments) {
  used_.emplace(helper);
  return fmt::format("{}({})", helper, arguments);
}

std::string Prelude::text() const {
  std::string text(type_names);
  for (const Helper& helper : helpers) {
    if (used_.contains(helper.name)) text += helper.definition;
  }
  return text;
}

}  // namespace abreast::codegen::cuda
