// A CPU moves one key after another, each to the next free place for its digit. A GPU's block first sorts its chunk in
// shared memory, so that neighbouring threads then write neighbouring places.
#include "codegen/lower/radix.h"

#include <cmath>
#include <utility>

#include "codegen/lower/prefix.h"
#include "cost/sorts.h"

namespace abreast::codegen {
namespace {

using ir::Core;

/// The set bits of a u32, summed in ever wider fields.
Id count_bits(Builder& b, Id bits) {
  const auto word = [&](std::int64_t value) { return b.constant(ir::Literal::integer(u32, value)); };
  const auto shifted = [&](Id value, int distance) { return b.apply(Core::ShiftRight, {value, word(distance)}); };
  const Id pairs = b.sub(bits, b.both(shifted(bits, 1), word(0x55555555)));
  const Id fours = b.add(b.both(pairs, word(0x33333333)), b.both(shifted(pairs, 2), word(0x33333333)));
  const Id bytes = b.both(b.add(fours, shifted(fours, 4)), word(0x0f0f0f0f));
  return b.cast(shifted(b.mul(bytes, word(0x01010101)), 24), i32);
}

Id all_ones(Builder& b, DType type) { return b.apply(Core::Not, {b.constant(type, 0)}); }

}  // namespace

DType radix_type(DType key) { return ir::byte_width(key) == 8 ? u64 : u32; }

Id ordered_bits(Builder& b, Id key) {
  const DType type = b.type(key);
  const DType bits_type = radix_type(type);
  const Id sign = b.constant(bits_type, std::ldexp(1.0, (8 * ir::byte_width(type)) - 1));
  if (!ir::is_float(type)) {
    if (!ir::is_signed(type)) return b.cast(key, bits_type);
    return b.add(b.bitcast(b.cast(key, bits_type == u64 ? i64 : i32), bits_type), sign);
  }
  const Id bits = b.bitcast(key, bits_type);
  const Id is_negative = b.apply(Core::Less, {key, b.constant(type, 0)});
  const Id ordered = b.select(is_negative, b.apply(Core::Not, {bits}), b.either(bits, sign));
  return b.select(b.apply(Core::Equal, {key, key}), ordered, all_ones(b, bits_type));
}

RadixPass::RadixPass(Group& group, Row source, Size length, Size first, std::int64_t capacity, const Size& shift)
    : group_(group),
      b_(group.builder()),
      source_(std::move(source)),
      length_(std::move(length)),
      first_(std::move(first)),
      count_(b_.position(b_.index(ir::min(length_ - first_, capacity)), 1, capacity)),
      capacity_(capacity),
      // The mask shows the back end that no shift is too far.
      shift_(b_.both(b_.cast(b_.index(shift), source_.keys->dtype),
                     b_.constant(source_.keys->dtype, (8 * ir::byte_width(source_.keys->dtype)) - 1))) {}

Id RadixPass::key_at(const Size& place) { return group_.load(*source_.keys, {first_ + place}); }

Id RadixPass::position_at(const Size& place) {
  return source_.positions ? group_.load(*source_.positions, {first_ + place}) : b_.cast(b_.index(first_ + place), i32);
}

Size RadixPass::digit_of(Id key) {
  const Id digit = b_.both(b_.apply(Core::ShiftRight, {key, shift_}), b_.constant(b_.type(key), cost::digits - 1));
  return b_.position(digit, 0, cost::digits - 1);
}

Tile RadixPass::table_of_zeros(DType dtype, const Shape& shape) {
  Tile table = group_.in_memory(dtype, shape);
  group_.fill(table, [&](const Index&) { return b_.constant(dtype, 0); });
  return table;
}

Tile RadixPass::count_digits() {
  const Tile counts = table_of_zeros(i32, {cost::digits});
  group_.for_each({count_}, [&](const Index& place) {
    b_.accumulate(counts.memory->at(Index{digit_of(key_at(place[0]))}), Core::Add, number(1));
  });
  group_.barrier();
  return counts;
}

void RadixPass::with_starts(const Group::Element& count, const std::function<void(const Size&, Id)>& visit) {
  prefix_scan(group_,
              {.extent = cost::digits,
               .combiner = {ir::Monoid::Sum, {i32}},
               .start = {number(0)},
               .term = [&](const Size& digit) { return Tuple{count({digit})}; },
               .emit = [&](const Size& digit, const Tuple& end) { visit(digit, b_.sub(end[0], count({digit}))); }});
  group_.barrier();
}

void RadixPass::write(const Row& target, Id place, Id key, Id position) {
  const Index index = {b_.position(place, 0, length_ - 1)};
  if (target.keys) group_.store(*target.keys, index, key);
  group_.store(*target.positions, index, b_.cast(position, target.positions->dtype));
}

void RadixPass::move(const Group::Element& in_row, const Group::Element& earlier, const Row& target) {
  Tile starts = group_.in_memory(i32, {cost::digits});
  group_.barrier();
  with_starts(in_row,
              [&](const Size& digit, Id start) { group_.set(starts, {digit}, b_.add(start, earlier({digit}))); });
  group_.lanes() > 1 ? move_together(starts, target) : move_in_turn(starts, target);
}

void RadixPass::move_in_turn(Tile& starts, const Row& target) {
  b_.loop(count_, [&](const Size& place) {
    const Id key = key_at(place);
    const Index digit = {digit_of(key)};
    const Id next = group_.get(starts, digit);
    group_.set(starts, digit, b_.add(next, number(1)));
    write(target, next, key, position_at(place));
  });
}

// Each lane adds its own bit to the word of its digit, which then shows it the lanes that have the same one. The last
// of those counts them all, and clears the word.
Id RadixPass::rank_in_warp(Tile& counts, Tile& voters, const Size& warp, const Size& lane, const Size& digit) {
  const Index cell = {warp, digit};
  const Id one = b_.constant(u32, 1);
  const Id own_bit = b_.apply(Core::ShiftLeft, {one, b_.cast(b_.index(lane), u32)});
  b_.accumulate(voters.memory->at(cell), Core::Add, own_bit);
  b_.barrier(cost::warp);
  const Id peers = group_.get(voters, cell);
  const Id lower_peers = b_.both(peers, b_.sub(own_bit, one));
  const Id rank = b_.add(group_.get(counts, cell), count_bits(b_, lower_peers));
  b_.barrier(cost::warp);
  b_.when(b_.apply(Core::Equal, {peers, b_.either(lower_peers, own_bit)}), [&] {
    group_.set(counts, cell, b_.add(rank, number(1)));
    group_.set(voters, cell, b_.constant(u32, 0));
  });
  b_.barrier(cost::warp);
  return rank;
}

// Each warp ranks a run of the chunk, 32 keys at a time. A short chunk is filled up with keys that stay last.
void RadixPass::move_together(Tile& starts, const Row& target) {
  const DType key_type = source_.keys->dtype;
  const int warps = group_.lanes() / cost::warp;
  const std::int64_t rounds = capacity_ / group_.lanes();
  const Size warp = b_.position(ir::floor_div(group_.lane(), cost::warp), warps - 1);
  const Size lane = b_.position(ir::mod(group_.lane(), cost::warp), cost::warp - 1);
  const auto place_in = [&](std::int64_t round) { return (warp * rounds + round) * cost::warp + lane; };
  const auto nearest_in = [&](std::int64_t round) { return ir::min(place_in(round), count_ - 1); };

  std::vector<Id> keys;
  for (std::int64_t round = 0; round < rounds; ++round) {
    keys.push_back(b_.select(b_.is_less(place_in(round), count_), key_at(nearest_in(round)), all_ones(b_, key_type)));
  }
  Tile counts = table_of_zeros(i32, {warps, cost::digits});
  Tile voters = table_of_zeros(u32, {warps, cost::digits});
  std::vector<Id> ranks;
  ranks.reserve(keys.size());
  for (const Id key : keys) ranks.push_back(rank_in_warp(counts, voters, warp, lane, digit_of(key)));
  group_.barrier();

  // Each count becomes the place in the sorted chunk of that warp's first key with the digit, and each start the
  // distance from a place in the chunk to the place in the row.
  const auto in_chunk = [&](const Index& digit) {
    Id sum = number(0);
    for (int each = 0; each < warps; ++each) sum = b_.add(sum, group_.get(counts, {each, digit[0]}));
    return sum;
  };
  with_starts(in_chunk, [&](const Size& digit, Id start) {
    group_.set(starts, {digit}, b_.sub(group_.get(starts, {digit}), start));
    for (int each = 0; each < warps; ++each) {
      const Id count = group_.get(counts, {each, digit});
      group_.set(counts, {each, digit}, std::exchange(start, b_.add(start, count)));
    }
  });

  Tile sorted_keys = group_.in_memory(key_type, {capacity_});
  Tile sorted_positions = group_.in_memory(i32, {capacity_});
  std::vector<Id> positions;
  for (std::int64_t round = 0; round < rounds; ++round) positions.push_back(position_at(nearest_in(round)));
  for (std::int64_t round = 0; round < rounds; ++round) {
    const Id start = group_.get(counts, {warp, digit_of(keys[round])});
    const Index place = {b_.position(b_.add(start, ranks[round]), 0, capacity_ - 1)};
    group_.set(sorted_keys, place, keys[round]);
    group_.set(sorted_positions, place, positions[round]);
  }
  group_.barrier();
  group_.spread(count_, 1, [&](const Index& place) {
    const Id key = group_.get(sorted_keys, place);
    const Id in_row = b_.add(group_.get(starts, {digit_of(key)}), b_.cast(b_.index(place[0]), i32));
    write(target, in_row, key, group_.get(sorted_positions, place));
  });
}

}  // namespace abreast::codegen
