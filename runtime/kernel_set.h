#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "runtime/processor.h"
#include "runtime/toolchain.h"

namespace abreast::runtime {

struct KernelCounts {
  std::atomic<std::int64_t> compilations = 0, cache_hits = 0;
};

/// The kernels of one function on one device. Each distinct source is compiled once, or found in the disk cache, and
/// stays loaded while a plan holds it.
class KernelSet {
 public:
  /// With no processor it can only compile.
  KernelSet(std::shared_ptr<const Toolchain> toolchain, Processor* processor, KernelCounts& counts)
      : toolchain_(std::move(toolchain)), processor_(processor), counts_(&counts) {}

  using Kernels = std::vector<std::shared_ptr<const LoadedKernel>>;

  /// Compiles those that are new, in parallel on at most `threads` threads, and loads them.
  Kernels prepare(std::span<const KernelSource> sources, int threads);

  const Toolchain& toolchain() const { return *toolchain_; }
  Processor* processor() const { return processor_; }

 private:
  using Key = std::pair<std::uint64_t, std::uint64_t>;

  std::shared_ptr<const Toolchain> toolchain_;
  Processor* processor_;
  KernelCounts* counts_;
  std::mutex mutex_;
  /// By a hash of the source, which is often larger than all else that a kernel keeps.
  std::map<Key, std::weak_ptr<const LoadedKernel>> loaded_;
};

}  // namespace abreast::runtime
