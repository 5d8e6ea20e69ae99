// A part of a tensor, as an index describes it, which can be read or written.
//
// Every NumPy index is the same three steps: a window (a View); a gather along some of the window's axes; and a
// layout, which orders the axes that result and adds new ones.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/ops/operand.h"

namespace abreast::frontend {

struct Selection {
  static constexpr int new_axis = -1;

  ir::Value base;
  std::string label;
  /// What a write gives back, which differs from the base's shape if that was flattened.
  ir::Shape whole_shape;

  /// The window has the gathered axes first.
  std::vector<ir::AxisMap> window_axes;
  ir::Shape window_shape;
  /// One for each gathered axis, all of one shape and in range.
  ir::Values indices;
  bool unique = false;
  /// For each axis of the part, the axis that it is after the gather, or `new_axis`.
  std::vector<int> layout;
  /// If the index is one boolean mask and nothing else: that mask.
  ir::Value mask;
  /// If the index takes all that lies to one side of a position, as x[k:] or x[:, :k] does, and nothing else.
  struct Cut {
    int axis = 0;
    ir::Size position;
    bool takes_head = false;
  };
  std::optional<Cut> cut = std::nullopt;

  ir::Value read() const;
  ir::Value write(std::string_view op, Operand value, ir::Combine combine) const;
};

/// Checks a NumPy index of x.
Selection select(std::string_view op, const Operand& x, const std::vector<Index>& indices);
/// The window [start, start + size) of one axis, which must be in range.
Selection select_window(std::string_view op, const Operand& x, int axis, const Expr& start, const Expr& size);

/// The positions, counted from the start, failing unless each begins a window within the axis of x.
ir::Value checked_positions(std::string_view op, const Operand& positions, const Operand& x, int axis,
                            const ir::Size& window = 1);
/// For each axis of the bool tensor, the positions of its true elements.
ir::Values true_positions(const ir::Value& mask);

}  // namespace abreast::frontend
