// From a NumPy index to a Selection.
#include "frontend/ops/selection.h"

#include <algorithm>

#include "frontend/ops/plain_lengths.h"
#include "ir/size_evaluate.h"

namespace abreast::frontend {
namespace {

using ir::far_size;
using Kind = Index::Kind;

/// A position counted from the start of the axis. It is only as intricate as its sign is unknown.
ir::Size from_start(ir::Size position, const ir::Size& length) {
  if (const auto value = position.constant()) position = std::clamp(*value, -far_size, far_size);
  if (position.is_nonnegative()) return position;
  if ((-position - 1).is_nonnegative()) return position + length;
  return position - length * ir::max(ir::min(position, 0), -1);  // the least i64 cannot be negated
}

/// Lengths, loop indices and checked indices are the nonnegative symbols. Any other may be at either end of i64.
bool may_be_far(const ir::Size& position) {
  constexpr std::int64_t near = std::int64_t{1} << 31;
  return position.offset() > near || position.offset() < -near ||
         !std::ranges::all_of(position.symbols(), &ir::Symbol::nonnegative);
}

struct Range {
  ir::Size start, length;
};

Range range_of(std::string_view op, const Slice& slice, const ir::Size& length) {
  if (slice.step == 0) fail<IndexError>(op, "a slice's step cannot be zero");
  const std::int64_t step = std::clamp(slice.step, -far_size, far_size);
  const auto position_of = [&](const Expr& bound) { return from_start(size_of(op, bound, "a slice's bound"), length); };
  const auto at_least = [&](const Expr& bound, const ir::Size& least) {
    return bound.has_value() ? ir::max(position_of(bound), least) : least;
  };
  const auto at_most = [&](const Expr& bound, const ir::Size& most) {
    return bound.has_value() ? ir::min(position_of(bound), most) : most;
  };
  const ir::Size start = step > 0 ? at_least(slice.start, 0) : at_most(slice.start, length - 1);
  const ir::Size span = step > 0 ? at_most(slice.stop, length) - start : start - at_least(slice.stop, -1);
  const ir::Size count = plain_slice_length(ir::ceil_div(ir::max(span, 0), std::abs(step)));
  if (count == 0) return {0, 0};
  // An empty slice's start is never read, but times a stride it must not overflow.
  if (!may_be_far(start)) return {start, count};
  return {step > 0 ? ir::min(start, length) : ir::max(start, -1), count};
}

/// Takes the details (index, window, length).
ir::Failure out_of_range(std::string_view op, const Operand& x, int axis) {
  return {ir::Failure::Kind::Index, std::string(op) +
                                        ": index {} is out of range for reading {} of the {} positions on axis " +
                                        std::to_string(axis) + " of " + ir::escape_braces(x.label)};
}

bool is_broadcast_along(const ir::Value& x, int axis) {
  std::vector<ir::AxisMap> axes = ir::identity_axes(x.rank());
  for (const ir::Value* source = &x; source->as<ir::op::View>() != nullptr; source = &source->operand(0)) {
    axes = ir::compose(source->as<ir::op::View>()->axes, axes);
  }
  return std::ranges::count(axes, axis, &ir::AxisMap::axis) == 0;
}

bool is_mask(const Index& index) { return index.kind() == Kind::Tensor && index.tensor().dtype() == boolean; }
bool is_array(const Index& index) { return index.kind() == Kind::Tensor && index.tensor().ndim() > 0; }

int axes_used(const Index& index) {
  if (is_mask(index)) return index.tensor().ndim();
  return index.kind() == Kind::Tensor || index.kind() == Kind::Slice ? 1 : 0;
}

std::optional<Selection::Cut> cut_of(std::string_view op, const std::vector<Index>& indices, int spare_axes) {
  std::optional<Selection::Cut> cut;
  int axis = 0;
  for (const Index& index : indices) {
    if (index.kind() == Kind::Ellipsis) {
      axis += spare_axes;
      continue;
    }
    if (index.kind() != Kind::Slice || index.slice().step != 1) return std::nullopt;
    const Slice& slice = index.slice();
    for (const Expr* bound : {&slice.start, &slice.stop}) {
      if (!bound->has_value()) continue;
      if (cut) return std::nullopt;
      cut = {axis, size_of(op, *bound, "a slice's bound"), bound == &slice.stop};
    }
    ++axis;
  }
  return cut;
}

/// Reads an index from left to right, one axis of x after another.
class Selector {
 public:
  Selector(std::string_view op, const Operand& x) : op_(op), x_(x), axes_(x.rank()), base_(x.value) {}

  Selection select(const std::vector<Index>& indices) {
    const int spare = spare_axes(indices);
    // As in NumPy, integers count as arrays once there is an array.
    const bool gathers = std::ranges::any_of(indices, is_array);
    for (const Index& index : indices) {
      if (index.kind() == Kind::Tensor && gathers) {
        add_array(index);
      } else if (index.kind() == Kind::Tensor) {
        add_position(index.tensor());
      } else if (index.kind() == Kind::Slice) {
        add_range(range_of(op_, index.slice(), x_.length(axis_)), index.slice().step);
      } else if (index.kind() == Kind::NewAxis) {
        layout_.push_back(Selection::new_axis);
      } else {
        add_whole_axes(spare);
      }
      after_array_ = index.kind() == Kind::Tensor;
    }
    if (indices.size() != 1) mask_ = {};
    Selection selection = finish();
    selection.cut = cut_of(op_, indices, spare);
    return selection;
  }

  Selection select_window(int axis, const Expr& start, const Expr& size) {
    Extents extents(op_);
    const ir::Size length = extents.extent(size, "the size");
    add_whole_axes(axis);
    const ir::Size offset = checked_offset(start, "the start", length);
    base_ = extents.checked(base_);
    add_range({offset, length}, 1);
    return finish();
  }

 private:
  /// How many axes the ellipsis stands for.
  int spare_axes(const std::vector<Index>& indices) const {
    int used = 0;
    for (const Index& index : indices) {
      if (index.kind() == Kind::Tensor && !index.tensor().has_value()) fail<Error>(op_, "an index is an empty Expr");
      if (is_mask(index) && !is_array(index)) fail<TypeError>(op_, "a bool scalar cannot be an index");
      used += axes_used(index);
    }
    if (std::ranges::count(indices, Kind::Ellipsis, &Index::kind) > 1) {
      fail<IndexError>(op_, "there is more than one ellipsis");
    }
    if (used > x_.rank()) fail<IndexError>(op_, "{} has shape {}, but {} axes are indexed", x_.label, x_.shape(), used);
    return x_.rank() - used;
  }

  void add_range(const Range& range, std::int64_t step) {
    const int axis = static_cast<int>(ranges_.size());
    const bool is_never_taken = step <= -far_size || step >= far_size;
    axes_[axis_++] = {.offset = range.start, .axis = axis, .step = is_never_taken ? 1 : step};
    layout_.push_back(axis);
    ranges_.push_back(range.length);
  }

  void add_whole_axes(int count) {
    for (int k = 0; k < count; ++k) add_range({0, x_.length(axis_)}, 1);
  }

  void add_position(const Expr& index) {
    const ir::Size offset = checked_offset(index, "the index", 1);
    axes_[axis_++] = {.offset = offset};
  }

  /// Where a window at a scalar index begins on the current axis.
  ir::Size checked_offset(const Expr& index, std::string_view role, const ir::Size& window) {
    const ir::Size written = size_of(op_, index, role);
    if (is_broadcast_along(x_.value, axis_)) {
      // Nothing will read the offset, so its check would be dead code.
      const ir::Size& length = x_.length(axis_);
      const ir::Size start = from_start(written, length);
      base_ = ir::require(base_, {0,
                                  ir::op::Require::Relation::AtMost,
                                  ir::min(start, length - window - start),
                                  out_of_range(op_, x_, axis_),
                                  {written, window, length}});
    }
    return ir::as_size(checked_positions(op_, {op_, index, role}, x_, axis_, window));
  }

  void add_array(const Index& index) {
    // The gathered axes take the place of the arrays if those are side by side, and otherwise come first.
    if (arrays_.empty()) {
      array_place_ = layout_.size();
    } else if (!after_array_) {
      array_place_ = 0;
    }
    Operand array(op_, index.tensor(), "the index on axis " + std::to_string(axis_));
    const ir::Values positions =
        is_mask(index) ? mask_positions(array) : ir::Values{checked_positions(op_, array, x_, axis_)};
    if (is_array(index)) {
      unique_ = !any_array_ && (is_mask(index) || array.value.as<ir::op::Iota>() != nullptr);
      any_array_ = true;
    }
    for (const ir::Value& each : positions) {
      array.value = array.given = each;
      arrays_.push_back(array);
      gathered_.push_back(axis_++);
    }
  }

  ir::Values mask_positions(const Operand& mask) {
    const Message message(op_, "{} has shape {}, but its mask, from axis {} on, has shape {}", x_.label, x_.shape(),
                          axis_, mask.shape());
    mask_ = mask.value;
    for (int k = 0; k < mask.rank(); ++k) mask_ = with_length(mask_, k, x_.length(axis_ + k), message);
    return true_positions(mask_);
  }

  Selection finish() {
    add_whole_axes(x_.rank() - axis_);
    const int index_rank = static_cast<int>(broadcast_together(op_, arrays_).size());
    const int count = static_cast<int>(gathered_.size());
    for (ir::AxisMap& map : axes_) {
      if (map.axis != ir::AxisMap::fixed) map.axis += count;
    }
    for (int k = 0; k < count; ++k) axes_[gathered_[k]].axis = k;
    ir::Shape window = lengths_of(x_.shape(), gathered_);
    window.insert(window.end(), ranges_.begin(), ranges_.end());

    for (int& axis : layout_) {
      if (axis != Selection::new_axis) axis += index_rank;
    }
    const std::vector<int> index_axes = other_axes({}, index_rank);
    layout_.insert(layout_.begin() + array_place_, index_axes.begin(), index_axes.end());
    return {base_, x_.label, x_.shape(), axes_, window, values_of(arrays_), unique_, layout_, mask_};
  }

  std::string_view op_;
  const Operand& x_;
  int axis_ = 0;
  std::vector<ir::AxisMap> axes_;
  ir::Value base_, mask_;
  ir::Shape ranges_;
  std::vector<int> layout_, gathered_;
  std::vector<Operand> arrays_;
  std::size_t array_place_ = 0;
  bool after_array_ = false, any_array_ = false, unique_ = false;
};

}  // namespace

Selection select(std::string_view op, const Operand& x, const std::vector<Index>& indices) {
  return Selector(op, x).select(indices);
}

Selection select_window(std::string_view op, const Operand& x, int axis, const Expr& start, const Expr& size) {
  return Selector(op, x).select_window(axis, start, size);
}

ir::Value checked_positions(std::string_view op, const Operand& positions, const Operand& x, int axis,
                            const ir::Size& window) {
  const ir::Value written = integers_of(op, positions);
  const ir::Failure failure = out_of_range(op, x, axis);
  const std::optional<ir::Literal> literal = written.rank() == 0 ? ir::uniform_value(written) : std::nullopt;
  const std::optional<std::int64_t> bound = x.length(axis).constant();
  if (!literal || !bound || !window.constant()) return ir::checked_index(written, x.length(axis), window, failure);

  const std::int64_t index = literal->to_integer();
  const std::int64_t position = index < 0 ? index + *bound : index;
  if (position < 0 || position > *bound - *window.constant()) {
    failure.raise(std::vector{index, *window.constant(), *bound});
  }
  return ir::from_size(position);
}

ir::Values true_positions(const ir::Value& mask) {
  // A permutation that moves the true elements to the front, in order, and the false ones behind them.
  const ir::Value flags = flattened(mask);
  const ir::Value ones = ir::cast(flags, i64);
  const ir::Size& size = flags.shape()[0];
  const ir::Value total = ir::reduce(ir::Monoid::Sum, {ones}, 1)[0];
  const ir::Value so_far = ir::prefix(ir::Monoid::Sum, {ones})[0];
  const ir::Value places = ir::iota(size);
  const ir::Value slots = ir::select(flags, so_far - 1, places - so_far + total);
  const ir::Value moved = ir::scatter(ir::like(places, 0), places, {slots}, {ir::Combine::Set, /*unique=*/true});
  ir::Value flat = ir::slice(moved, 0, 0, ir::min(ir::max(ir::as_size(total), 0), size));

  ir::Values positions(mask.rank());
  for (int axis = mask.rank() - 1; axis > 0; --axis) {
    const ir::Value length = ir::from_size(mask.shape()[axis]);
    const ir::Value outer = ir::apply(ir::Core::FloorDiv, {flat, length});
    positions[axis] = flat - outer * length;
    flat = outer;
  }
  positions[0] = flat;
  return positions;
}

}  // namespace abreast::frontend
