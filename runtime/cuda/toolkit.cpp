// A driver loads the machine code of any CUDA whose major version is at most its own. Each NVRTC compiles for a range
// of GPUs: CUDA 13 dropped those before sm_75, and the newest need a recent minor version. So every NVRTC that is
// installed is a candidate, and is asked for its range.
#include "runtime/cuda/toolkit.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "abreast/error.h"
#include "runtime/cuda/driver.h"
#include "runtime/fork.h"

namespace abreast::runtime::cuda {
namespace {

constexpr int newest_major = 13, oldest_major = 12;
/// The first with an atomic add of f64, which kernels use.
constexpr int oldest_architecture = 60;

std::string how_to_install(std::string_view wheel, int major) {
  return fmt::format("install the CUDA {} toolkit, point CUDA_HOME at it, or pip install nvidia-{}{}", major, wheel,
                     major == 12 ? "-cu12" : "");
}

/// The newest that the driver runs.
int wanted_major() {
  return driver_installed() ? std::clamp(driver_version() / 1000, oldest_major, newest_major) : newest_major;
}

struct Search {
  std::optional<Toolkit> best;
  /// Why there is none.
  std::string problem;

  void consider(const std::string& place) {
    try {
      Toolkit other(place);
      if (!best) {
        best = std::move(other);
        return;
      }
      if (other.merits() > best->merits()) std::swap(other, *best);
      other.nvrtc().close();
    } catch (const DeviceError& error) {
      if (problem.empty() || access(place.c_str(), F_OK) == 0) problem = error.what();
    }
  }
  bool is_done() const { return best && std::ranges::count(best->merits(), false) == 0; }
};

Search search() {
  Search found;
  for (int major = newest_major; major >= oldest_major; --major) {
    for (const std::string& place : places_of({major, fmt::format("libnvrtc.so.{}", major), "cuda_nvrtc"})) {
      if (!found.is_done()) found.consider(place);
    }
  }
  if (found.best) found.best->load_builtins();
  return found;
}

}  // namespace

const Toolkit& Toolkit::chosen() {
  const Search& found = made_once<search>();
  if (!found.best) throw DeviceError(found.problem);
  return *found.best;
}

Toolkit::Toolkit(const std::string& nvrtc_place)
    : nvrtc_("NVRTC", {nvrtc_place}, how_to_install("cuda-nvrtc", wanted_major())) {
  int count = 0;
  nvrtc_.symbol<int (*)(int*, int*)>("nvrtcVersion")(&major_, &minor_);
  nvrtc_.symbol<int (*)(int*)>("nvrtcGetNumSupportedArchs")(&count);
  architectures_.resize(static_cast<std::size_t>(count));
  nvrtc_.symbol<int (*)(int*)>("nvrtcGetSupportedArchs")(architectures_.data());
}

std::string Toolkit::compiler_name() const { return fmt::format("NVRTC {}.{}", major_, minor_); }

bool Toolkit::compiles_for(int compute_capability) const {
  return compute_capability >= oldest_architecture && std::ranges::binary_search(architectures_, compute_capability);
}

bool Toolkit::suits_driver() const { return !driver_installed() || major_ <= driver_version() / 1000; }

void Toolkit::check_architecture(int compute_capability) const {
  if (compiles_for(compute_capability)) return;
  if (compute_capability < oldest_architecture) {
    throw DeviceError(
        fmt::format("device: the GPU is sm_{}, and Abreast needs sm_{}", compute_capability, oldest_architecture));
  }
  const bool dropped = !architectures_.empty() && compute_capability < architectures_.front();
  throw DeviceError(fmt::format(
      "device: {} ({}) cannot compile for sm_{}; {}", compiler_name(), nvrtc_.path().native(), compute_capability,
      dropped ? how_to_install("cuda-nvrtc", oldest_major) : "install a newer CUDA toolkit, or upgrade its wheels"));
}

void Toolkit::check_driver() const {
  if (suits_driver()) return;
  const int version = driver_version();
  throw DeviceError(
      fmt::format("device: the driver is for CUDA {}.{}, and cannot load the code of {} ({}); update it{}",
                  version / 1000, version % 1000 / 10, compiler_name(), nvrtc_.path().native(),
                  version / 1000 < oldest_major ? "" : ", or " + how_to_install("cuda-nvrtc", wanted_major())));
}

std::vector<bool> Toolkit::merits() const {
  std::vector<bool> merits = {suits_driver()};
  for (int index = 0; index < gpu_count(); ++index) merits.push_back(compiles_for(target_of(index).compute_capability));
  for (const LibraryFile& file : {blas_file(), solver_file()})
    merits.push_back(!place_beside(nvrtc_.path(), file).empty());
  return merits;
}

void Toolkit::load_builtins() const {
  const std::string name = fmt::format("libnvrtc-builtins.so.{}.{}", major_, minor_);
  // If it is not there, NVRTC finds it elsewhere or says so.
  dlopen((nvrtc_.path().parent_path() / name).c_str(), RTLD_NOW | RTLD_LOCAL);
}

LibraryFile Toolkit::blas_file() const { return {major_, fmt::format("libcublas.so.{}", major_), "cublas"}; }
LibraryFile Toolkit::solver_file() const { return {major_, fmt::format("libcusolver.so.{}", major_ - 1), "cusolver"}; }

SharedLibrary Toolkit::load_blas() const { return load("cuBLAS", blas_file()); }
SharedLibrary Toolkit::load_solver() const { return load("cuSOLVER", solver_file()); }
SharedLibrary Toolkit::load_fourier() const {
  return load("cuFFT", {major_, fmt::format("libcufft.so.{}", major_ - 1), "cufft"});
}

SharedLibrary Toolkit::load(const char* title, const LibraryFile& file) const {
  std::vector<std::string> places = places_of(file);
  // A second copy, beside one that PyTorch has loaded, would be linked to the first one's dependencies.
  const std::string beside = place_beside(nvrtc_.path(), file);
  if (!beside.empty() && !SharedLibrary::is_loaded(file.name)) places.insert(places.begin(), beside);
  return {title, places, how_to_install(file.wheel, major_)};
}

ir::Target usable_target(int index) {
  const ir::Target target = target_of(index);
  Toolkit::chosen().check_driver();
  Toolkit::chosen().check_architecture(target.compute_capability);
  return target;
}

}  // namespace abreast::runtime::cuda
