// The host as a device. It holds tensors in every build, and runs plans in those with the CPU back end.
#include <cstring>

#include "runtime/cpu/blas.h"
#include "runtime/cpu/fourier.h"
#include "runtime/cpu/queue.h"
#include "runtime/executable.h"
#include "runtime/fourier_library.h"
#include "runtime/parallel.h"
#include "runtime/processor.h"

namespace abreast::runtime {
namespace {

[[maybe_unused]] constexpr const char* no_back_end =
    "function: this build of Abreast has no CPU back end; build it with -DABREAST_LLVM=ON";

int vector_bytes() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return 64;
  if (__builtin_cpu_supports("avx2")) return 32;
#endif
  return 16;
}

class Host final : public Processor {
 public:
  Device device() const override { return Device::cpu(); }
  ir::Target target() const override { return {.processors = host_threads(), .vector_bytes = vector_bytes()}; }
  Pool& memory() override { return host_memory(); }

  LoadedKernel load(const Toolchain& toolchain, const std::string& binary) override {
    HostCode code = toolchain.link(binary);
    return {reinterpret_cast<void*>(code.entry), std::move(code.owner)};
  }

  void run([[maybe_unused]] Executable& executable, [[maybe_unused]] Run& run) override {
#if ABREAST_LLVM
    cpu::HostQueue queue(executable.plan().failures, run.threads);
    execute(executable, run, queue);
#else
    throw DeviceError(no_back_end);
#endif
  }

  void upload(void* to, const Strided& from) override { pack(to, from, 0, from.count(), host_threads()); }
  void download(void* to, const void* from, std::size_t bytes) override { copy(to, from, bytes); }
  void copy(void* to, const void* from, std::size_t bytes) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  void zero(void* data, std::size_t bytes) override { std::memset(data, 0, bytes); }
  void synchronise() override {}
};

}  // namespace

std::string host_blas_version() {
#if ABREAST_LLVM
  return cpu::blas_version();
#else
  throw DeviceError(no_back_end);
#endif
}

bool has_fourier_library() {
#if ABREAST_LLVM
  return cpu::has_fftw();
#else
  return false;
#endif
}

Processor& host_processor() {
  static Processor* const host = new Host;
  return *host;
}

}  // namespace abreast::runtime
