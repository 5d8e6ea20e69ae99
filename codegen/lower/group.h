// The lanes that serve one step, and the tensors that they hold.
//
// All lanes of a group run the same scalar code and hold the same values, except within a loop that is spread over
// them; there each lane is a group of one. Algorithms are written against this class, and so run unchanged on one
// thread with unrolled registers, on part of a warp, on a block with shared memory, and on SIMD lanes.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "codegen/kernel/builder.h"
#include "cost/model.h"

namespace abreast::codegen {

using kernel::Builder;
using kernel::Id;

/// A tensor that a group holds: in registers, each lane having all of it, or in memory.
struct Tile {
  DType dtype = f64;
  Shape shape;
  std::vector<Id> registers = {};
  std::optional<Memory> memory = std::nullopt;
  /// Where this holds, every element reads as NaN.
  std::optional<Id> failed = std::nullopt;

  static Tile in_memory(const Memory& memory, Shape shape) { return {memory.dtype, std::move(shape), {}, memory}; }
  /// Parts of a tile in memory.
  Tile at(const Index& leading) const;
  Tile view(std::span<const ir::AxisMap> axes, Shape window) const;
};

/// The memory that a kernel's tiles take, for each block.
struct Scratch {
  struct Array {
    DType dtype = f64;
    Size count;
  };
  Size shared_bytes = 0;
  /// What does not fit in a GPU's shared memory.
  std::vector<Array> arrays;
};

class Group {
 public:
  using Visit = std::function<void(const Index&)>;
  using Body = std::function<void(const Size&)>;
  using VisitRun = std::function<void(std::span<const Index>)>;
  using Element = std::function<Id(const Index&)>;

  /// Estimates take a loop whose length is read from data to have `ragged_length` elements, if that is given.
  Group(Builder& builder, const cost::Layout& layout, std::optional<Size> ragged_length = std::nullopt);
  Group(Builder& builder, int lanes, std::int64_t register_limit, std::optional<Size> ragged_length = std::nullopt)
      : Group(builder, {.lanes = lanes, .register_limit = register_limit}, std::move(ragged_length)) {}

  Builder& builder() { return builder_; }
  const cost::Layout& layout() const { return layout_; }
  int lanes() const { return lanes_; }
  /// The lanes that can exchange values without memory.
  int shuffle_lanes() const;
  Size lane() const { return lanes_ == 1 ? Size(0) : lane_; }
  /// The group's place in its block.
  Size place() const { return place_; }
  const Scratch& scratch() const { return scratch_; }
  cost::StepProfile& profile() { return profile_; }

  /// For a whole block whose step is built around matrix products. Its tiles may then take all of a processor's fast
  /// memory, and their rows are padded for wide loads. Copies that are made only for speed may take `spare_bytes`.
  void hold_factors(Size spare_bytes) { spare_bytes_ = std::move(spare_bytes); }
  bool holds_factors() const { return spare_bytes_ && lanes_ > 1; }

  // Tiles.
  /// Whether unrolling an op of this shape, and of this cost an element, is within budget.
  bool fits_registers(const Shape& shape, double cost = 1) const;
  void with_register_limit(std::int64_t limit, const Builder::Action& action);
  Tile in_registers(DType dtype, const Shape& shape);
  /// With `padded`, lanes that each walk a row meet in no bank.
  Tile in_memory(DType dtype, const Shape& shape, bool padded = false);
  Tile allocate(DType dtype, const Shape& shape, double cost = 1);
  /// Nothing, unless the spare bytes suffice.
  std::optional<Tile> in_spare_room(DType dtype, const Shape& shape);
  /// Room for the whole block.
  Memory reserve(DType dtype, const Size& count_for_block);
  Id get(const Tile& tile, const Index& index);
  /// For a tile in memory, only one lane may do this.
  void set(Tile& tile, const Index& index, Id value);
  Id load(const Memory& memory, const Index& index);
  void store(const Memory& memory, const Index& index, Id value);
  /// Sets every element, and makes them visible to the group.
  void fill(Tile& tile, const Element& element, double cost = 1);

  // Loops.
  /// One step after another, on all lanes.
  void repeat(const Size& trips, const std::function<void(const Size&)>& body);
  /// Each position once, on some lane.
  void for_each(const Shape& shape, const Visit& visit, double cost = 1);
  /// The same, with the positions that a lane takes at once given together.
  void for_each_run(const Shape& shape, const VisitRun& visit_run, double cost);
  /// Likewise, but lanes that would be idle repeat the last position. What they load is then under no branch, and so
  /// can be kept in registers through an outer loop.
  void for_each_at_least_once(const Shape& shape, const Visit& visit);
  /// Each position of [0, extent) once, on some lane: `run` at a time while there are that many for every lane, and
  /// then in shorter runs.
  void spread(const Size& extent, int run, const std::function<void(const std::vector<Size>&)>& visit);
  /// Two loops on all lanes, whose bodies share out [0, extent) among them and are given their first position: `whole`
  /// takes `run` for each lane, and `rest` one, of which the last may be out of range.
  void tiled_loops(const Size& extent, int run, std::optional<int> unroll, const Body& whole, const Body& rest);
  /// Each position on all lanes, with constant indices.
  static void unroll(const Shape& shape, const Visit& visit);
  /// Runs `action` with each lane on its own.
  void apart(const Builder::Action& action);
  /// Likewise, unrolling all loops of constant length, as tiles in registers need.
  void unrolled(const Builder::Action& action);
  bool is_unrolling() const { return unrolling_; }
  void on_first_lane(const Builder::Action& action);
  void barrier() { builder_.barrier(lanes_); }

 private:
  /// The extents that a tile of this shape takes in memory, if the host can bound them.
  std::optional<Shape> room_for(DType dtype, const Shape& shape);
  /// For cheap elements, whose time goes on waiting for loads: a lane loads a whole batch before it stores any.
  void fill_in_batches(Tile& tile, const Element& element);
  /// A loop for each length of run, from the longest, and then one for single positions.
  void tiled_loops(const Size& extent, std::span<const int> runs, std::optional<int> unroll,
                   const std::function<void(const Size& first, int run)>& whole, const Body& rest);
  /// Builds, by `action`, a loop that a group of several lanes would share.
  void profile_spread(const Size& extent, const Builder::Action& action);
  void profile_access(const Memory& element);
  void profile_walk(const Tile& tile, const Index& index);
  void nest(const Shape& shape, Index& index, const Visit& visit, double cost);

  Builder& builder_;
  cost::Layout layout_;
  int lanes_;
  Size lane_, place_;
  std::int64_t register_limit_;
  std::optional<Size> ragged_length_;
  std::optional<Size> spare_bytes_;
  bool is_ragged_ = false;
  bool unrolling_ = false;
  bool spreading_ = false;
  /// The counters of the open loops that could be spread, outermost first.
  std::vector<Size> counters_;
  Scratch scratch_;
  cost::StepProfile profile_;
};

/// A tile whose contents pass from one step of a loop to the next.
class Carried {
 public:
  Carried(Group& group, const Tile& initial);

  /// The contents now. A tile in memory may be changed in place.
  Tile current();
  /// Replaces the contents by a tile of the same kind that does not depend on them.
  void assign(const Tile& next);
  bool in_memory() const { return home_.memory.has_value(); }

 private:
  Group& group_;
  /// In registers, its elements are variables.
  Tile home_;
};

}  // namespace abreast::codegen
