// Compiles CUDA C with NVRTC, which is loaded at first use.
#include "codegen/cuda/backend.h"

#include <fmt/core.h>

#include <array>

#include "codegen/cuda/emitter.h"
#include "ir/failure.h"
#include "runtime/cuda/toolkit.h"

namespace abreast::codegen::cuda {
namespace {

using runtime::cuda::Toolkit;

/// The part of nvrtc.h that is used here.
struct Nvrtc {
  using Program = void*;
  static constexpr int success = 0;
  static constexpr int compilation_error = 6;

  /// One of a program's outputs, which is fetched in two calls.
  struct Output {
    int (*size)(Program, std::size_t*) = nullptr;
    int (*copy)(Program, char*) = nullptr;
  };

  Nvrtc() {
    const runtime::SharedLibrary& library = Toolkit::chosen().nvrtc();
    library.bind(describe, "nvrtcGetErrorString");
    library.bind(create, "nvrtcCreateProgram");
    library.bind(destroy, "nvrtcDestroyProgram");
    library.bind(compile, "nvrtcCompileProgram");
    library.bind(log.size, "nvrtcGetProgramLogSize");
    library.bind(log.copy, "nvrtcGetProgramLog");
    library.bind(cubin.size, "nvrtcGetCUBINSize");
    library.bind(cubin.copy, "nvrtcGetCUBIN");
    library.bind(ptx.size, "nvrtcGetPTXSize");
    library.bind(ptx.copy, "nvrtcGetPTX");
  }

  void check(int result) const {
    if (result != success) throw DeviceError(fmt::format("function: NVRTC failed with {}", describe(result)));
  }

  std::string fetch(const Output& output, Program program) const {
    std::size_t size = 0;
    check(output.size(program, &size));
    std::string bytes(size, '\0');
    check(output.copy(program, bytes.data()));
    return bytes;
  }

  const char* (*describe)(int result) = nullptr;
  int (*create)(Program*, const char* source, const char* name, int header_count, const char* const* headers,
                const char* const* header_names) = nullptr;
  int (*destroy)(Program*) = nullptr;
  int (*compile)(Program, int option_count, const char* const* options) = nullptr;
  Output log, cubin, ptx;
};

const Nvrtc& nvrtc() {
  static const Nvrtc loaded;
  return loaded;
}

/// NVRTC counts the terminating null as part of a text.
std::string without_null(std::string text) {
  if (!text.empty()) text.pop_back();
  return text;
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int compute_capability)
      : compute_capability_(compute_capability),
        architecture_(fmt::format("--gpu-architecture=sm_{}", compute_capability)) {}

  std::string emit(const kernel::Kernel& kernel) const override { return emit_cuda(kernel); }

  std::string identity() const override {
    std::string text = Toolkit::chosen().compiler_name();
    for (const char* option : options()) text.append(" ").append(option);
    return text;
  }

  std::string compile(const std::string& source) const override { return translate(source, nvrtc().cubin); }
  std::string assembly(const std::string& source) const override {
    return without_null(translate(source, nvrtc().ptx));
  }

 private:
  std::array<const char*, 7> options() const {
    return {architecture_.c_str(), "--std=c++17",      "--fmad=true",       "--ftz=false",
            "--prec-div=true",     "--prec-sqrt=true", "--disable-warnings"};
  }

  std::string translate(const std::string& source, const Nvrtc::Output& output) const {
    Toolkit::chosen().check_architecture(compute_capability_);
    const Nvrtc& compiler = nvrtc();
    Nvrtc::Program program = nullptr;
    compiler.check(compiler.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
    const std::unique_ptr<Nvrtc::Program, int (*)(Nvrtc::Program*)> owner(&program, compiler.destroy);
    const auto flags = options();
    const int result = compiler.compile(program, static_cast<int>(flags.size()), flags.data());
    if (result == Nvrtc::success) return compiler.fetch(output, program);

    const std::string log = without_null(compiler.fetch(compiler.log, program));
    if (result == Nvrtc::compilation_error) ir::bug("NVRTC could not compile a kernel:\n" + log);
    throw DeviceError(
        fmt::format("function: NVRTC failed with {} for {}: {}", compiler.describe(result), architecture_, log));
  }

  int compute_capability_;
  std::string architecture_;
};

}  // namespace

std::shared_ptr<const Backend> make_backend(const ir::Target& target) {
  return std::make_shared<CudaBackend>(target.compute_capability);
}

}  // namespace abreast::codegen::cuda
