#include "codegen/resident/cut.h"

namespace abreast::codegen::resident {

Shape Cut::column_shape() const {
  Shape columns = shape;
  if (has_rows()) columns.erase(columns.begin() + row_axis);
  return columns;
}

Index Cut::index(const Size& row, const Size& column) const {
  // Axes of one element are left out, or they would cost a division that `column_of` could not undo.
  const Shape columns = column_shape();
  Shape long_axes = columns;
  std::erase(long_axes, Size(1));
  Index index = unflatten(column, long_axes);
  for (std::ptrdiff_t axis = 0; axis < std::ssize(columns); ++axis) {
    if (columns[axis] == Size(1)) index.insert(index.begin() + axis, 0);
  }
  if (has_rows()) index.insert(index.begin() + row_axis, row);
  return index;
}

Size Cut::column_of(Index index) const {
  if (has_rows()) index.erase(index.begin() + row_axis);
  return flatten(index, column_shape());
}

std::optional<int> Cut::own_band(const Index& index, const Cut& visited, const Place& place) const {
  if (!has_places_of(visited) || row_of(index) != place.row) return std::nullopt;
  const Size distance = column_of(index) - place.column;
  for (int band = 0; band < bands; ++band) {
    if (distance == period * band) return band;
  }
  return std::nullopt;
}

}  // namespace abreast::codegen::resident
