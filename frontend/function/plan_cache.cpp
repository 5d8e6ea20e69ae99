#include "frontend/function/plan_cache.h"

#include <functional>
#include <string_view>

namespace abreast::frontend {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

std::size_t hash_of(std::span<const std::int64_t> slots) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(slots.data()), slots.size_bytes()});
}

}  // namespace

std::shared_ptr<Variant> PlanCache::find(Device device, std::span<const std::int64_t> slots) {
  const std::shared_lock lock(lock_.get());
  const std::optional<Position> position = position_of(device, slots);
  if (!position) return nullptr;
  if (*position != latest_.load(relaxed)) mark_as_latest(*position);
  return variants_[*position];
}

std::optional<PlanCache::Position> PlanCache::position_of(Device device, std::span<const std::int64_t> slots) {
  const auto serves = [&](Position position) {
    return variants_[position]->device == device && variants_[position]->executable.serves(slots);
  };
  if (variants_.empty()) return std::nullopt;
  if (const Position latest = latest_.load(relaxed); serves(latest)) return latest;
  std::atomic<Position>& hint = found_at_[hash_of(slots) % found_at_.size()];
  if (const Position hinted = hint.load(relaxed); serves(hinted)) return hinted;
  for (std::size_t position = 0; position < variants_.size(); ++position) {
    if (!serves(position)) continue;
    hint.store(position, relaxed);
    return position;
  }
  return std::nullopt;
}

void PlanCache::add(std::shared_ptr<Variant> variant) {
  const runtime::ForkDelay delay;
  const std::scoped_lock lock(lock_.get());
  const Position position = variants_.size() < capacity ? variants_.size() : choose_victim();
  if (position == variants_.size()) variants_.emplace_back();
  // The victim is left in the argument, and so destroyed without the lock.
  variants_[position].swap(variant);
  mark_as_latest(position);
}

std::shared_ptr<const Variant> PlanCache::latest() {
  const std::shared_lock lock(lock_.get());
  return variants_.empty() ? nullptr : variants_[latest_];
}

void PlanCache::mark_as_latest(Position position) {
  latest_.store(position, relaxed);
  last_used_[position].store(++clock_, relaxed);
}

/// The staler of two at random. With the stalest of all, a cycle of one shape too many would never find its plan.
PlanCache::Position PlanCache::choose_victim() {
  const Position one = random_() % capacity, other = (one + 1 + (random_() % (capacity - 1))) % capacity;
  return last_used_[one] < last_used_[other] ? one : other;
}

}  // namespace abreast::frontend
