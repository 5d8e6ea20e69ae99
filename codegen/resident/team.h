// The blocks that share some rows of a resident loop: which places each has, and how they hear from one another.
//
// They either meet, which makes all their stores visible, or send values. A value travels in words that each hold 32 of
// its bits and a stamp, so a reader that sees the stamp has the bits, and neither side needs a fence.
#pragma once

#include <functional>
#include <vector>

#include "codegen/lower/monoid.h"
#include "codegen/resident/cut.h"
#include "cost/resident.h"

namespace abreast::codegen::resident {

/// The memory that a launch needs besides its operands and results.
struct Workspace {
  struct Array {
    DType dtype = f64;
    Size count;
  };
  std::int64_t shared_bytes = 0;
  std::vector<Array> arrays;
  /// One more array, of i64, which starts as zeros.
  Size signals = 0;
};

class Team {
 public:
  /// As a Memory's buffer. The others count the workspace's arrays.
  static constexpr int signal_buffer = -1;

  /// The group is a warp. `rows` are those of all teams.
  Team(Group& group, const cost::ResidentLayout& layout, Size rows);

  Group& group() { return group_; }
  Builder& builder() { return b_; }
  const cost::ResidentLayout& layout() const { return layout_; }
  const Size& thread() const { return thread_; }
  const Size& member() const { return member_; }
  const Size& first_row() const { return first_row_; }
  bool is_one_block() const { return layout_.members == 1; }
  const Workspace& workspace() const { return workspace_; }

  /// Runs the body for one tile of rows after another, with the number of the turn.
  void take_turns(const std::function<void(const Size&)>& body);
  /// The columns of a band that each member has, and the rows that the team has.
  Size share(const Size& period) const { return ir::ceil_div(period, layout_.members); }
  std::int64_t rows_of(const Cut& cut) const { return cut.has_rows() ? layout_.rows : 1; }
  /// Visits the block's place number `position`, if it has one. It has `width` columns, from `first` on.
  void at_place(const Cut& cut, const Size& position, const Size& first, const Size& width,
                const std::function<void(const Place&)>& visit);
  /// Visits each of the block's places on some group of so many lanes, which is a thread or a warp.
  void for_each_place(const Cut& cut, int lanes, const std::function<void(const Place&)>& visit);

  // Memory, dense in the shape. Shared memory is the block's, and the rest the team's.
  Memory reserve_shared(DType dtype, const std::vector<std::int64_t>& shape);
  Memory reserve(DType dtype, const Shape& shape);
  /// Room for values that are sent. The memory keeps their type, and only `send` and `receive` may use it.
  Memory reserve_mail(DType dtype, const Shape& shape);

  void wait_for_block() { b_.barrier(layout_.threads); }
  void meet();
  /// The stamp is a u32 that the place has not had lately, and is not zero at first.
  void send(const Memory& place, Id value, Id stamp);
  /// Repeats `read` until all that it receives has had its stamp.
  void await(const Builder::Action& read);
  Id receive(const Memory& place, Id stamp);

 private:
  Memory word(const Memory& place, int part) const;

  Group& group_;
  Builder& b_;
  const cost::ResidentLayout& layout_;
  Size rows_;
  Size thread_, member_, number_, first_row_;
  Workspace workspace_;
  /// The team's count of arrivals, and a variable for what the latest meeting brought it to.
  Memory arrivals_;
  Id expected_ = 0;
  /// A variable, within `await`.
  Id has_all_ = 0;
};

}  // namespace abreast::codegen::resident
