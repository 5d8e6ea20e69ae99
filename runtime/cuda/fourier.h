// Fourier transforms by cuFFT, which is loaded at first use.
#pragma once

#include "runtime/cuda/gpu.h"

namespace abreast::runtime::cuda {

/// On the main stream. Throws DeviceError if the library is missing.
void transform(const Transform& job, Gpu& gpu);

}  // namespace abreast::runtime::cuda
