// Einstein summation. Each operand becomes a term with one axis for each distinct label. Then, until one term is left,
// the pair whose product takes the least work is contracted, and labels that nothing else needs are summed out.
#include <algorithm>
#include <map>
#include <tuple>

#include "abreast/linalg.h"
#include "frontend/complex/arithmetic.h"
#include "frontend/ops/operand.h"
#include "frontend/ops/products.h"

namespace abreast {

using namespace frontend;

namespace {

constexpr std::string_view op = "einsum";
/// What the order of contraction assumes of a length that is not known yet.
constexpr double assumed_length = 1000;

/// A letter's code, or a negative number for an axis under the ellipsis, counted from its end.
using Label = int;
using Labels = std::vector<Label>;
using Lengths = std::map<Label, ir::Size>;

struct Term {
  ir::Value value;
  Labels labels;
};

bool has(const Labels& labels, Label label) { return std::ranges::count(labels, label) > 0; }
int place_of(const Labels& labels, Label label) {
  return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
}

int count_letters(std::string_view text) {
  return static_cast<int>(text.size()) - (text.find("...") == std::string_view::npos ? 0 : 3);
}

Labels parse_labels(std::string_view text, int ellipsis_axes) {
  Labels labels;
  const std::size_t ellipsis = text.find("...");
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (i == ellipsis) {
      for (Label label = -ellipsis_axes; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
      labels.push_back(c);
    } else {
      fail<Error>(op, "the subscripts \"{}\" are not letters with at most one \"...\"", text);
    }
  }
  return labels;
}

std::vector<Labels> parse_inputs(std::string_view text, const std::vector<Operand>& operands) {
  const auto count = std::ranges::count(text, ',') + 1;
  if (count != std::ssize(operands)) {
    fail<Error>(op, "\"{}\" describes {} operands, but {} are given", text, count, operands.size());
  }
  std::vector<Labels> inputs;
  for (const Operand& x : operands) {
    const std::string_view own = text.substr(0, text.find(','));
    text.remove_prefix(std::min(own.size() + 1, text.size()));
    inputs.push_back(parse_labels(own, x.rank() - count_letters(own)));
    if (std::ssize(inputs.back()) != x.rank()) {
      fail<ShapeError>(op, "{} has shape {}, which does not fit the subscripts \"{}\"", x.label, x.shape(), own);
    }
  }
  return inputs;
}

/// With no text, the axes under the ellipsis and then the letters that appear once, in order.
Labels parse_output(std::optional<std::string_view> text, const std::vector<Labels>& inputs) {
  std::map<Label, int> uses;
  for (const Labels& labels : inputs) {
    for (const Label label : labels) ++uses[label];
  }
  Labels output;
  if (!text) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) output.push_back(label);
    }
    return output;
  }
  output = parse_labels(*text, uses.empty() ? 0 : -uses.begin()->first);
  for (const Label label : output) {
    if (uses.contains(label) && std::ranges::count(output, label) == 1) continue;
    fail<Error>(op, "the output's subscript {} must appear once there, and in an operand", std::string(1, char(label)));
  }
  if (uses.contains(-1) && !has(output, -1)) fail<Error>(op, "the operands have \"...\" axes, but the output does not");
  return output;
}

/// Gives every axis with one label the same length, but for those of length 1, which broadcast.
Lengths match_labels(std::vector<Operand>& operands, const std::vector<Labels>& inputs) {
  Lengths lengths;
  std::map<Label, std::pair<Operand*, int>> models;
  const auto for_each_axis = [&](const auto& visit) {
    for (std::size_t k = 0; k < operands.size(); ++k) {
      for (int axis = 0; axis < operands[k].rank(); ++axis) visit(operands[k], axis, inputs[k][axis]);
    }
  };
  for_each_axis([&](Operand& x, int axis, Label label) {
    ir::Size& length = lengths.try_emplace(label, 1).first->second;
    if (x.length(axis) == 1 || (length != 1 && simpler(length, x.length(axis)) == length)) return;
    length = x.length(axis);
    models[label] = {&x, axis};
  });
  for_each_axis([&](Operand& x, int axis, Label label) {
    if (x.length(axis) != 1) match_axes(op, *models[label].first, models[label].second, x, axis);
  });
  return lengths;
}

/// Takes the diagonal along labels that repeat.
Term term_of(const ir::Value& x, const Labels& written, const Lengths& lengths) {
  Labels labels;
  ir::Shape shape;
  std::vector<ir::AxisMap> axes(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Label label = written[axis];
    if (!has(labels, label)) {
      labels.push_back(label);
      shape.push_back(lengths.at(label));
    }
    if (x.shape()[axis] == lengths.at(label)) axes[axis].axis = place_of(labels, label);
  }
  return {ir::view(x, std::move(axes), std::move(shape)), labels};
}

/// The labels that the output, or a term other than these two, has.
Labels needed_beyond(const std::vector<Term>& terms, std::size_t a, std::size_t b, Labels output) {
  for (std::size_t k = 0; k < terms.size(); ++k) {
    if (k != a && k != b) output.insert(output.end(), terms[k].labels.begin(), terms[k].labels.end());
  }
  return output;
}

void sum_unneeded(Term& term, const Labels& needed) {
  std::vector<int> axes;
  for (int axis = 0; axis < term.value.rank(); ++axis) {
    if (!has(needed, term.labels[axis])) axes.push_back(axis);
  }
  if (axes.empty()) return;
  term.value = ir::reduce_axes(term.value.dtype() == boolean ? ir::Monoid::Max : ir::Monoid::Sum, term.value, axes);
  std::erase_if(term.labels, [&](Label label) { return !has(needed, label); });
}

/// Lower is better: outer products last, then the least work, then the smallest result.
std::tuple<bool, double, double> cost_of(const Term& a, const Term& b, const Labels& needed, const Lengths& lengths) {
  bool shares = a.labels.empty() || b.labels.empty();
  double work = 1;
  double size = 1;
  for (const auto& [label, length] : lengths) {
    if (!has(a.labels, label) && !has(b.labels, label)) continue;
    shares = shares || (has(a.labels, label) && has(b.labels, label));
    const double estimate = length.constant() ? static_cast<double>(*length.constant()) : assumed_length;
    work *= estimate;
    if (has(needed, label)) size *= estimate;
  }
  return {!shares, work, size};
}

Term product_of(const Term& a, const Term& b, const Labels& needed) {
  Factor left = {a.value, {}, {}};
  Factor right = {b.value, {}, {}};
  Labels labels;
  for (const Label label : a.labels) {
    if (!has(b.labels, label)) continue;
    const bool kept = has(needed, label);
    (kept ? left.batch : left.summed).push_back(place_of(a.labels, label));
    (kept ? right.batch : right.summed).push_back(place_of(b.labels, label));
    if (kept) labels.push_back(label);
  }
  std::ranges::copy_if(a.labels, std::back_inserter(labels), [&](Label label) { return !has(b.labels, label); });
  std::ranges::copy_if(b.labels, std::back_inserter(labels), [&](Label label) { return !has(a.labels, label); });
  return {contract(left, right), labels};
}

void contract_cheapest_pair(std::vector<Term>& terms, const Labels& output, const Lengths& lengths) {
  const auto cost = [&](std::size_t a, std::size_t b) {
    return cost_of(terms[a], terms[b], needed_beyond(terms, a, b, output), lengths);
  };
  auto best = std::tuple(cost(0, 1), std::size_t{0}, std::size_t{1});
  for (std::size_t b = 2; b < terms.size(); ++b) {
    for (std::size_t a = 0; a < b; ++a) best = std::min(best, std::tuple(cost(a, b), a, b));
  }
  const auto [unused, a, b] = best;
  terms[a] = product_of(terms[a], terms[b], needed_beyond(terms, a, b, output));
  terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(b));
}

}  // namespace

Expr einsum(std::string_view subscripts, const std::vector<Expr>& operands) {
  if (any_complex(operands))
    return on_complex::multilinear(operands, [&](const auto& x) { return einsum(subscripts, x); });
  std::string text(subscripts);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::vector<Operand> factors = operands_of(op, operands);
  const std::vector<Labels> inputs = parse_inputs(std::string_view(text).substr(0, arrow), factors);
  const Labels output = parse_output(
      arrow == std::string::npos ? std::nullopt : std::optional(std::string_view(text).substr(arrow + 2)), inputs);
  convert(op, factors, common_type(factors));
  const Lengths lengths = match_labels(factors, inputs);

  std::vector<Term> terms;
  terms.reserve(factors.size());
  for (std::size_t k = 0; k < factors.size(); ++k) terms.push_back(term_of(factors[k].value, inputs[k], lengths));
  for (std::size_t k = 0; k < terms.size(); ++k) sum_unneeded(terms[k], needed_beyond(terms, k, k, output));
  while (terms.size() > 1) contract_cheapest_pair(terms, output, lengths);

  std::vector<int> order;
  for (const Label label : output) order.push_back(place_of(terms[0].labels, label));
  return wrap(ir::permute(terms[0].value, order));
}

}  // namespace abreast
