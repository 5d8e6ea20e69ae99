// A record is a row of i64: the print's number, its steps, its value's shape, and the bits of the first elements.
#include "frontend/function/print_log.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <unordered_set>

#include "frontend/function/annotations.h"
#include "frontend/function/state.h"
#include "ir/scope.h"
#include "passes/loops/sketch.h"

namespace abreast::frontend {
namespace {

namespace op = ir::op;
using ir::Size;
using ir::Value;
using ir::Values;

constexpr std::int64_t most_lines = 1000, most_elements = 32;

std::int64_t steps_of(const ir::Node& print) { return std::ssize(print.operands) - 2; }
std::int64_t header_length(const ir::Node& print) { return 1 + steps_of(print) + print.operands[0].rank(); }

class LogBuilder {
 public:
  LogBuilder(const std::vector<ir::NodePtr>& prints, Value limit) : prints_(prints), limit_(std::move(limit)) {
    for (const ir::NodePtr& print : prints) width_ = std::max(width_, header_length(*print) + most_elements);
  }

  /// The count of records, and the log. One more than is shown tells that there are more.
  Values build(const Values& outputs) const {
    return through(ir::arrange(outputs), {ir::from_size(0), ir::zeros({i64, {most_lines + 1, width_}})});
  }

 private:
  /// Nothing is evaluated once the log is full, so that a later failure can be stopped short of.
  Values through(const ir::Scope& scope, Values log) const {
    for (const ir::NodePtr& node : scope.nodes) {
      if (const Values longer = through(scope, node, log); longer != log) log = ir::cond(is_full(log), log, longer);
    }
    return log;
  }

  Values through(const ir::Scope& scope, const ir::NodePtr& node, const Values& log) const {
    if (node->as<op::Print>() != nullptr) return ir::cond(node->operands[1], appended(node, log), log);
    const auto regions = scope.regions.find(node.get());
    if (regions == scope.regions.end()) return log;
    if (node->as<op::Loop>() != nullptr) return through_loop(*node, regions->second[0], log);
    const Values if_true = through(regions->second[0], log), if_false = through(regions->second[1], log);
    return if_true == if_false ? log : ir::cond(node->operands[0], if_true, if_false);
  }

  Values through_loop(const ir::Node& loop, const ir::Scope& step, const Values& log) const {
    passes::LoopSketch sketch(loop);
    const std::size_t states = sketch.states.size();
    const Values before = {sketch.add_state(log[0], "the count"), sketch.add_state(log[1], "the log")};
    const Values after = through(step, before);
    if (after == before) return log;

    op::Loop& model = sketch.model;
    const auto truth = [](bool value) { return ir::constant(ir::Literal::integer(boolean, value ? 1 : 0)); };
    Values stopped = model.states, going = model.next;
    stopped.push_back(truth(true));
    going.push_back(model.until ? model.until : truth(false));
    const Values next = ir::cond(is_full(after), stopped, going);
    for (std::size_t k = 0; k < sketch.states.size(); ++k)
      sketch.states[k].next = k < states ? next[k] : after[k - states];
    model.until = next.back();
    model.parallel = model.must_be_parallel = false;
    sketch.outputs.clear();
    const Values results = sketch.build();
    return {results[states], results[states + 1]};
  }

  Value is_full(const Values& log) const { return ir::less_equal(limit_, log[0]); }

  Values appended(const ir::NodePtr& print, const Values& log) const {
    const Value& x = print->operands[0];
    Values header = {ir::from_size(std::ranges::find(prints_, print) - prints_.begin())};
    header.insert(header.end(), print->operands.begin() + 2, print->operands.end());
    for (const Size& length : x.shape()) header.push_back(ir::from_size(length));
    for (Value& number : header) number = ir::repeated(number, 0, 1);

    const Size count = ir::product(x.shape());
    const Value first = ir::slice(ir::reshape(x, {count}), 0, 0, ir::min(count, most_elements));
    const Value bits = ir::is_float(x.dtype()) ? ir::bitcast(ir::cast(first, f64), i64) : ir::cast(first, i64);
    const Size row = ir::min(ir::max(ir::as_size(log[0]), 0), most_lines);
    const Value headed = ir::update(log[1], ir::concat(header, 0), {{row}, {0, 0}}, ir::Combine::Set);
    return {log[0] + 1, ir::update(headed, bits, {{row}, {header_length(*print), 0}}, ir::Combine::Set)};
  }

  const std::vector<ir::NodePtr>& prints_;
  Value limit_;
  std::int64_t width_ = 0;
};

/// Takes the elements that it shows from the front of `elements`.
std::string nested(std::span<const std::int64_t> shape, std::span<const std::string>& elements) {
  if (shape.empty()) return std::exchange(elements, elements.subspan(1)).front();
  std::vector<std::string> rows(shape[0]);
  for (std::string& row : rows) row = nested(shape.subspan(1), elements);
  return fmt::format("[{}]", fmt::join(rows, ", "));
}

std::string value_text(const ir::Node& print, std::span<const std::int64_t> shape, std::span<const std::int64_t> bits) {
  const DType dtype = print.types[0].dtype;
  const std::int64_t count = std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
  const bool is_complex = print.as<op::Print>()->complex;
  if (is_complex) shape = shape.first(shape.size() - 1);
  std::vector<std::string> elements;
  for (std::int64_t k = 0; k < std::min(count, most_elements); ++k) {
    const std::string text = ir::Literal::from_bits(ir::is_float(dtype) ? f64 : i64, bits[k]).cast(dtype).to_string();
    if (is_complex && k % 2 == 1) {
      elements.back() += (text.starts_with('-') ? "" : "+") + text + "j";
    } else {
      elements.push_back(text);
    }
  }
  std::span<const std::string> rest = elements;
  if (count > 0 && count <= most_elements) return nested(shape, rest);
  return fmt::format("[{}{}] of shape ({})", fmt::join(elements, ", "), count > 0 ? ", ..." : "",
                     fmt::join(shape, ", "));
}

std::string line_of(const ir::Node& print, std::span<const std::int64_t> record) {
  const std::span<const std::int64_t> steps = record.subspan(1, steps_of(print));
  std::string heading = print.as<op::Print>()->label;
  if (!steps.empty()) {
    heading +=
        fmt::format("{}step{} {}", heading.empty() ? "" : ", ", steps.size() > 1 ? "s" : "", fmt::join(steps, ", "));
  }
  return fmt::format("{}{}{}\n", heading, heading.empty() ? "" : ": ",
                     value_text(print, record.subspan(1 + steps.size(), print.operands[0].rank()),
                                record.subspan(header_length(print))));
}

}  // namespace

std::unique_ptr<PrintLog> PrintLog::make(const ir::Program& program, FunctionOptions options) {
  const auto prints_in = [](const Values& outputs) {
    std::vector<ir::NodePtr> nodes = ir::reachable(outputs);
    std::erase_if(nodes, [](const ir::NodePtr& node) { return node->as<op::Print>() == nullptr; });
    return nodes;
  };
  std::vector<ir::NodePtr> prints = prints_in(program.outputs);
  if (prints.empty()) return nullptr;

  Definition logger = {{program.inputs, {}}, {}, {}};
  const Value& limit = logger.program.inputs.emplace_back(ir::input("limit", i64, {}));
  logger.program.outputs = without_annotations(LogBuilder(prints, limit).build(program.outputs));
  options.check_finite = false;
  return std::make_unique<PrintLog>(std::move(prints), FunctionState::make(std::move(logger), options));
}

std::vector<Tensor> PrintLog::run(std::span<const Tensor> arguments, std::int64_t limit) const {
  std::vector<Tensor> all(arguments.begin(), arguments.end());
  all.push_back(Tensor::scalar(limit));
  try {
    std::vector<Tensor> results = logger_.call(all);
    results[0].wait();
    return results;
  } catch (const ShapeError&) {
    return {};
  } catch (const IndexError&) {
    return {};
  } catch (const AssertionError&) {
    return {};
  }
}

std::vector<Tensor> PrintLog::run_until_failure(std::span<const Tensor> arguments) const {
  std::vector<Tensor> longest = run(arguments, most_lines + 1);
  if (!longest.empty()) return longest;
  for (std::int64_t succeeds = 0, fails = most_lines + 1; succeeds + 1 < fails;) {
    const std::int64_t limit = std::midpoint(succeeds, fails);
    std::vector<Tensor> results = run(arguments, limit);
    (results.empty() ? fails : succeeds) = limit;
    if (!results.empty()) longest = std::move(results);
  }
  return longest;
}

void PrintLog::write(std::span<const Tensor> arguments) const {
  const std::vector<Tensor> results = run_until_failure(arguments);
  if (results.empty()) return;
  const auto count = results[0].item<std::int64_t>();
  const std::vector<std::int64_t> log = results[1].to_vector<std::int64_t>();
  const std::int64_t width = results[1].shape()[1];
  std::string text;
  // A gradient computes a loop's steps again.
  std::unordered_set<std::string> written;
  for (std::int64_t row = 0; row < std::min(count, most_lines); ++row) {
    const std::span<const std::int64_t> record = std::span(log).subspan(row * width, width);
    if (const auto [line, is_new] = written.insert(line_of(*prints_[record[0]], record)); is_new) text += *line;
  }
  if (count > most_lines)
    text += fmt::format("debug_print: only {} lines are shown; choose them with `when`\n", most_lines);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace abreast::frontend
