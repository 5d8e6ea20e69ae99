// What runtime/execute.cpp does at each call, as LLVM IR for the plans of one library.
#pragma once

#include <map>
#include <string>

#include "codegen/standalone/library.h"

namespace abreast::codegen::standalone {

/// From each kernel's source to the name that it has in the library.
using KernelNames = std::map<std::string, std::string>;

/// A module that defines the library's functions.
std::string driver_of(const Library& library, const KernelNames& kernels);

}  // namespace abreast::codegen::standalone
