#pragma once

#include <functional>
#include <vector>

#include "codegen/cpu/mask.h"
#include "codegen/cpu/offsets.h"
#include "codegen/cpu/writer.h"

namespace abreast::codegen::cpu {

/// One access to a buffer by the active lanes. It never touches the memory that an inactive lane's offset points at.
class Access {
 public:
  struct Buffer {
    Value pointer;
    DType type = f64;
    bool written = false;
  };

  Access(Writer& out, int vector_bytes, Buffer buffer, Offset offset, Mask mask);

  /// `leaps` says that a loop repeats it at places far apart, so what later blocks will use is worth prefetching.
  Values load(int count, bool leaps);
  void store(Values values, bool leaps);
  void accumulate(const Value& value, const std::function<Value(const Value&, const Value&)>& combine);

 private:
  /// Each lane's address, as its distance from that of the first active lane. Inactive lanes are at distance zero.
  struct Scattered {
    Value anchor, distances;
  };
  /// A piece of each lane's row that fits in a register.
  struct Piece {
    int first = 0, length = 0;
  };
  /// Takes the lowest address of the lanes' elements.
  using Contiguous = std::function<Values(const Value& pointer)>;

  bool is_tested() const { return offset_.irregular && offset_.irregular->consecutive; }
  Values dispatch(const Contiguous& contiguous, const std::function<Values()>& scattered);
  Value element_at(const Value& pointer, std::int64_t distance);
  Value in_memory_order(const Value& vector);
  Value from_memory(const Value& value);
  Value to_memory(const Value& value);
  Value alignment() const;
  Value load_vector(const Value& pointer);
  void store_vector(const Value& value, const Value& pointer);
  void prefetch_past(const Value& pointer);
  Scattered scatter();
  std::vector<Piece> pieces(int count) const;
  Values load_scattered(int count);
  Value gather(const Scattered& places);
  Values load_rows(const Scattered& places, int count);
  void store_rows(const Values& values);
  void for_each_active_lane(const std::function<void(const Value& lane)>& body);

  Writer& out_;
  int vector_bytes_;
  Buffer buffer_;
  Offset offset_;
  Mask mask_;
  /// As they are in memory.
  Type element_, vector_;
};

}  // namespace abreast::codegen::cpu
