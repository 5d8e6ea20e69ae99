#include "codegen/cpu/compiler.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <mutex>

#include "codegen/cpu/llvm_handles.h"
#include "runtime/toolchain.h"

namespace abreast::codegen::cpu {
namespace {

/// Kernels arrive optimised and vectorised, so this only tidies up after the emitter.
constexpr const char* pipeline =
    "function(mem2reg,early-cse,simplifycfg,adce,loop-mssa(licm),loop-unroll<O2;no-partial;no-runtime;no-peeling>,"
    "early-cse,simplifycfg)";

/// LLVM's model of Zen turns on a second scheduler, which takes up to half of the compile time and gains nothing.
std::string tuning_for(const std::string& processor) {
  return processor.starts_with("znver") ? "x86-64-v4" : processor;
}

}  // namespace

void initialise_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
  });
}

Compiler::Compiler(std::string processor, std::string features)
    : triple_(take(LLVMGetDefaultTargetTriple())), processor_(std::move(processor)), features_(std::move(features)) {}

Compiler Compiler::for_host([[maybe_unused]] int vector_bytes) {
  std::string features = take(LLVMGetHostCPUFeatures());
#ifdef __x86_64__
  if (vector_bytes < 64) features += ",-avx512f";
  if (vector_bytes < 32) features += ",-avx";
#endif
  return Compiler(take(LLVMGetHostCPUName()), features);
}

std::string Compiler::identity() const {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return fmt::format("LLVM {}.{}.{} {} {} {} {}", major, minor, patch, pipeline, triple_, processor_, features_);
}

std::string Compiler::translate(const std::string& source, const std::string& private_name, bool as_text) const {
  initialise_llvm();
  char* message = nullptr;
  LLVMTargetRef target = nullptr;
  check(LLVMGetTargetFromTriple(triple_.c_str(), &target, &message), message, "find a target for");
  const auto machine = own(LLVMCreateTargetMachine(target, triple_.c_str(), processor_.c_str(), features_.c_str(),
                                                   LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall),
                           LLVMDisposeTargetMachine);

  const auto context = own(LLVMContextCreate(), LLVMContextDispose);
  LLVMModuleRef parsed = nullptr;
  check(LLVMParseIRInContext(context.get(), buffer_of(source), &parsed, &message), message, "parse");
  const auto module = own(parsed, LLVMDisposeModule);
  check(LLVMVerifyModule(parsed, LLVMReturnStatusAction, &message), message, "verify");
  LLVMSetTarget(parsed, triple_.c_str());
  LLVMSetModuleDataLayout(parsed, own(LLVMCreateTargetDataLayout(machine.get()), LLVMDisposeTargetData).get());
  for (LLVMValueRef function = LLVMGetFirstFunction(parsed); function != nullptr;
       function = LLVMGetNextFunction(function)) {
    if (LLVMIsDeclaration(function) == 0)
      LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", tuning_for(processor_).c_str());
  }

  if (LLVMValueRef kernel = LLVMGetNamedFunction(parsed, runtime::kernel_symbol); kernel && !private_name.empty()) {
    LLVMSetValueName2(kernel, private_name.data(), private_name.size());
    LLVMSetVisibility(kernel, LLVMHiddenVisibility);
  }

  const auto options = own(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  check(LLVMRunPasses(parsed, pipeline, machine.get(), options.get()), "optimise");
  LLVMMemoryBufferRef emitted = nullptr;
  check(LLVMTargetMachineEmitToMemoryBuffer(machine.get(), parsed, as_text ? LLVMAssemblyFile : LLVMObjectFile,
                                            &message, &emitted),
        message, "compile");
  const auto result = own(emitted, LLVMDisposeMemoryBuffer);
  return {LLVMGetBufferStart(result.get()), LLVMGetBufferSize(result.get())};
}

}  // namespace abreast::codegen::cpu
