#include "frontend/dividing/outline.h"

#include <algorithm>

#include "abreast/frameworks.h"
#include "frontend/dividing/stage.h"
#include "frontend/dividing/streamer.h"
#include "frontend/expr_access.h"
#include "frontend/ops/operand.h"
#include "ir/build.h"
#include "ir/interpreter.h"
#include "runtime/stack.h"
#include "runtime/tensor_data.h"

namespace abreast {
namespace frontend {

ir::Program optimised(const FunctionState& state) {
  FunctionOptions options = state.options();
  options.device = Device::cpu();
  return FunctionState(state.definition(), options).engine()->program();
}

ir::Value first_read(const ir::Values& outputs, const ir::Values& inputs) {
  for (const ir::NodePtr& node : ir::reachable(outputs)) {
    if (std::ranges::count(inputs, ir::Value(node)) > 0) return ir::Value(node);
  }
  return {};
}

FunctionOptions options_of_parts(const FunctionState& state) {
  FunctionOptions options = state.options();
  options.check_finite = false;  // the checks are in the graph already
  return options;
}

}  // namespace frontend

namespace {

using frontend::FunctionState;
using std::int64_t;

/// The user's own axes, without that of a complex number's parts.
std::span<const ir::Size> axes_of(const ir::Value& value, bool is_complex) {
  return std::span(value.shape()).first(value.shape().size() - (is_complex ? 1 : 0));
}

std::vector<std::vector<int64_t>> shapes_of(const std::string& op, const FunctionState& state,
                                            std::vector<Tensor> arguments, const std::vector<std::size_t>& absent) {
  const frontend::Definition& definition = state.definition();
  const std::vector<Tensor> converted =
      frontend::Signature(definition.user_inputs(), definition.complex_inputs).accept(arguments);
  if (!converted.empty()) arguments = converted;
  for (const auto& cell : definition.reads) arguments.push_back(cell->read());

  const ir::Program whole = frontend::optimised(state);
  ir::Program lengths = {whole.inputs, {}};
  std::vector<std::size_t> ranks;
  for (std::size_t k = 0; k < definition.user_outputs().size(); ++k) {
    const auto axes = axes_of(whole.outputs[k], definition.complex_outputs.contains(k));
    for (const ir::Size& extent : axes) lengths.outputs.push_back(ir::from_size(extent));
    ranks.push_back(axes.size());
  }
  std::vector<ir::Array> arrays;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    if (!frontend::first_read(lengths.outputs, {whole.inputs[k]})) {
      std::tie(lengths.inputs[k], arguments[k]) = frontend::lengths_alone(whole.inputs[k], arguments[k]);
    } else if (std::ranges::count(absent, k) > 0) {
      frontend::fail<Error>(op, "the outputs' shapes depend on the values of \"{}\", so it must be passed {}",
                            whole.inputs[k].node().name, whole.inputs[k].rank() == 0 ? "as a number" : "whole");
    }
    arrays.push_back(runtime::to_array(arguments[k]));
  }

  const std::vector<ir::Array> values = ir::interpret(lengths, arrays);
  std::vector<std::vector<int64_t>> shapes;
  for (auto value = values.begin(); const std::size_t rank : ranks) {
    for (int64_t& length : shapes.emplace_back(rank)) length = value++->get(0).to_integer();
  }
  return shapes;
}

std::optional<detail::Pass> pass_of(const FunctionState& state, std::vector<Tensor> arguments,
                                    const std::vector<std::size_t>& large, const std::vector<std::size_t>& absent) {
  const ir::Program program = frontend::optimised(state);
  ir::Values large_inputs;
  for (const std::size_t number : large) large_inputs.push_back(program.inputs.at(number));
  for (const std::size_t number : absent) {
    if (arguments.at(number).rank() == 0) arguments[number] = {};
  }
  const std::optional<frontend::Stage> stage = frontend::plan_stage(program, arguments, large_inputs);
  if (!stage) return std::nullopt;

  const auto part = [&](ir::Program own, const FunctionOptions& options) {
    // The shared variables are read without being passed.
    own.inputs.erase(own.inputs.begin() + std::ssize(arguments), own.inputs.begin() + std::ssize(program.inputs));
    frontend::Definition definition =
        frontend::define(frontend::wrap(own.inputs), frontend::wrap(own.outputs), options);
    definition.is_stable = true;
    return FunctionState::make(std::move(definition), options);
  };
  const FunctionOptions options = frontend::options_of_parts(state);
  detail::Pass pass = {.length = stage->length,
                       .rows = {},
                       .pieces = {},
                       .probe = part(stage->probe, {.device = Device::cpu()}),
                       .states = part(stage->states, options),
                       .block = part(stage->chunk, options),
                       .rest = part(stage->rest, options)};
  for (const auto& [output, axis] : stage->rows) pass.rows.emplace_back(output, axis);
  for (const frontend::Chunker::Piece& piece : stage->pieces) pass.pieces.push_back(piece.among(program.inputs));
  return pass;
}

}  // namespace

std::vector<std::size_t> detail::inputs_read(const Function& f) {
  const frontend::Definition& definition = FunctionState::of(f).definition();
  const std::vector<ir::NodePtr> nodes = ir::reachable(definition.program.outputs);
  std::vector<std::size_t> read;
  for (std::size_t k = 0; k < definition.user_inputs().size(); ++k) {
    if (std::ranges::count(nodes, definition.program.inputs[k].node_ptr()) > 0) read.push_back(k);
  }
  return read;
}

std::vector<std::vector<int64_t>> detail::output_shapes(const std::string& op, const Function& f,
                                                        const std::vector<Tensor>& arguments,
                                                        const std::vector<std::size_t>& absent) {
  return runtime::with_deep_stack([&] { return shapes_of(op, FunctionState::of(f), arguments, absent); });
}

std::vector<std::vector<std::optional<std::pair<int, int>>>> detail::tied_lengths(const Function& f) {
  const frontend::Definition& definition = FunctionState::of(f).definition();
  const auto source_of = [&](const ir::Size& extent) -> std::optional<std::pair<int, int>> {
    for (int k = 0; const ir::Value& input : definition.user_inputs()) {
      const auto same = std::ranges::find(input.shape(), extent);
      if (!extent.constant() && same != input.shape().end()) return std::pair(k, same - input.shape().begin());
      ++k;
    }
    return std::nullopt;
  };
  std::vector<std::vector<std::optional<std::pair<int, int>>>> ties;
  for (const ir::Value& output : definition.user_outputs()) {
    const auto axes = axes_of(output, definition.complex_outputs.contains(ties.size()));
    std::ranges::transform(axes, std::back_inserter(ties.emplace_back()), source_of);
  }
  return ties;
}

void detail::check_divisible(const std::string& op, const Function& f, const std::vector<Tensor>& arguments) {
  const FunctionState& state = FunctionState::of(f);
  if (!state.definition().writes.empty()) frontend::fail<Error>(op, "a function with updates cannot be divided");
  if (!state.definition().complex_inputs.empty() || !state.definition().complex_outputs.empty()) {
    frontend::fail<Error>(op, "a function of complex inputs or outputs cannot be divided; pass their parts");
  }
  frontend::Signature(state.definition().user_inputs()).accept(arguments);
}

std::optional<detail::Pass> detail::first_pass(const Function& f, const std::vector<Tensor>& arguments,
                                               const std::vector<std::size_t>& large,
                                               const std::vector<std::size_t>& absent) {
  return runtime::with_deep_stack([&] { return pass_of(FunctionState::of(f), arguments, large, absent); });
}

}  // namespace abreast
