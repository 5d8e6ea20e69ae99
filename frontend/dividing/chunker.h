// Rewrites a graph so that it computes one chunk of a value from pieces of the large inputs.
//
// A chunk is a range along one axis. Asking for it is pushed from each op to its operands, moving with their axes and
// offsets, until it reaches an input. Where a map's step reads a window whose place only the data decides, the range
// is the least that holds the windows of all steps in the chunk. A second, small graph, the probe, works out those
// ranges on the host before anything is copied.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/graph.h"
#include "ir/rewrite.h"

namespace abreast::frontend {

/// The nodes whose values depend on those of the large inputs.
using HeavyNodes = std::unordered_set<const ir::Node*>;
HeavyNodes find_heavy(const ir::Values& outputs, const ir::Values& large_inputs);

class Chunker {
 public:
  /// The part of a large input that a chunk reads: `input` stands for it, and the other two are numbers.
  struct Piece {
    ir::Value whole;
    int axis = 0;
    ir::Value input;
    std::size_t start = 0, end = 0;
  };

  explicit Chunker(const HeavyNodes& heavy);

  /// The chunk of `value` along `axis`. Whatever cannot be split is used whole.
  ir::Value chunk(const ir::Value& value, int axis);
  /// After the last chunk.
  std::vector<Piece> finish();

  /// The i64 scalar inputs that the chunks need: the chunk's start, its length, and then those that the probe gives.
  const ir::Values& numbers() const { return numbers_; }
  /// What each number is, in terms of the first two and the original inputs.
  ir::Values probe() const;

 private:
  struct Part {
    ir::Value value;
    int axis = 0;
    ir::Size start, length;
    bool operator==(const Part&) const = default;
  };
  struct PartHash {
    std::size_t operator()(const Part& part) const { return part.value.id() ^ part.start.hash(); }
  };
  /// How to make a part, or all of its node's results, from other parts.
  struct Recipe {
    std::vector<Part> needs;
    std::function<ir::Values(const ir::Values& parts)> assemble;
  };
  struct OpenPiece {
    Piece piece;
    ir::Size start, lowest, highest;
  };

  ir::Size new_number();
  void define(std::size_t number, const ir::Value& meaning);
  std::optional<Recipe> recipe_for(const Part& part);
  Recipe of_input(const Part& part);
  static std::optional<Recipe> of_view(const Part& part, const ir::op::View& view);
  static std::optional<Recipe> of_batched_op(const Part& part);
  Recipe of_map(const Part& part, const ir::op::Loop& loop);

  const HeavyNodes& heavy_;
  ir::Values numbers_;
  ir::Substitution meanings_;
  ir::Size start_, length_;
  std::vector<OpenPiece> pieces_;
  std::unordered_map<Part, ir::Value, PartHash> done_;
};

}  // namespace abreast::frontend
