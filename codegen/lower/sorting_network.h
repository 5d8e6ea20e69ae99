// Sorts one row within a kernel, by a fixed pattern of exchanges.
#pragma once

#include <functional>

#include "codegen/lower/group.h"

namespace abreast::codegen {

struct RowToSort {
  DType dtype = f64;
  Size length;
  /// A constant that the length does not exceed.
  std::int64_t room = 0;
  std::function<Id(const Size& position)> key;
  /// Of a key.
  double cost = 1;
  /// Is given each place of the sorted row, and the i64 position of the key that belongs there. Equal keys stay in
  /// order.
  std::function<void(const Size& place, Id position)> emit;
};

/// Every lane does all of it, and `emit` gets constant places.
void sort_in_registers(Builder& builder, const RowToSort& row);
/// The lanes share it, and one of them emits each place.
void sort_in_memory(Group& group, const RowToSort& row);

}  // namespace abreast::codegen
