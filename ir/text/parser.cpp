// Reads the text form. The text may be anything, so each node is checked as it is made, and labels are visible only
// within their region, which keeps Params inside their loops.
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <unordered_set>
#include <utility>

#include "ir/op_fields.h"
#include "ir/scope.h"
#include "ir/text.h"
#include "ir/text/reader.h"
#include "ir/verify.h"

namespace abreast::ir {
namespace {

using text::fail;
using text::Token;

/// One node as written.
struct Line {
  std::vector<Token> labels;
  Token op_name;
  Op op;
  Values operands;
  std::string name;
  std::vector<Type> types;
};

/// Whether a window of constants reads outside an operand of constant shape.
bool plainly_out_of_range(const Value& x, const std::vector<AxisMap>& axes, const Shape& window) {
  const auto has_elements = [](const Size& extent) { return extent.constant().value_or(1) > 0; };
  if (!std::all_of(window.begin(), window.end(), has_elements)) return false;
  for (std::size_t k = 0; k < axes.size(); ++k) {
    const AxisMap& map = axes[k];
    const Size length = map.axis == AxisMap::fixed ? 1 : window[static_cast<std::size_t>(map.axis)];
    if (!map.offset.constant() || !length.constant() || !x.shape()[k].constant()) continue;
    for (const Size& end : {map.offset, map.offset + (length - 1) * map.step}) {
      if (end.offset() < 0 || end.offset() >= x.shape()[k].offset()) return true;
    }
  }
  return false;
}

/// The verifier leaves ranges alone, but a slip in typed text can often be seen from its constants.
std::optional<std::string> find_range_fault(const Node& node) {
  if (node.operands.empty() || node.operands[0].as<op::Require>() != nullptr) return std::nullopt;
  const Value& x = node.operands[0];
  const auto* view = node.as<op::View>();
  const auto* update = node.as<op::Update>();
  if ((view != nullptr && plainly_out_of_range(x, view->axes, node.types[0].shape)) ||
      (update != nullptr && plainly_out_of_range(x, update->axes, node.operands[1].shape()))) {
    return "its window is outside " + describe(x.type());
  }
  if (node.as<op::Reshape>() == nullptr) return std::nullopt;
  const auto count = [](const Shape& shape) {
    const bool known = std::all_of(shape.begin(), shape.end(), [](const Size& s) { return s.constant().has_value(); });
    return known ? product(shape).constant() : std::nullopt;
  };
  const auto before = count(x.shape());
  const auto after = count(node.types[0].shape);
  if (before && after && before != after) return fmt::format("{} elements cannot become {}", *before, *after);
  return std::nullopt;
}

/// Whether some line is just this word, spaces and a comment aside.
bool has_line(std::string_view text, std::string_view word) {
  for (std::size_t start = text.find(word); start != std::string_view::npos; start = text.find(word, start + 1)) {
    const std::size_t before = text.substr(0, start).find_last_not_of(" \t");
    const std::size_t after = text.find_first_not_of(" \t", start + word.size());
    const auto ends_line = [&](std::size_t k) { return k >= text.size() || text[k] == '\n' || text[k] == '\r'; };
    if (ends_line(before) && (ends_line(after) || text[after] == '#')) return true;
  }
  return false;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), in_(text) {}

  Program parse() && {
    const std::int64_t version = read_version();
    read_nodes(0);
    const Token last = in_.peek();
    in_.expect("return");
    program_.outputs = in_.values_to_end_of_line();
    if (version == 1) {
      expect_whole_return(last);
    } else {
      in_.expect(text::last_line);
      in_.end_line();
    }
    in_.expect(Token::Kind::EndOfText, "the end of the text");
    for (const auto& [extent, label] : extents_) {
      if (!used_extents_.contains(extent)) fail(label, "the extent " + text::show(label) + " is in no input's type");
    }
    return std::move(program_);
  }

 private:
  std::int64_t read_version() {
    if (!in_.accept(text::format_name))
      in_.fail_expecting(fmt::format("\"{} {}\"", text::format_name, text::format_version));
    const Token token = in_.peek();
    const std::int64_t version = in_.integer();
    if (version < 1 || version > text::format_version) {
      fail(token, fmt::format("unknown format version {}; this library reads versions 1 to {}", text::show(token),
                              text::format_version));
    }
    if (version > 1 && !has_line(text_, text::last_line)) {
      fail(token, fmt::format("the text is cut short: version {} ends with the line \"{}\"", version, text::last_line));
    }
    in_.end_line();
    return version;
  }

  /// Version 1 has no mark at its end. But what was saved ends its last line, and its results need every node.
  void expect_whole_return(const Token& keyword) const {
    if (!last_node_ || text_.find_first_of("\r\n", keyword.text.data() - text_.data()) != std::string_view::npos)
      return;
    if (std::ranges::count(reachable(program_.outputs), last_node_) > 0) return;
    fail(keyword, "the text is cut short: this line has no end, and the last node is not used");
  }

  template <class Enum, class Names>
  Enum read_word(const Names& names) {
    const auto found = std::find(names.begin(), names.end(), in_.peek().text);
    if (found == names.end()) in_.fail_expecting(fmt::format("one of {}", fmt::join(names, ", ")));
    in_.take();
    return static_cast<Enum>(found - names.begin());
  }

  int read_axis(std::string_view keyword) {
    in_.expect(keyword);
    return static_cast<int>(in_.integer(0, text::max_rank));
  }

  Size read_size(std::string_view keyword) {
    in_.expect(keyword);
    return in_.size();
  }

  Failure read_failure() {
    in_.expect("else");
    return {read_word<Failure::Kind>(failure_names), in_.string()};
  }

  op::Index read_index() {
    op::Index index = {read_size("bound"), read_size("window"), read_failure()};
    if (!in_.accept("at")) return index;
    index.place = in_.string();
    in_.expect("[");
    in_.list("]", [&] { index.steps.push_back(in_.size()); });
    return index;
  }

  int read_count(std::string_view keyword) {
    in_.expect(keyword);
    return static_cast<int>(in_.integer(0, std::numeric_limits<int>::max() / 4));
  }

  op::Require read_require() {
    op::Require require;
    require.left = read_size("that");
    if (in_.accept("<=")) {
      require.relation = op::Require::Relation::AtMost;
    } else {
      in_.expect("==");
    }
    require.right = in_.size();
    require.failure = read_failure();
    in_.expect("[");
    in_.list("]", [&] { require.details.push_back(in_.size()); });
    return require;
  }

  op::Loop read_loop_options(bool parallel) {
    op::Loop loop;
    loop.parallel = parallel;
    loop.trips = read_size("trips");
    if (in_.accept("truncate_gradient")) loop.truncate_gradient = in_.integer(0);
    loop.checkpoint = in_.accept("checkpoint");
    loop.must_be_parallel = in_.accept("must_be_parallel");
    if (in_.accept("role")) loop.role = read_word<op::Loop::Role>(role_names);
    return loop;
  }

  /// The op with its attributes. The data of a constant, the regions and a Param's binder are filled in later.
  Op read_op(const Token& token) {
    const std::string_view name = token.text;
    if (name == "input") return op::Input{};
    if (name == "extent") return op::Extent{};
    if (name == "step" || name == "state") return op::Param{};
    if (name == "constant") return op::Constant{};
    if (name == "size") return op::SizeValue{in_.size()};
    if (name == "iota") return op::Iota{};
    if (name == "view") return op::View{in_.axes()};
    if (name == "reshape") return op::Reshape{};
    if (name == "concat") return op::Concat{read_axis("axis")};
    if (name == "update") {
      const auto combine = read_word<Combine>(combine_names);
      return op::Update{in_.axes(), combine};
    }
    if (name == "index") return read_index();
    if (name == "gather") return op::Gather{};
    if (name == "require") return read_require();
    if (name == "stop_gradient") return op::StopGradient{};
    if (name == "rules") {
      return op::Rules{read_count("values"), read_count("arguments"), in_.accept("forward"), in_.accept("reverse")};
    }
    if (name == "print") return op::Print{in_.string(), in_.accept("complex")};
    if (name == "scatter") return op::Scatter{read_word<Combine>(combine_names), in_.accept("unique")};
    if (name == "reduce") return op::Reduce{read_word<Monoid>(monoid_names), read_axis("axes")};
    if (name == "prefix") return op::Prefix{read_word<Monoid>(monoid_names)};
    if (name == "argsort") return op::Argsort{};
    if (name == "fourier") return op::Fourier{read_word<op::Fourier::Kind>(fourier_names), read_size("length")};
    if (name == "matmul") return op::MatMul{};
    if (name == "loop" || name == "map") return read_loop_options(name == "map");
    if (name == "cond") return op::Cond{};
    if (const auto* found = std::find(linalg_names.begin(), linalg_names.end(), name); found != linalg_names.end()) {
      return op::Linalg{static_cast<op::Linalg::Kind>(found - linalg_names.begin()), in_.accept("lower"),
                        in_.accept("unit")};
    }
    const ScalarOp* scalar = find_scalar_op(name);
    if (scalar == nullptr) fail(token, "unknown op " + text::show(token));
    return op::Scalar{scalar};
  }

  /// Up to the end of the line, or the brace that opens a region.
  Line read_line() {
    Line line;
    do {
      line.labels.push_back(in_.expect(Token::Kind::Label, "a label such as %x"));
    } while (in_.accept(","));
    in_.expect("=");
    line.op_name = in_.expect(Token::Kind::Word, "an op");
    if (line.op_name.text != "size" && in_.accept("(")) in_.list(")", [&] { line.operands.push_back(in_.value()); });
    line.op = read_op(line.op_name);
    auto* constant = std::get_if<op::Constant>(&line.op);
    const text::Lexer elements = static_cast<const text::Lexer&>(in_);
    if (constant != nullptr) in_.skip_elements();
    if (in_.accept("as")) line.name = in_.string();
    in_.expect(":");
    do {
      line.types.push_back(in_.type());
    } while (in_.accept(","));
    if (line.types.size() != line.labels.size()) {
      fail(line.labels[0], fmt::format("{} labels have {} types", line.labels.size(), line.types.size()));
    }
    if (constant != nullptr) {
      reporting_overflow(line,
                         [&] { constant->data = std::make_shared<Array>(read_elements(elements, line.types[0])); });
    }
    return line;
  }

  template <class Work>
  static void reporting_overflow(const Line& line, const Work& work) {
    try {
      work();
    } catch (const ShapeError&) {
      fail(line.op_name, fmt::format("{}: a size overflows 64 bits", line.op_name.text));
    }
  }

  Value finish(Line line) {
    const NodePtr node = make_node(std::move(line.op), line.operands, line.types, line.name);
    reporting_overflow(line, [&] {
      std::optional<std::string> fault = find_fault(*node);
      if (!fault) fault = find_range_fault(*node);
      if (fault) fail(line.op_name, fmt::format("{}: {}", line.op_name.text, *fault));
    });
    for (std::size_t k = 0; k < line.labels.size(); ++k) in_.define(line.labels[k], Value(node, static_cast<int>(k)));
    in_.end_line();
    return Value(node);
  }

  /// Reads the lines that define nodes and sizes. Those of a loop's step begin with its Params.
  void read_nodes(int depth, op::Loop* loop = nullptr) {
    const Binder binder = loop != nullptr ? new_binder() : 0;
    while (in_.peek().kind == Token::Kind::Label || in_.peek().kind == Token::Kind::SizeName) {
      if (in_.peek().kind == Token::Kind::SizeName) {
        in_.define_size();
        continue;
      }
      Line line = read_line();
      const Token op_name = line.op_name;
      if (std::holds_alternative<op::Param>(line.op)) {
        read_param(std::move(line), loop, binder);
      } else if (op_name.text == "input" || op_name.text == "extent") {
        if (depth > 0) fail(op_name, "inputs and extents belong outside loops and branches");
        read_argument(std::move(line));
      } else {
        read_regions(line, depth + 1);
        last_node_ = finish(std::move(line)).node_ptr();
      }
    }
  }

  void read_param(Line line, op::Loop* loop, Binder binder) {
    const bool is_index = line.op_name.text == "step";
    if (loop == nullptr || is_index == static_cast<bool>(loop->index)) {
      fail(line.op_name, "a loop has one step and then its states, and nothing else has either");
    }
    line.op = op::Param{binder, is_index ? 0 : static_cast<int>(loop->states.size()) + 1};
    (is_index ? loop->index : loop->states.emplace_back()) = finish(std::move(line));
  }

  void read_argument(Line line) {
    const Token label = line.labels[0];
    const Value value = finish(std::move(line));
    if (value.as<op::Extent>() != nullptr) {
      extents_.emplace_back(value, label);
      return;
    }
    program_.inputs.push_back(value);
    for (const Value& extent : strict_inputs(value.node())) used_extents_.insert(extent);
  }

  template <class Read>
  void read_region(int depth, const Read& read) {
    if (depth > max_region_depth)
      fail(in_.peek(), fmt::format("loops and branches may nest {} deep", max_region_depth));
    in_.expect("{");
    in_.end_line();
    const std::size_t outer = in_.mark();
    read();
    in_.forget(outer);
    in_.expect("}");
  }

  void read_step(op::Loop& loop, int depth) {
    read_nodes(depth, &loop);
    if (!loop.index) in_.fail_expecting("the loop's index, as in \"%i = step : i64[]\"");
    if (in_.accept("next")) loop.next = in_.values_to_end_of_line();
    if (in_.accept("yield")) loop.outputs = in_.values_to_end_of_line();
    if (in_.accept("until")) {
      loop.until = in_.value();
      in_.end_line();
    }
  }

  void read_branch(Values& results, int depth) {
    read_nodes(depth);
    in_.expect("yield");
    results = in_.values_to_end_of_line();
  }

  void read_regions(Line& line, int depth) {
    if (auto* loop = std::get_if<op::Loop>(&line.op)) {
      if (loop->trips.constant().value_or(0) < 0) fail(line.op_name, "a loop's trips cannot be negative");
      read_region(depth, [&] { read_step(*loop, depth); });
    } else if (auto* cond = std::get_if<op::Cond>(&line.op)) {
      read_region(depth, [&] { read_branch(cond->if_true, depth); });
      in_.expect("else");
      read_region(depth, [&] { read_branch(cond->if_false, depth); });
    }
  }

  std::string_view text_;
  text::Reader in_;
  Program program_;
  NodePtr last_node_;
  std::vector<std::pair<Value, Token>> extents_;
  std::unordered_set<Value> used_extents_;
};

}  // namespace

Program parse(std::string_view text) { return Parser(text).parse(); }

}  // namespace abreast::ir
