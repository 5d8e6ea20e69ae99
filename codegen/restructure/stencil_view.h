// The step of a stencil as one tile of its state sees it.
//
// A tile's elements lie in one vector, by rows, so a neighbour along any axis is at a fixed distance. One past the end
// of a row is the start of the next, which is as wrong as anything else at a tile's edge, and is thrown away with it.
// Positions wrap around, so that `roll` is a stencil too. At any other boundary the step itself selects what it needs.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "codegen/kernel/memory.h"
#include "codegen/size_facts.h"

namespace abreast::codegen {

/// The size, in the type and shape of the model.
ir::Value spread(const Size& size, const ir::Value& model);

class StencilView {
 public:
  /// The tile has this shape, and its first element is at `corner` of the states.
  StencilView(const ir::op::Loop& loop, Shape tile, const Index& corner, SizeFacts& facts);

  /// A vector of the tile's positions along an axis, and such a vector's values for all the tile's elements.
  const ir::Value& positions(std::size_t axis) const { return positions_[axis]; }
  ir::Value for_elements(const ir::Value& along_axis, std::size_t axis) const;

  /// The next states, given those without `margin` elements at each end. They lack `radius` more. Nothing if the step
  /// is not a stencil.
  std::optional<ir::Values> step(ir::Values states, std::int64_t margin, std::int64_t radius, const Size& index);

  // What the steps so far have shown.
  /// How far they reach along each axis, and in the tile's vector.
  const std::vector<std::int64_t>& reach() const { return reach_; }
  std::int64_t radius() const { return reached_radius_; }
  /// For one element.
  double work() const { return work_; }
  int other_bytes() const { return other_bytes_; }

 private:
  /// Which of a value's elements are wanted: those at the tile's positions plus the shifts. Along a tile's axis that
  /// the value lacks, it counts as one element long. Where it has no element, anything will do.
  struct Window {
    static constexpr int none = -1;
    /// The tile's axis for each of the value's, or none for one of a single element.
    std::vector<int> axes;
    Index shifts;
    bool operator==(const Window&) const = default;
  };
  /// The positions along an axis of the tile that are from `first` on, and below `end`.
  struct Range {
    int axis = 0;
    std::optional<Size> first;
    Size end;
    bool operator==(const Range&) const = default;
  };
  template <class Key>
  using Known = std::vector<std::pair<Key, ir::Value>>;

  bool reads_state(const ir::Value& value) const { return from_state_.contains(&value.node()); }
  Shape shape() const { return {ir::product(tile_) - (2 * margin_)}; }
  ir::Value inner_part(const ir::Value& whole) const;
  ir::Value refuse(const ir::Value& value);

  ir::Value at(const ir::Value& value, const Window& window);
  ir::Value from_outside(const ir::Value& value, const Window& window);
  ir::Value from_state(const ir::Value& value, const Window& window);
  ir::Value state_at(const ir::Value& state, const Window& window);
  ir::Value view_at(const ir::Value& value, Window window);
  ir::Value concat_at(const ir::Value& value, Window window);
  ir::Value update_at(const ir::Value& value, const Window& window);
  ir::Value choose(const std::vector<Range>& box, const ir::Value& inside, const ir::Value& outside);

  const ir::op::Loop& loop_;
  Shape tile_;
  SizeFacts& facts_;
  ir::Values positions_;
  std::unordered_set<const ir::Node*> from_state_;
  /// For the whole tile, so that all steps share them.
  Known<std::vector<Range>> masks_;
  std::unordered_map<ir::Value, Known<Window>> gathered_;
  std::vector<std::int64_t> reach_;
  std::int64_t reached_radius_ = 0;
  double work_ = 0;
  int other_bytes_ = 0;
  bool is_stencil_ = true;

  // The step that is being built.
  ir::Values states_;
  std::int64_t margin_ = 0, radius_ = 0;
  Size index_;
  std::unordered_map<ir::Value, Known<Window>> known_;
  int visits_ = 0;
};

}  // namespace abreast::codegen
