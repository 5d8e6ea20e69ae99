// Ops that join, split, shift or repeat along axes.
#include "abreast/elementwise.h"
#include "abreast/reductions.h"
#include "abreast/shapes.h"
#include "frontend/complex/parts.h"
#include "frontend/expr_data.h"
#include "frontend/ops/operand.h"
#include "frontend/ops/plain_lengths.h"
#include "frontend/ops/selection.h"
#include "ir/size_evaluate.h"

namespace abreast {

using namespace frontend;

namespace {

/// The parts in one type, having checked that there are some and that their ranks agree.
std::vector<Operand> operands_to_join(std::string_view op, const std::vector<Expr>& list) {
  std::vector<Operand> parts = operands_of(op, list);
  if (parts.empty()) fail<ShapeError>(op, "there is nothing to join");
  for (const Operand& part : parts) expect_same_rank(op, parts[0], part);
  convert(op, parts, common_type(parts));
  return parts;
}

void match_parts(std::string_view op, std::vector<Operand>& parts, const std::vector<int>& axes) {
  for (const int axis : axes) {
    Operand* model = &parts.front();
    for (Operand& part : parts) {
      if (simpler(model->length(axis), part.length(axis)) != model->length(axis)) model = &part;
    }
    for (Operand& part : parts) match_axes(op, *model, axis, part, axis);
  }
}

/// The length that x[k:] and x[:k] have together, which their formulas do not show.
std::optional<ir::Size> length_before_cut(const std::vector<Expr>& parts, int axis) {
  if (parts.size() != 2) return std::nullopt;
  const auto &a = detail::ExprAccess::data(parts[0]).selection, &b = detail::ExprAccess::data(parts[1]).selection;
  if (!a || !b || !a->cut || !b->cut || a->cut->axis != axis || b->cut->axis != axis) return std::nullopt;
  const ir::Size& length = a->base.shape()[axis];
  const bool fit = a->cut->position == b->cut->position && a->cut->takes_head != b->cut->takes_head;
  return fit && length == b->base.shape()[axis] ? std::optional(length) : std::nullopt;
}

Expr number(const ir::Size& size) { return wrap(ir::from_size(size)); }

/// x with `copies` of each position along an axis side by side, or else of the whole axis end to end.
ir::Value with_copies(const ir::Value& x, int axis, const ir::Size& copies, bool side_by_side) {
  if (copies == 1) return x;
  ir::Shape merged = x.shape();
  merged[axis] = merged[axis] * copies;
  return reshaped(ir::repeated(x, side_by_side ? axis + 1 : axis, copies), merged);
}

/// 0 as many times as counts[0] says, then 1 as many times as counts[1] says, and so on.
ir::Value run_numbers(const ir::Value& written) {
  const ir::Value least = ir::reduce(ir::Monoid::Min, {written}, 1)[0];
  const ir::Size lowest = ir::as_size(least);
  const ir::Value counts =
      Demand::at_most(0, lowest, {"repeat", "a count is {}, but cannot be negative", lowest}).on(written);
  const ir::Size total = ir::max(ir::as_size(ir::reduce(ir::Monoid::Sum, {counts}, 1)[0]), 0);
  const ir::Value ends = ir::prefix(ir::Monoid::Sum, {counts})[0];
  const ir::Value marks = ir::scatter(ir::zeros({i64, {total + 1}}), ir::like(ends, 1), {ends}, {});
  return ir::prefix(ir::Monoid::Sum, {ir::slice(marks, 0, 0, total)})[0];
}

/// The position within an axis that stands for each position in or beyond it.
Expr folded_in(const Expr& position, const ir::Size& length, PadMode mode) {
  if (mode == PadMode::Edge) return clip(position, 0, number(length - 1));
  if (mode == PadMode::Wrap) return position % number(length);
  const bool repeats_edge = mode == PadMode::Symmetric;
  const ir::Size period = repeats_edge ? 2 * length : 2 * length - 2;
  const Expr phase = position % number(ir::max(period, 1));
  return minimum(phase, number(repeats_edge ? period - 1 : period) - phase);
}

ir::Value padded_with(const ir::Value& fill, const ir::Value& x, int axis, const ir::Size& before,
                      const ir::Size& after) {
  const auto margin = [&](const ir::Size& width) {
    ir::Shape shape = x.shape();
    shape[axis] = width;
    return ir::broadcast(fill, shape);
  };
  ir::Values parts = {x};
  if (before != 0) parts.insert(parts.begin(), margin(before));
  if (after != 0) parts.push_back(margin(after));
  return ir::concat(parts, axis);
}

}  // namespace

Expr concatenate(const std::vector<Expr>& parts, int axis) {
  if (any_complex(parts)) return jointly_by_parts(parts, [&](const auto& reals) { return concatenate(reals, axis); });
  std::vector<Operand> operands = operands_to_join("concatenate", parts);
  axis = axis_of("concatenate", axis, operands[0]);
  match_parts("concatenate", operands, other_axes({axis}, operands[0].rank()));
  const ir::Value joined = ir::concat(values_of(operands), axis);
  ir::Shape shape = joined.shape();
  const std::optional<ir::Size> whole = length_before_cut(parts, axis);
  shape[axis] = whole ? *whole : plain_joined_length(shape[axis]);
  return wrap(shape == joined.shape() ? joined : ir::view(joined, ir::identity_axes(joined.rank()), shape));
}

Expr stack(const std::vector<Expr>& parts, int axis) {
  if (any_complex(parts)) return jointly_by_parts(parts, [&](const auto& reals) { return stack(reals, axis); });
  std::vector<Operand> operands = operands_to_join("stack", parts);
  axis = axis_of("stack", axis, operands[0].rank() + 1, "the result");
  match_parts("stack", operands, other_axes({}, operands[0].rank()));
  for (Operand& part : operands) part.value = with_new_axis(part.value, axis);
  return wrap(ir::concat(values_of(operands), axis));
}

std::vector<Expr> split(const Expr& x, int sections, int axis) {
  if (is_complex(x)) {
    std::vector<Expr> parts = split(wrap(packed(x)), sections, axis_of("split", axis, {"split", real_part(x)}));
    for (Expr& part : parts) part = unpacked(unwrap(part));
    return parts;
  }
  const Operand whole("split", x);
  axis = axis_of("split", axis, whole);
  const Message message("split", "{} has shape {}, so axis {} cannot be split into {} equal parts", whole.label,
                        whole.shape(), axis, sections);
  if (sections < 1) throw ShapeError(message.text());
  const ir::Size length = ir::floor_div(whole.length(axis), sections);
  const ir::Value checked = Demand::equal(length * sections, whole.length(axis), message).on(whole.value);
  std::vector<Expr> parts(sections);
  for (int k = 0; k < sections; ++k) parts[k] = wrap(ir::slice(checked, axis, length * k, length));
  return parts;
}

std::vector<Expr> split(const Expr& x, const std::vector<Expr>& positions, int axis) {
  std::vector<Index> indices(axis_of("split", axis, Operand("split", real_part(x))) + 1, Slice());
  std::vector<Expr> parts;
  Expr start;
  for (const Expr& position : positions) {
    const Expr stop = number(size_of("split", position, "a position"));
    indices.back() = Slice(start, stop);
    parts.push_back(subtensor(x, indices));
    start = stop;
  }
  indices.back() = Slice(start);
  parts.push_back(subtensor(x, indices));
  return parts;
}

Expr roll(const Expr& x, const Expr& shift, std::optional<int> axis) {
  if (is_complex(x)) return by_parts(roll, x, shift, axis);
  const Operand source("roll", x);
  if (!axis) return wrap(reshaped(unwrap(roll(flatten(x), shift, 0)), source.shape()));
  const int along = axis_of("roll", *axis, source);
  const ir::Size& length = source.length(along);
  const ir::Size written = size_of("roll", shift, "the shift");
  const bool is_far = written.offset() <= -ir::far_size || written.offset() >= ir::far_size;
  const ir::Size turn = is_far ? ir::as_size(unwrap(number(written) % number(length))) : ir::mod(written, length);
  const ir::Size moved = ir::min(ir::max(turn, 0), length);
  const ir::Value rolled = ir::concat(
      {ir::slice(source.value, along, length - moved, moved), ir::slice(source.value, along, 0, length - moved)},
      along);
  return wrap(rolled);
}

Expr tile(const Expr& x, const Sizes& repeats) {
  if (is_complex(x)) return by_parts(tile, x, repeats);
  Extents extents("tile");
  ir::Shape copies;
  for (const Expr& count : repeats) copies.push_back(extents.extent(count, "a count"));
  ir::Value result = extents.checked(Operand("tile", x).value);
  while (result.rank() < std::ssize(copies)) result = with_new_axis(result, 0);
  copies.insert(copies.begin(), result.rank() - copies.size(), 1);
  for (int axis = 0; axis < std::ssize(copies); ++axis) result = with_copies(result, axis, copies[axis], false);
  return wrap(result);
}

Expr repeat(const Expr& x, const Expr& repeats, std::optional<int> axis) {
  if (is_complex(x)) return by_parts(repeat, x, repeats, axis);
  Operand source("repeat", x);
  if (!axis) source.value = flattened(source.value);
  const int along = axis_of("repeat", axis.value_or(0), source);
  Operand counts("repeat", repeats, "the counts");
  if (counts.rank() == 0) {
    Extents extents("repeat");
    const ir::Size copies = extents.extent(repeats, "the count");
    return wrap(with_copies(extents.checked(source.value), along, copies, true));
  }
  counts.value = integers_of("repeat", counts);
  const ir::Value each = broadcast_into("repeat", counts, {source.length(along)}, "the axis that is repeated");
  return wrap(gather_along(source.value, along, run_numbers(each)));
}

Expr pad(const Expr& x, const std::vector<std::pair<Expr, Expr>>& widths, PadMode mode, const Expr& value) {
  if (is_complex(x))
    return jointly_by_parts({x, value}, [&](const auto& reals) { return pad(reals[0], widths, mode, reals[1]); });
  const Operand source("pad", x);
  if (widths.size() != 1 && std::ssize(widths) != source.rank()) {
    fail<ShapeError>("pad", "{} has shape {}, but {} pairs of widths are given", source.label, source.shape(),
                     widths.size());
  }
  Operand fill("pad", value, "the value");
  convert("pad", fill, source.dtype());
  fill.value = broadcast_into("pad", fill, {}, "a scalar");

  ir::Value result = source.value;
  for (int axis = 0; axis < source.rank(); ++axis) {
    Extents extents("pad");
    const auto& pair = widths[widths.size() == 1 ? 0 : axis];
    const ir::Size before = extents.extent(pair.first, "a width");
    const ir::Size after = extents.extent(pair.second, "a width");
    const ir::Size& length = source.length(axis);
    result = extents.checked(result);
    if (before + after == 0) continue;
    if (mode == PadMode::Constant) {
      result = padded_with(fill.value, result, axis, before, after);
      continue;
    }
    const Message message("pad", "{} has shape {}, so axis {} has nothing to extend", source.label, source.shape(),
                          axis);
    result = Demand::at_most(ir::min(before + after, 1), length, message).on(result);
    const Expr positions = arange(number(-before), number(length + after));
    result = gather_along(result, axis, unwrap(folded_in(positions, length, mode)));
  }
  return wrap(result);
}

}  // namespace abreast
