#include "runtime/cuda/helper_kernels.h"

#include <fmt/format.h>

#include "ir/failure.h"
#include "runtime/cuda/helper_sources.h"
#include "runtime/disk_cache.h"
#include "runtime/trace.h"

namespace abreast::runtime::cuda {
namespace {

constexpr std::string_view shared_functions = R"(
constexpr T least_normal = T(sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022);
__device__ T not_a_number() { return T(__int_as_float(0x7fc00000)); }

__device__ void exchange(T& a, T& b) {
  const T old = b;
  b = a;
  a = old;
}

// Element i of dense items.
struct Place {
  I item, row, column;
};
__device__ Place by_rows(I i, I rows, I columns) { return {i / columns / rows, i / columns % rows, i % columns}; }
__device__ Place by_columns(I i, I rows, I columns) { return {i / rows / columns, i % rows, i / rows % columns}; }
)";

const sources::Source& source_of(Helper helper) {
  switch (helper) {
    case Helper::Copy: return sources::copy;
    case Helper::Pointers: return sources::pointers;
    case Helper::FlagDiagonal: return sources::flag_diagonal;
    case Helper::FlagNonFinite: return sources::flag_non_finite;
    case Helper::Symmetrise: return sources::symmetrise;
    case Helper::Rows: return sources::rows;
    case Helper::PermutedIdentity: return sources::permuted_identity;
    case Helper::FormQ: return sources::form_q;
    case Helper::FixSigns: return sources::fix_signs;
    case Helper::FindExponent: return sources::find_exponent;
    case Helper::Normalise: return sources::normalise;
    case Helper::FinishSvd: return sources::finish_svd;
    case Helper::FactorPanel: return sources::factor_panel;
    case Helper::BesidePanel: return sources::beside_panel;
    case Helper::BoostColumns: return sources::boost_columns;
    case Helper::RestoreColumns: return sources::restore_columns;
    case Helper::Substitute: return sources::substitute;
  }
  ir::bug("an unknown helper kernel");
}

}  // namespace

std::string helper_source(Helper helper, DType dtype) {
  const sources::Source& source = source_of(helper);
  return fmt::format(R"(typedef {type} T;
typedef long long I;
constexpr int threads = {threads}, warp = {warp}, panel = {panel};
{shared}{functions}
extern "C" __global__ void {name}({parameters}, I count, I* status) {{
  const auto run = [&](I i) {{{body}
  }};
  for (I i = I(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += I(gridDim.x) * blockDim.x) run(i);
}}
)",
                     fmt::arg("type", dtype == f32 ? "float" : "double"), fmt::arg("threads", helper_threads),
                     fmt::arg("warp", warp_threads), fmt::arg("panel", panel_width),
                     fmt::arg("shared", shared_functions), fmt::arg("functions", source.functions),
                     fmt::arg("name", kernel_symbol), fmt::arg("parameters", source.parameters),
                     fmt::arg("body", source.body));
}

void* HelperKernels::entry(Helper helper, DType dtype, const Toolchain& toolchain, Processor& gpu) {
  LoadedKernel& kernel = loaded_[{helper, dtype}];
  if (kernel.entry == nullptr) {
    const Span span(Event::Kind::compile, "compile");
    kernel = gpu.load(toolchain, compile_or_find(toolchain, helper_source(helper, dtype)).binary);
  }
  return kernel.entry;
}

}  // namespace abreast::runtime::cuda
