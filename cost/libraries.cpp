// A library blocks its work for registers and caches, which pays for large matrices. Generated code fuses with its
// neighbours and takes many small matrices side by side. The figures are the sizes at which the two cross.
#include <algorithm>

#include "cost/figure.h"
#include "cost/model.h"
#include "cost/solves.h"

namespace abreast::cost {
namespace {

using Kind = ir::op::Linalg::Kind;

/// The largest order that generated code factors faster, for a few matrices and for many.
struct Orders {
  double few, many;
};

/// A few matrices leave a GPU idle but for a block each, and then the libraries win sooner.
Orders gpu_orders(Kind kind, DType dtype) {
  // A block's shared memory holds a larger matrix of f32.
  const double many = dtype == f32 ? 128 : 96;
  switch (kind) {
    case Kind::Qr: return {.few = 48, .many = 96};
    case Kind::Eigh: return {.few = 48, .many = 48};
    case Kind::Svd: return {.few = 48, .many = 128};
    case Kind::Cholesky: return {.few = 48, .many = many};
    case Kind::Inverse: return {.few = many, .many = many};
    default: return {.few = 80, .many = many};
  }
}

/// A few matrices leave SIMD lanes idle, and then only one that fits in registers is worth a kernel.
Orders cpu_orders(Kind kind) {
  switch (kind) {
    case Kind::Qr: return {.few = 8, .many = 32};
    case Kind::Svd: return {.few = 8, .many = 24};
    case Kind::Inverse: return {.few = 8, .many = 60};
    default: return {.few = 8, .many = 64};
  }
}

/// A GPU's kernel has one block for all of them. A CPU's gathers the triangle anew for each, unless they are few enough
/// to unroll.
bool has_many_right_sides(const ir::Target& target, double batch, double rows, double right_sides) {
  if (target.is_gpu())
    return right_sides > static_cast<double>(many_right_sides(target)) && 4 * batch < target.processors;
  constexpr double least_order = 8;
  return right_sides > unrolled_extent && rows >= least_order && rows * rows * right_sides >= launch_work(target);
}

}  // namespace

// A smaller factor stays in the nearest cache, however often it is read.
bool is_worth_sharing(double factor_elements) {
  constexpr double cached_elements = 1024;
  return factor_elements > cached_elements;
}

bool library_factorises(const ir::Target& target, Kind kind, DType dtype, double batch, double rows, double columns,
                        double right_sides) {
  constexpr Figure<> few_matrices = {.gpu = 4, .cpu = 7};
  if (kind == Kind::SolveTriangular && has_many_right_sides(target, batch, rows, right_sides)) return true;
  const Orders orders = target.is_gpu() ? gpu_orders(kind, dtype) : cpu_orders(kind);
  const double largest = batch <= few_matrices.on(target) ? orders.few : orders.many;
  return rows * columns > largest * largest;
}

}  // namespace abreast::cost
