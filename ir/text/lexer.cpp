#include "ir/text/lexer.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "abreast/error.h"
#include "ir/text.h"

namespace abreast::ir::text {
namespace {

using Kind = Token::Kind;

constexpr std::size_t max_shown = 40;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_part(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

}  // namespace

bool is_word(std::string_view text) {
  return !text.empty() && text.size() <= max_shown && !is_digit(text[0]) &&
         std::all_of(text.begin(), text.end(), is_word_part);
}

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') {
      quoted += {'\\', c};
    } else if (c == '\n') {
      quoted += "\\n";
    } else if (byte < ' ' || byte > '~') {
      quoted += fmt::format("\\x{:02x}", byte);
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

void fail(const Token& token, std::string_view what) {
  throw Error(fmt::format("parse: line {}, column {}: {}", token.line, token.column, what));
}

std::string show(const Token& token) {
  if (token.kind == Kind::EndOfLine) return "the end of the line";
  if (token.kind == Kind::EndOfText) return "the end of the text";
  return quote(token.text.substr(0, max_shown)) + (token.text.size() > max_shown ? "..." : "");
}

std::int64_t integer_of(const Token& digits, bool negative) {
  const std::string text = (negative ? "-" : "") + std::string(digits.text);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) fail(digits, show(digits) + " is not a 64-bit integer");
  return value;
}

Lexer::Lexer(std::string_view text) : text_(text) {
  if (text.size() > max_text_bytes) fail({}, fmt::format("the text is longer than {} MiB", max_text_bytes >> 20U));
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) fail({}, "the text is UTF-16; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text_.remove_prefix(3);
  next_ = scan();
}

Token Lexer::take() { return std::exchange(next_, scan()); }

bool Lexer::accept(std::string_view text) {
  if (next_.text != text) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(quote(text));
}

Token Lexer::expect(Kind kind, std::string_view what) {
  if (next_.kind != kind) fail_expecting(what);
  return take();
}

void Lexer::fail_expecting(std::string_view what) const {
  fail(next_, fmt::format("expected {}, found {}", what, show(next_)));
}

std::int64_t Lexer::integer(std::int64_t least, std::int64_t most) {
  const Token first = next_;
  const bool negative = accept("-");
  const std::int64_t value = integer_of(expect(Kind::Number, "an integer"), negative);
  if (value < least || value > most) fail(first, fmt::format("{} is not between {} and {}", value, least, most));
  return value;
}

std::string Lexer::string() {
  const Token token = expect(Kind::String, "a quoted string");
  const std::string_view body = token.text.substr(1, token.text.size() - 2);
  std::string text;
  for (std::size_t k = 0; k < body.size(); ++k) {
    if (body[k] != '\\') {
      text += body[k];
    } else if (const char c = body[++k]; c == '"' || c == '\\' || c == 'n') {
      text += c == 'n' ? '\n' : c;
    } else {
      const std::string_view digits = body.substr(k + 1, 2);
      unsigned byte = 0;
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
      if (c != 'x' || end - digits.data() != 2) fail(token, R"(a string's escapes are \", \\, \n and \xHH)");
      text += static_cast<char>(byte);
      k += 2;
    }
  }
  return text;
}

Token Lexer::scan() {
  while (true) {
    position_ = std::min(text_.find_first_not_of(" \t", position_), text_.size());
    if (at(position_) == '#') position_ = std::min(text_.find_first_of("\r\n", position_), text_.size());
    const char c = at(position_);
    if (c != '\r' && c != '\n' && position_ < text_.size()) {
      line_has_tokens_ = true;
      return scan_within_line();
    }
    Token end{Kind::EndOfLine, {}, line_, static_cast<int>(position_ - line_start_) + 1};
    if (std::exchange(line_has_tokens_, false)) return end;
    end.kind = Kind::EndOfText;
    if (position_ == text_.size()) return end;
    position_ += c == '\r' && at(position_ + 1) == '\n' ? 2 : 1;
    line_start_ = position_;
    ++line_;
  }
}

Token Lexer::scan_within_line() {
  const std::size_t start = position_++;
  const char first = text_[start];
  Token token{Kind::Sign, text_.substr(start, 1), line_, static_cast<int>(start - line_start_) + 1};
  const auto skip_while = [&](const auto& belongs) {
    while (belongs(at(position_))) ++position_;
  };
  if (is_digit(first)) {
    token.kind = Kind::Number;
    skip_while([&](char c) {
      const bool after_exponent = text_[position_ - 1] == 'e' || text_[position_ - 1] == 'E';
      return is_word_part(c) || c == '.' || (after_exponent && (c == '+' || c == '-'));
    });
  } else if (is_word_part(first) || (first == '%' && is_word_part(at(position_)))) {
    token.kind = first == '%' ? Kind::Label : Kind::Word;
    skip_while(is_word_part);
  } else if (first == '$' && is_word_part(at(position_))) {
    token.kind = Kind::SizeName;
    skip_while(is_word_part);
  } else if (first == '"') {
    token.kind = Kind::String;
    for (bool escaped = false; at(position_) != '"' || escaped; ++position_) {
      const char c = at(position_);
      if (c == '\n' || c == '\r' || position_ == text_.size()) fail(token, "the string has no closing quote");
      escaped = !escaped && c == '\\';
    }
    ++position_;
  } else if (const std::string_view pair = text_.substr(start, 2); pair == "//" || pair == "==" || pair == "<=") {
    ++position_;
  } else if (std::string_view("()[]{},:=+-*@").find(first) == std::string_view::npos) {
    fail(token, "unexpected character " + show(token));
  }
  token.text = text_.substr(start, position_ - start);
  return token;
}

}  // namespace abreast::ir::text
