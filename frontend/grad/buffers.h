// A buffer is a large state of which a step writes only a small part. Its history would cost far more than its loop.
//
// So the gradient keeps the small values that each step reads from it. If the derivative needs all of it, the gradient
// keeps what each step overwrote, and puts that back as it goes.
#pragma once

#include <optional>
#include <vector>

#include "frontend/grad/common.h"
#include "ir/rewrite.h"

namespace abreast::autodiff {

bool is_buffer(const op::Loop& loop, std::size_t state);
/// Whether the value of the step shows most of a buffer, so that a stack of it is no better than a history.
bool views_buffer(const op::Loop& loop, const Value& value);

/// The outputs with what only amounts to a write, such as one under `where` or through a view, made a plain one. They
/// stay as they are unless that makes a buffer of some state.
Values with_plain_writes(const Values& outputs);

/// The first small values on the paths from a buffer to `roots`, each with what can be stacked for it: itself where
/// its branch is taken, and zeros elsewhere.
ir::Substitution small_reads(const Node& loop, std::size_t state, const Values& roots);

/// What one step must keep so that its writes to a buffer can be taken back.
class UndoLog {
 public:
  /// There is none if the step writes in an inner loop.
  static std::optional<UndoLog> of(const op::Loop& loop, std::size_t state);

  /// Values of the step, of fixed shapes.
  const Values& entries() const { return entries_; }
  /// The buffer before a step, from the buffer after it and the step's values of the entries.
  Value undo(Value buffer, const Values& entries) const;

 private:
  struct Write {
    Value value;
    bool is_conditional = false;
    /// Its entries are the old values, then their indices or their offsets and extents, then perhaps whether it took
    /// place.
    std::ptrdiff_t first = 0, end = 0;
  };

  /// Latest first.
  std::vector<Write> writes_;
  Values entries_;
};

}  // namespace abreast::autodiff
