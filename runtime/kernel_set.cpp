#include "runtime/kernel_set.h"

#include <xxhash.h>

#include "runtime/compile_jobs.h"
#include "runtime/fork.h"
#include "runtime/trace.h"

namespace abreast::runtime {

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
    std::vector<std::string> texts;
    for (const std::size_t number : missing) texts.push_back(sources[number].text);
    const std::vector<Compilation> compiled = compile_all(toolchain_, std::move(texts), threads);
    for (std::size_t i = 0; i < missing.size(); ++i) {
      ++(compiled[i].from_cache ? counts_->cache_hits : counts_->compilations);
      const Key key = keys[missing[i]];
      loaded_[key] = held[key] = std::make_shared<const LoadedKernel>(
          processor_ != nullptr ? processor_->load(*toolchain_, compiled[i].binary) : LoadedKernel());
    }
  }
  Kernels kernels;
  for (const Key& key : keys) kernels.push_back(held.at(key));
  return kernels;
}

}  // namespace abreast::runtime
