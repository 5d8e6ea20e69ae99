// A key and its position make an entry, so no two are equal and any network is stable. Registers are sorted by
// Batcher's odd-even merges. A longer row lies in memory, padded to a power of two, and takes bitonic merges. In each
// pass over it, a lane loads a run of entries that lie a stride apart, and makes all the exchanges among them in
// registers.
//
// A merge first compares each entry with its mirror image, and so every exchange puts the lesser entry first. The
// padding then never moves, and runs that hold nothing else are skipped.
#include "codegen/lower/sorting_network.h"

#include <algorithm>
#include <bit>

#include "codegen/lower/monoid.h"
#include "codegen/lower/radix.h"
#include "cost/sorts.h"

namespace abreast::codegen {
namespace {

using ir::Core;

/// An entry is a key's ordered bits and its position, or one word that has both.
class Entries {
 public:
  Entries(Builder& b, DType key) : b_(b), types_(cost::entry_types(b.target(), ir::byte_width(key))) {}

  const std::vector<DType>& types() const { return types_; }

  Tuple make(Id key, const Size& position) {
    const Id bits = b_.cast(ordered_bits(b_, key), u64);
    const Id number = b_.cast(b_.index(position), i32);
    if (!is_packed()) return {bits, number};
    const Id shifted = b_.apply(Core::ShiftLeft, {bits, word(position_bits)});
    return {b_.bitcast(b_.either(b_.either(shifted, b_.cast(number, u64)), word(exponent)), types_[0])};
  }

  /// It follows every other entry.
  Tuple padding() {
    if (is_packed()) return {b_.bitcast(word(exponent + exponent - 1), types_[0])};
    return {word(-1), b_.constant(ir::Literal::highest(i32))};
  }

  Id position(const Tuple& entry) {
    return b_.cast(is_packed() ? b_.both(b_.bitcast(entry[0], u64), word((1 << position_bits) - 1)) : entry[1], i64);
  }

  void put_in_order(Tuple& first, Tuple& second) {
    Id swaps = b_.apply(Core::Less, {second[0], first[0]});
    if (!is_packed()) {
      const Id ties = b_.apply(Core::Equal, {second[0], first[0]});
      swaps = b_.either(swaps, b_.both(ties, b_.apply(Core::Less, {second[1], first[1]})));
    }
    const Tuple lesser = select(b_, swaps, second, first);
    second = select(b_, swaps, first, second);
    first = lesser;
  }

 private:
  /// With this bit set above them, the words are normal floats too, and in the same order.
  static constexpr int position_bits = 28;
  static constexpr std::int64_t exponent = std::int64_t{1} << (32 + position_bits);

  bool is_packed() const { return types_.size() == 1; }
  Id word(std::int64_t bits) { return b_.constant(ir::Literal::integer(u64, bits)); }

  Builder& b_;
  std::vector<DType> types_;
};

void sort_run(Entries& entries, std::vector<Tuple>& run) {
  for (std::size_t half = 1; half < run.size(); half *= 2) {
    for (std::size_t distance = half; distance > 0; distance /= 2) {
      for (std::size_t k = distance % half; k + distance < run.size(); ++k) {
        const bool leads_pair = (k - (distance % half)) / distance % 2 == 0;
        if (leads_pair && k / (2 * half) == (k + distance) / (2 * half))
          entries.put_in_order(run[k], run[k + distance]);
      }
    }
  }
}

/// The exchanges of a bitonic merge, from that distance down. Making one a second time changes nothing.
void merge_run(Entries& entries, std::vector<Tuple>& run, std::size_t longest) {
  for (std::size_t distance = longest; distance > 0; distance /= 2) {
    for (std::size_t k = 0; k < run.size(); ++k) {
      if ((k & distance) == 0) entries.put_in_order(run[k], run[k + distance]);
    }
  }
}

class RowInMemory {
 public:
  RowInMemory(Group& group, const RowToSort& row)
      : group_(group),
        b_(group.builder()),
        row_(row),
        entries_(b_, row.dtype),
        run_(cost::network_run(b_.target(), ir::byte_width(row.dtype))),
        run_bits_(std::countr_zero(static_cast<unsigned>(run_))),
        room_(std::max<std::int64_t>(std::bit_ceil(static_cast<unsigned>(row.room)), run_)) {
    for (const DType type : entries_.types()) tiles_.push_back(group.in_memory(type, {room_ + (room_ / run_)}));
  }

  void sort() {
    fill();
    pass(0, false, [&](std::vector<Tuple>& run) { sort_run(entries_, run); });
    const int levels = std::countr_zero(static_cast<std::uint64_t>(room_ / run_));
    b_.loop(levels, [&](const Size& level) { merge(level + 1); }, 1);
    const auto emit = [&](const Index& place) { row_.emit(place[0], entries_.position(load(cell_of(place[0])))); };
    group_.for_each({row_.length}, emit);
  }

 private:
  /// A gap after each run keeps the lanes of any pass in different banks.
  Size cell_of(const Size& place) { return cell_of(b_.index(place)); }
  Size cell_of(Id place) {
    const Id gaps = b_.apply(Core::ShiftRight, {place, b_.index(run_bits_)});
    return b_.position(b_.add(place, gaps), 0, tiles_[0].shape[0] - 1);
  }

  Tuple load(const Size& cell) {
    Tuple entry;
    for (const Tile& tile : tiles_) entry.push_back(group_.get(tile, {cell}));
    return entry;
  }

  void store(const Size& cell, const Tuple& entry) {
    for (std::size_t k = 0; k < entry.size(); ++k) group_.set(tiles_[k], {cell}, entry[k]);
  }

  void fill() {
    group_.barrier();
    const auto fill_run = [&](const std::vector<Size>& places) {
      std::vector<Tuple> run;
      for (const Size& place : places) run.push_back(entries_.make(row_.key(place), place));
      for (std::size_t k = 0; k < run.size(); ++k) store(cell_of(places[k]), run[k]);
    };
    const double keys_a_lane = b_.facts().magnitude(row_.length) / group_.lanes();
    group_.spread(row_.length, cost::elements_at_once(b_.target(), std::min(keys_a_lane, 8.0), row_.cost), fill_run);
    group_.for_each({room_ - row_.length},
                    [&](const Index& past) { store(cell_of(row_.length + past[0]), entries_.padding()); });
    group_.barrier();
  }

  /// Merges pairs of sorted parts into parts of 2^level runs.
  void merge(const Size& level) {
    pass(level, true, [&](std::vector<Tuple>& run) {
      for (int k = 0; k < run_ / 2; ++k) entries_.put_in_order(run[k], run[run_ - 1 - k]);
      merge_run(entries_, run, run_ / 4);
    });
    const auto finer_pass = [&](const Size& k) {
      pass(ir::max(level - (k + 1) * run_bits_, 0), false,
           [&](std::vector<Tuple>& run) { merge_run(entries_, run, run_ / 2); });
    };
    b_.loop(ir::ceil_div(level, run_bits_), finer_pass, 1);
  }

  /// Changes each run whose entries lie 2^stride_bits apart. If it `mirrors`, a run's second half is the mirror image
  /// of its first.
  void pass(const Size& stride_bits, bool mirrors, const std::function<void(std::vector<Tuple>&)>& change) {
    const Id stride = b_.apply(Core::ShiftLeft, {b_.index(1), b_.index(stride_bits)});
    const Id low_bits = b_.sub(stride, b_.index(1));
    const auto change_run = [&](const Size& number) {
      const Id within = b_.both(b_.index(number), low_bits);
      const Id part = b_.mul(b_.sub(b_.index(number), within), b_.index(run_));
      b_.when(b_.apply(Core::Less, {b_.add(part, within), b_.index(row_.length)}), [&] {
        const Size first = cell_of(b_.add(part, within));
        const Size mirrored = mirrors ? cell_of(b_.add(part, b_.sub(low_bits, within))) : first;
        std::vector<Size> cells;
        std::vector<Tuple> run;
        for (int k = 0; k < run_; ++k) {
          const Size distance = stride_bits == Size(0) ? Size(k) : cell_of(b_.mul(stride, b_.index(k)));
          cells.push_back((2 * k < run_ ? first : mirrored) + distance);
          run.push_back(load(cells.back()));
        }
        change(run);
        for (int k = 0; k < run_; ++k) store(cells[k], run[k]);
      });
    };
    if (group_.lanes() == 1) {
      // This is no work to share among SIMD lanes, which would have to gather their runs.
      b_.loop(room_ / run_, change_run, 1);
    } else {
      group_.spread(room_ / run_, 1, [&](const std::vector<Size>& numbers) { change_run(numbers[0]); });
    }
    group_.barrier();
  }

  Group& group_;
  Builder& b_;
  const RowToSort& row_;
  Entries entries_;
  int run_, run_bits_;
  std::int64_t room_;
  std::vector<Tile> tiles_;
};

}  // namespace

void sort_in_registers(Builder& b, const RowToSort& row) {
  b.when(b.is_less(0, row.length), [&] {
    Entries entries(b, row.dtype);
    std::vector<Tuple> run;
    for (std::int64_t k = 0; k < row.room; ++k) {
      const Tuple entry = entries.make(row.key(ir::min(row.length - 1, k)), k);
      run.push_back(select(b, b.is_less(k, row.length), entry, entries.padding()));
    }
    sort_run(entries, run);
    for (std::int64_t k = 0; k < row.room; ++k)
      b.when(b.is_less(k, row.length), [&] { row.emit(k, entries.position(run[k])); });
  });
}

void sort_in_memory(Group& group, const RowToSort& row) { RowInMemory(group, row).sort(); }

}  // namespace abreast::codegen
