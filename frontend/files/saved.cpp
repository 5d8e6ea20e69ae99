#include "frontend/files/saved.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "frontend/complex/parts.h"
#include "frontend/complex/tensors.h"
#include "frontend/expr_access.h"
#include "frontend/function/state.h"
#include "ir/build.h"
#include "ir/text.h"
#include "runtime/tensor_data.h"

namespace abreast::frontend {
namespace {

struct Directive {
  int line = 0;
  std::string kind;
  std::size_t input = 0, output = 0;

  [[noreturn]] void fail(std::string_view what) const { throw Error(fmt::format("line {}, column 1: {}", line, what)); }
};

Directive parse_directive(int line, std::string_view text, const ir::Program& program) {
  std::istringstream words{std::string(text)};
  Directive directive = {line, ""};
  std::string input_word, value_word, surplus;
  words >> directive.kind;
  if (directive.kind == "accumulate_in_f64" && !(words >> surplus)) return directive;
  if (directive.kind == "complex_input" || directive.kind == "complex_output") {
    const bool is_input = directive.kind == "complex_input";
    const ir::Values& values = is_input ? program.inputs : program.outputs;
    std::size_t& number = is_input ? directive.input : directive.output;
    if (!(words >> number) || words >> surplus || number >= values.size()) {
      directive.fail(fmt::format("expected a number below {} after '{}'", values.size(), directive.kind));
    }
    const ir::Value& pairs = values[number];
    if (!ir::is_float(pairs.dtype()) || pairs.rank() == 0 || pairs.shape().back() != 2) {
      directive.fail("complex numbers are floats whose last axis has length 2");
    }
    return directive;
  }
  const bool complete = words >> input_word >> directive.input >> value_word >> directive.output && !(words >> surplus);
  if (!complete || (directive.kind != "shared" && directive.kind != "update") || input_word != "input" ||
      value_word != "value") {
    directive.fail("expected 'shared input N value N', 'update input N value N' or 'accumulate_in_f64' after '#!'");
  }
  if (directive.input >= program.inputs.size()) directive.fail(fmt::format("there is no input {}", directive.input));
  if (directive.output >= program.outputs.size())
    directive.fail(fmt::format("there is no output {}", directive.output));
  return directive;
}

std::vector<Directive> directives_in(std::string_view text, const ir::Program& program) {
  std::vector<Directive> directives;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  for (int number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    if (line.starts_with("#!")) directives.push_back(parse_directive(number, line.substr(2), program));
  }
  return directives;
}

Shared variable_for(const Directive& directive, const ir::Program& program, bool is_complex) {
  const ir::Value& input = program.inputs[directive.input];
  const auto* constant = program.outputs[directive.output].as<ir::op::Constant>();
  if (constant == nullptr) directive.fail(fmt::format("output {} is not a constant", directive.output));
  std::vector<Dim> sizes;
  for (const ir::Size& extent : input.shape()) sizes.push_back(extent.constant() ? Dim(*extent.constant()) : symbolic);
  const Tensor value = runtime::to_tensor(*constant->data);
  if (!is_complex) return shared(value, input.node().name, sizes);
  if (value.dtype() != input.dtype() || value.rank() == 0 || value.shape().back() != 2) {
    directive.fail(fmt::format("output {} does not hold complex numbers of the input's type", directive.output));
  }
  sizes.pop_back();
  return shared(as_numbers(value), input.node().name, sizes);
}

std::vector<Expr> all_but(const std::vector<Expr>& values, const std::set<std::size_t>& left_out) {
  std::vector<Expr> kept;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!left_out.contains(i)) kept.push_back(values[i]);
  }
  return kept;
}

}  // namespace

std::string to_text(const Function& function) {
  const FunctionState& state = FunctionState::of(function);
  const Definition& definition = state.definition();
  ir::Program program = definition.program;
  std::string text = state.options().accumulate_in_f64 ? "#! accumulate_in_f64\n" : "";

  for (const std::size_t input : definition.complex_inputs) text += fmt::format("#! complex_input {}\n", input);
  for (const std::size_t output : definition.complex_outputs) text += fmt::format("#! complex_output {}\n", output);

  Cells cells = definition.reads;
  for (const auto& cell : definition.writes) {
    if (std::ranges::count(cells, cell) > 0) continue;
    cells.push_back(cell);
    program.inputs.push_back(shared_input(cell, ir::Values(cell->sizes.size())));
  }
  const std::size_t first_input = definition.user_inputs().size();
  const LockedVariables still(definition);
  std::map<const SharedCell*, std::size_t> value_of;
  for (std::size_t input = first_input; const auto& cell : cells) {
    const auto [value, is_new] = value_of.try_emplace(cell.get(), program.outputs.size());
    if (is_new) program.outputs.push_back(ir::constant(runtime::to_array(cell->value)));
    if (cell->is_complex) text += fmt::format("#! complex_input {}\n", input);
    text += fmt::format("#! shared input {} value {}\n", input++, value->second);
  }
  for (std::size_t output = definition.user_outputs().size(); const auto& cell : definition.writes) {
    const auto position = static_cast<std::size_t>(std::ranges::find(cells, cell) - cells.begin());
    if (cell->is_complex) text += fmt::format("#! complex_output {}\n", output);
    text += fmt::format("#! update input {} value {}\n", first_input + position, output++);
  }
  return text + ir::print(program);
}

Function from_text(std::string_view text, FunctionOptions options) {
  const ir::Program program = ir::parse(text);
  std::map<std::size_t, Shared> by_value, by_input;
  std::set<std::size_t> hidden_inputs, hidden_outputs;
  const std::vector<Directive> directives = directives_in(text, program);
  std::vector<Expr> inputs = wrap(program.inputs), outputs = wrap(program.outputs);
  for (const Directive& directive : directives) {
    if (directive.kind == "complex_input") inputs[directive.input] = unpacked(program.inputs[directive.input]);
    if (directive.kind == "complex_output") outputs[directive.output] = unpacked(program.outputs[directive.output]);
  }
  for (const Directive& directive : directives) {
    if (directive.kind.starts_with("complex_")) continue;
    if (directive.kind == "accumulate_in_f64") {
      options.accumulate_in_f64 = true;
      continue;
    }
    hidden_outputs.insert(directive.output);
    if (directive.kind == "shared") {
      if (!by_value.contains(directive.output))
        by_value.emplace(directive.output, variable_for(directive, program, is_complex(inputs[directive.input])));
      by_input.emplace(directive.input, by_value.at(directive.output));
      hidden_inputs.insert(directive.input);
      options.givens.emplace_back(inputs[directive.input], by_value.at(directive.output));
    } else {
      if (!by_input.contains(directive.input)) directive.fail(fmt::format("input {} is not shared", directive.input));
      options.updates.emplace_back(by_input.at(directive.input), outputs[directive.output]);
    }
  }
  return function(all_but(inputs, hidden_inputs), all_but(outputs, hidden_outputs), options);
}

}  // namespace abreast::frontend
