#include "cost/fourier.h"

#include "cost/model.h"

namespace abreast::cost {

// Its numbers must fit a tile. One with a real side has half as many, but in f64 they would spill a GPU's registers.
std::int64_t longest_unrolled_transform(ir::op::Fourier::Kind kind, DType dtype) {
  using Kind = ir::op::Fourier::Kind;
  const bool has_real_side = kind == Kind::FromReal || kind == Kind::ToReal;
  return has_real_side && dtype == f32 ? register_tile : register_tile / 2;
}

// A step from the host costs a GPU three launches, and a CPU about as much as a transform of this length.
std::int64_t numbers_to_serialise_loop(const ir::Target& target) { return target.is_gpu() ? 8192 : 128; }

}  // namespace abreast::cost
