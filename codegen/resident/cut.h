// How a tensor of a resident loop's step is shared out.
//
// One axis may hold rows, and the others count as columns, in row-major order. These come in `bands` of `period`, as
// the gates of a recurrent cell do. A thread's place is one row and one column of the first band, and it owns the
// elements at that place in every band.
#pragma once

#include <optional>

#include "codegen/kernel/memory.h"
#include "codegen/size_facts.h"

namespace abreast::codegen::resident {

struct Place {
  /// In the whole tensor, and among those of the block.
  Size row, column;
  Size local_row = 0, local_column = 0;
};

struct Cut {
  static constexpr int no_rows = -1;
  Shape shape;
  int row_axis = no_rows;
  Size period = 1;
  int bands = 1;

  bool has_rows() const { return row_axis != no_rows; }
  bool has_places_of(const Cut& other) const { return has_rows() == other.has_rows() && period == other.period; }
  Shape column_shape() const;

  Index index(const Size& row, const Size& column) const;
  Index index(const Place& place, int band) const { return index(place.row, place.column + period * band); }
  Size row_of(const Index& index) const { return has_rows() ? index[row_axis] : 0; }
  Size column_of(Index index) const;
  /// The element's band, if the thread that is at `place` of `visited` owns it.
  std::optional<int> own_band(const Index& index, const Cut& visited, const Place& place) const;
};

}  // namespace abreast::codegen::resident
