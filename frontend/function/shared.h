// Shared variables. Each is an ir Input whose pointer also owns the variable's value, as those of its Extents do. So
// a graph keeps its variables alive, and a function finds them in it with no global table.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "abreast/function.h"
#include "ir/graph.h"
#include "runtime/fork.h"

namespace abreast::frontend {

class SharedCell {
 public:
  std::string name;
  DType dtype = f64;
  /// The lengths that are fixed.
  std::vector<std::optional<std::int64_t>> sizes;
  /// The variable is complex. All here is then of its parts, which lie along one more axis.
  bool is_complex = false;

  runtime::RenewedLock<std::mutex> lock;
  /// Its memory is never written: a new value is a new tensor.
  Tensor value;

  /// For a caller that does not hold the lock.
  Tensor read() {
    const std::scoped_lock held(lock.get());
    return value;
  }
  /// For one that does. It leaves the old value in `other`.
  void replace(Tensor& other) {
    const runtime::ForkDelay delay;
    std::swap(value, other);
  }
};

using Cells = std::vector<std::shared_ptr<SharedCell>>;

/// The variable that an Input is, or that an Extent is a length of.
struct SharedPart {
  std::shared_ptr<SharedCell> cell;
  int axis = 0;
};
std::optional<SharedPart> shared_part(const ir::NodePtr& node);

/// A new Input for the variable. `extents` has an entry for each axis; an empty one gets a new Extent if it needs one.
ir::Value shared_input(const std::shared_ptr<SharedCell>& cell, const ir::Values& extents);

}  // namespace abreast::frontend
