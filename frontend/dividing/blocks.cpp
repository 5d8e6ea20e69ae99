// The Chunker that streams data through a GPU, with the moving of pieces left to the caller.
#include "abreast/blocks.h"

#include <algorithm>

#include "abreast/frameworks.h"
#include "frontend/dividing/chunker.h"
#include "frontend/dividing/outline.h"
#include "frontend/dividing/streamer.h"
#include "frontend/expr_access.h"
#include "frontend/function/state.h"
#include "frontend/ops/operand.h"
#include "runtime/stack.h"

namespace abreast {
namespace {

using frontend::fail;
using frontend::first_read;
using std::int64_t;

constexpr std::string_view op = "blocks";

}  // namespace

struct Blocks::State {
  static std::shared_ptr<const State> make(const Function& f, const std::vector<Tensor>& arguments,
                                           const std::vector<std::size_t>& large, int axis);

  std::vector<Tensor> common;
  std::vector<std::vector<int64_t>> shapes;
  int axis = 0;
  /// Each one's `start` and `stop` are positions among a block's numbers.
  std::vector<Piece> pieces;
  /// From the common arguments and a block's start and length, to its other numbers.
  std::optional<Function> probe, function;
};

Blocks::Blocks(const Function& f, const std::vector<Tensor>& arguments, const std::vector<std::size_t>& large, int axis)
    : state_(runtime::with_deep_stack([&] { return State::make(f, arguments, large, axis); })) {}

std::shared_ptr<const Blocks::State> Blocks::State::make(const Function& f, const std::vector<Tensor>& arguments,
                                                         const std::vector<std::size_t>& large, int axis) {
  const frontend::FunctionState& whole = frontend::FunctionState::of(f);
  detail::check_divisible(std::string(op), f, arguments);
  const ir::Program program = frontend::optimised(whole);
  const auto state = std::make_shared<State>();
  state->common = arguments;
  state->axis = axis;

  ir::Values inputs(program.inputs.begin(), program.inputs.begin() + std::ssize(arguments)), large_inputs;
  for (const std::size_t number : large) {
    if (number >= inputs.size()) fail<IndexError>(op, "there is no input {}", number);
    large_inputs.push_back(program.inputs[number]);
    std::tie(inputs[number], state->common[number]) =
        frontend::lengths_alone(program.inputs[number], arguments[number]);
  }

  const frontend::HeavyNodes heavy = frontend::find_heavy(program.outputs, large_inputs);
  frontend::Chunker chunker(heavy);
  ir::Values blocks;
  for (const ir::Value& output : program.outputs) {
    if (axis < 0 || axis >= output.rank())
      fail<ShapeError>(op, "output {} has no axis {} to divide", blocks.size(), axis);
    const ir::Value block = chunker.chunk(output, axis);
    if (const ir::Value read = first_read({block}, large_inputs)) {
      fail<Error>(op,
                  "a block of output {} would need all of \"{}\"; only maps over windows, and elementwise and batched "
                  "ops, can be divided",
                  blocks.size(), read.node().name);
    }
    blocks.push_back(block);
  }
  state->shapes = detail::output_shapes(std::string(op), f, arguments, large);
  for (std::size_t k = 1; k < state->shapes.size(); ++k) {
    if (const int64_t first = state->shapes[0][axis], length = state->shapes[k][axis]; length != first) {
      fail<ShapeError>(op, "axis {} has length {} in output 0, but {} in output {}", axis, first, length, k);
    }
  }

  const std::vector<frontend::Chunker::Piece> pieces = chunker.finish();
  const ir::Values& numbers = chunker.numbers();
  inputs.insert(inputs.end(), numbers.begin(), numbers.begin() + 2);
  if (const ir::Value read = first_read(chunker.probe(), large_inputs)) {
    fail<Error>(op, "the places that are read depend on the values of \"{}\", so it must be passed whole",
                read.node().name);
  }
  state->probe = abreast::function(frontend::wrap(inputs), frontend::wrap(chunker.probe()), {.device = Device::cpu()});
  inputs.insert(inputs.end(), numbers.begin() + 2, numbers.end());
  for (const frontend::Chunker::Piece& piece : pieces) {
    state->pieces.push_back(piece.among(program.inputs));
    inputs.push_back(piece.input);
  }
  state->function =
      abreast::function(frontend::wrap(inputs), frontend::wrap(blocks), frontend::options_of_parts(whole));
  return state;
}

Blocks::Block Blocks::block(int64_t start, int64_t stop) const {
  const int64_t length = state_->shapes.empty() ? 0 : state_->shapes[0][state_->axis];
  if (start < 0 || start >= stop || stop > length) {
    fail<IndexError>(op, "{}:{} is not a block of an axis of length {}", start, stop, length);
  }
  Block block = {{start, stop - start}, state_->pieces};
  std::vector<Tensor> arguments = state_->common;
  arguments.insert(arguments.end(), {start, stop - start});
  for (const Tensor& number : (*state_->probe)(arguments)) block.numbers.push_back(number.item<int64_t>());
  for (Piece& piece : block.pieces) {
    const int64_t extent = state_->common[piece.input].shape()[piece.axis];
    piece.start = std::clamp<int64_t>(block.numbers[piece.start], 0, extent);
    piece.stop = std::clamp(block.numbers[piece.stop], piece.start, extent);
  }
  return block;
}

const std::vector<std::vector<int64_t>>& Blocks::shapes() const { return state_->shapes; }
Function Blocks::function() const { return *state_->function; }
const std::vector<Tensor>& Blocks::common_arguments() const { return state_->common; }

}  // namespace abreast
