#include "passes/sizes/remove_checks.h"

#include <algorithm>
#include <ranges>

#include "ir/size_evaluate.h"
#include "passes/sizes/ranges.h"
#include "passes/sizes/resize.h"
#include "passes/support/index_pattern.h"

namespace abreast::passes {
namespace {

/// The least and greatest element. For an empty tensor they mean nothing, and neither does what follows from them.
std::optional<std::pair<Size, Size>> extremes(const Value& indices) {
  if (const auto* table = indices.as<op::Constant>(); table != nullptr && table->data->count() > 0) {
    const auto at = [&](std::int64_t k) { return table->data->get(k).to_integer(); };
    const auto [least, greatest] =
        std::ranges::minmax(std::views::iota(std::int64_t{0}, table->data->count()) | std::views::transform(at));
    // Any further out are out of range, and sums of them could overflow.
    constexpr std::int64_t far = std::int64_t{1} << 60;
    return -far < least && greatest < far ? std::optional(std::pair<Size, Size>(least, greatest)) : std::nullopt;
  }
  const auto pattern = index_pattern(indices);
  if (!pattern) return std::nullopt;
  std::pair ends(pattern->offset, pattern->offset);
  for (int axis = 0; axis < indices.rank(); ++axis) {
    Size& end = pattern->steps[axis] < 0 ? ends.first : ends.second;
    end = end + (indices.shape()[axis] - 1) * pattern->steps[axis];
  }
  return ends;
}

Value without_index_check(const Value& checked, Ranges& ranges) {
  const auto& check = *checked.as<op::Index>();
  const Value& indices = checked.operand(0);
  const auto ends = extremes(indices);
  if (!ends) return {};
  const auto& [least, greatest] = *ends;
  if (ranges.at_most(0, least)) return ranges.at_most(greatest + check.window, check.bound) ? indices : Value();
  if (!ranges.at_most(greatest, -1) || !ranges.at_most(-check.bound, least) ||
      !ranges.at_most(greatest + check.window, 0)) {
    return {};
  }
  return indices.rank() == 0 ? ir::from_size(least + check.bound) : indices + ir::from_size(check.bound);
}

bool holds(const op::Require& check, Ranges& ranges) {
  if (!ranges.at_most(check.left, check.right)) return false;
  return check.relation == op::Require::Relation::AtMost || ranges.at_most(check.right, check.left);
}

/// A comparison that does not vary is settled only if it tests a sign, since each answer may need its own plan.
Value settled_comparison(const Value& comparison, Ranges& ranges, ir::Assumptions& sizes) {
  const auto a = index_pattern(comparison.operand(0));
  const auto b = index_pattern(comparison.operand(1));
  if (!a || !b) return {};
  const Size difference = b->offset - a->offset;
  if (!ranges.varies(difference) && !difference.constant() && a->offset != 0 && b->offset != 0) return {};
  if (ir::may_wrap(a->offset, sizes) || ir::may_wrap(b->offset, sizes)) return {};
  const Size least = core_of(comparison) == Core::Less ? 1 : 0;
  if (ranges.at_most(least, difference)) return ir::constant(Literal::integer(boolean, 1));
  return ranges.at_most(difference, least - 1) ? ir::constant(Literal::integer(boolean, 0)) : Value();
}

bool may_fail(const Value& value) {
  const auto is_check = [](const NodePtr& node) { return node->as<op::Index>() || node->as<op::Require>(); };
  return std::ranges::any_of(ir::reachable(Values{value}), is_check);
}

Value without_check(const Value& value, Ranges& ranges, ir::Assumptions& sizes) {
  if (const auto* check = value.as<op::Require>()) return holds(*check, ranges) ? value.operand(0) : Value();
  if (value.as<op::Index>()) return without_index_check(value, ranges);
  if (is_scalar_op(value, "after")) return may_fail(value.operand(1)) ? Value() : value.operand(0);
  const Core core = core_of(value);
  if ((core == Core::Less || core == Core::LessEqual) && value.rank() == 0)
    return settled_comparison(value, ranges, sizes);
  return {};
}

}  // namespace

Program remove_checks(const Program& program, ir::Assumptions& sizes) {
  // A view may stop varying once its clamp is gone, and is then read before its loop, whether or not that runs.
  Ranges ranges(program, sizes, Ranges::Empty::RunsOnce);
  const auto at_most = [&](const Size& a, const Size& b) { return ranges.at_most(a, b); };
  const Program unclamped = resolve_clamps(program, [&](const ir::Atom& clamp, const Size& left, const Size& right) {
    return ranges.varies(left) || ranges.varies(right) ? choose(clamp, left, right, at_most) : std::nullopt;
  });
  Ranges current(unclamped, sizes, Ranges::Empty::ProvesAnything);
  return ir::rewrite(unclamped, [&](const NodePtr& node, const Node& /*original*/) {
    return replacement(without_check(Value(node), current, sizes));
  });
}

}  // namespace abreast::passes
