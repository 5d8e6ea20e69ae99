// Each row is one execution of a plan, and rows are shared among our threads. Plans are estimated and never timed, so
// the same call gives the same bits.
#include "runtime/cpu/fourier.h"

#include <fmt/format.h>

#include <cstring>
#include <tuple>

#include "runtime/fork.h"
#include "runtime/parallel.h"
#include "runtime/recent.h"
#include "runtime/shared_library.h"

namespace abreast::runtime {
namespace {

using Kind = Transform::Kind;

struct Dimension {
  std::ptrdiff_t length, operand_stride = 1, result_stride = 1;
};

/// The routines for one precision, whose numbers each `void*` points to.
struct Routines {
  Routines(const char* file, std::string_view prefix) {
    const SharedLibrary library("FFTW", {file}, "install libfftw3-single3 and libfftw3-double3");
    const auto bind = [&](auto& routine, const char* name) {
      library.bind(routine, fmt::format("{}_{}", prefix, name).c_str());
    };
    bind(plan_complex, "plan_guru64_dft");
    bind(plan_from_real, "plan_guru64_dft_r2c");
    bind(plan_to_real, "plan_guru64_dft_c2r");
    bind(run_complex, "execute_dft");
    bind(run_from_real, "execute_dft_r2c");
    bind(run_to_real, "execute_dft_c2r");
    bind(destroy, "destroy_plan");
  }

  using PlanReal = void* (*)(int rank, const Dimension*, int batch_rank, const Dimension*, void*, void*, unsigned);
  using Run = void (*)(void* plan, void* operand, void* result);

  void* (*plan_complex)(int rank, const Dimension*, int batch_rank, const Dimension*, void*, void*, int sign,
                        unsigned flags) = nullptr;
  PlanReal plan_from_real = nullptr, plan_to_real = nullptr;
  Run run_complex = nullptr, run_from_real = nullptr, run_to_real = nullptr;
  void (*destroy)(void* plan) = nullptr;
};

/// FFTW's vector code needs rows on these boundaries.
constexpr std::uintptr_t row_alignment = 16;

class Fftw {
 public:
  const Routines& routines(DType dtype) const { return dtype == f32 ? for_f32_ : for_f64_; }

  /// For one aligned row of the job.
  std::shared_ptr<void> plan_for(const Transform& job) {
    const std::scoped_lock lock(planner_);
    return plans_.find_or_make({job.kind, job.dtype, job.length}, [&] { return make_plan(job); });
  }

 private:
  std::shared_ptr<void> make_plan(const Transform& job) {
    constexpr unsigned estimate = 1U << 6;
    // An estimate looks only at the addresses.
    alignas(row_alignment) std::array<std::byte, row_alignment> operand{}, result{};
    const Routines& fftw = routines(job.dtype);
    const Dimension row = {job.length};
    const bool is_real = job.kind == Kind::FromReal || job.kind == Kind::ToReal;
    const Routines::PlanReal plan_real = job.kind == Kind::FromReal ? fftw.plan_from_real : fftw.plan_to_real;
    void* plan = is_real ? plan_real(1, &row, 0, nullptr, operand.data(), result.data(), estimate)
                         : fftw.plan_complex(1, &row, 0, nullptr, operand.data(), result.data(),
                                             job.kind == Kind::Forward ? -1 : 1, estimate);
    if (plan == nullptr) throw DeviceError(fmt::format("device: FFTW has no plan for the length {}", job.length));
    return {plan, [this, &fftw](void* made) {
              const std::scoped_lock lock(planner_);
              fftw.destroy(made);
            }};
  }

  static constexpr std::size_t most_kept = 64;

  Routines for_f32_{"libfftw3f.so.3", "fftwf"}, for_f64_{"libfftw3.so.3", "fftw"};
  /// Only executing a plan is safe in several threads at once. It is held under a ForkDelay.
  std::recursive_mutex planner_;
  Recent<std::tuple<Kind, DType, std::int64_t>, std::shared_ptr<void>, most_kept> plans_;
};

std::unique_ptr<Fftw> load_fftw() { return std::make_unique<Fftw>(); }

bool can_load_fftw() {
  try {
    return made_once<load_fftw>() != nullptr;
  } catch (const DeviceError&) {
    return false;
  }
}

/// The rows of a buffer, through an aligned copy of any that is not.
class Rows {
 public:
  Rows(void* data, std::int64_t bytes) : data_(static_cast<std::byte*>(data)), bytes_(bytes) {}

  std::byte* to_write(std::int64_t row) {
    if (is_aligned(row)) return at(row);
    if (!spare_) spare_ = host_processor().allocate("fft", u8, std::array{bytes_});
    return spare_.as<std::byte>();
  }
  void written(std::int64_t row) const {
    if (!is_aligned(row)) std::memcpy(at(row), spare_.data(), static_cast<std::size_t>(bytes_));
  }
  void* to_read(std::int64_t row) {
    return is_aligned(row) ? at(row) : std::memcpy(to_write(row), at(row), static_cast<std::size_t>(bytes_));
  }

 private:
  std::byte* at(std::int64_t row) const { return data_ + (row * bytes_); }
  bool is_aligned(std::int64_t row) const { return reinterpret_cast<std::uintptr_t>(at(row)) % row_alignment == 0; }

  std::byte* data_;
  std::int64_t bytes_;
  Buffer spare_;
};

}  // namespace

bool cpu::has_fftw() { return made_once<can_load_fftw>(); }

void cpu::transform(const Transform& job, int threads) {
  const ForkDelay delay;
  Fftw& fftw = *made_once<load_fftw>();
  const std::shared_ptr<void> plan = fftw.plan_for(job);
  const Routines& routines = fftw.routines(job.dtype);
  const Routines::Run run = job.kind == Kind::FromReal ? routines.run_from_real
                            : job.kind == Kind::ToReal ? routines.run_to_real
                                                       : routines.run_complex;
  constexpr std::int64_t numbers_per_task = 1 << 14;
  parallel_for(job.batch, 1 + (numbers_per_task / job.length), threads, [&](std::int64_t first, std::int64_t end) {
    Rows operand(job.operand, job.operand_row_bytes()), result(job.result, job.result_row_bytes());
    for (std::int64_t row = first; row < end; ++row) {
      run(plan.get(), operand.to_read(row), result.to_write(row));
      result.written(row);
    }
  });
}

}  // namespace abreast::runtime
