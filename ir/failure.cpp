#include "ir/failure.h"

#include <fmt/args.h>
#include <fmt/format.h>

namespace abreast::ir {

void Failure::raise(std::span<const std::int64_t> details) const {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const std::int64_t detail : details) arguments.push_back(detail);
  const std::string text = fmt::vformat(message, arguments);
  if (kind == Kind::Index) throw IndexError(text);
  if (kind == Kind::Assertion) throw AssertionError(text);
  throw ShapeError(text);
}

std::string Failure::without_details() const {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (int detail = 0; detail < max_details; ++detail) arguments.push_back('?');
  return fmt::vformat(message, arguments);
}

std::string escape_braces(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  return escaped;
}

void bug(std::string_view what, std::source_location where) {
  throw InternalError(fmt::format("internal error in {}: {}", where.function_name(), what));
}

}  // namespace abreast::ir
