// One pass over data that is too large for the device: which results it gives, and how each chunk contributes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "abreast/tensor.h"
#include "frontend/dividing/chunker.h"
#include "ir/graph.h"

namespace abreast::frontend {

struct Stage {
  /// An output of the program whose chunks lie side by side along `axis`.
  struct Rows {
    std::size_t output;
    int axis;
  };

  /// What is divided into chunks.
  std::int64_t length = 0;
  std::vector<Rows> rows;
  std::vector<Chunker::Piece> pieces;

  /// From the original inputs, the chunk's start and its length, to the other numbers.
  ir::Program probe;
  /// From the original inputs, to the states that scans carry into the first chunk.
  ir::Program states;
  /// From the original inputs, all the numbers, the pieces and the states, to the chunk of each of `rows`, the partial
  /// results of reductions, and the next states. It reads no large input.
  ir::Program chunk;
  /// From the original inputs, the partial results, stacked, and the last states, to the outputs that are not among
  /// `rows`.
  ir::Program rest;
};

/// For arguments of these sizes; an empty Tensor is a scalar that is not known yet. Nothing if no output or reduction
/// can be had from chunks of the large inputs.
std::optional<Stage> plan_stage(const ir::Program& program, std::span<const Tensor> arguments,
                                const ir::Values& large_inputs);

}  // namespace abreast::frontend
