#include "runtime/shared_library.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <unistd.h>

#include "abreast/error.h"

namespace abreast::runtime {

SharedLibrary::SharedLibrary(std::string_view title, const std::vector<std::string>& places, std::string_view remedy)
    : title_(title) {
  std::string cause;
  for (const std::string& place : places) {
    handle_ = dlopen(place.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      const link_map* map = nullptr;
      dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map));
      path_ = map->l_name;
      return;
    }
    // Why a file that is there will not load says more than that another is missing.
    const char* message = dlerror();
    if (cause.empty() || access(place.c_str(), F_OK) == 0) cause = message;
  }
  throw DeviceError(fmt::format("device: cannot load {} ({}); {}", title, cause, remedy));
}

bool SharedLibrary::is_loaded(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return handle != nullptr && dlclose(handle) == 0;
}

void SharedLibrary::close() const { dlclose(handle_); }

void* SharedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) {
    throw DeviceError(fmt::format("device: {} ({}) is too old: it lacks {}", title_, path_.native(), name));
  }
  return address;
}

}  // namespace abreast::runtime
