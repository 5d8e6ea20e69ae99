#include "ir/size_samples.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "abreast/error.h"

namespace abreast::ir {
namespace {

using RangeOf = std::function<std::optional<Bounds>(const Symbol&)>;

/// A value for each symbol.
class Sample {
 public:
  Sample(const RangeOf& range_of, std::uint64_t trial, int magnitude_bits)
      : range_of_(range_of), trial_(trial), magnitude_bits_(magnitude_bits) {}

  bool makes_negative(const Size& size) { return evaluate(size) < 0 && is_possible_; }

 private:
  std::int64_t evaluate(const Size& size) {
    return size.evaluate([this](const Symbol& symbol) { return range_of_ ? in_range(symbol) : any(symbol); });
  }

  std::uint64_t random(const Symbol& symbol) const {
    const std::uint64_t mixed = ((symbol.id << 4U) + trial_ + 1) * 0x9e3779b97f4a7c15U;
    return (mixed ^ (mixed >> 32U)) * 0xd6e8feb86659fd93U >> 16U;
  }

  std::int64_t any(const Symbol& symbol) const {
    const auto magnitude = static_cast<std::int64_t>((random(symbol) >> 2U) % (std::uint64_t{1} << magnitude_bits_));
    return symbol.nonnegative || random(symbol) % 2 == 0 ? magnitude : -magnitude;
  }

  /// Most likely an end of it.
  std::int64_t in_range(const Symbol& symbol) {
    const auto known = std::ranges::find(values_, symbol.id, &Entry::first);
    if (known != values_.end()) return known->second;
    const Bounds range = range_of_(symbol).value_or(Bounds{});
    const std::int64_t least =
        std::max(range.lower ? evaluate(*range.lower) : INT64_MIN, symbol.nonnegative ? std::int64_t{0} : INT64_MIN);
    const std::int64_t most = range.upper ? evaluate(*range.upper) : INT64_MAX;
    is_possible_ = is_possible_ && least <= most;
    std::int64_t value = any(symbol);
    if (range.lower && range.upper && random(symbol) % 4 != 0) value = random(symbol) % 4 == 1 ? least : most;
    return values_.emplace_back(symbol.id, std::min(std::max(value, least), most)).second;
  }

  using Entry = std::pair<std::uint64_t, std::int64_t>;

  const RangeOf& range_of_;
  std::uint64_t trial_;
  int magnitude_bits_;
  std::vector<Entry> values_;
  /// No range is empty.
  bool is_possible_ = true;
};

}  // namespace

bool is_negative_somewhere(const Size& size, const RangeOf& range_of) {
  constexpr std::array magnitude_bits = {24, 0, 2, 12, 5, 24};
  try {
    for (std::size_t trial = 0; trial < magnitude_bits.size(); ++trial) {
      if (Sample(range_of, trial, magnitude_bits.at(trial)).makes_negative(size)) return true;
    }
    return false;
  } catch (const ShapeError&) {
    return false;  // a sample that overflows shows nothing
  }
}

}  // namespace abreast::ir
