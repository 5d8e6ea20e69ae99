// For the Python package alone: what its bridges to Dask, PyTorch and JAX have to know of a function.
//
// Of the arguments at the positions `absent` or `large`, only the type and shape count, so their strides may all be 0.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "abreast/blocks.h"
#include "abreast/function.h"

namespace abreast::detail {

/// The positions of the inputs whose values it reads, and not just their lengths.
std::vector<std::size_t> inputs_read(const Function& f);

/// Throws Error, beginning with `op`, if they depend on the values of an absent argument.
std::vector<std::vector<std::int64_t>> output_shapes(const std::string& op, const Function& f,
                                                     const std::vector<Tensor>& arguments,
                                                     const std::vector<std::size_t>& absent);

/// For each axis of each output, the input and the axis whose length it always has, if any.
std::vector<std::vector<std::optional<std::pair<int, int>>>> tied_lengths(const Function& f);

/// One pass over large arguments, in blocks. Each of its functions takes the arguments of the whole one first.
struct Pass {
  /// What is divided into blocks.
  std::int64_t length = 0;
  /// The outputs whose blocks lie side by side, each with that axis.
  std::vector<std::pair<std::size_t, int>> rows;
  /// Each one's `start` and `stop` are positions among a block's numbers.
  std::vector<Blocks::Piece> pieces;
  /// From a block's start and length, which are its first two numbers, to the others.
  Function probe;
  /// To the states that scans carry into the first block.
  Function states;
  /// From the numbers, the pieces and the states, to the block of each of `rows`, partial results, and the next states.
  Function block;
  /// From each partial result, stacked, and the last states, to the other outputs. It may need a pass of its own.
  Function rest;
};

/// Throws Error, beginning with `op`, if it has updates or complex numbers, or the arguments do not fit it.
void check_divisible(const std::string& op, const Function& f, const std::vector<Tensor>& arguments);

/// For a function that passes that. Nothing if it needs a large argument all at once.
std::optional<Pass> first_pass(const Function& f, const std::vector<Tensor>& arguments,
                               const std::vector<std::size_t>& large, const std::vector<std::size_t>& absent);

}  // namespace abreast::detail
