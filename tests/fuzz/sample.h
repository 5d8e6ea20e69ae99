// A random program, and the recipe that makes it again.
#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "abreast/function.h"
#include "ir/graph.h"

namespace abreast::fuzz {

struct Recipe {
  std::uint64_t seed = 0;
  /// Only f64, no special values and no ties, so that finite differences mean something.
  bool smooth = false;
  /// Every seed gives a loop over wide states, as otherwise only a few do.
  bool wide = false;
  /// Likewise, steps or rows that share matrices.
  bool products = false;
  /// The parts that shrinking has left out.
  std::set<std::uint64_t> dropped = {};
};

/// A share of the seeds goes to each kind of program that even chances would never make.
enum class Focus : std::uint8_t { None, Recurrence, Slicing, Extremes, WideLoop, Products };
Focus focus_of(const Recipe& recipe);

/// The values of an input, and the same in memory laid out at random.
struct Argument {
  ir::Array values;
  Tensor tensor;
};
using Arguments = std::vector<Argument>;

struct Sample {
  std::vector<Expr> inputs, outputs;
  /// The symbolic sizes differ from call to call.
  std::vector<Arguments> calls;
  FunctionOptions options;
  /// What could be left out: statements, outputs, options, calls, long axes, and how a value is computed.
  std::vector<std::uint64_t> parts;
};

Sample generate(const Recipe& recipe);

}  // namespace abreast::fuzz
