// Fourier transforms by FFTW, which is loaded at first use.
#pragma once

#include "runtime/processor.h"

namespace abreast::runtime::cpu {

/// Whether it can be loaded.
bool has_fftw();
/// Throws DeviceError if it cannot.
void transform(const Transform& job, int threads);

}  // namespace abreast::runtime::cpu
