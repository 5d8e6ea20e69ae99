#include "runtime/kernel_set.h"

#include <xxhash.h>

#include <algorithm>
#include <future>

#include "runtime/disk_cache.h"
#include "runtime/fork.h"
#include "runtime/stack.h"
#include "runtime/trace.h"

namespace abreast::runtime {
namespace {

/// On threads of its own: a compiler needs a deeper stack than oneTBB's workers have, and the caller holds a lock.
void for_each_in_parallel(std::size_t count, int threads, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next = 0;
  const ForkDelay delay;
  const auto work = [&] {
    const ForkDelay helping(&delay);
    for (std::size_t item = next++; item < count; item = next++) run_with_deep_stack([&] { task(item); });
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(count, static_cast<std::size_t>(threads))) {
    helpers.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace

KernelSet::Kernels KernelSet::prepare(std::span<const KernelSource> sources, int threads) {
  const ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  std::erase_if(loaded_, [](const auto& entry) { return entry.second.expired(); });
  std::vector<Key> keys;
  std::map<Key, std::shared_ptr<const LoadedKernel>> held;
  std::vector<std::size_t> missing;
  for (const KernelSource& source : sources) {
    const XXH128_hash_t hash = XXH3_128bits(source.text.data(), source.text.size());
    const Key key = keys.emplace_back(hash.high64, hash.low64);
    const auto [entry, is_new] = held.try_emplace(key, loaded_[key].lock());
    if (is_new && !entry->second) missing.push_back(keys.size() - 1);
  }
  if (!missing.empty()) {
    const Span span(Event::Kind::compile, "compile");
    std::vector<std::string> binaries(missing.size());
    for_each_in_parallel(missing.size(), threads,
                         [&](std::size_t i) { binaries[i] = binary_of(sources[missing[i]].text); });
    for (std::size_t i = 0; i < missing.size(); ++i) {
      const Key key = keys[missing[i]];
      loaded_[key] = held[key] = std::make_shared<const LoadedKernel>(
          processor_ != nullptr ? processor_->load(*toolchain_, binaries[i]) : LoadedKernel());
    }
  }
  Kernels kernels;
  for (const Key& key : keys) kernels.push_back(held.at(key));
  return kernels;
}

std::string KernelSet::binary_of(const std::string& source) {
  Compilation compilation = compile_or_find(*toolchain_, source);
  ++(compilation.from_cache ? counts_->cache_hits : counts_->compilations);
  return std::move(compilation.binary);
}

}  // namespace abreast::runtime
