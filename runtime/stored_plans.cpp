// A recipe has one entry that lists the guards of its plans, and one for each plan, under a key made from its guards.
// Processes that add plans at once may drop each other's from the list, which costs only planning again.
#include "runtime/stored_plans.h"

#include <link.h>

#include <algorithm>
#include <utility>

#include "runtime/encoding.h"
#include "runtime/executable.h"
#include "runtime/fork.h"

namespace abreast::runtime {
namespace {

/// A search reads the guards of all of them.
constexpr std::size_t most_listed = 256;

/// The notes of this library as it was loaded. Among them is the linker's hash of its contents.
std::string read_build_notes() {
  std::string notes;
  const auto visit = [](dl_phdr_info* library, std::size_t, void* found) {
    const std::span segments(library->dlpi_phdr, library->dlpi_phnum);
    const ElfW(Addr) here = reinterpret_cast<ElfW(Addr)>(&most_listed) - library->dlpi_addr;
    const auto is_here = [&](const ElfW(Phdr) & part) { return here - part.p_vaddr < part.p_memsz; };
    if (std::ranges::none_of(segments, is_here)) return 0;
    for (const ElfW(Phdr) & part : segments) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      const auto* start = reinterpret_cast<const char*>(library->dlpi_addr + part.p_vaddr);
      if (part.p_type == PT_NOTE) static_cast<std::string*>(found)->append(start, part.p_memsz);
    }
    return 1;
  };
  dl_iterate_phdr(visit, &notes);
  return notes;
}

}  // namespace

StoredPlans::StoredPlans(DiskCache cache, std::string_view recipe)
    : cache_(std::move(cache)), index_key_(DiskCache::key_of(made_once<read_build_notes>(), recipe)) {}

std::vector<std::string> StoredPlans::read_index() const {
  const std::optional<std::string> bytes = cache_.find(index_key_);
  return bytes ? decode<std::vector<std::string>>(*bytes) : std::vector<std::string>();
}

std::optional<Plan> StoredPlans::find(std::span<const std::int64_t> slots) const {
  for (const std::string& guards : read_index()) {
    if (!pass_guards(decode<std::vector<Size>>(guards), slots)) continue;
    if (const auto bytes = cache_.find(DiskCache::key_of(index_key_, guards))) return decode<Plan>(*bytes);
  }
  return std::nullopt;
}

void StoredPlans::add(const Plan& plan) const {
  const std::string guards = encode(plan.guards);
  cache_.store(DiskCache::key_of(index_key_, guards), encode(plan));
  std::vector<std::string> index = read_index();
  std::erase(index, guards);
  index.insert(index.begin(), guards);
  index.resize(std::min(index.size(), most_listed));
  cache_.store(index_key_, encode(index));
}

}  // namespace abreast::runtime
