// Reads the parts of a line: labels, sizes, types and constants.
#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"
#include "ir/text/lexer.h"

namespace abreast::ir::text {

/// Only a bound on the number of an axis, which no tensor reaches.
inline constexpr int max_rank = INT32_MAX;

class Reader : public Lexer {
 public:
  using Lexer::Lexer;

  void define(const Token& label, Value value);
  /// Reads a line such as `$1 = min($0, 3)`.
  void define_size();
  /// A region's labels end with it: `forget(mark())` undoes the definitions between the two calls.
  std::size_t mark() const { return defined_.size(); }
  void forget(std::size_t mark);

  Value value();
  /// Separated by commas, up to and including the end of the line.
  Values values_to_end_of_line();
  Size size();
  std::vector<AxisMap> axes();
  Type type();
  /// The elements of a constant, which its type follows.
  void skip_elements();

 private:
  struct Bracket;

  Size expression();
  /// Reads up to the end of the next number or name, opening the brackets before it.
  Size primary(std::vector<Bracket>& open);
  void add_factor(Bracket& bracket, Size factor);
  Size atom(Atom::Kind kind, const Size& left, const Size& right);

  std::unordered_map<std::string_view, Value> labels_;
  std::unordered_map<std::string_view, Size> sizes_;
  std::vector<std::string_view> defined_;
  /// Each atom as written, and simplified. Version 1 spells an atom out wherever it occurs.
  std::unordered_map<Size, Size> atoms_;
  /// Whether the size being read may mention the axes of a window.
  bool in_window_ = false;
};

/// Reads what `Reader::skip_elements` passed over, from a copy of the lexer made before it.
Array read_elements(Lexer elements, const Type& type);

}  // namespace abreast::ir::text
