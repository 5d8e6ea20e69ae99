#include "passes/loops/ragged_patches.h"

#include <algorithm>
#include <numeric>

#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

/// A sum is taken apart only this far, so that the work for one is bounded however it shares its parts.
constexpr int max_parts = 256;

/// What changes nothing when added, not even the sign of a zero.
Value nothing(DType dtype, const Shape& shape) {
  return ir::full(shape, ir::is_float(dtype) ? Literal::real(dtype, -0.0) : Literal::integer(dtype, 0));
}

/// The extent that varies in the loop, if there is just one.
std::optional<Size> ragged_length(Shape shape, const op::Loop& loop) {
  std::erase_if(shape, [&](const Size& extent) { return !varies(extent, loop); });
  if (shape.empty() || std::ranges::count(shape, shape[0]) != std::ssize(shape)) return std::nullopt;
  return shape[0];
}

bool adds_patch(const Value& value) {
  if (const auto* scatter = value.as<op::Scatter>()) return scatter->combine == Combine::Add;
  const auto* update = value.as<op::Update>();
  return update && (update->combine == Combine::Add || (update->combine == Combine::Set && is_zero(value.operand(0))));
}

/// If the value only permutes the axes of its operand, the operand's `order`.
std::optional<std::vector<int>> order_before(const Value& value, const std::vector<int>& order) {
  const std::optional<std::vector<int>> permutation = ir::permutation_of(value);
  if (!permutation) return std::nullopt;
  std::vector<int> before(order.size());
  for (std::size_t k = 0; k < order.size(); ++k) before[(*permutation)[k]] = order[k];
  return before;
}

/// Walks a sum from the state's next value down to its terms.
class SumWalk {
 public:
  SumWalk(const op::Loop& loop, const Dependences& dependences, int state)
      : loop_(loop), dependences_(dependences), state_(state) {}

  std::optional<RaggedSum> run() {
    std::vector<int> order(loop_.states[state_].shape().size());
    std::iota(order.begin(), order.end(), 0);
    const Part all = strip(loop_.next[state_], order);
    if (!is_sum_ || !all.holds_state || patches_.empty()) return std::nullopt;
    return RaggedSum{patches_, all.rest};
  }

 private:
  struct Part {
    Value rest;
    bool holds_state = false;
  };

  Part strip(const Value& value, const std::vector<int>& order) {
    if (value == loop_.states[state_]) {
      is_sum_ = is_sum_ && std::ranges::is_sorted(order);
      return {value, true};
    }
    if (--budget_ >= 0 && varies(value, loop_)) {
      if (core_of(value) == Core::Add) return strip_terms(value, order);
      if (adds_patch(value)) return strip_patch(value, order);
      if (value.as<op::Cond>()) return strip_branches(value, order);
      if (const auto before = order_before(value, order)) {
        const Part inner = strip(value.operand(0), *before);
        return {with_first_operand(value, inner.rest), inner.holds_state};
      }
    }
    expect_stateless(value);
    return {value};
  }

  Part strip_terms(const Value& sum, const std::vector<int>& order) {
    const Part a = strip(sum.operand(0), order);
    const Part b = strip(sum.operand(1), order);
    is_sum_ = is_sum_ && !(a.holds_state && b.holds_state);
    const Value rest = is_zero(a.rest) ? b.rest : is_zero(b.rest) ? a.rest : a.rest + b.rest;
    return {rest, a.holds_state || b.holds_state};
  }

  Part strip_patch(const Value& placed, const std::vector<int>& order) {
    const Values inputs = ir::strict_inputs(placed.node());
    std::for_each(inputs.begin() + 1, inputs.end(), [&](const Value& input) { expect_stateless(input); });
    Part base = strip(placed.operand(0), order);
    const std::optional<Size> length = ragged_length(placed.operand(1).shape(), loop_);
    if (!length) return {with_first_operand(placed, base.rest), base.holds_state};
    patches_.push_back({placed, order, guards_, *length});
    return base;
  }

  Part strip_branches(const Value& chosen, const std::vector<int>& order) {
    const op::Cond& cond = *chosen.as<op::Cond>();
    const Value& condition = chosen.operand(0);
    expect_stateless(condition);
    guards_.emplace_back(condition, true);
    Part a = strip(cond.if_true[chosen.index()], order);
    guards_.back().second = false;
    const Part b = strip(cond.if_false[chosen.index()], order);
    guards_.pop_back();
    is_sum_ = is_sum_ && a.holds_state == b.holds_state;
    if (a.rest == b.rest || (is_zero(a.rest) && is_zero(b.rest))) return a;
    return {ir::cond(condition, {a.rest}, {b.rest})[0], a.holds_state};
  }

  void expect_stateless(const Value& value) {
    is_sum_ = is_sum_ && !(varies(value, loop_) && dependences_.reads_state(value.node()));
  }

  const op::Loop& loop_;
  const Dependences& dependences_;
  int state_;
  int budget_ = max_parts;
  bool is_sum_ = true;
  std::vector<std::pair<Value, bool>> guards_;
  std::vector<RaggedPatch> patches_;
};

}  // namespace

Values RaggedPatch::guarded(Values values, const Values& otherwise) const {
  for (auto guard = guards.rbegin(); guard != guards.rend(); ++guard)
    values = guard->second ? ir::cond(guard->first, values, otherwise) : ir::cond(guard->first, otherwise, values);
  return values;
}

Values RaggedPatch::parts(const Size& position) const {
  Values all(placed.node().operands.begin() + 1, placed.node().operands.end());
  if (const auto* update = placed.as<op::Update>()) {
    for (const AxisMap& map : update->axes) {
      const bool is_ragged = map.axis != AxisMap::fixed && all[0].shape()[map.axis] == length;
      all.push_back(ir::from_size(is_ragged ? map.offset + position * map.step : map.offset));
    }
  }
  return all;
}

Shape RaggedPatch::widened(Shape shape, const Size& width) const {
  std::ranges::replace(shape, length, width);
  return shape;
}

Values RaggedPatch::padded(const Size& width, const Size& step) const {
  Values all = parts(0);
  Values blanks;
  for (Value& part : all) {
    const Shape shape = widened(part.shape(), width);
    // The steps' padding goes to different places, since a GPU adds to one place in turn.
    const Size place = blanks.size() == 1 ? ir::min(step, placed.shape()[0] - 1) : 0;
    blanks.push_back(blanks.empty() ? nothing(placed.dtype(), shape) : ir::broadcast(ir::from_size(place), shape));
    if (part.rank() > 0) part = ir::update(blanks.back(), part, ir::identity_axes(part.rank()), Combine::Set);
  }
  return guarded(all, blanks);
}

Value RaggedPatch::add_one(const Value& total) const {
  std::vector<AxisMap> axes(order.size());
  for (std::size_t k = 0; k < order.size(); ++k) axes[order[k]] = placed.as<op::Update>()->axes[k];
  return guarded({ir::update(total, placed.operand(1), axes, Combine::Add)}, {total})[0];
}

Value RaggedPatch::add_all(const Value& total, const Values& stacks) const {
  Values indices(stacks.begin() + 1, stacks.end());
  if (const auto* update = placed.as<op::Update>()) {
    indices = ir::stacked_places(update->axes, indices, stacks[0].shape());
    for (std::size_t k = 0; k < indices.size(); ++k) {
      const Value index = ir::apply(Core::Min, {indices[k], ir::from_size(placed.shape()[k] - 1)});
      indices[k] = ir::apply(Core::Max, {index, ir::from_size(0)});
    }
  }
  std::vector<int> inverse(order.size());
  for (std::size_t k = 0; k < order.size(); ++k) inverse[order[k]] = static_cast<int>(k);
  return ir::permute(ir::scatter(ir::permute(total, order), stacks[0], indices, {}), inverse);
}

std::optional<RaggedSum> find_ragged_sum(const op::Loop& loop, const Dependences& dependences, const Carried& carried) {
  if (!carried.is_cycle || carried.is_read || carried.states.size() != 1) return std::nullopt;
  return SumWalk(loop, dependences, carried.states[0]).run();
}

}  // namespace abreast::passes
