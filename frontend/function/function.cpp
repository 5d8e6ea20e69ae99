#include "abreast/function.h"

#include <algorithm>

#include "frontend/complex/parts.h"
#include "frontend/expr_access.h"
#include "frontend/function/state.h"
#include "ir/origin.h"
#include "runtime/stack.h"

namespace abreast {
namespace {

std::vector<Expr> wrap_all(std::span<const ir::Value> values, const std::set<std::size_t>& complex) {
  std::vector<Expr> list;
  for (const ir::Value& x : values)
    list.push_back(complex.contains(list.size()) ? frontend::unpacked(x) : frontend::wrap(x));
  return list;
}

}  // namespace

Function function(const std::vector<Expr>& inputs, const std::vector<Expr>& outputs, const FunctionOptions& options) {
  return runtime::with_deep_stack(
      [&] { return frontend::FunctionState::make(frontend::define(inputs, outputs, options), options); });
}

void record_source_lines(bool on, std::string (*current_line)()) { ir::record_origins(on, current_line); }

std::vector<Tensor> Function::call(std::span<const Tensor> arguments, const CallOptions& options) const {
  return state_->call(arguments, options);
}

void Function::compile(const std::vector<Tensor>& arguments) const { state_->compile(arguments); }

std::vector<Expr> Function::apply(const std::vector<Expr>& arguments) const {
  return runtime::with_deep_stack([&] { return frontend::applied(state_->definition(), arguments); });
}

std::vector<Expr> Function::inputs() const {
  return wrap_all(state_->definition().user_inputs(), state_->definition().complex_inputs);
}
std::vector<Expr> Function::outputs() const {
  return wrap_all(state_->definition().user_outputs(), state_->definition().complex_outputs);
}

std::vector<Shared> Function::shared_variables() const {
  const frontend::Definition& definition = state_->definition();
  const auto inputs = std::span(definition.program.inputs).last(definition.reads.size());
  std::vector<Shared> variables;
  for (const auto& cell : definition.variables()) {
    const auto read = std::ranges::find(definition.reads, cell);
    const ir::Value input = read != definition.reads.end()
                                ? inputs[read - definition.reads.begin()]
                                : frontend::shared_input(cell, ir::Values(cell->sizes.size()));
    variables.push_back(Shared(cell->is_complex ? frontend::unpacked(input) : frontend::wrap(input), cell));
  }
  return variables;
}

Stats Function::stats() const { return state_->totals().read(); }

}  // namespace abreast
