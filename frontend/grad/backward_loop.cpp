#include "frontend/grad/backward_loop.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "frontend/grad/buffers.h"
#include "ir/rewrite.h"
#include "ir/variation.h"
#include "passes/support/after.h"

namespace abreast::autodiff {
namespace {

/// Each column of a sliding window costs a pass over the result.
constexpr std::int64_t max_sliding_columns = 8;
/// A matrix of this many elements is accumulated in registers for less than stacking its factors costs.
constexpr std::int64_t max_accumulated_elements = 64;

/// An offset as start + stride * (index - first), if it varies in no other way.
struct Line {
  Size start;
  std::int64_t stride = 0;
};

std::optional<Line> as_line(const Size& offset, const op::Loop& loop, const Size& first) {
  const Size index(ir::symbol_of(loop.index));
  for (const ir::Term& term : offset.terms()) {
    if (Size(term) != index * term.coefficient) continue;
    const Size rest = offset - Size(term);
    if (ir::varies_in(rest, loop.binder())) return std::nullopt;
    return Line{rest + first * term.coefficient, term.coefficient};
  }
  return ir::varies_in(offset, loop.binder()) ? std::nullopt : std::optional(Line{offset});
}

/// The maps of all steps' windows together, with the step as their first axis, if only fixed axes move, along lines.
std::optional<std::vector<AxisMap>> across_steps(std::vector<AxisMap> axes, const op::Loop& loop, const Size& first) {
  for (AxisMap& map : axes) {
    const std::optional<Line> line = as_line(map.offset, loop, first);
    if (!line || (line->stride != 0 && map.axis != AxisMap::fixed)) return std::nullopt;
    if (map.axis != AxisMap::fixed) ++map.axis;
    if (line->stride != 0) map = {line->start, 0, line->stride};
  }
  return axes;
}

/// The window with each checked index that cannot be negative replaced by the index itself, which may lie on a line.
/// The patch takes over the check.
Window with_plain_offsets(Window window, ir::Binder binder) {
  const auto unchecked = [&](const ir::Symbol& symbol) -> std::optional<Size> {
    const Value value = ir::value_of(symbol);
    const auto* index = value.as<op::Index>();
    if (index == nullptr || !value.node().varies_in(binder)) return std::nullopt;
    Size plain = ir::as_size(value.operand(0));
    if (!plain.is_nonnegative()) return std::nullopt;
    window.patch = ir::require(window.patch, {plain + index->window,
                                              op::Require::Relation::AtMost,
                                              index->bound,
                                              index->failure,
                                              {plain, index->window, index->bound}});
    window.checked = true;
    return plain;
  };
  for (AxisMap& map : window.axes) map.offset = map.offset.substitute(unchecked);
  return window;
}

/// [steps, batch..., k, n] as [batch..., steps * k, n].
Value joined_factors(const Value& stacked) {
  const int rank = stacked.rank();
  const Value moved = ir::move_axis(stacked, 0, rank - 3);
  Shape shape = moved.shape();
  if (shape[rank - 2] == 1) return ir::pick(moved, rank - 2, 0);
  shape[rank - 3] = shape[rank - 3] * shape[rank - 2];
  shape.erase(shape.end() - 2);
  return ir::reshape(moved, shape);
}

}  // namespace

BackwardLoop::BackwardLoop(const op::Loop& forward, const Size& first, const Size& count)
    : forward_(forward), first_(first), loop_(ir::begin_loop(count, {})) {}

Value BackwardLoop::add_state(const Value& initial, const std::string& name) {
  recurrent_ = true;
  initial_.push_back(initial);
  return loop_.next.emplace_back(autodiff::add_state(loop_, initial.type(), name));
}

void BackwardLoop::set_next(const Value& state, const Value& next) {
  loop_.next[state.as<op::Param>()->position - 1] = next;
}

bool BackwardLoop::varies(const Size& size) const { return ir::varies_in(size, forward_.binder()); }

bool BackwardLoop::varies(const Shape& shape) const { return ir::varies_in(shape, forward_.binder()); }

BackwardLoop::Later BackwardLoop::stack(const Value& x) {
  to_stack_.push_back(x);
  return [this, place = to_stack_.size() - 1] {
    const Value rows = stacks_[place]();
    return recurrent_ ? ir::slice(rows, 0, loop_.trips - 1, loop_.trips, -1) : rows;
  };
}

BackwardLoop::Later BackwardLoop::sum(const Value& x) {
  if (recurrent_) return accumulate(x.type(), [&](const Value& so_far) { return so_far + x; });
  return [rows = stack(x)] { return ir::reduce_axes(Monoid::Sum, rows(), {0}); };
}

BackwardLoop::Later BackwardLoop::accumulate(const Type& type, const std::function<Value(const Value&)>& next) {
  initial_.push_back(ir::zeros(type));
  loop_.next.push_back(next(autodiff::add_state(loop_, type)));
  return [this, place = initial_.size() - 1] { return results_[place]; };
}

void BackwardLoop::later(const Value& target, std::function<void(Cotangent&)> add) {
  additions_.emplace_back(target, std::move(add));
}

void BackwardLoop::add_captured(Cotangent cotangent) {
  const Value target = cotangent.target;
  std::erase_if(cotangent.windows, [&](const Window& window) { return add_window(target, window); });
  std::erase_if(cotangent.picks, [&](const Picks& picks) { return add_picks(target, picks); });
  std::erase_if(cotangent.products, [&](const Product& product) { return add_product(target, product); });
  if (cotangent.empty()) return;
  const bool sparse = !cotangent.windows.empty() || !cotangent.picks.empty();
  const Later total = sparse ? accumulate(target.type(), [&](const Value& so_far) { return cotangent.total(so_far); })
                             : sum(cotangent.total());
  later(target, [=](Cotangent& outer) { outer.add(total()); });
}

bool BackwardLoop::add_window(const Value& target, const Window& window) {
  if (varies(window.patch.shape())) return add_scattered_window(target, window);
  const bool moves =
      std::any_of(window.axes.begin(), window.axes.end(), [&](const AxisMap& map) { return varies(map.offset); });
  if (!moves) {
    // With no steps, a checked window would be touched without its check.
    if (window.checked) return add_scattered_window(target, window);
    later(target, [=, total = sum(window.patch)](Cotangent& outer) { outer.add(Window{total(), window.axes}); });
    return true;
  }
  const Window plain = with_plain_offsets(window, forward_.binder());
  return add_rows(target, plain) || add_sliding_window(target, plain) || add_scattered_window(target, window);
}

bool BackwardLoop::add_rows(const Value& target, const Window& window) {
  const std::optional<std::vector<AxisMap>> axes = across_steps(window.axes, forward_, first_);
  if (!axes) return false;
  later(target,
        [=, rows = stack(window.patch)](Cotangent& outer) { outer.add(Window{rows(), *axes, window.checked}); });
  return true;
}

bool BackwardLoop::add_sliding_window(const Value& target, const Window& window) {
  const auto sliding = std::find_if(window.axes.begin(), window.axes.end(), [&](const AxisMap& map) {
    return map.axis != AxisMap::fixed && varies(map.offset);
  });
  if (sliding == window.axes.end()) return false;
  const int axis = sliding->axis;
  const std::int64_t columns = window.patch.shape()[axis].constant().value_or(max_sliding_columns + 1);
  if (columns > max_sliding_columns) return false;
  for (std::int64_t column = 0; column < columns; ++column) {
    if (!add_rows(target, window.at(axis, column))) return false;  // the columns are alike, so only ever for the first
  }
  return true;
}

bool BackwardLoop::add_scattered_window(const Value& target, Window window) {
  // A window whose length varies is padded to its greatest. One that may span its whole axis is better accumulated,
  // unless each step has rows of its own.
  const bool own_rows = std::any_of(window.axes.begin(), window.axes.end(), [&](const AxisMap& map) {
    return map.axis == AxisMap::fixed && varies(map.offset);
  });
  const bool padded = varies(window.patch.shape());
  Type roomy = window.patch.type();
  for (std::size_t k = 0; k < window.axes.size(); ++k) {
    const int axis = window.axes[k].axis;
    if (axis == AxisMap::fixed || !varies(roomy.shape[axis])) continue;
    const Size& extent = target.shape()[k];
    roomy.shape[axis] = ir::min(greatest_length(roomy.shape[axis], forward_.binder()).value_or(extent), extent);
    if (roomy.shape[axis] == extent && !own_rows) return false;
  }
  if (padded)
    window.patch = ir::update(ir::zeros(roomy), window.patch, ir::identity_axes(window.patch.rank()), Combine::Set);
  std::vector<Later> offsets;
  for (const AxisMap& map : window.axes) offsets.push_back(stack(ir::from_size(map.offset)));
  later(target, [=, rows = stack(window.patch)](Cotangent& outer) {
    Values stacked;
    for (const Later& offset : offsets) stacked.push_back(offset());
    outer.add(as_picks(target.shape(), rows(), window.axes, stacked, padded));
  });
  return true;
}

bool BackwardLoop::add_picks(const Value& target, const Picks& picks) {
  if (varies(picks.patch.shape())) return false;
  std::vector<Later> indices;
  for (const Value& index : picks.indices) indices.push_back(stack(index));
  later(target, [=, rows = stack(picks.patch)](Cotangent& outer) {
    Picks all{rows(), {}, picks.order, picks.padded};
    for (const Later& index : indices) all.indices.push_back(index());
    outer.add(std::move(all));
  });
  return true;
}

bool BackwardLoop::add_product(const Value& target, const Product& product) {
  const bool small = ir::product(target.shape()).constant().value_or(INT64_MAX) <= max_accumulated_elements;
  if (small || varies(product.left.shape())) return false;
  if (views_buffer(forward_, product.left) || views_buffer(forward_, product.right)) return false;
  later(target, [left = stack(product.left), right = stack(product.right)](Cotangent& outer) {
    outer.add(Product{joined_factors(left()), joined_factors(right())});
  });
  return true;
}

Values BackwardLoop::step_results() const {
  Values results = loop_.next;
  results.insert(results.end(), to_stack_.begin(), to_stack_.end());
  return results;
}

/// What the step only repeats or views is not stored again.
BackwardLoop::Later BackwardLoop::plan_stack(const Value& x) {
  const ir::Binder binder = loop_.binder();
  if (!x.node().varies_in(binder)) return [=, this] { return ir::repeated(x, 0, loop_.trips); };
  if (const auto* view = x.as<op::View>()) {
    const Value& source = x.operand(0);
    const auto size_varies = [&](const Size& size) { return ir::varies_in(size, binder); };
    std::optional<std::vector<AxisMap>> axes = across_steps(view->axes, loop_, 0);
    Shape shape = x.shape();
    shape.insert(shape.begin(), loop_.trips);
    if (axes && std::none_of(source.shape().begin(), source.shape().end(), size_varies)) {
      if (!source.node().varies_in(binder)) return [=] { return ir::view(source, *axes, shape); };
      // Storing the source instead is no loss if the view has all of it.
      const auto is_whole = [&](std::size_t k) {
        const AxisMap& map = view->axes[k];
        return map.offset == 0 && source.shape()[k] == (map.axis == AxisMap::fixed ? 1 : x.shape()[map.axis]);
      };
      std::size_t whole = 0;
      while (whole < axes->size() && is_whole(whole)) ++whole;
      if (whole == axes->size()) {
        axes->insert(axes->begin(), AxisMap{0, 0});
        return [=, rows = plan_stack(source)] { return ir::view(rows(), *axes, shape); };
      }
    }
  }
  const auto [entry, is_new] = output_places_.try_emplace(x, loop_.states.size() + loop_.outputs.size());
  if (is_new) loop_.outputs.push_back(x);
  return [this, place = entry->second] { return results_[place]; };
}

Values BackwardLoop::at_risk() const {
  std::unordered_set<const Node*> sure;
  bool is_known_at_call = true;
  for (const ir::Symbol& symbol : loop_.trips.symbols()) {
    const Value size = ir::value_of(symbol);
    sure.insert(&size.node());
    is_known_at_call = is_known_at_call && (size.as<op::Extent>() != nullptr || size.as<op::Input>() != nullptr);
  }
  if (is_known_at_call) {
    for (const Value& capture : passes::sure_captures(loop_)) sure.insert(&capture.node());
  }
  Values sources = passes::sources_of(before_);
  std::erase_if(sources, [&](const Value& source) { return sure.contains(&source.node()); });
  return sources;
}

Size BackwardLoop::forward_step() const {
  const Size step = ir::as_size(loop_.index);
  return first_ + (recurrent_ ? loop_.trips - 1 - step : step);
}

Values BackwardLoop::finish(ir::Substitution forward_values, const std::string& name, Cotangents& outer) {
  forward_values[forward_.index] = ir::from_size(forward_step());
  const Values values = ir::substitute(step_results(), forward_values);
  std::copy_n(values.begin(), loop_.next.size(), loop_.next.begin());
  for (std::size_t k = loop_.next.size(); k < values.size(); ++k) stacks_.push_back(plan_stack(values[k]));
  loop_.parallel = forward_.parallel && loop_.states.empty();
  if (!loop_.states.empty() || !loop_.outputs.empty()) results_ = ir::loop(loop_, initial_, name);
  const Values earlier = at_risk();
  for (Value& result : results_) {
    if (ir::is_float(result.dtype())) result = passes::after(result, earlier);
  }
  for (const auto& [target, add] : additions_) add(outer[target]);
  return results_;
}

}  // namespace abreast::autodiff
