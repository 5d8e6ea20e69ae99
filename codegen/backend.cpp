#include "codegen/backend.h"

#include "abreast/error.h"
#include "codegen/cpu/backend.h"
#include "codegen/cuda/backend.h"
#include "codegen/standalone/library.h"

namespace abreast::codegen {

std::shared_ptr<const Backend> backend_for(const ir::Target& target) {
  if (target.is_gpu()) {
#if ABREAST_CUDA
    return cuda::make_backend(target);
#else
    throw DeviceError("function: this build of Abreast has no CUDA back end; configure it with -DABREAST_CUDA=ON");
#endif
  }
#if ABREAST_LLVM
  return cpu::make_backend(target);
#else
  throw DeviceError("function: this build of Abreast has no CPU back end; configure it with -DABREAST_LLVM=ON");
#endif
}

#if !ABREAST_LLVM
ir::Target standalone::target_for(const std::string& /*instruction_set*/) {
  throw DeviceError("export: this build of Abreast has no CPU back end; configure it with -DABREAST_LLVM=ON");
}
bool standalone::has_fixed_memory(const runtime::Plan& /*plan*/, int /*argument_slots*/) { return false; }
std::string standalone::archive_of(const Library& /*library*/) { return {}; }
#endif

bool is_native(const ir::ScalarOp& op, const ir::Target& target) {
  return op.core != ir::Core::None || !(target.is_gpu() ? op.cuda : op.sleef).empty();
}

}  // namespace abreast::codegen
