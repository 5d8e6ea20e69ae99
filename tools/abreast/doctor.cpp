#include "tools/abreast/doctor.h"

#include <fmt/format.h>

#include <functional>

#include "codegen/backend.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/toolkit.h"
#include "runtime/disk_cache.h"
#include "runtime/fourier_library.h"

namespace abreast::tool {
namespace {

namespace cuda = runtime::cuda;

std::string row(std::string_view subject, const std::function<std::string()>& describe,
                std::string_view failure = "missing") {
  std::string text;
  try {
    text = describe();
  } catch (const DeviceError& error) {
    const std::string_view message = error.what();
    text = fmt::format("{}: {}", failure, message.substr(message.find(": ") + 2));
  }
  return fmt::format("{:<14}{}\n", subject, text);
}

std::string describe_cpu() {
  const ir::Target target = runtime::host_processor().target();
  return fmt::format("{} threads, {}-bit vectors", target.processors, 8 * target.vector_bytes);
}

std::string describe_driver() {
  cuda::driver();
  const int version = cuda::driver_version();
  return fmt::format("for CUDA {}.{}, with {} GPUs", version / 1000, version % 1000 / 10, Device::cuda_count());
}

std::string describe_gpu(int index) {
  const ir::Target target = cuda::usable_target(index);
  return fmt::format("{}, sm_{}, {} multiprocessors, f64 at 1/{} of the speed of f32, {} MiB free",
                     cuda::name_of(index), target.compute_capability, target.processors, target.f64_slowdown,
                     cuda::Gpu::open(index).memory().available() >> 20);
}

/// The first words of a toolchain's identity; its options follow.
std::string describe_compiler(const ir::Target& target) {
  const std::string identity = codegen::backend_for(target)->identity();
  return identity.substr(0, identity.find(' ', identity.find(' ') + 1));
}

std::string describe_nvrtc() {
  const std::string name = describe_compiler(ir::Target::cuda());
  return fmt::format("{} ({})", name, cuda::Toolkit::chosen().nvrtc().path().native());
}

}  // namespace

std::string describe_cache() {
  const auto cache = runtime::DiskCache::from_environment();
  const auto [entries, bytes] = cache.contents();
  return fmt::format("{}: {} kernels and plans, {} of {} bytes", cache.folder().empty() ? "no folder" : cache.folder(),
                     entries, bytes, cache.byte_limit());
}

std::string diagnose() {
  std::string report = row("Abreast", [] { return ABREAST_VERSION; });
  report += row("cpu", describe_cpu);
  report += row("CPU compiler", [] { return describe_compiler(runtime::host_processor().target()); });
  report += row("BLAS", runtime::host_blas_version);
  report +=
      row("FFTW", [] { return runtime::has_fourier_library() ? "found" : "missing: long transforms are slower"; });
  report += row("CUDA driver", describe_driver);
  for (int index = 0; index < Device::cuda_count(); ++index) {
    report += row(Device::cuda(index).name(), [&] { return describe_gpu(index); }, "cannot be used");
  }
  report += row("GPU compiler", describe_nvrtc);
  report += row("cuBLAS", cuda::blas_version);
  report += row("cuSOLVER", cuda::solver_version);
  report += row("cuFFT", [] { return cuda::Toolkit::chosen().load_fourier().path().native(); });
  return report + row("cache", describe_cache);
}

}  // namespace abreast::tool
