// The gradient of a loop is a loop over the same steps, backwards, whose states are the cotangents of the states.
//
// Each backward step recomputes the forward step from what a Replay keeps of it. With checkpoints, a first run keeps
// every c-th state, c being near the square root of the steps, and each segment is replayed in turn.
#include <algorithm>
#include <cmath>
#include <utility>

#include "frontend/grad/backward_loop.h"
#include "frontend/grad/replay.h"
#include "frontend/grad/reverse.h"

namespace abreast::autodiff {
namespace {

/// Just above the square root of n.
Size segment_length(const Size& n) {
  if (n.constant()) return static_cast<std::int64_t>(std::sqrt(static_cast<double>(n.offset()))) + 1;
  const Value root = ir::cast(ir::apply(Core::Sqrt, {ir::cast(ir::from_size(n), f64)}), i64);
  return ir::max(ir::as_size(root), 0) + 1;
}

/// The window with one position of the target's first axis taken for granted.
Window within_row(Window window) {
  window.axes.erase(window.axes.begin());
  return window;
}

class LoopGradient {
 public:
  LoopGradient(const NodePtr& node, const ir::Scope& step, std::vector<Cotangent> results, const Activity& activity)
      : node_(node),
        loop_(*node->as<op::Loop>()),
        step_(step),
        activity_(activity),
        steps_(steps_run(node)),
        name_(node->name.empty() ? "gradient" : "gradient of " + node->name),
        replay_(node, "states for the " + name_),
        results_(std::move(results)) {
    for (std::size_t k = 0; k < loop_.states.size(); ++k) {
      if (activity.is_active(loop_.states[k])) active_states_.push_back(k);
    }
  }

  void add_to(Cotangents& outer) {
    const Size first = first_differentiated_step(node_);
    const Values seeds = final_cotangents();
    const Values at_first = loop_.checkpoint && !loop_.states.empty()
                                ? through_segments(first, seeds, outer)
                                : through_steps(first, steps_ - first, {}, seeds, outer);
    const Value reaches_start = ir::equal(ir::from_size(first), ir::from_size(0));
    for (std::size_t k = 0; k < active_states_.size(); ++k) {
      const Value& initial = node_->operands[active_states_[k]];
      if (!activity_.is_active(initial)) continue;
      outer[initial].add(first == 0 ? at_first[k] : ir::select(reaches_start, at_first[k], ir::zeros(initial.type())));
    }
  }

 private:
  Cotangent& of_output(std::size_t output) { return results_[loop_.states.size() + output]; }

  /// The window, within its row, if it is one on the last step's row.
  std::optional<Window> in_last_row(Window window) const {
    const AxisMap& row = window.axes[0];
    if (row.axis != AxisMap::fixed) return std::nullopt;
    if (row.offset == steps_ - 1) return within_row(window);
    const Value position = row.offset.symbol() != nullptr ? ir::from_size(row.offset) : Value();
    const auto* index = position ? position.as<op::Index>() : nullptr;
    if (index == nullptr || index->bound != steps_ || ir::as_size(position.operand(0)) != -1) return std::nullopt;
    window.patch = ir::require(window.patch,
                               {1, op::Require::Relation::AtMost, steps_, index->failure, {-1, index->window, steps_}});
    return within_row(window);
  }

  /// For each active state. The last row of an output that is a state's next value is that state's final value.
  Values final_cotangents() {
    Values seeds;
    for (const std::size_t k : active_states_) {
      if (const std::optional<std::size_t> output = place_in(loop_.outputs, loop_.next[k])) {
        std::erase_if(of_output(*output).windows, [&](const Window& window) {
          const std::optional<Window> last = in_last_row(window);
          if (last) results_[k].add(*last);
          return last.has_value();
        });
      }
      seeds.push_back(or_zeros(results_[k].total(), loop_.states[k].type()));
    }
    return seeds;
  }

  /// Gives an output its row of the stacked cotangent. Windows on one row, or on all that ran, need no zeros around
  /// them.
  void seed_output(Cotangent stacked, Cotangent& row, BackwardLoop& backward) const {
    const Size t = ir::as_size(loop_.index);
    std::erase_if(stacked.windows, [&](Window window) {
      const AxisMap map = window.axes[0];
      backward.evaluate_before(window.patch);
      if (map.axis == AxisMap::fixed) {
        const Value here = ir::equal(loop_.index, ir::from_size(map.offset));
        window.patch = ir::select(here, window.patch, ir::zeros(window.patch.type()));
      } else if (map == AxisMap{0, map.axis, 1} && window.patch.shape()[map.axis] == steps_) {
        window = window.at(map.axis, t);
      } else {
        return false;
      }
      row.add(within_row(window));
      return true;
    });
    if (stacked.empty()) return;
    if (!stacked.dense && stacked.picks.empty() && stacked.products.empty())
      stacked.target = ir::slice(stacked.target, 0, 0, steps_);  // no window reaches past an `until`
    const Value rows = stacked.total();
    backward.evaluate_before(rows);
    row.add(ir::pick(rows, 0, t));
  }

  /// From the cotangents of the active states after some steps to those before them.
  Values through_steps(const Size& first, const Size& count, const Values& start, const Values& seeds,
                       Cotangents& outer) {
    BackwardLoop backward(loop_, first, count);
    Cotangents inner;
    Values carried;
    for (std::size_t k = 0; k < seeds.size(); ++k) {
      carried.push_back(backward.add_state(seeds[k], derived_name("gradient", loop_.states[active_states_[k]])));
      if (const Value& next = loop_.next[active_states_[k]]; activity_.is_active(next)) inner[next].add(carried[k]);
    }
    for (std::size_t k = 0; k < loop_.outputs.size(); ++k) {
      if (activity_.is_active(loop_.outputs[k])) seed_output(of_output(k), inner[loop_.outputs[k]], backward);
    }
    sweep(step_, activity_, inner);
    for (std::size_t k = 0; k < seeds.size(); ++k) {
      backward.set_next(carried[k], or_zeros(inner.take(loop_.states[active_states_[k]]).total(), seeds[k].type()));
    }
    for (Cotangent& captured : inner.take_all()) backward.add_captured(std::move(captured));
    return backward.finish(replay_.values_for(backward, first, count, start), name_, outer);
  }

  Values through_segments(const Size& first, const Values& seeds, Cotangents& outer) {
    const Size length = segment_length(steps_ - first);
    const Size segments = ir::ceil_div(steps_ - first, length);
    const auto start_of = [&](const Size& segment) { return first + segment * length; };
    const auto count_of = [&](const Size& segment) { return ir::max(ir::min(length, steps_ - start_of(segment)), 0); };

    op::Loop saving = ir::begin_loop(segments, ir::types_of(loop_.states));
    const Size saved = ir::as_size(saving.index);
    saving.next = replay_.run(start_of(saved), count_of(saved), saving.states);
    saving.outputs = saving.states;
    const Values checkpoints = ir::loop(saving, replay_.states_at(first), "checkpoints for the " + name_);

    op::Loop backward = ir::begin_loop(segments, ir::types_of(seeds));
    const Size segment = segments - 1 - ir::as_size(backward.index);
    Values start;
    for (std::size_t k = loop_.states.size(); k < checkpoints.size(); ++k)
      start.push_back(ir::pick(checkpoints[k], 0, segment));
    Cotangents inner;
    backward.next = through_steps(start_of(segment), count_of(segment), start, backward.states, inner);
    backward.next.resize(seeds.size());
    // Stacking across segments would take as much memory as having no checkpoints.
    const std::vector<Cotangent> captured = inner.take_all();
    Values initial = seeds;
    for (const Cotangent& cotangent : captured) {
      initial.push_back(ir::zeros(cotangent.target.type()));
      backward.next.push_back(cotangent.total(add_state(backward, cotangent.target.type())));
    }
    Values results = ir::loop(backward, initial, "segments of the " + name_);
    for (std::size_t k = 0; k < captured.size(); ++k) outer[captured[k].target].add(results[seeds.size() + k]);
    return results;
  }

  const NodePtr& node_;
  const op::Loop& loop_;
  const ir::Scope& step_;
  const Activity& activity_;
  Size steps_;
  std::string name_;
  Replay replay_;
  std::vector<Cotangent> results_;
  std::vector<std::size_t> active_states_;
};

}  // namespace

void pull_back_loop(const NodePtr& node, const ir::Scope& step, std::vector<Cotangent> results,
                    const Activity& activity, Cotangents& outer) {
  LoopGradient(node, step, std::move(results), activity).add_to(outer);
}

}  // namespace abreast::autodiff
