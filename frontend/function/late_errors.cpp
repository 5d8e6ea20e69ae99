#include "frontend/function/late_errors.h"

#include <algorithm>

namespace abreast::frontend {

void LateErrors::add(Device device, const runtime::Outcomes& outcomes) {
  if (outcomes.empty()) return;
  const runtime::ForkDelay delay;
  const std::scoped_lock lock(lock_.get());
  for (const auto& outcome : outcomes) calls_.push_back({device, outcome});
}

void LateErrors::raise() {
  // Only a wait shows that a call has succeeded, so there is one for so many calls.
  constexpr std::size_t most_unchecked = 256;
  std::vector<Call> ended;
  {
    const runtime::ForkDelay delay;
    const std::scoped_lock lock(lock_.get());
    const auto has_reported = [](const Call& call) { return call.outcome->has_reported(); };
    if (calls_.size() >= most_unchecked || std::ranges::any_of(calls_, has_reported)) ended.swap(calls_);
  }
  for (const auto& [device, outcome] : ended) {
    if (!outcome->succeeded()) device.synchronize();
    outcome->check();
  }
}

}  // namespace abreast::frontend
