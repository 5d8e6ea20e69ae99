// An access takes the first of these forms that its offset allows:
//   - all lanes at one place: scalar instructions;
//   - neighbouring lanes at neighbouring places, known beforehand or found by a test: whole vectors;
//   - several elements for each lane: a wide access for each lane, and a transposition in registers;
//   - a gather or a scatter.
#include "codegen/cpu/access.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "codegen/cpu/transpose.h"

namespace abreast::codegen::cpu {
namespace {

constexpr int cache_line = 64;
/// Far enough along a row to hide the wait for memory.
constexpr int prefetch_distance = 4 * cache_line;

/// The width from which x86 has masked loads of 4 and 8 bytes.
constexpr int masked_load_bytes = 32;

}  // namespace

Access::Access(Writer& out, int vector_bytes, Buffer buffer, Offset offset, Mask mask)
    : out_(out),
      vector_bytes_(vector_bytes),
      buffer_(std::move(buffer)),
      offset_(std::move(offset)),
      mask_(std::move(mask)),
      element_(Type::of(buffer_.type == boolean ? u8 : buffer_.type)),
      vector_(element_.with_lanes(mask_.lanes())) {}

Values Access::load(int count, bool leaps) {
  Values values;
  if (offset_.is_uniform()) {
    const Value pointer = out_.address(element_, buffer_.pointer, offset_.base);
    for (int i = 0; i < count; ++i) values.push_back(out_.load(element_, element_at(pointer, i), !buffer_.written));
  } else {
    const auto contiguous = [&](const Value& pointer) {
      if (leaps) prefetch_past(pointer);
      Values vectors;
      for (int i = 0; i < count; ++i) vectors.push_back(load_vector(element_at(pointer, i)));
      return vectors;
    };
    values = dispatch(contiguous, [&] { return load_scattered(count); });
  }
  for (Value& value : values) value = from_memory(value);
  return values;
}

void Access::store(Values values, bool leaps) {
  for (Value& value : values) value = to_memory(value);
  if (offset_.is_uniform()) {
    const Value pointer = out_.address(element_, buffer_.pointer, offset_.base);
    for (int i = 0; i < std::ssize(values); ++i) {
      const Value winner = values[i].is_vector() ? out_.lane(values[i], mask_.last(out_)) : values[i];
      out_.store(winner, element_at(pointer, i));
    }
    return;
  }
  for (Value& value : values) value = out_.widen(value, mask_.lanes());
  const auto contiguous = [&](const Value& pointer) {
    if (leaps) prefetch_past(pointer);
    store_vector(values[0], pointer);
    return Values{};
  };
  const auto scattered = [&] {
    store_rows(values);
    return Values{};
  };
  // The rows of neighbouring lanes would overlap, and so must be written in the order of the lanes.
  values.size() == 1 ? dispatch(contiguous, scattered) : scattered();
}

void Access::accumulate(const Value& value, const std::function<Value(const Value&, const Value&)>& combine) {
  const auto update = [&](const Value& pointer, const Value& operand) {
    out_.store(to_memory(combine(from_memory(out_.load(element_, pointer)), operand)), pointer);
  };
  if (mask_.lanes() == 1) {
    update(out_.address(element_, buffer_.pointer, offset_.base), value);
    return;
  }
  const auto contiguous = [&](const Value& pointer) {
    store_vector(to_memory(combine(from_memory(load_vector(pointer)), value)), pointer);
    return Values{};
  };
  dispatch(contiguous, [&] {
    const Scattered places = scatter();
    // LLVM would store a whole vector again for each lane that the loop takes from it.
    const auto lanes_of = [&](const Value& vector) {
      const Value slot = out_.allocate(vector.type);
      out_.store(vector, slot);
      return [this, slot, type = vector.type.with_lanes(0)](const Value& lane) {
        return out_.load(type, out_.address(type, slot, lane));
      };
    };
    const auto distance = lanes_of(places.distances);
    const auto operand = lanes_of(out_.widen(to_memory(value), mask_.lanes()));
    for_each_active_lane([&](const Value& lane) {
      update(out_.address(element_, places.anchor, distance(lane)), from_memory(operand(lane)));
    });
    return Values{};
  });
}

Values Access::dispatch(const Contiguous& contiguous, const std::function<Values()>& scattered) {
  const auto at = [&](const Value& offset) { return out_.address(element_, buffer_.pointer, offset); };
  if (offset_.stride == 1) return contiguous(at(offset_.base));
  if (offset_.stride == -1) return contiguous(element_at(at(offset_.base), 1 - mask_.lanes()));
  if (!is_tested()) return scattered();
  const Value start = out_.binary("add", offset_.base, offset_.irregular->origin);
  return out_.choose(*offset_.irregular->consecutive, Odds::Likely, [&] { return contiguous(at(start)); }, scattered);
}

Value Access::element_at(const Value& pointer, std::int64_t distance) {
  return distance == 0 ? pointer : out_.address(element_, pointer, constant(Type::integer(64), distance));
}

Value Access::in_memory_order(const Value& vector) {
  if (offset_.stride != -1) return vector;
  return out_.shuffle(vector, vector, mask_.lanes(), [&](int lane) { return mask_.lanes() - 1 - lane; });
}

Value Access::from_memory(const Value& value) {
  return buffer_.type == boolean ? out_.compare("icmp ne", value, zero(value.type)) : value;
}

Value Access::to_memory(const Value& value) { return buffer_.type == boolean ? out_.resize(value, 8, false) : value; }

Value Access::alignment() const { return constant(Type::integer(32), element_.bits / 8); }

Value Access::load_vector(const Value& pointer) {
  const auto whole = [&] { return Values{out_.load(vector_, pointer, !buffer_.written)}; };
  const auto masked = [&] {
    return Values{out_.call(vector_, "llvm.masked.load." + vector_.suffix() + ".p0",
                            {pointer, alignment(), in_memory_order(mask_.flags()), zero(vector_)})};
  };
  if (mask_.is_full()) return in_memory_order(whole()[0]);
  if (vector_bytes_ >= (element_.bits >= 32 ? masked_load_bytes : masked_bytes)) return in_memory_order(masked()[0]);
  return in_memory_order(out_.choose(mask_.all(out_), Odds::Likely, whole, masked)[0]);
}

void Access::store_vector(const Value& value, const Value& pointer) {
  const Value ordered = in_memory_order(value);
  const auto whole = [&] {
    out_.store(ordered, pointer);
    return Values{};
  };
  const auto masked = [&] {
    out_.call("llvm.masked.store." + vector_.suffix() + ".p0",
              {ordered, pointer, alignment(), in_memory_order(mask_.flags())});
    return Values{};
  };
  if (mask_.is_full()) {
    whole();
  } else if (vector_bytes_ >= masked_bytes) {
    masked();
  } else {
    out_.choose(mask_.all(out_), Odds::Likely, whole, masked);
  }
}

/// Fetches a vector that lies further along the row. It is to the second cache, since the first can wait for few lines
/// at once.
void Access::prefetch_past(const Value& pointer) {
  const int bytes = vector_.lanes * vector_.bits / 8;
  const int distance = (offset_.stride < 0 ? -1 : 1) * (prefetch_distance + std::max(bytes, cache_line));
  const auto word = [](int value) { return constant(Type::integer(32), value); };
  for (int line = 0; line < bytes; line += cache_line) {
    const Value target = out_.address(Type::integer(8), pointer, word(distance + line));
    out_.call("llvm.prefetch.p0", {target, /*write=*/word(0), /*locality=*/word(2), /*data=*/word(1)});
  }
}

// The distances leave out the base, so that they stay the same throughout a loop that only moves the base. Inactive
// lanes take the place of the first active one.
Access::Scattered Access::scatter() {
  const Value spread = offset_.spread(mask_.lanes());
  if (mask_.is_full()) return {out_.address(element_, buffer_.pointer, offset_.base), spread};
  const Value first = out_.lane(spread, mask_.first(out_));
  const Value anchor = out_.address(element_, buffer_.pointer, out_.binary("add", offset_.base, first));
  return {anchor, mask_.blend(out_, out_.binary("sub", spread, first), zero(spread.type))};
}

/// Covers a row with pieces whose lengths are powers of two. The last may overlap the one before.
std::vector<Access::Piece> Access::pieces(int count) const {
  const int longest = std::min({static_cast<int>(std::bit_floor(static_cast<unsigned>(count))), mask_.lanes(),
                                8 * vector_bytes_ / element_.bits});
  std::vector<Piece> result;
  for (int first = 0; first < count; first += longest) {
    const int length = std::min(longest, static_cast<int>(std::bit_ceil(static_cast<unsigned>(count - first))));
    result.push_back({std::min(first, count - length), length});
  }
  return result;
}

Values Access::load_scattered(int count) {
  const Scattered places = scatter();
  if (count == 1) return {gather(places)};
  if (!is_tested()) return load_rows(places, count);
  // Code that may never run is shared between loads, since it takes longer to compile than the rest of a small kernel.
  const std::string name = fmt::format("load_{}_{}{}", count, vector_.suffix(), buffer_.written ? "" : "_invariant");
  return out_.outline(name, {places.anchor, places.distances}, vector_, count,
                      [&](const Values& given) { return load_rows({given[0], given[1]}, count); });
}

// Before AVX-512 a gather instruction takes up to three times as long as the loads that it stands for.
Value Access::gather(const Scattered& places) {
  if (vector_bytes_ < masked_bytes) {
    Value gathered{vector_, "poison"};
    for (int lane = 0; lane < mask_.lanes(); ++lane) {
      const Value pointer = out_.address(element_, places.anchor, out_.lane(places.distances, lane));
      gathered = out_.insert(gathered, out_.load(element_, pointer, !buffer_.written), lane);
    }
    return gathered;
  }
  const Value pointers = out_.address(element_, places.anchor, places.distances);
  return out_.call(vector_, "llvm.masked.gather." + vector_.suffix() + '.' + pointers.type.suffix(),
                   {pointers, alignment(), Mask(mask_.lanes()).flags(), zero(vector_)});
}

Values Access::load_rows(const Scattered& places, int count) {
  Values starts;
  for (int lane = 0; lane < mask_.lanes(); ++lane) {
    starts.push_back(out_.address(element_, places.anchor, out_.lane(places.distances, lane)));
  }
  Values values(count);
  for (const Piece& piece : pieces(count)) {
    Values rows;
    for (const Value& start : starts) {
      rows.push_back(out_.load(element_.with_lanes(piece.length), element_at(start, piece.first), !buffer_.written));
    }
    const Values columns = rows_to_columns(out_, rows);
    std::copy(columns.begin(), columns.end(), values.begin() + piece.first);
  }
  return values;
}

void Access::store_rows(const Values& values) {
  const Scattered places = scatter();
  const int count = static_cast<int>(values.size());
  if (count == 1 && vector_bytes_ >= masked_bytes && element_.bits >= 32) {
    const Value pointers = out_.address(element_, places.anchor, places.distances);
    out_.call("llvm.masked.scatter." + vector_.suffix() + '.' + pointers.type.suffix(),
              {values[0], pointers, alignment(), mask_.flags()});
    return;
  }
  const std::vector<Piece> parts = pieces(count);
  std::vector<Values> rows;
  for (const Piece& piece : parts) {
    const auto first = values.begin() + piece.first;
    rows.push_back(columns_to_rows(out_, Values(first, first + piece.length)));
  }
  // Inactive lanes write to the stack, which spares a branch for each.
  const Value sink = mask_.is_full() ? Value{} : out_.allocate(element_.with_lanes(count));
  for (int lane = 0; lane < mask_.lanes(); ++lane) {
    Value start = out_.address(element_, places.anchor, out_.lane(places.distances, lane));
    if (!mask_.is_full()) start = out_.select(mask_.has(out_, lane), start, sink);
    for (std::size_t i = 0; i < parts.size(); ++i) out_.store(rows[i][lane], element_at(start, parts[i].first));
  }
}

void Access::for_each_active_lane(const std::function<void(const Value& lane)>& body) {
  if (mask_.is_full()) {
    for (int lane = 0; lane < mask_.lanes(); ++lane) body(constant(Type::integer(32), lane));
    return;
  }
  const Value bits = mask_.bits(out_);
  const Value slot = out_.allocate(bits.type);
  const std::string head = out_.new_label("lane");
  const std::string done = out_.new_label("done");
  out_.store(bits, slot);
  out_.jump(head);
  out_.start(head);
  const Value left = out_.load(bits.type, slot);
  body(lowest_bit(out_, left));
  const Value rest = out_.binary("and", left, out_.binary("sub", left, constant(bits.type, 1)));
  out_.store(rest, slot);
  out_.repeat(out_.compare("icmp ne", rest, zero(bits.type)), head, done, 1);
  out_.start(done);
}

}  // namespace abreast::codegen::cpu
