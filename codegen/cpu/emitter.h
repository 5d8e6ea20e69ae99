#pragma once

#include <string>

#include "codegen/kernel/kernel.h"
#include "ir/target.h"

namespace abreast::codegen::cpu {

/// A module of LLVM IR that defines the kernel's HostEntry.
std::string emit_llvm(const kernel::Kernel& kernel, const ir::Target& target);

}  // namespace abreast::codegen::cpu
