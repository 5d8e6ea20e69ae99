// An entry is one file: a checksum of its key and binary, then the binary. It is written under another name and
// renamed, so no reader sees half of one. Entries are machine code, so only the user's own private files are trusted.
#include "runtime/disk_cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <vector>

#include "runtime/environment.h"

namespace abreast::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t digest_length = 32;
constexpr std::string_view suffix = ".kernel";

std::string digest(std::string_view head, std::string_view body) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(body.data(), body.size(), XXH3_64bits(head.data(), head.size()));
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

struct Entry {
  std::int64_t last_used, bytes;
  fs::path path;
};

/// With any that a writer left unfinished.
std::vector<Entry> list_entries(const std::string& folder) {
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder, error); !error && file != fs::directory_iterator(); file.increment(error)) {
    struct stat facts = {};
    if (file->path().filename().native().find(suffix) == digest_length && lstat(file->path().c_str(), &facts) == 0) {
      entries.push_back({(facts.st_mtim.tv_sec * 1'000'000'000) + facts.st_mtim.tv_nsec, facts.st_size, file->path()});
    }
  }
  return entries;
}

void make_private_folder(const std::string& folder) {
  std::error_code ignored;
  if (fs::create_directories(folder, ignored)) fs::permissions(folder, fs::perms::owner_all, ignored);
}

/// Listing the folder costs more than a small compile, so a process does it at its first entry, and then each time
/// that it has added a sixteenth of the limit.
bool time_to_measure(std::int64_t added, std::int64_t limit) {
  static std::atomic<std::int64_t> total = 0;
  const std::int64_t before = total.fetch_add(added);
  const std::int64_t period = (limit / 16) + 1;
  return before == 0 || before / period != (before + added) / period;
}

}  // namespace

DiskCache DiskCache::from_environment() {
  const std::int64_t limit = environment_count("ABREAST_CACHE_SIZE").value_or(std::int64_t{1} << 30);
  if (const auto folder = environment_text("ABREAST_CACHE_DIR")) return {*folder, limit};
  if (const auto xdg = environment_text("XDG_CACHE_HOME"); xdg && xdg->starts_with('/')) {
    return {*xdg + "/abreast", limit};
  }
  const auto home = environment_text("HOME");
  return {home ? *home + "/.cache/abreast" : "", limit};
}

std::string DiskCache::key_of(std::string_view maker, std::string_view source) { return digest(maker, source); }

std::optional<std::string> DiskCache::find(const std::string& key) const {
  if (!enabled()) return std::nullopt;
  const File file(open(fmt::format("{}/{}{}", folder_, key, suffix).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts = {};
  if (fstat(file.get(), &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_size > byte_limit_) return std::nullopt;
  if (facts.st_uid != geteuid() || (facts.st_mode & (S_IWGRP | S_IWOTH)) != 0) return std::nullopt;

  std::string text(static_cast<std::size_t>(facts.st_size), '\0');
  if (text.size() < digest_length || read(file.get(), text.data(), text.size()) != facts.st_size) return std::nullopt;
  std::string binary = text.substr(digest_length);
  if (!text.starts_with(digest(key, binary))) return std::nullopt;
  futimens(file.get(), nullptr);
  return binary;
}

void DiskCache::store(const std::string& key, std::string_view binary) const {
  if (!enabled()) return;
  make_private_folder(folder_);
  const std::string path = fmt::format("{}/{}{}", folder_, key, suffix);
  const std::string text = digest(key, binary).append(binary);
  const auto bytes = static_cast<std::int64_t>(text.size());

  std::string draft = path + ".XXXXXX";
  const File file(mkostemp(draft.data(), O_CLOEXEC));
  if (file.get() < 0) return;
  if (write(file.get(), text.data(), text.size()) != bytes || rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
  }
  if (time_to_measure(bytes, byte_limit_)) shrink_to(byte_limit_ - (byte_limit_ / 16));
}

DiskCache::Contents DiskCache::contents() const {
  Contents contents;
  for (const Entry& entry : list_entries(folder_)) {
    ++contents.entries;
    contents.bytes += entry.bytes;
  }
  return contents;
}

void DiskCache::clear() const { shrink_to(-1); }

void DiskCache::shrink_to(std::int64_t bytes) const {
  std::vector<Entry> entries = list_entries(folder_);
  std::ranges::sort(entries, std::greater<>(), &Entry::last_used);
  std::int64_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > bytes) unlink(entry.path.c_str());
  }
}

Compilation compile_or_find(const Toolchain& toolchain, const std::string& source) {
  const DiskCache cache = DiskCache::from_environment();
  const std::string key = DiskCache::key_of(toolchain.identity(), source);
  if (std::optional<std::string> binary = cache.find(key)) return {std::move(*binary), true};
  std::string binary = toolchain.compile(source);
  cache.store(key, binary);
  return {std::move(binary), false};
}

}  // namespace abreast::runtime
