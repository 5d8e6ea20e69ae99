// The one major version of CUDA from which a process takes NVRTC, cuBLAS, cuSOLVER and cuFFT.
#pragma once

#include <string>
#include <vector>

#include "ir/target.h"
#include "runtime/cuda/places.h"
#include "runtime/shared_library.h"

namespace abreast::runtime::cuda {

class Toolkit {
 public:
  /// Of those installed, the one that best suits the driver and the GPUs. Throws DeviceError if there is no NVRTC.
  static const Toolkit& chosen();
  /// Throws DeviceError if this is not a usable NVRTC.
  explicit Toolkit(const std::string& nvrtc_place);

  const SharedLibrary& nvrtc() const { return nvrtc_; }
  /// Such as "NVRTC 13.0".
  std::string compiler_name() const;
  /// These throw DeviceError if the library is missing.
  SharedLibrary load_blas() const;
  SharedLibrary load_solver() const;
  SharedLibrary load_fourier() const;

  /// These throw DeviceError, with the remedy, unless its code can be made for such a GPU, and loaded by the driver.
  void check_architecture(int compute_capability) const;
  void check_driver() const;

  /// Compares as greater for a better choice.
  std::vector<bool> merits() const;
  /// NVRTC asks the loader for that library by name alone, which works anywhere once it is loaded.
  void load_builtins() const;

 private:
  bool compiles_for(int compute_capability) const;
  bool suits_driver() const;
  LibraryFile blas_file() const;
  LibraryFile solver_file() const;
  SharedLibrary load(const char* title, const LibraryFile& file) const;

  SharedLibrary nvrtc_;
  int major_ = 0, minor_ = 0;
  /// Ascending.
  std::vector<int> architectures_;
};

/// Describes a GPU, and makes no context. Throws DeviceError if it is not there, or no kernel could run on it.
ir::Target usable_target(int index);

}  // namespace abreast::runtime::cuda
