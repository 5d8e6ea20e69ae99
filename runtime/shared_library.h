// Libraries that are loaded at first use, so that one binary runs with or without them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace abreast::runtime {

/// Stays loaded until the process ends, unless it is closed.
class SharedLibrary {
 public:
  /// Opens the first of `places` that can be: each is a path, or a name for the dynamic loader to find. Throws
  /// DeviceError, which calls the library `title` and ends with `remedy`, if none can.
  SharedLibrary(std::string_view title, const std::vector<std::string>& places, std::string_view remedy);
  static bool is_loaded(const std::string& name);
  /// Neither it nor a copy may be used afterwards.
  void close() const;

  /// T is a pointer to a function. Throws DeviceError if there is no such symbol.
  template <class T>
  T symbol(const char* name) const {
    return reinterpret_cast<T>(address_of(name));
  }
  template <class T>
  void bind(T& function, const char* name) const {
    function = symbol<T>(name);
  }
  /// Where it was found.
  const std::filesystem::path& path() const { return path_; }

 private:
  void* address_of(const char* name) const;

  std::string title_;
  std::filesystem::path path_;
  void* handle_ = nullptr;
};

}  // namespace abreast::runtime
