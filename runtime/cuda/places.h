// Where CUDA's libraries may lie: in a toolkit's folder, or in NVIDIA's wheels for Python.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace abreast::runtime::cuda {

/// A library of one major version of CUDA.
struct LibraryFile {
  int major = 0;
  std::string name;
  /// Its folder under `nvidia/`, in the layout in which each wheel has its own.
  std::string wheel;
};

/// For a SharedLibrary, best first: the loader's path, CUDA_HOME, wheels and /usr/local.
std::vector<std::string> places_of(const LibraryFile& file);
/// Where it lies in the installation that `sibling` is from. Empty if it is not there.
std::string place_beside(const std::filesystem::path& sibling, const LibraryFile& file);

}  // namespace abreast::runtime::cuda
