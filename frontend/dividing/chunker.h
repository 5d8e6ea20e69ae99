// Rewrites a graph so that it computes one chunk of a value from pieces of the large inputs.
//
// A chunk is a range along one axis. Asking for it is pushed from each op to its operands, moving with their axes and
// offsets, until it reaches an input. Where a map's step reads a window whose place only the data decides, the range
// is the least that holds the windows of all steps in the chunk. A second, small graph, the probe, works out those
// ranges on the host before anything is copied.
//
// A prefix scan or a sequential loop can be divided only if the chunks run in order, each handing its states to the
// next.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "abreast/blocks.h"
#include "frontend/dividing/windows.h"
#include "ir/graph.h"
#include "ir/rewrite.h"

namespace abreast::frontend {

/// The nodes whose values depend on those of the large inputs.
using HeavyNodes = std::unordered_set<const ir::Node*>;
HeavyNodes find_heavy(const ir::Values& outputs, const ir::Values& large_inputs);

/// A new input, whose extents are its own, and a view of it that has the type.
std::pair<ir::Value, ir::Value> input_like(const ir::Type& type, const std::string& name);

class Chunker {
 public:
  /// The part of a large input that a chunk reads: `input` stands for it, and the other two are numbers.
  struct Piece {
    ir::Value whole;
    int axis = 0;
    ir::Value input;
    std::size_t start = 0, end = 0;

    /// With the positions of its numbers for the ends of the range.
    Blocks::Piece among(const ir::Values& inputs) const;
  };

  /// What a chunk takes from the one before: an input, its value for the first chunk, and that for the next.
  struct Carry {
    ir::Value input, initial, next;
  };
  enum class Order : std::uint8_t { Any, InTurn };

  explicit Chunker(const HeavyNodes& heavy, Order order = Order::Any);

  /// The chunk of `value` along `axis`. Whatever cannot be split is used whole.
  ir::Value chunk(const ir::Value& value, int axis);
  /// Carries a sequential loop's states through chunks of its steps, and gives the first one's place among the carries.
  std::size_t carry_states(const ir::NodePtr& loop);
  /// Likewise for the part of `value` at one position of `axis`, which is kept from the chunk that has it.
  std::size_t carry_position(const ir::Value& value, int axis, const ir::Size& position);
  const std::vector<Carry>& carries() const { return carries_; }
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

  /// The steps of a scan that a chunk runs: its own, and after those any that only its part needs.
  struct Steps {
    /// The scan takes so many steps for each position of the chunks.
    std::int64_t pace = 1;
    ir::Size first, own, all;
  };
  /// A loop's step with its windows read from parts, and which those are.
  struct Reading {
    std::vector<Part> needs;
    std::function<ir::Values(const ir::Values& parts)> step;
  };

  ir::Value make(const Part& root);
  ir::Size new_number();
  void define(std::size_t number, const ir::Value& meaning);
  std::optional<Recipe> recipe_for(const Part& part);
  Recipe of_input(const Part& part);
  static std::optional<Recipe> of_view(const Part& part, const ir::op::View& view);
  static std::optional<Recipe> of_batched_op(const Part& part);
  Part part_for(const Window& window, const ir::op::Loop& loop, const ir::Size& first, const ir::Size& count);
  Reading reading_of(const ir::op::Loop& loop, const ir::Size& first, const ir::Size& count);
  Recipe of_map(const Part& part, const ir::op::Loop& loop);

  // carries.cpp
  std::optional<Steps> steps_for(const Part& part, const ir::Size& trips) const;
  /// The states that a chunk of the scan starts from, and the first one's place among the carries.
  std::pair<ir::Values, std::size_t> states_of(const ir::Node& scan, std::int64_t pace, const ir::Values& initial);
  std::optional<Recipe> of_prefix(const Part& part, ir::Monoid monoid);
  std::optional<Recipe> of_sequential_loop(const Part& part, const ir::op::Loop& loop);

  const HeavyNodes& heavy_;
  Order order_;
  ir::Values numbers_;
  ir::Substitution meanings_;
  ir::Size start_, length_;
  std::vector<OpenPiece> pieces_;
  std::unordered_map<Part, ir::Value, PartHash> done_;
  std::vector<Carry> carries_;
  std::map<std::pair<std::uint64_t, std::int64_t>, std::pair<ir::Values, std::size_t>> states_;
};

}  // namespace abreast::frontend
