#include "codegen/kernel/traffic.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "cost/model.h"

namespace abreast::codegen::kernel {
namespace {

/// A GPU's cache serves one of these a cycle.
constexpr int line_bytes = 128;

/// The aligned pieces of `unit` bytes, a power of two, that accesses of `length` bytes from sorted starts touch.
std::vector<std::uint64_t> pieces(const std::vector<std::uint64_t>& starts, int length, int unit) {
  const int bits = std::countr_zero(static_cast<unsigned>(unit));
  std::vector<std::uint64_t> numbers;
  numbers.reserve(starts.size());
  for (const std::uint64_t start : starts) {
    for (int within = 0; within < length; within += unit) {
      const std::uint64_t number = (start + within) >> bits;
      if (numbers.empty() || number > numbers.back()) numbers.push_back(number);
    }
  }
  return numbers;
}

/// Those that a step's other warps could not fill with their accesses beside these.
double gaps_among(const std::set<std::uint64_t>& lines, int lanes) {
  constexpr int widest_access = 16;
  const std::uint64_t filled = std::max(lanes - cost::warp, 0) * widest_access / line_bytes;
  double gaps = 0;
  std::uint64_t before = *lines.begin();
  for (const std::uint64_t line : lines) gaps += line - std::exchange(before, line) > filled + 1 ? 1 : 0;
  return gaps;
}

/// Shared memory has a bank for each word of a line, and each bank serves one word a cycle.
double bank_cycles(const std::vector<std::uint64_t>& starts, int length) {
  std::array<int, cost::warp> requests = {};
  for (const std::uint64_t word : pieces(starts, length, 4)) ++requests.at(word % requests.size());
  return std::ranges::max(requests);
}

}  // namespace

Traffic::Traffic(const Built& built, const ir::Target& target, TypicalSizes& sizes, double warps, int lanes)
    : kernel_(built.kernel), lanes_(lanes), target_(target), pipeline_(cost::pipeline(target)) {
  for (const Memory& buffer : built.buffers) {
    const double size = buffer.space == Memory::Space::Plan ? sizes(buffer.span) * ir::byte_width(buffer.dtype) : 0;
    streams_.push_back({.share = size / warps, .size = size});
  }
}

double Traffic::add(const Instruction& access, const Sample& offset, const std::vector<int>& active, double times,
                    Sweep sweep) {
  const int width = ir::byte_width(access.type);
  const int length = width * (access.code == Code::Load ? access.count : static_cast<int>(access.operands.size()) - 1);
  std::vector<std::uint64_t> starts;
  starts.reserve(active.size());
  for (const int thread : active) starts.push_back(static_cast<std::uint64_t>(offset.values[thread]) * width);
  std::ranges::sort(starts);
  const auto count = [&](int unit) { return static_cast<double>(pieces(starts, length, unit).size()); };

  if (!kernel_.buffers[access.number].shared) {
    const double touched = times * count(pipeline_.sector_bytes) * pipeline_.sector_bytes;
    const double used = times * count(width) * width;
    Stream& stream = streams_[access.number];
    Visit& visit = stream.visits[sweep.body];
    visit.trips = std::max(visit.trips, times);
    const std::vector<std::uint64_t> lines = pieces(starts, length, line_bytes);
    visit.lines.insert(lines.begin(), lines.end());
    if (access.code == Code::Load) {
      stream.used += offset.is_made_up ? touched : used;
      stream.touched += touched;
      visit.swept = std::min(visit.swept + used, stream.share * sweep.entries);
      stream.is_common &= !offset.differs_between_blocks;
    } else {
      stored_ += target_.is_gpu() ? touched : used;
    }
    return static_cast<double>(lines.size());
  }
  return target_.is_gpu() ? bank_cycles(starts, length) : 0;
}

// What fits in the cache is fetched once for all warps. Of anything else, a warp fetches what it uses.
double Traffic::fetched(const Stream& stream) const {
  if (stream.size == 0) return stream.used;
  if (stream.size <= pipeline_.near_cache_bytes)
    return std::min(stream.used, stream.share * (stream.is_common ? target_.processors : 1));
  return stream.is_common ? stream.used : std::min(stream.used, stream.share);
}

double Traffic::miss_rate(int buffer) const {
  const Stream& stream = streams_[buffer];
  return stream.touched > 0 ? std::min(fetched(stream) / stream.touched, 1.0) : 0;
}

void Traffic::report(cost::Usage& usage) const {
  usage.stored_bytes = stored_;
  for (const Stream& stream : streams_) {
    usage.fetched_bytes += fetched(stream);
    if (stream.size <= pipeline_.near_cache_bytes) continue;
    double swept = 0;
    double jumps = 0;
    for (const auto& [body, visit] : stream.visits) {
      swept += visit.swept;
      jumps += visit.trips * gaps_among(visit.lines, lanes_);
    }
    usage.jumps += stream.used > 0 ? jumps * fetched(stream) / stream.used : jumps;
    if (stream.is_common || swept <= stream.share) continue;
    usage.reread_bytes += stream.share;
    usage.repeated_bytes += swept - stream.share;
  }
}

}  // namespace abreast::codegen::kernel
