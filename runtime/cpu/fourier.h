// Fourier transforms by FFTW, which is loaded at first use.
#pragma once

#include "runtime/processor.h"

namespace abreast::runtime::cpu {

/// Throws DeviceError unless `has_fourier_library()`.
void transform(const Transform& job, int threads);

}  // namespace abreast::runtime::cpu
