#pragma once

namespace abreast::runtime {

/// Whether FFTW can be loaded. Abreast does not need it: without it, the CPU's transforms are all generated code.
bool has_fourier_library();

}  // namespace abreast::runtime
