#include "ir/text/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

#include "ir/size_intricate.h"
#include "ir/size_terms.h"
#include "ir/text.h"

namespace abreast::ir::text {
namespace {

using Kind = Token::Kind;

// Multiplying out sums and powers could otherwise take time exponential in the text's length.
constexpr std::size_t max_terms = 256;
constexpr std::size_t max_degree = 64;
/// A level of nesting is written with up to two brackets.
constexpr std::size_t max_brackets = std::size_t{2} * max_size_depth;

std::size_t degree(const Size& size) {
  std::size_t most = 0;
  for (const Term& term : size.terms()) most = std::max(most, term.factors.size());
  return most;
}

bool is_monomial(const Size& size) { return size.terms().size() == 1 && size.offset() == 0; }

/// The printer multiplies only a term by an atom, so no saved size meets the limits.
Size multiply(const Token& sign, const Size& a, const Size& b) {
  if (a.constant() || b.constant() || (is_monomial(a) && is_monomial(b) && degree(b) == 1)) return a * b;
  const auto limited = [&](const Size& size) {
    if (size.terms().size() <= max_terms && degree(size) <= max_degree) return size;
    fail(sign, fmt::format("multiplied out, a product of sums may have {} terms and degree {}", max_terms, max_degree));
  };
  return limited(limited(a) * limited(b));
}

template <class Number, class... Base>
std::optional<Number> number_from(std::string_view text, Base... base) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::optional<Literal> literal_from(std::string_view text, DType type) {
  if (type == boolean) {
    return text == "true" || text == "false" ? std::optional(Literal::integer(type, text == "true" ? 1 : 0))
                                             : std::nullopt;
  }
  if (const bool raw = text.starts_with("0x"); raw || is_unsigned(type)) {
    const auto bits = number_from<std::uint64_t>(text.substr(raw ? 2 : 0), raw ? 16 : 10);
    if (bits && Literal::from_bits(type, *bits).bits() == *bits) return Literal::from_bits(type, *bits);
  } else if (is_signed(type)) {
    const auto value = number_from<std::int64_t>(text);
    if (value && Literal::integer(type, *value).to_integer() == *value) return Literal::integer(type, *value);
  } else if (type == f32) {
    if (const auto value = number_from<float>(text))
      return Literal::from_bits(f32, std::bit_cast<std::uint32_t>(*value));
  } else if (const auto value = number_from<double>(text)) {
    return Literal::real(f64, *value);
  }
  return std::nullopt;
}

/// Calls `read(token, negative)` on each element. True if they are in brackets.
template <class Read>
bool for_each_element(Lexer& lexer, const Read& read) {
  const auto element = [&] {
    const bool negative = lexer.accept("-");
    read(lexer.peek().kind == Kind::Word ? lexer.take() : lexer.expect(Kind::Number, "a number"), negative);
  };
  const bool bracketed = lexer.accept("[");
  bracketed ? lexer.list("]", element) : element();
  return bracketed;
}

}  // namespace

void Reader::define(const Token& label, Value value) {
  if (!labels_.emplace(label.text, std::move(value)).second) fail(label, show(label) + " is already defined");
  defined_.push_back(label.text);
}

void Reader::define_size() {
  const Token name = expect(Kind::SizeName, "a size's name such as $1");
  expect("=");
  if (!sizes_.emplace(name.text, size()).second) fail(name, show(name) + " is already defined");
  defined_.push_back(name.text);
  end_line();
}

void Reader::forget(std::size_t mark) {
  for (; defined_.size() > mark; defined_.pop_back()) {
    labels_.erase(defined_.back());
    sizes_.erase(defined_.back());
  }
}

Value Reader::value() {
  const Token label = expect(Kind::Label, "a value such as %x");
  const auto found = labels_.find(label.text);
  if (found == labels_.end()) fail(label, show(label) + " is not defined here");
  return found->second;
}

Values Reader::values_to_end_of_line() {
  Values values;
  if (peek().kind != Kind::EndOfLine) {
    do {
      values.push_back(value());
    } while (accept(","));
  }
  end_line();
  return values;
}

/// A sum that has been read in part: `sum ± product * -`, say, waiting for its next factor.
struct Reader::Bracket {
  /// The `min` or `max` that it belongs to, if any, and then the first argument once that is read.
  std::optional<Atom::Kind> extreme = std::nullopt;
  std::optional<Size> first = std::nullopt;
  Size sum = 0, product = 1;
  bool subtracts = false, negates = false;
  /// The `*` or `//` after the product.
  Token sign = {};
};

Size Reader::size() {
  const Token first = peek();
  try {
    return expression();
  } catch (const ShapeError& error) {
    fail(first, error.what());
  }
}

// Sizes nest as deep as slices do, so this does not recurse.
Size Reader::expression() {
  std::vector<Bracket> open(1);
  Size factor = primary(open);
  while (true) {
    Bracket& bracket = open.back();
    add_factor(bracket, factor);
    if (peek().text == "*" || peek().text == "//") {
      bracket.sign = take();
      factor = primary(open);
      continue;
    }
    const Size sum = bracket.subtracts ? bracket.sum - bracket.product : bracket.sum + bracket.product;
    if (peek().text == "+" || peek().text == "-") {
      bracket = {.extreme = bracket.extreme, .first = bracket.first, .sum = sum, .subtracts = take().text == "-"};
      factor = primary(open);
    } else if (open.size() == 1) {
      return sum;
    } else if (bracket.extreme && !bracket.first) {
      expect(",");
      bracket = {.extreme = bracket.extreme, .first = sum};
      factor = primary(open);
    } else {
      expect(")");
      factor = bracket.extreme && bracket.first ? atom(*bracket.extreme, *bracket.first, sum) : sum;
      open.pop_back();
    }
  }
}

Size Reader::primary(std::vector<Bracket>& open) {
  while (true) {
    const Token first = peek();
    if (first.kind == Kind::Number) return integer_of(take(), false);
    if (first.kind == Kind::Label) {
      const Value symbol = value();
      if (symbol.type() != Type{i64, {}}) fail(first, show(first) + " is in a size, so it must be an i64 scalar");
      return Size(symbol_of(symbol));
    }
    if (first.kind == Kind::SizeName) {
      const auto found = sizes_.find(take().text);
      if (found == sizes_.end()) fail(first, show(first) + " is not defined here");
      return found->second;
    }
    if (in_window_ && accept("@")) return window_axis(static_cast<int>(integer(0, max_rank)));
    if (accept("-")) {
      if (peek().kind == Kind::Number) return integer_of(take(), true);
      open.back().negates = !open.back().negates;
      continue;
    }
    const bool extreme = accept("min") || accept("max");
    if (!accept("(")) fail_expecting(extreme ? "\"(\"" : "a size");
    if (open.size() > max_brackets) fail(first, fmt::format("a size may nest {} deep", max_size_depth));
    open.emplace_back();
    if (extreme) open.back().extreme = first.text == "min" ? Atom::Kind::Min : Atom::Kind::Max;
  }
}

void Reader::add_factor(Bracket& bracket, Size factor) {
  if (std::exchange(bracket.negates, false)) factor = -factor;
  bracket.product = bracket.sign.text == "//" ? atom(Atom::Kind::FloorDiv, bracket.product, factor)
                                              : multiply(bracket.sign, bracket.product, factor);
}

Size Reader::atom(Atom::Kind kind, const Size& left, const Size& right) {
  const Size written = detail::make_atom(kind, left, right, /*nonnegative=*/false);
  if (!atoms_.contains(written)) atoms_.emplace(written, detail::combine(kind, left, right));
  return atoms_.at(written);
}

std::vector<AxisMap> Reader::axes() {
  std::vector<AxisMap> maps;
  in_window_ = true;
  expect("[");
  list("]", [&] {
    const Token first = peek();
    AxisMap map{size()};
    for (const Symbol& symbol : map.offset.symbols()) {
      if (symbol.id < first_axis_id) continue;
      const detail::Linear linear = detail::split(map.offset, *detail::sole_atom(Size(symbol)));
      if (map.axis != AxisMap::fixed || !linear.slope.constant() || linear.rest.depends_on(symbol)) {
        fail(first, "a position is an offset plus at most one constant multiple of an axis such as @0");
      }
      map = {linear.rest, static_cast<int>(symbol.id - first_axis_id), linear.slope.offset()};
    }
    maps.push_back(std::move(map));
  });
  in_window_ = false;
  return maps;
}

Type Reader::type() {
  const std::optional<DType> dtype = dtype_named(peek().text);
  if (!dtype) fail_expecting("a type such as f64[3]");
  take();
  Type type{*dtype, {}};
  expect("[");
  list("]", [&] { type.shape.push_back(size()); });
  return type;
}

void Reader::skip_elements() {
  for_each_element(*this, [](const Token&, bool) {});
}

Array read_elements(Lexer elements, const Type& type) {
  const Token first = elements.peek();
  Array data{type.dtype, {}, {}};
  for (const Size& extent : type.shape) {
    if (extent.constant().value_or(-1) < 0) fail(first, "a constant's extents must be nonnegative numbers");
    data.shape.push_back(extent.offset());
  }
  std::int64_t count = 0;
  for_each_element(elements, [&](const Token& token, bool negative) {
    const std::optional<Literal> value = literal_from((negative ? "-" : "") + std::string(token.text), type.dtype);
    if (!value)
      fail(token, fmt::format("{}{} is not a value of {}", negative ? "minus " : "", show(token), name_of(type.dtype)));
    data.bytes.resize(data.bytes.size() + static_cast<std::size_t>(byte_width(type.dtype)));
    data.set(count++, *value);
  });
  if (count != data.count()) fail(first, fmt::format("{} elements do not fill {}", count, describe(type)));
  return data;
}

}  // namespace abreast::ir::text
