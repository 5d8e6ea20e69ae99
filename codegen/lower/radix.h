// One pass of a radix sort, for the chunk of a row that a group has.
#pragma once

#include <optional>

#include "codegen/lower/group.h"

namespace abreast::codegen {

/// The unsigned type that holds the bits of a key.
DType radix_type(DType key);
/// Bits that order as the keys do, with both zeros equal and every NaN last. They take no more bytes than the key.
Id ordered_bits(Builder& builder, Id key);

class RadixPass {
 public:
  /// Vectors as long as the row.
  struct Row {
    /// The last pass writes no keys, and the first reads no positions, since each key is then still at its own.
    std::optional<Memory> keys, positions;
  };

  /// The chunk has the keys from `first`, at least one and at most `capacity`. Their digit starts at bit `shift`.
  RadixPass(Group& group, Row source, Size length, Size first, std::int64_t capacity, const Size& shift);

  /// How many of the chunk's keys have each digit.
  Tile count_digits();
  /// Writes the keys in a stable order of their digits. For each digit, `in_row` says how many of the row's keys have
  /// it, and `earlier` how many of those lie before the chunk.
  void move(const Group::Element& in_row, const Group::Element& earlier, const Row& target);

 private:
  Id key_at(const Size& place);
  Id position_at(const Size& place);
  Size digit_of(Id key);
  Id number(double value) { return b_.constant(i32, value); }
  Tile table_of_zeros(DType dtype, const Shape& shape);
  /// Visits each digit with the sum of the counts of all lower ones.
  void with_starts(const Group::Element& count, const std::function<void(const Size& digit, Id start)>& visit);
  void write(const Row& target, Id place, Id key, Id position);

  void move_in_turn(Tile& starts, const Row& target);
  void move_together(Tile& starts, const Row& target);
  /// The number of earlier keys in the warp that have the digit. All its lanes do this together.
  Id rank_in_warp(Tile& counts, Tile& voters, const Size& warp, const Size& lane, const Size& digit);

  Group& group_;
  Builder& b_;
  Row source_;
  Size length_, first_, count_;
  std::int64_t capacity_;
  Id shift_;
};

}  // namespace abreast::codegen
