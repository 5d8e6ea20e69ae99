// A product with a matrix of which each block keeps its own columns in registers, for the whole loop.
#pragma once

#include "codegen/resident/step.h"
#include "codegen/resident/team.h"

namespace abreast::codegen::resident {

class HeldProduct {
 public:
  HeldProduct(Team& team, const Task& task, const cost::HeldMatrix& layout);

  const Task& task() const { return task_; }
  /// One of these comes before the loop.
  void load_matrix(const Group::Element& matrix);
  void share_matrix(const HeldProduct& twin) { weights_ = twin.weights_; }

  /// Copies the team's rows of the moving factor to shared memory.
  void stage(bool is_sent, const std::function<Id(const Index&)>& moving);
  /// The block must wait before this, and after it.
  void multiply();
  /// An element that the thread owns.
  Id sum(const Place& place, int band);

 private:
  /// Where the thread's weight number `k` of each column stands in the sum.
  Size depth_of(int k) const;
  Tuple sums_of_row(const Size& row);
  void store_sums(const Size& row, Tuple sums);

  Team& team_;
  Builder& b_;
  const Task& task_;
  const Factors& factors_;
  cost::HeldMatrix layout_;
  /// The thread's place in the layout's grid.
  Size row_group_, slice_, group_, lane_;
  /// By depth, and then by column.
  Tuple weights_;
  /// [rows, depth], and [rows, slices, columns].
  Memory staged_, partial_sums_;
};

}  // namespace abreast::codegen::resident
