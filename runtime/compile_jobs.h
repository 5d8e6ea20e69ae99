// LLVM and NVRTC cannot be stopped midway, so they run on threads that an interrupted caller can leave behind.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/disk_cache.h"
#include "runtime/toolchain.h"

namespace abreast::runtime {

/// `compile_or_find` for each source, on at most `threads` threads. If it is interrupted, the kernels that have been
/// begun still reach the disk cache.
std::vector<Compilation> compile_all(std::shared_ptr<const Toolchain> toolchain, std::vector<std::string> sources,
                                     int threads);

}  // namespace abreast::runtime
