#include "runtime/cuda/places.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "abreast/wheels.h"
#include "runtime/environment.h"

namespace abreast {
namespace {

namespace fs = std::filesystem;

std::vector<std::string>& package_folders() {
  static auto* const folders = new std::vector<std::string>;
  return *folders;
}

/// Python's own; the one that holds this library's package, for the `abreast` command; and those of an active virtual
/// environment, which serve C++ programs too.
std::vector<std::string> all_package_folders() {
  std::vector<std::string> folders = package_folders();
  if (Dl_info library{}; dladdr(reinterpret_cast<void*>(&package_folders), &library) != 0) {
    folders.push_back(fs::path(library.dli_fname).lexically_normal().parent_path().parent_path());
  }
  if (const auto environment = runtime::environment_text("VIRTUAL_ENV")) {
    std::error_code error;
    for (const auto& python : fs::directory_iterator(fs::path(*environment) / "lib", error)) {
      folders.push_back(python.path() / "site-packages");
    }
  }
  return folders;
}

}  // namespace

void detail::look_for_wheels_in(std::vector<std::string> folders) { package_folders() = std::move(folders); }

namespace runtime::cuda {

std::vector<std::string> places_of(const LibraryFile& file) {
  std::vector<std::string> places = {file.name};
  const auto add = [&](const fs::path& folder) { places.push_back(folder / file.name); };
  if (const auto home = environment_text("CUDA_HOME")) {
    add(fs::path(*home) / "lib64");
    add(fs::path(*home) / "lib");
  }
  for (const std::string& packages : all_package_folders()) {
    // From CUDA 13 on, all wheels share one folder.
    add(fs::path(packages) / "nvidia" / (file.major >= 13 ? fmt::format("cu{}", file.major) : file.wheel) / "lib");
  }
  add("/usr/local/cuda/lib64");
  add(fmt::format("/usr/local/cuda-{}/lib64", file.major));
  return places;
}

std::string place_beside(const fs::path& sibling, const LibraryFile& file) {
  const fs::path folder = sibling.parent_path();
  for (const fs::path& place :
       {folder / file.name, folder.parent_path().parent_path() / file.wheel / "lib" / file.name}) {
    if (std::error_code error; fs::exists(place, error)) return place;
  }
  return {};
}

}  // namespace runtime::cuda
}  // namespace abreast
