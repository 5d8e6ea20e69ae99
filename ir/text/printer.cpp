// Writes a program one node a line, nested as `arrange` nests it. Nothing in the text depends on ids, so equal
// programs print alike.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_set>

#include "ir/op_fields.h"
#include "ir/scope.h"
#include "ir/size_intricate.h"
#include "ir/text.h"
#include "ir/text/lexer.h"

namespace abreast::ir {
namespace {

template <class Items, class Show>
std::string join(const Items& items, const Show& show) {
  std::string text;
  for (const auto& item : items) text.append(text.empty() ? "" : ", ").append(show(item));
  return text;
}

std::string exact_text(Literal value) {
  if (!is_float(value.type()) || !std::isnan(value.to_real())) return value.to_string();
  const double plain = std::copysign(std::numeric_limits<double>::quiet_NaN(), value.to_real());
  return value == Literal::real(value.type(), plain) ? value.to_string() : fmt::format("{:#x}", value.bits());
}

template <class Names, class Enum>
std::string word(const Names& names, Enum value) {
  return std::string(names[static_cast<std::size_t>(value)]);
}

class Printer {
 public:
  explicit Printer(Constants constants) : constants_(constants) {}

  std::string print(const Program& program) && {
    text_ = fmt::format("{} {}\n", text::format_name, text::format_version);
    for (const Value& input : program.inputs) {
      for (const Value& extent : strict_inputs(input.node())) {
        if (!labels_.contains(extent)) write_node(extent.node_ptr(), 0);
      }
      write_node(input.node_ptr(), 0);
    }
    write_scope(arrange(program.outputs, {.runs = [](const Size&) { return true; }}), 0);
    write_list("return", program.outputs, 0);
    write_line(text::last_line, 0);
    return std::move(text_);
  }

 private:
  /// The user's name where that is a plain word and free, and otherwise a number.
  const std::string& define(const Value& value) {
    const std::string& name = value.node().name;
    const bool named = value.node().types.size() == 1 && text::is_word(name) && taken_.insert(name).second;
    labels_[value] = names_.size();
    return names_.emplace_back("%" + (named ? name : std::to_string(numbered_++)));
  }

  /// A value that nothing defines, in a program that would not verify, is marked so.
  std::size_t position_of(const Value& value) {
    if (!labels_.contains(value)) {
      define(value);
      names_.back().insert(1, "undefined_");
    }
    return labels_.at(value);
  }

  std::string labels(const Values& values) {
    return join(values, [&](const Value& value) { return names_[position_of(value)]; });
  }

  /// The size over symbols whose ids are their positions in the text. Each intricate atom is one of them.
  Size renumbered(const Size& size) { return sizes_.named(sizes_.positioned(size)); }

  Size position_of(const Symbol& symbol) { return Size(Symbol{position_of(value_of(symbol)), symbol.nonnegative}); }

  /// Writes the line that names an intricate atom, which comes before the line in hand.
  Size write_atom(const Atom& atom, const Size& left, const Size& right) {
    const std::string name = fmt::format("${}", named_sizes_++);
    const std::string first = show_renumbered(left);
    const std::string second = show_renumbered(right);
    write_line(atom.kind == Atom::Kind::FloorDiv
                   ? fmt::format("{} = ({}) // ({})", name, first, second)
                   : fmt::format("{} = {}({}, {})", name, atom.kind == Atom::Kind::Min ? "min" : "max", first, second),
               depth_);
    names_.push_back(name);
    return Size(Symbol{names_.size() - 1});
  }

  std::string show_renumbered(const Size& size) const {
    return size.to_string([&](const Symbol& symbol) {
      return symbol.id < text::first_axis_id ? names_[symbol.id] : fmt::format("@{}", symbol.id - text::first_axis_id);
    });
  }

  std::string show(const Size& size) { return show_renumbered(renumbered(size)); }

  std::string show(const Type& type) {
    return fmt::format("{}[{}]", name_of(type.dtype), join(type.shape, [&](const Size& size) { return show(size); }));
  }

  std::string show(const std::vector<AxisMap>& axes) {
    const auto position = [&](const AxisMap& map) {
      const Size offset = renumbered(map.offset);
      return show_renumbered(map.axis == AxisMap::fixed ? offset : offset + text::window_axis(map.axis) * map.step);
    };
    return "[" + join(axes, position) + "]";
  }

  static std::string show(const Failure& failure) {
    return word(failure_names, failure.kind) + " " + text::quote(failure.message);
  }

  /// An op with fields that are not printed elsewhere needs an overload, or it would not survive being saved.
  template <class Plain>
    requires std::is_empty_v<Plain>
  static std::string attributes(const Plain&) {
    return {};
  }
  static std::string attributes(const op::Param&) { return {}; }
  static std::string attributes(const op::Scalar&) { return {}; }
  static std::string attributes(const op::Cond&) { return {}; }
  std::string attributes(const op::Constant& constant) const {
    const Array& data = *constant.data;
    if (constants_ == Constants::AsBytes) {
      const std::string_view bytes(reinterpret_cast<const char*>(data.bytes.data()), data.bytes.size());
      return fmt::format(" {} bytes {}", bytes.size(), bytes);
    }
    if (data.shape.empty()) return " " + exact_text(data.get(0));
    std::string text = " [";
    for (std::int64_t k = 0, count = data.count(); k < count; ++k)
      text += (k > 0 ? ", " : "") + exact_text(data.get(k));
    return text + "]";
  }
  std::string attributes(const op::SizeValue& value) { return " " + show(value.size); }
  std::string attributes(const op::View& view) { return " " + show(view.axes); }
  static std::string attributes(const op::Concat& concat) { return fmt::format(" axis {}", concat.axis); }
  std::string attributes(const op::Update& update) {
    return " " + word(combine_names, update.combine) + " " + show(update.axes);
  }
  std::string attributes(const op::Index& index) {
    const std::string bound = show(index.bound);
    std::string text = fmt::format(" bound {} window {} else {}", bound, show(index.window), show(index.failure));
    if (index.place.empty()) return text;
    return fmt::format("{} at {} [{}]", text, text::quote(index.place),
                       join(index.steps, [&](const Size& size) { return show(size); }));
  }
  static std::string attributes(const op::Rules& rules) {
    return fmt::format(" values {} arguments {}{}{}", rules.values, rules.arguments, rules.forward ? " forward" : "",
                       rules.reverse ? " reverse" : "");
  }
  static std::string attributes(const op::Print& print) {
    return " " + text::quote(print.label) + (print.complex ? " complex" : "");
  }
  std::string attributes(const op::Fourier& fourier) {
    return fmt::format(" {} length {}", word(fourier_names, fourier.kind), show(fourier.length));
  }
  std::string attributes(const op::Require& require) {
    std::string text = " that " + show(require.left);
    text += (require.relation == op::Require::Relation::Equal ? " == " : " <= ") + show(require.right);
    return fmt::format("{} else {} [{}]", text, show(require.failure),
                       join(require.details, [&](const Size& size) { return show(size); }));
  }
  static std::string attributes(const op::Scatter& scatter) {
    return " " + word(combine_names, scatter.combine) + (scatter.unique ? " unique" : "");
  }
  static std::string attributes(const op::Reduce& reduce) {
    return fmt::format(" {} axes {}", word(monoid_names, reduce.monoid), reduce.axes);
  }
  static std::string attributes(const op::Prefix& prefix) { return " " + word(monoid_names, prefix.monoid); }
  static std::string attributes(const op::Linalg& linalg) {
    return std::string(linalg.lower ? " lower" : "") + (linalg.unit ? " unit" : "");
  }
  std::string attributes(const op::Loop& loop) {
    std::string text = " trips " + show(loop.trips);
    if (loop.truncate_gradient != 0) text += fmt::format(" truncate_gradient {}", loop.truncate_gradient);
    if (loop.checkpoint) text += " checkpoint";
    if (loop.must_be_parallel) text += " must_be_parallel";
    if (loop.role != op::Loop::Role::Plain) text += fmt::format(" role {}", role_names[static_cast<int>(loop.role)]);
    return text;
  }

  void write_line(std::string_view line, int depth) {
    text_.append(2 * static_cast<std::size_t>(depth), ' ').append(line).push_back('\n');
  }

  void write_list(std::string_view keyword, const Values& values, int depth) {
    write_line(std::string(keyword) + (values.empty() ? "" : " ") + labels(values), depth);
  }

  void write_node(const NodePtr& node, int depth) {
    depth_ = depth;
    std::string line(op_name(*node));
    if (const auto* param = node->as<op::Param>()) line = param->position == 0 ? "step" : "state";
    if (!node->operands.empty()) line += "(" + labels(node->operands) + ")";
    line += std::visit([&](const auto& op) { return attributes(op); }, node->op);
    if (!node->name.empty()) line += " as " + text::quote(node->name);
    line += " : " + join(node->types, [&](const Type& type) { return show(type); });
    if (node->as<op::Loop>() != nullptr || node->as<op::Cond>() != nullptr) line += " {";
    write_line(join(results_of(node), [&](const Value& value) { return define(value); }) + " = " + line, depth);
  }

  void write_step(const op::Loop& loop, const Scope& step, int depth) {
    write_node(loop.index.node_ptr(), depth);
    for (const Value& state : loop.states) write_node(state.node_ptr(), depth);
    write_scope(step, depth);
    if (!loop.next.empty()) write_list("next", loop.next, depth);
    if (!loop.outputs.empty()) write_list("yield", loop.outputs, depth);
    if (loop.until) write_list("until", {loop.until}, depth);
  }

  void write_scope(const Scope& scope, int depth) {
    for (const NodePtr& node : scope.nodes) {
      write_node(node, depth);
      const auto regions = scope.regions.find(node.get());
      if (regions == scope.regions.end()) continue;
      for (const Scope& region : regions->second) {
        const KnownSizes outer = sizes_;
        if (const auto* loop = node->as<op::Loop>()) {
          write_step(*loop, region, depth + 1);
        } else {
          write_scope(region, depth + 1);
          write_list("yield", region.results, depth + 1);
        }
        write_line(&region == &regions->second.back() ? "}" : "} else {", depth);
        sizes_ = outer;
      }
    }
  }

  Constants constants_;
  std::string text_;
  /// Each value's position in `names_`. A node that two regions hold is defined anew in each.
  std::unordered_map<Value, std::size_t> labels_;
  std::vector<std::string> names_;
  std::unordered_set<std::string> taken_;
  std::size_t numbered_ = 0, named_sizes_ = 0;
  int depth_ = 0;
  /// The intricate atoms that the present region can see.
  struct KnownSizes {
    SizeRewriter positioned, named;
  };
  KnownSizes sizes_ = {
      SizeRewriter([this](const Symbol& symbol) { return position_of(symbol); }),
      SizeRewriter([this](const Atom& atom, const Size& a, const Size& b) { return write_atom(atom, a, b); })};
};

}  // namespace

std::string print(const Program& program, Constants constants) { return Printer(constants).print(program); }

}  // namespace abreast::ir
