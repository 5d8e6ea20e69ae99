#include "codegen/resident/team.h"

namespace abreast::codegen::resident {
namespace {

using ir::Core;

constexpr int stamp_shift = 32;
/// In words. Teams that poll keep to cache lines of their own.
constexpr std::int64_t line = 16;

int words_of(DType dtype) { return ir::byte_width(dtype) == 8 ? 2 : 1; }

}  // namespace

Team::Team(Group& group, const cost::ResidentLayout& layout, Size rows)
    : group_(group), b_(group.builder()), layout_(layout), rows_(std::move(rows)), thread_(b_.thread()) {
  if (layout.teams > 1) number_ = b_.position(ir::floor_div(b_.block(), layout.members), layout.teams - 1);
  if (is_one_block()) return;
  member_ = b_.position(b_.block() - number_ * layout.members, layout.members - 1);
  arrivals_ = word(reserve_mail(u32, {}), 0);
  expected_ = b_.variable(b_.constant(i64, 0));
}

void Team::take_turns(const std::function<void(const Size&)>& body) {
  const Size tiles = ir::ceil_div(rows_, layout_.rows);
  const auto take = [&](const Size& turn) {
    first_row_ = (turn * layout_.teams + number_) * layout_.rows;
    body(turn);
  };
  if (b_.facts().at_most(tiles, layout_.teams)) return take(0);
  const auto take_and_meet = [&](const Size& turn) {
    take(turn);
    meet();
  };
  b_.needs_range(rows_ + layout_.rows * layout_.teams);
  b_.loop(b_.position(ir::ceil_div(tiles - number_, layout_.teams), tiles), take_and_meet, 1);
}

void Team::at_place(const Cut& cut, const Size& position, const Size& first, const Size& width,
                    const std::function<void(const Place&)>& visit) {
  const std::int64_t rows = rows_of(cut);
  const Size row = rows > 1 ? ir::floor_div(position, width) : 0;
  const Size column = position - row * width;
  Id exists = b_.is_less(position, width * rows);
  if (width != cut.period && width * layout_.members != cut.period)
    exists = b_.both(exists, b_.is_less(first + column, cut.period));
  if (cut.has_rows() && ir::mod(rows_, rows) != Size(0)) exists = b_.both(exists, b_.is_less(first_row_ + row, rows_));
  b_.when(exists, [&] {
    b_.forget_sizes_of_values();
    visit({.row = cut.has_rows() ? b_.position(first_row_ + row, rows_ - 1) : 0,
           .column = cut.period != Size(1) ? b_.position(first + column, cut.period - 1) : 0,
           .local_row = row,
           .local_column = column});
  });
}

void Team::for_each_place(const Cut& cut, int lanes, const std::function<void(const Place&)>& visit) {
  const Size width = share(cut.period);
  const int at_once = layout_.threads / lanes;
  const auto visit_round = [&](const Size& round) {
    const Size position = round * at_once + (lanes == 1 ? thread_ : group_.place());
    at_place(cut, position, member_ * width, width, [&](const Place& place) {
      if (lanes > 1) return visit(place);
      group_.apart([&] { visit(place); });
    });
  };
  const Size rounds = ir::ceil_div(width * rows_of(cut), at_once);
  b_.needs_range(ir::product(cut.shape));
  for (int most = 1; most <= cost::most_unrolled_rounds; ++most) {
    if (!b_.facts().at_most(rounds, most)) continue;
    for (int round = 0; round < most; ++round) visit_round(round);
    return;
  }
  b_.loop(rounds, visit_round, 1);
}

Memory Team::reserve_shared(DType dtype, const std::vector<std::int64_t>& shape) {
  constexpr std::int64_t alignment = 16;
  const Shape extents(shape.begin(), shape.end());
  const std::int64_t width = ir::byte_width(dtype);
  Memory memory{.space = Memory::Space::Shared,
                .dtype = dtype,
                .offset = workspace_.shared_bytes / width,
                .strides = dense_strides(extents)};
  workspace_.shared_bytes += ir::ceil_div(ir::product(extents) * width, alignment).offset() * alignment;
  return memory;
}

Memory Team::reserve(DType dtype, const Shape& shape) {
  const Size count = ir::product(shape);
  workspace_.arrays.push_back({dtype, count * layout_.teams});
  return {.space = Memory::Space::Scratch,
          .buffer = static_cast<int>(workspace_.arrays.size() - 1),
          .dtype = dtype,
          .offset = number_ * count,
          .strides = dense_strides(shape),
          .span = count * layout_.teams};
}

Memory Team::reserve_mail(DType dtype, const Shape& shape) {
  const Size count = ir::ceil_div(ir::product(shape) * words_of(dtype), line) * line;
  Memory memory{.space = Memory::Space::Scratch,
                .buffer = signal_buffer,
                .dtype = dtype,
                .offset = workspace_.signals + number_ * count,
                .strides = dense_strides(shape)};
  for (Size& stride : memory.strides) stride = stride * words_of(dtype);
  memory.span = workspace_.signals = workspace_.signals + count * layout_.teams;
  return memory;
}

Memory Team::word(const Memory& place, int part) const {
  Memory memory = place;
  memory.dtype = i64;
  memory.offset = memory.offset + part;
  b_.will_poll(memory);
  return memory;
}

void Team::meet() {
  wait_for_block();
  if (is_one_block()) return;
  b_.when(b_.is_equal(thread_, 0), [&] {
    const Id expected = b_.add(b_.read(expected_), b_.constant(i64, layout_.members));
    b_.assign(expected_, expected);
    b_.fence();
    b_.accumulate(arrivals_, Core::Add, b_.constant(i64, 1));
    b_.repeat_until([&] { return b_.apply(Core::LessEqual, {expected, b_.load(arrivals_)}); });
    b_.fence();
  });
  wait_for_block();
}

void Team::send(const Memory& place, Id value, Id stamp) {
  const Id shift = b_.constant(u64, stamp_shift);
  const Id high = b_.apply(Core::ShiftLeft, {b_.cast(stamp, u64), shift});
  const int words = words_of(place.dtype);
  const DType raw = words == 2 ? u64 : u32;
  const Id bits = ir::is_float(place.dtype) ? b_.bitcast(value, raw) : b_.cast(value, raw);
  for (int part = 0; part < words; ++part) {
    const Id low = b_.cast(part == 0 ? bits : b_.apply(Core::ShiftRight, {bits, shift}), u32);
    b_.store(word(place, part), b_.cast(b_.either(high, b_.cast(low, u64)), i64));
  }
}

void Team::await(const Builder::Action& read) {
  b_.repeat_until([&] {
    has_all_ = b_.variable(b_.constant(boolean, 1));
    read();
    return b_.read(has_all_);
  });
}

Id Team::receive(const Memory& place, Id stamp) {
  const Id shift = b_.constant(u64, stamp_shift);
  Tuple halves;
  for (int part = 0; part < words_of(place.dtype); ++part) {
    const Id seen = b_.cast(b_.load(word(place, part)), u64);
    const Id has_come = b_.apply(Core::Equal, {b_.cast(b_.apply(Core::ShiftRight, {seen, shift}), u32), stamp});
    b_.assign(has_all_, b_.both(b_.read(has_all_), has_come));
    halves.push_back(b_.cast(seen, u32));
  }
  const Id bits = halves.size() == 1
                      ? halves[0]
                      : b_.either(b_.cast(halves[0], u64), b_.apply(Core::ShiftLeft, {b_.cast(halves[1], u64), shift}));
  return ir::is_float(place.dtype) ? b_.bitcast(bits, place.dtype) : b_.cast(bits, place.dtype);
}

}  // namespace abreast::codegen::resident
