#include "runtime/cuda/fourier.h"

#include <fmt/format.h>

#include <array>
#include <tuple>

#include "runtime/cuda/toolkit.h"
#include "runtime/recent.h"

namespace abreast::runtime::cuda {
namespace {

using Kind = Transform::Kind;
using Handle = int;
using Count = long long;  // NOLINT(google-runtime-int): cuFFT's own

const SharedLibrary& library() {
  static const SharedLibrary* const loaded = new SharedLibrary(Toolkit::chosen().load_fourier());
  return *loaded;
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  constexpr int allocation_failed = 2;
  const int status = library().symbol<int (*)(Arguments...)>(name)(arguments...);
  if (status == allocation_failed) throw MemoryError(fmt::format("fft: cuFFT's {} is out of memory", name));
  if (status != 0) throw DeviceError(fmt::format("device: cuFFT's {} failed with status {}", name, status));
}

/// cufftType
int type_of(const Transform& job) {
  constexpr int complex_to_complex = 0x29, real_to_complex = 0x2a, complex_to_real = 0x2c, in_f64 = 0x40;
  const int real_type = job.kind == Kind::FromReal ? real_to_complex : complex_to_real;
  const bool is_complex = job.kind == Kind::Forward || job.kind == Kind::Backward;
  return (is_complex ? complex_to_complex : real_type) | (job.dtype == f64 ? in_f64 : 0);
}

/// It holds no workspace, so that one that is kept takes little memory.
struct FourierPlan {
  explicit FourierPlan(const Transform& job) {
    call("cufftCreate", &handle);
    owner = {nullptr, [made = handle](void*) { library().symbol<int (*)(Handle)>("cufftDestroy")(made); }};
    Count length = job.length;
    Count* const dense = nullptr;
    call("cufftSetAutoAllocation", handle, 0);
    call("cufftMakePlanMany64", handle, 1, &length, dense, Count{1}, Count{job.operand_row()}, dense, Count{1},
         Count{job.result_row()}, type_of(job), Count{job.batch}, &workspace_bytes);
  }

  Handle handle = 0;
  std::size_t workspace_bytes = 0;
  std::shared_ptr<void> owner;
};

}  // namespace

void transform(const Transform& job, Gpu& gpu) {
  using Key = std::tuple<int, std::int64_t, std::int64_t>;
  constexpr std::size_t most_kept = 64;
  const std::scoped_lock lock(gpu.libraries().mutex);
  // A plan belongs to one GPU's context, so only work on that GPU may destroy it.
  static auto* const plans = new std::vector<Recent<Key, FourierPlan, most_kept>>(gpu_count());
  const FourierPlan& plan = (*plans)[gpu.device().index()].find_or_make({type_of(job), job.batch, job.length},
                                                                        [&] { return FourierPlan(job); });
  const Buffer workspace = gpu.allocate("fft", u8, std::array{static_cast<std::int64_t>(plan.workspace_bytes)});
  if (plan.workspace_bytes > 0) call("cufftSetWorkArea", plan.handle, workspace.data());
  // cuFFT reads even reals in pairs, and an argument need not be aligned for that.
  const std::int64_t bytes = job.batch * job.operand_row_bytes();
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(job.operand) % job.bytes_of_number(false) == 0;
  const Buffer aligned = is_aligned ? Buffer() : gpu.allocate("fft", u8, std::array{bytes});
  if (!is_aligned) gpu.copy(aligned.data(), job.operand, static_cast<std::size_t>(bytes));
  constexpr int forward = -1, backward = 1;
  call("cufftXtExec", plan.handle, is_aligned ? job.operand : aligned.data(), job.result,
       job.kind == Kind::Forward || job.kind == Kind::FromReal ? forward : backward);
}

}  // namespace abreast::runtime::cuda
