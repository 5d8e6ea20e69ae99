// Dense linear algebra on one group's matrices, with the meaning of ir::op::Linalg.
#pragma once

#include <vector>

#include "codegen/lower/group.h"

namespace abreast::codegen {

/// A matrix that is not held yet.
struct MatrixSource {
  DType dtype = f64;
  Shape shape;
  Group::Element element;
  double cost = 1;
};

/// Of the results that are not `wanted`, it may leave out the last, and give anything for the others.
std::vector<Tile> lower_linalg(Group& group, const ir::op::Linalg& op, const std::vector<MatrixSource>& operands,
                               const std::vector<bool>& wanted);

/// The tiles of one algorithm. They are all in registers, with every loop unrolled, or all in memory.
class Workspace {
 public:
  Workspace(Group& group, const std::vector<Shape>& largest_shapes);

  Tile allocate(DType dtype, const Shape& shape);
  Tile copy(const MatrixSource& source);
  Tile identity(DType dtype, const Shape& shape);
  void run(const Builder::Action& algorithm);

 private:
  Group& group_;
  bool in_registers_ = true;
};

// The algorithms, by family.
Tile invert(Group& group, const MatrixSource& source);
std::vector<Tile> factor_lu(Group& group, const MatrixSource& source);
Tile factor_cholesky(Group& group, const MatrixSource& source);
Tile solve_triangular(Group& group, const ir::op::Linalg& op, const MatrixSource& triangle, const MatrixSource& right);
std::vector<Tile> factor_qr(Group& group, const MatrixSource& source, bool with_q);
std::vector<Tile> diagonalise(Group& group, const MatrixSource& source, bool with_vectors);

// For a GPU's group that has a lane for each row.
Tile invert_by_rows(Group& group, const MatrixSource& source);
std::vector<Tile> factor_lu_by_rows(Group& group, const MatrixSource& source);
// For a GPU's group and a right side that fits in its registers, and for a right side of many columns.
Tile solve_triangular_by_rows(Group& group, const ir::op::Linalg& op, const MatrixSource& triangle,
                              const MatrixSource& right);
Tile solve_triangular_by_columns(Group& group, const ir::op::Linalg& op, const MatrixSource& triangle,
                                 const MatrixSource& right);

/// The combination of so many terms, which the lanes share out.
Id reduce(Group& group, ir::Monoid monoid, DType dtype, const Size& extent, const std::function<Id(const Size&)>& term);
/// The position in [first, first + count) of the entry of greatest magnitude; the first of equals.
Size find_largest(Group& group, const Size& first, const Size& count, const std::function<Id(const Size&)>& entry);

/// A Householder reflector, whose vector has a 1 at (row, column) of a matrix and its other entries below that.
struct Reflector {
  Size row, column;
  Id weight = 0;
};
/// Clears the column below that place, which gets the entry that is left, and stores the reflector's vector there.
/// If no entry there exceeds `negligible`, the reflector changes nothing.
Reflector make_reflector(Group& group, Tile& a, const Size& row, const Size& column, double negligible = 0);
/// Applies a reflector that lies in `vectors` to the columns of x from `first` on.
void reflect(Group& group, const Tile& vectors, const Reflector& reflector, Tile& x, const Size& first);

}  // namespace abreast::codegen
