// Small kernels that give the libraries' factorisations the layout and meaning of ours, and fill a gap in them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "runtime/processor.h"

namespace abreast::runtime::cuda {

/// helper_sources.h leads to what each takes and does.
enum class Helper : std::uint8_t {
  Copy,
  Pointers,
  FlagDiagonal,
  FlagNonFinite,
  Symmetrise,
  Rows,
  PermutedIdentity,
  FormQ,
  FixSigns,
  FindExponent,
  Normalise,
  FinishSvd,
  FactorPanel,
  BesidePanel,
  BoostColumns,
  RestoreColumns,
  Substitute
};
inline constexpr int helper_count = 17;
inline constexpr int helper_threads = 256, warp_threads = 32;
/// The columns that a blocked LU takes at a time.
inline constexpr int panel_width = 32;

std::string helper_source(Helper helper, DType dtype);

class HelperKernels {
 public:
  /// Compiled and loaded at first use.
  void* entry(Helper helper, DType dtype, const Toolchain& toolchain, Processor& gpu);

 private:
  std::map<std::pair<Helper, DType>, LoadedKernel> loaded_;
};

}  // namespace abreast::runtime::cuda
