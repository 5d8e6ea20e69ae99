#pragma once

#include <cstdint>
#include <source_location>
#include <span>
#include <string>
#include <string_view>

#include "abreast/error.h"

namespace abreast::ir {

/// An error that a program raises when it runs.
struct Failure {
  enum class Kind : std::uint8_t { Shape, Index, Assertion };
  static constexpr int max_details = 16;

  Kind kind = Kind::Shape;
  /// Each `{}` stands for the next detail; `{{` and `}}` are literal braces.
  std::string message;

  [[noreturn]] void raise(std::span<const std::int64_t> details) const;
  /// The message with a question mark for each detail.
  std::string without_details() const;
  bool operator==(const Failure&) const = default;
};

/// Doubles braces, so that a user's text can be part of a Failure's message.
std::string escape_braces(std::string_view text);

/// Throws InternalError.
[[noreturn]] void bug(std::string_view what, std::source_location where = std::source_location::current());

inline void expect(bool condition, std::string_view what,
                   std::source_location where = std::source_location::current()) {
  if (!condition) bug(what, where);
}

}  // namespace abreast::ir
