// Recurrences that are linear in some algebra: h = A h + b, where + may also be max, min or logaddexp, and x is then +.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "passes/loops/dependences.h"

namespace abreast::passes {

struct Semiring {
  enum class Kind : std::uint8_t { PlusTimes, MaxPlus, MinPlus, LogSum };
  Kind kind = Kind::PlusTimes;
  DType dtype = f64;

  /// "(max, +)".
  std::string_view name() const;
  /// Integers have no infinity, so a far number stands for it, and results are right only if they stay clear of that.
  Value zero(const Shape& shape) const;
  Value one(const Shape& shape) const;
  Value plus(const Value& a, const Value& b) const;
  /// The product of a vector [j, ...] and a matrix [j, i, ...], as [i, ...].
  Value product(const Value& vector, const Value& matrix) const;
};

struct LinearCycle {
  Semiring semiring;
  /// The next values of its states, A h + b and A h, in the loop's Params. Both may be given the semiring's zero.
  Values next, without_constants;
  /// A is the same in every step.
  bool is_steady = false;
};

std::optional<LinearCycle> find_linear_cycle(const op::Loop& loop, const Dependences& dependences,
                                             const Carried& carried);

}  // namespace abreast::passes
