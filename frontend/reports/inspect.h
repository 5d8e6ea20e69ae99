// For tests of the generated code's structure. All describe the plan that `explain()` does.
#pragma once

#include <vector>

#include "abreast/function.h"
#include "runtime/cuda/cubin.h"
#include "runtime/plan.h"

namespace abreast::frontend {

/// It lasts as long as the function.
const runtime::Plan& plan_of(const Function& function);
/// For each kernel of a function for CUDA. It needs NVRTC, but no GPU.
std::vector<runtime::cuda::Resources> kernel_usage(const Function& function);

}  // namespace abreast::frontend
