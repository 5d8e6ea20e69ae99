// Kernels and plans, kept between processes. Nothing that goes wrong with the folder is an error: it costs a compile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/toolchain.h"

namespace abreast::runtime {

class DiskCache {
 public:
  struct Contents {
    std::int64_t entries = 0, bytes = 0;
  };

  /// With no folder, or a limit of 0, it keeps nothing.
  DiskCache(std::string folder, std::int64_t byte_limit) : folder_(std::move(folder)), byte_limit_(byte_limit) {}
  /// ABREAST_CACHE_DIR, or "abreast" in the XDG cache folder; ABREAST_CACHE_SIZE, or 1 GiB.
  static DiskCache from_environment();
  /// For what `maker`, such as one version of a compiler, makes of the source.
  static std::string key_of(std::string_view maker, std::string_view source);

  std::optional<std::string> find(const std::string& key) const;
  /// Removes the entries unused for longest when the limit is passed.
  void store(const std::string& key, std::string_view binary) const;
  Contents contents() const;
  /// Removes the cache's own files, and no others.
  void clear() const;

  const std::string& folder() const { return folder_; }
  std::int64_t byte_limit() const { return byte_limit_; }
  bool enabled() const { return !folder_.empty() && byte_limit_ > 0; }

 private:
  void shrink_to(std::int64_t bytes) const;

  std::string folder_;
  std::int64_t byte_limit_;
};

struct Compilation {
  std::string binary;
  bool from_cache = false;
};

/// Through the cache that the environment names.
Compilation compile_or_find(const Toolchain& toolchain, const std::string& source);

}  // namespace abreast::runtime
