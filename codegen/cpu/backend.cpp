// Compiles kernels for this machine, and links them into the process.
#include "codegen/cpu/backend.h"

#include <dlfcn.h>
#include <llvm-c/LLJIT.h>

#include "codegen/cpu/compiler.h"
#include "codegen/cpu/emitter.h"
#include "codegen/cpu/llvm_handles.h"

// Only its address is used, to find the library that holds it.
extern "C" double Sleef_sin_u10(double);

namespace abreast::codegen::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const ir::Target& target) : target_(target), compiler_(Compiler::for_host(target.vector_bytes)) {}

  std::string emit(const kernel::Kernel& kernel) const override { return emit_llvm(kernel, target_); }
  std::string identity() const override { return compiler_.identity(); }
  std::string compile(const std::string& source) const override { return compiler_.object_of(source); }
  std::string assembly(const std::string& source) const override { return compiler_.assembly_of(source); }

  /// Each kernel has a JIT of its own, so that kernels share neither names nor locks, and go away whole.
  runtime::HostCode link(const std::string& binary) const override {
    initialise_llvm();
    LLVMOrcLLJITRef jit = nullptr;
    check(LLVMOrcCreateLLJIT(&jit, nullptr), "link");
    const std::shared_ptr<void> owner(jit, [](LLVMOrcLLJITRef done) {
      if (LLVMErrorRef error = LLVMOrcDisposeLLJIT(done)) LLVMConsumeError(error);
    });
    // By default these are printed. The lookup below fails as well.
    LLVMOrcExecutionSessionSetErrorReporter(
        LLVMOrcLLJITGetExecutionSession(jit), [](void*, LLVMErrorRef error) { LLVMConsumeError(error); }, nullptr);

    // SLEEF is not among the process's global symbols if Abreast was loaded as a plug-in.
    Dl_info sleef{};
    dladdr(reinterpret_cast<void*>(&Sleef_sin_u10), &sleef);
    LLVMOrcDefinitionGeneratorRef functions = nullptr;
    check(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&functions, sleef.dli_fname,
                                                            LLVMOrcLLJITGetGlobalPrefix(jit), nullptr, nullptr),
          "find SLEEF for");
    LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(jit);
    LLVMOrcJITDylibAddGenerator(library, functions);

    check(LLVMOrcLLJITAddObjectFile(jit, library, buffer_of(binary)), "load");
    LLVMOrcExecutorAddress address = 0;
    check(LLVMOrcLLJITLookup(jit, &address, runtime::kernel_symbol), "link");
    return {reinterpret_cast<runtime::HostEntry>(address), owner};  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  ir::Target target_;
  Compiler compiler_;
};

}  // namespace

std::shared_ptr<const Backend> make_backend(const ir::Target& target) { return std::make_shared<CpuBackend>(target); }

}  // namespace abreast::codegen::cpu
