// The tokens of the text form, and what its printer and parser must agree on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "ir/size.h"

namespace abreast::ir::text {

inline constexpr std::string_view format_name = "abreast_ir";
/// The version that is written. Every earlier one is read too.
inline constexpr int format_version = 2;
/// From version 2 on, the last line, without which a text is known to be cut short.
inline constexpr std::string_view last_line = "end";

/// In the text, an AxisMap is a size in which `@k` is a symbol for axis k of the window.
inline constexpr std::uint64_t first_axis_id = std::uint64_t{1} << 63U;
inline Size window_axis(int axis) { return Size(Symbol{first_axis_id + static_cast<std::uint64_t>(axis)}); }

/// A short run of ASCII letters, digits and underscores that does not begin with a digit.
bool is_word(std::string_view text);
/// In double quotes, with quotes, backslashes, control characters and bytes outside ASCII escaped.
std::string quote(std::string_view text);

struct Token {
  enum class Kind : std::uint8_t { Word, Label, SizeName, Number, String, Sign, EndOfLine, EndOfText };
  Kind kind = Kind::EndOfText;
  /// As written.
  std::string_view text;
  int line = 1, column = 1;
};

/// Throws Error, at the token.
[[noreturn]] void fail(const Token& token, std::string_view what);
/// For messages: shortened and escaped.
std::string show(const Token& token);

/// Blank lines, comments and a byte order mark give no tokens.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  const Token& peek() const { return next_; }
  Token take();
  /// Takes the next token if it is this word or sign.
  bool accept(std::string_view text);
  void expect(std::string_view text);
  Token expect(Token::Kind kind, std::string_view what);
  [[noreturn]] void fail_expecting(std::string_view what) const;

  /// With an optional minus sign.
  std::int64_t integer(std::int64_t least = INT64_MIN, std::int64_t most = INT64_MAX);
  /// The text that `quote` was given.
  std::string string();
  void end_line() { expect(Token::Kind::EndOfLine, "the end of the line"); }

  /// Reads items separated by commas, up to and including `close`.
  template <class Read>
  void list(std::string_view close, const Read& read_item) {
    if (accept(close)) return;
    do {
      read_item();
    } while (accept(","));
    expect(close);
  }

 private:
  Token scan();
  Token scan_within_line();
  char at(std::size_t position) const { return position < text_.size() ? text_[position] : '\0'; }

  std::string_view text_;
  std::size_t position_ = 0, line_start_ = 0;
  int line_ = 1;
  bool line_has_tokens_ = false;
  Token next_;
};

/// The value of a Number token's digits, negated if `negative`.
std::int64_t integer_of(const Token& digits, bool negative);

}  // namespace abreast::ir::text
