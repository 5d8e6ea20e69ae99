// How kernels report failures. runtime/toolchain.h describes their side.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ir/failure.h"

namespace abreast::runtime {

struct Status {
  std::array<std::int64_t, 1 + ir::Failure::max_details> words = {};

  bool failed() const { return words[0] != 0; }
  /// Throws the failure, if there was one.
  void check(std::span<const ir::Failure> failures) const {
    if (failed()) failures[static_cast<std::size_t>(words[0] - 1)].raise(std::span(words).subspan(1));
  }
};

/// The status of a call that may still be running.
class Outcome {
 public:
  virtual ~Outcome() = default;
  /// Does not wait, so it is false for a call that is not yet known to have finished.
  virtual bool succeeded() const = 0;
  virtual bool failed() const = 0;
  /// Whether a kernel has begun to report a failure, though the call may not have finished.
  virtual bool has_reported() const = 0;
  /// Throws the call's failure, if it has one. The device must have been synchronised.
  virtual void check() const = 0;
};

/// The calls that a value came from, oldest first.
using Outcomes = std::vector<std::shared_ptr<const Outcome>>;

}  // namespace abreast::runtime
