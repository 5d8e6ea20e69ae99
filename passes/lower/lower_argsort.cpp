// The merge sort doubles the length of its sorted runs in each pass. A pass is a map over the places of the result:
// each finds by bisection how many of the elements before it come from the left run, and so which element is its own.
#include "passes/lower/lower_argsort.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <unordered_set>

#include "cost/sorts.h"
#include "ir/counts.h"
#include "ir/scope.h"
#include "ir/variation.h"
#include "passes/support/graph.h"

namespace abreast::passes {
namespace {

/// The order of a longer axis would not fit in any memory.
constexpr int max_passes = 40;

Value least(const Value& a, const Value& b) { return ir::apply(Core::Min, {a, b}); }
Value greatest(const Value& a, const Value& b) { return ir::apply(Core::Max, {a, b}); }
Value both(const Value& a, const Value& b) { return ir::apply(Core::And, {a, b}); }
Value either(const Value& a, const Value& b) { return ir::apply(Core::Or, {a, b}); }
Value negated(const Value& a) { return ir::apply(Core::Not, {a}); }

/// The strict order of keys, with NaN last.
Value precedes(const Value& a, const Value& b) {
  if (!ir::is_float(a.dtype())) return ir::less(a, b);
  return both(ir::equal(a, a), negated(ir::less_equal(b, a)));
}

/// Two neighbouring sorted runs within flat keys. The right one may be empty.
struct Runs {
  Value keys, start, left_length, right_length;

  /// Positions that a finished search still reads are kept within the pair.
  Value key_at(const Value& position) const {
    const Value inside = greatest(least(position, left_length + right_length - 1), ir::like(position, 0));
    return ir::gather(keys, {start + inside});
  }
};

/// How many of the first `count` merged elements come from the left run.
Value taken_from_left(const Runs& runs, const Value& count, const Size& pass) {
  const ir::Type position{i64, {}};
  op::Loop search = ir::begin_loop(pass + 1, {position, position}, {"low", "high"});
  const Value& low = search.states[0];
  const Value& high = search.states[1];
  const Value middle = ir::apply(Core::ShiftRight, {low + high, ir::like(low, 1)});
  const Value right_wins = precedes(runs.key_at(runs.left_length + count - 1 - middle), runs.key_at(middle));
  const Value goes_up = both(ir::less(low, high), negated(right_wins));
  search.next = {ir::select(goes_up, middle + 1, low), ir::select(goes_up, high, middle)};
  const Values bounds = {greatest(count - runs.right_length, ir::like(count, 0)), least(count, runs.left_length)};
  return ir::loop(std::move(search), bounds, "sort")[0];
}

/// The flat position of the element that this pass moves to `place`.
Value merge_source(const Value& keys, const Size& length, const Size& pass, const Size& place) {
  const Value width = ir::apply(Core::ShiftLeft, {ir::from_size(1), ir::from_size(pass)});
  const Value in_row = ir::from_size(keys.shape()[0] == length ? place : ir::mod(place, length));
  const Value count = ir::apply(Core::And, {in_row, width * 2 - 1});
  const Value remaining = ir::from_size(length) - in_row + count;
  const Value left_length = least(width, remaining);
  const Runs runs{keys, ir::from_size(place) - count, left_length, least(width, remaining - left_length)};

  const Value left = taken_from_left(runs, count, pass);
  const Value right = left_length + count - left;
  const Value right_is_spent = ir::less_equal(runs.right_length, count - left);
  const Value left_is_next =
      both(ir::less(left, left_length), negated(precedes(runs.key_at(right), runs.key_at(left))));
  return runs.start + ir::select(either(right_is_spent, left_is_next), left, right);
}

/// The number of doublings from 1 that reach the length.
Size count_passes(const Size& length, ir::Assumptions& sizes) {
  if (const std::optional<std::int64_t> known = sizes.estimate(length)) {
    const int passes = std::bit_width(static_cast<std::uint64_t>(*known - 1));
    sizes.add_guard((std::int64_t{1} << passes) - length);
    sizes.add_guard(length - (std::int64_t{1} << passes) / 2 - 1);
    return passes;
  }
  const Value widths = ir::apply(Core::ShiftLeft, {ir::from_size(1), ir::iota(max_passes)});
  return ir::as_size(ir::reduce(Monoid::Sum, {ir::cast(ir::less(widths, ir::from_size(length)), i64)}, 1)[0]);
}

Value order_by_merging(const Value& keys, ir::Assumptions& sizes) {
  const Size& length = keys.shape().back();
  const Size total = ir::product(keys.shape());
  const Size passes = ir::max(count_passes(length, sizes), 0);

  const Values initial = {ir::reshape(keys, {total}),
                          ir::reshape(ir::positions(keys.shape(), keys.rank() - 1), {total})};
  op::Loop sort = ir::begin_loop(passes, {initial[0].type(), initial[1].type()}, {"keys", "order"});
  const auto merge = [&](const Size& place) -> Values {
    const Value source = merge_source(sort.states[0], length, Size(ir::symbol_of(sort.index)), place);
    return {ir::gather(sort.states[0], {source}), ir::gather(sort.states[1], {source})};
  };
  sort.next = ir::map(total, merge, "sort");
  return ir::reshape(ir::loop(std::move(sort), initial, "sort")[1], keys.shape());
}

/// Whether the map's steps are so alike that codegen can run each of its ops for all of them at once.
bool can_be_batched(const Node& node, ir::Assumptions& sizes) {
  const auto* map = node.as<op::Loop>();
  if (map == nullptr || !map->parallel) return false;
  const auto is_in_step = [&](const Node& inner) { return inner.varies_in(map->binder()); };
  const auto is_regular = [&](const NodePtr& inner) {
    const auto* loop = inner->as<op::Loop>();
    const auto varies = [&](const ir::Type& type) { return ir::varies_in(type.shape, map->binder()); };
    return inner->as<op::Cond>() == nullptr && std::ranges::none_of(inner->types, varies) &&
           (loop == nullptr || (!loop->until && !ir::varies_in(loop->trips, map->binder())));
  };
  return std::ranges::all_of(ir::reachable(map->outputs, is_in_step), is_regular) && sizes.at_most(1, map->trips);
}

bool suits_network(const Node& sort, ir::Assumptions& sizes, const ir::Target& target) {
  const Value& keys = sort.operands[0];
  return sizes.at_most(keys.shape().back(), cost::longest_network_sort(target, ir::byte_width(keys.dtype())));
}

/// The most that a length can be, whatever the data.
std::optional<Size> longest(const Size& length, const ir::Assumptions& sizes) {
  const auto range_of = [&](const ir::Symbol& symbol) -> std::optional<ir::Bounds> {
    if (sizes.estimate(Size(symbol))) return std::nullopt;
    const Value value = ir::value_of(symbol);
    return ir::is_count(value) ? ir::Bounds{0, ir::product(value.operand(0).shape())} : ir::Bounds{};
  };
  return ir::bounds(length, range_of).upper;
}

/// A radix sort takes several kernels, so no kernel can hold the loops around it.
bool suits_radix(const Node& sort, std::span<const Node* const> loops, ir::Assumptions& sizes,
                 const ir::Target& target) {
  const Value& keys = sort.operands[0];
  const std::optional<Size> length = loops.empty() ? longest(keys.shape().back(), sizes) : keys.shape().back();
  if (!length || !sizes.at_most(*length, std::numeric_limits<std::int32_t>::max())) return false;
  return loops.empty() || sizes.at_most(cost::keys_to_serialise_loop(target), ir::product(keys.shape())) ||
         (loops.size() == 1 && can_be_batched(*loops[0], sizes));
}

/// The sorts that neither would suit, in some place where they are evaluated.
std::unordered_set<const Node*> sorts_to_lower(const Program& program, ir::Assumptions& sizes,
                                               const ir::Target& target) {
  std::unordered_set<const Node*> sorts;
  std::vector<const Node*> loops;
  const std::function<void(const ir::Scope&)> visit = [&](const ir::Scope& scope) {
    for (const NodePtr& node : scope.nodes) {
      if (node->as<op::Argsort>() && !suits_network(*node, sizes, target) && !suits_radix(*node, loops, sizes, target))
        sorts.insert(node.get());
      const auto regions = scope.regions.find(node.get());
      if (regions == scope.regions.end()) continue;
      if (node->as<op::Loop>()) loops.push_back(node.get());
      std::ranges::for_each(regions->second, visit);
      if (node->as<op::Loop>()) loops.pop_back();
    }
  };
  visit(ir::arrange(program.outputs, {.runs = [&](const Size& trips) { return sizes.at_most(1, trips); }}));
  return sorts;
}

}  // namespace

Program lower_argsort(const Program& program, ir::Assumptions& sizes, const ir::Target& target) {
  const std::unordered_set<const Node*> sorts = sorts_to_lower(program, sizes, target);
  return ir::rewrite(program, [&](const NodePtr& node, const Node& original) -> std::optional<Values> {
    if (!sorts.contains(&original)) return std::nullopt;
    const Value& operand = node->operands[0];
    const Value keys = operand.dtype() == boolean ? ir::cast(operand, u8) : operand;
    return Values{order_by_merging(keys, sizes)};
  });
}

}  // namespace abreast::passes
