#include "passes/speculation/harmless_step.h"

#include <algorithm>
#include <utility>

#include "cost/speculation.h"
#include "ir/op_traits.h"
#include "passes/loops/dependences.h"
#include "passes/speculation/scalars.h"

namespace abreast::passes {
namespace {

/// Nothing relies on such a check to stay in range.
bool is_assertion(const op::Require& check) { return check.failure.kind == ir::Failure::Kind::Assertion; }

/// Whether `so_far` or any element of `flags` is true.
Value or_any(const Value& so_far, const Value& flags) {
  if (is_zero(flags)) return so_far;
  const Value any = flags.rank() == 0 ? flags : ir::reduce(Monoid::Max, {flags}, flags.rank())[0];
  return is_zero(so_far) ? any : either(so_far, any);
}

}  // namespace

class HarmlessStep::Survey {
 public:
  Survey(HarmlessStep& step, ir::Assumptions& sizes, Ranges& ranges)
      : step_(step), dependences_(*step.loop_->as<op::Loop>()), sizes_(sizes), ranges_(ranges) {}

  bool is_harmless() const { return is_harmless_; }

  Size work(const ir::Scope& scope) {
    Size total = 0;
    for (const NodePtr& node : scope.nodes) {
      is_harmless_ = is_harmless_ && can_be_got_round(scope, *node);
      if (const auto* loop = node->as<op::Loop>()) {
        total = total + expected_trips(*node, *loop) * (work(scope.regions.at(node.get())[0]) + 1);
      } else if (node->as<op::Cond>()) {
        for (const ir::Scope& branch : scope.regions.at(node.get())) total = total + work(branch);
      } else if (!ir::is_view(*node)) {
        const Size additions = ir::additions(*node);
        total = total + (additions == 0 ? ir::terms(*node) : additions);
      }
    }
    return total;
  }

 private:
  bool can_be_got_round(const ir::Scope& scope, const Node& node) {
    if (const auto* index = node.as<op::Index>()) return ranges_.at_most(index->window, index->bound);
    if (const auto* loop = node.as<op::Loop>()) return loop->role == op::Loop::Role::Plain;
    const auto* check = node.as<op::Require>();
    if (!check || is_assertion(*check)) return true;
    // It stays, so it must fail only in a step in which the plain loop's would.
    const auto reads_state = [&](const ir::Symbol& symbol) {
      return dependences_.reads_state(ir::value_of(symbol).node());
    };
    return &scope == &step_.step_ && std::ranges::none_of((check->right - check->left).symbols(), reads_state);
  }

  Size expected_trips(const Node& node, const op::Loop& loop) {
    const bool is_fixed = !loop.until && sizes_.estimate(loop.trips);
    if (is_fixed || loop.parallel || !loop.outputs.empty()) return loop.trips;
    if (!ranges_.at_most(loop.trips, cost::most_inner_steps)) step_.capped_.insert(&node);
    return cost::usual_inner_steps;
  }

  HarmlessStep& step_;
  Dependences dependences_;
  ir::Assumptions& sizes_;
  Ranges& ranges_;
  bool is_harmless_ = true;
};

class HarmlessStep::Copy {
 public:
  explicit Copy(const HarmlessStep& step) : step_(step) {}

  /// The values that the loop's region yields, and then whether it strayed.
  Values of_step(const op::Loop& loop, const ir::Scope& region, const Value& index, const Values& states) {
    copies_[loop.index] = index;
    for (std::size_t k = 0; k < loop.states.size(); ++k) copies_[loop.states[k]] = states[k];
    return of_region(region);
  }

 private:
  Values of_region(const ir::Scope& region) {
    Value strayed = truth(false);
    for (const NodePtr& node : region.nodes) {
      const Values results = of_node(region, node);
      for (int k = 0; k + 1 < std::ssize(results); ++k) copies_[Value(node, k)] = results[k];
      strayed = or_any(strayed, results.back());
    }
    Values results = look_up(copies_, region.results);
    results.push_back(strayed);
    return results;
  }

  /// The node's results, and then flags for what strayed in it.
  Values of_node(const ir::Scope& scope, const NodePtr& node) {
    if (node->as<op::Loop>()) return of_loop(*node, scope.regions.at(node.get())[0]);
    if (node->as<op::Cond>()) return of_cond(*node, scope.regions.at(node.get()));
    if (const auto* index = node->as<op::Index>()) return in_range(copy_of(node->operands[0]), *index);
    if (const auto* check = node->as<op::Require>(); check && is_assertion(*check)) {
      const bool wants_equal = check->relation == op::Require::Relation::Equal;
      const Values sides = {ir::from_size(copy_of(check->right)), ir::from_size(copy_of(check->left))};
      return {copy_of(node->operands[0]), ir::apply(wants_equal ? Core::NotEqual : Core::Less, sides)};
    }
    Values results = ir::rebuild(node, [&](const Value& value) { return copy_of(value); });
    results.push_back(truth(false));
    return results;
  }

  Values in_range(const Value& raw, const op::Index& check) const {
    const Size bound = copy_of(check.bound);
    const Value zero = ir::from_size(0);
    const Value wrapped = ir::select(ir::less(raw, zero), raw + ir::from_size(bound), raw);
    const Value last = ir::from_size(bound - copy_of(check.window));
    const Value clamped = ir::apply(Core::Max, {ir::apply(Core::Min, {wrapped, last}), zero});
    return {clamped, ir::apply(Core::NotEqual, {clamped, wrapped})};
  }

  Values of_cond(const Node& node, const std::vector<ir::Scope>& branches) {
    const Values if_true = of_region(branches[0]);
    const Values if_false = of_region(branches[1]);
    Values results = ir::cond(copy_of(node.operands[0]), if_true, if_false);
    if (is_zero(if_true.back()) && is_zero(if_false.back())) results.back() = truth(false);
    return results;
  }

  Values of_loop(const Node& node, const ir::Scope& region) {
    const op::Loop& loop = *node.as<op::Loop>();
    const Size trips = copy_of(loop.trips);
    const bool is_capped = step_.capped_.contains(&node);
    Values initial = look_up(copies_, node.operands);
    if (!loop.parallel) initial.push_back(truth(false));
    op::Loop body = ir::begin_loop(is_capped ? ir::min(trips, cost::most_inner_steps) : trips, ir::types_of(initial));
    body.parallel = loop.parallel;

    Values yielded = of_step(loop, region, body.index, body.states);
    const Value strayed = yielded.back();
    yielded.pop_back();
    const auto outputs = yielded.begin() + std::ssize(loop.states);
    body.next = {yielded.begin(), outputs};
    body.outputs = {outputs, outputs + std::ssize(loop.outputs)};
    if (loop.until) body.until = yielded.back();
    if (loop.parallel) {
      body.outputs.push_back(strayed);
    } else {
      body.next.push_back(or_any(body.states.back(), strayed));
    }

    Values results = ir::loop(std::move(body), std::move(initial));
    const auto place = loop.parallel ? results.end() - 1 : results.begin() + std::ssize(loop.states);
    Value flags = is_zero(strayed) ? truth(false) : *place;
    results.erase(place);
    if (is_capped) {
      const Value cap = ir::from_size(cost::most_inner_steps);
      flags = or_any(flags, ir::less_equal(cap, loop.until ? results.back() : ir::from_size(trips)));
    }
    results.push_back(flags);
    return results;
  }

  Value copy_of(const Value& value) const { return look_up(copies_, value); }
  Size copy_of(const Size& size) const {
    return size.substitute([&](const ir::Symbol& symbol) -> std::optional<Size> {
      const Value copy = copy_of(ir::value_of(symbol));
      return copy.id() == symbol.id ? std::nullopt : std::optional(ir::as_size(copy));
    });
  }

  const HarmlessStep& step_;
  ir::Substitution copies_;
};

std::optional<HarmlessStep> HarmlessStep::of(const NodePtr& loop, ir::Assumptions& sizes, Ranges& ranges) try {
  const auto runs = [&](const Size& trips) { return trips == loop->as<op::Loop>()->trips; };
  HarmlessStep step;
  step.loop_ = loop;
  step.step_ = std::move(ir::arrange(ir::results_of(loop), {.runs = runs}).regions.at(loop.get())[0]);
  Survey survey(step, sizes, ranges);
  step.work_ = survey.work(step.step_);
  return survey.is_harmless() ? std::optional(std::move(step)) : std::nullopt;
} catch (const ShapeError&) {
  return std::nullopt;  // Its work overflows.
}

HarmlessStep::Results HarmlessStep::at(const Size& index, const Values& states) const {
  const op::Loop& loop = *loop_->as<op::Loop>();
  const Values all = Copy(*this).of_step(loop, step_, ir::from_size(index), states);
  const auto outputs = all.begin() + std::ssize(loop.states);
  return {.next = {all.begin(), outputs}, .outputs = {outputs, all.end() - 1}, .strayed = all.back()};
}

}  // namespace abreast::passes
