// A rule that is linear in its seeds is its own derivative. So forward mode applies it, leaving out the terms of seeds
// that are zero, and reverse mode gives the rule for the other direction.
#include "frontend/grad/custom_rules.h"

#include <algorithm>
#include <unordered_set>

#include "frontend/grad/activity.h"
#include "frontend/grad/forward.h"
#include "frontend/grad/reverse.h"
#include "ir/op_fields.h"
#include "ir/rewrite.h"
#include "ir/verify.h"

namespace abreast::autodiff {
namespace {

Values joined(std::initializer_list<Values> lists) {
  Values all;
  for (const Values& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Values make_rules(const op::Rules& rules, const Values& operands, const std::string& name) {
  return ir::results_of(ir::make_node(rules, operands, ir::result_types(rules, operands), name));
}

Formals formals_in(const NodePtr& holder, int values) {
  const Values all = ir::results_of(holder);
  return {
      {all.begin(), all.begin() + values}, {all.begin() + values, all.end() - values}, {all.end() - values, all.end()}};
}

/// Whether the op is linear in those of its operands that move.
bool is_linear_op(const Node& node, const std::unordered_set<Value>& moving) {
  const auto moves = [&](std::size_t operand) { return moving.contains(node.operands[operand]); };
  if (const auto* scalar = node.as<op::Scalar>()) {
    const Core core = scalar->op->core;
    if (core == Core::Mul || scalar->op->name == "strong_multiply") return !moves(0) || !moves(1);
    if (core == Core::Div || scalar->op->name == "zero_with_slope") return !moves(1);
    return core == Core::Add || core == Core::Sub || core == Core::Neg || core == Core::Select || core == Core::Cast;
  }
  if (const auto* reduce = node.as<op::Reduce>()) return reduce->monoid == Monoid::Sum;
  if (const auto* prefix = node.as<op::Prefix>())
    return prefix->monoid == Monoid::Sum || prefix->monoid == Monoid::Affine;
  if (node.as<op::MatMul>() != nullptr) return !moves(0) || !moves(1);
  return node.as<op::Linalg>() == nullptr || !moves(0);
}

/// Whether the seeds reach the answers through linear ops alone, and decide no branch and no loop's end.
bool is_linear(const Values& answers, const Values& seeds) {
  const std::unordered_set<Value> moving = active_values(answers, seeds);
  const std::uint64_t oldest = std::ranges::min(seeds, {}, &Value::id).id();
  std::unordered_set<const Node*> seen;
  for (Values pending = answers; !pending.empty();) {
    const NodePtr node = pending.back().node_ptr();
    pending.pop_back();
    if (node->id < oldest || !seen.insert(node.get()).second) continue;
    if (const auto* rules = node->as<op::Rules>()) {
      // How it finds its values is its own affair.
      const std::span<const Value> arguments = ruled_sources(*node).subspan(rules->values);
      pending.insert(pending.end(), arguments.begin(), arguments.end());
      continue;
    }
    ir::for_each_mention(*node, [&](const Value& x) { pending.push_back(x); });
    const auto is_moving = [&](const Value& x) { return moving.contains(x); };
    if (std::ranges::none_of(node->operands, is_moving) || node->as<op::Loop>() != nullptr) continue;
    if (std::ranges::none_of(ir::results_of(node), is_moving) || !is_linear_op(*node, moving)) return false;
  }
  return true;
}

/// One of a node's two rules.
class Rule {
 public:
  Rule(const NodePtr& node, bool is_forward) {
    const op::Rules& rules = *node->as<op::Rules>();
    const auto formal = node->operands.begin() + rules.values + rules.arguments;
    const Formals formals = formals_in(formal->node_ptr(), rules.values);
    seeds_ = is_forward ? formals.tangents : formals.cotangents;
    answers_ = is_forward ? Values(formal + 1, formal + 1 + rules.values)
                          : Values(node->operands.end() - rules.arguments, node->operands.end());
    for (int k = 0; k < rules.values; ++k) results_[formals.results[k]] = Value(node, k);
    for (const Value& seed : seeds_) origin_.push_back(ir::stop_gradient(ir::zeros(seed.type())));
    at_origin_ = at(origin_);
  }

  bool is_linear() const { return autodiff::is_linear(at_origin_, origin_); }

  Values applied(const Values& seeds) const {
    // A rule that passes its seeds to a ruled op, perhaps the same one, would use up that op's orders.
    const auto has_rules = [](const Value& x) { return x.as<op::Rules>() != nullptr; };
    if (!is_linear() || std::ranges::any_of(active_values(at_origin_, origin_), has_rules)) return at(seeds);
    Values variables;
    Values changes;
    for (std::size_t k = 0; k < seeds.size(); ++k) {
      if (!seeds[k]) continue;
      variables.push_back(origin_[k]);
      changes.push_back(seeds[k]);
    }
    return forward_mode(at_origin_, variables, changes);
  }

  /// From a weight for each answer to one for each of the seeds that are wanted.
  Values transposed(const Values& weights, const std::vector<bool>& wanted) const {
    Values outputs;
    Values given;
    for (std::size_t k = 0; k < weights.size(); ++k) {
      if (!weights[k]) continue;
      outputs.push_back(at_origin_[k]);
      given.push_back(weights[k]);
    }
    Values variables;
    for (std::size_t k = 0; k < wanted.size(); ++k) {
      if (wanted[k]) variables.push_back(origin_[k]);
    }
    const Values found = reverse_mode(outputs, variables, given);
    Values all;
    for (auto next = found.begin(); const bool is_wanted : wanted) all.push_back(is_wanted ? *next++ : Value());
    return all;
  }

 private:
  Values at(const Values& seeds) const {
    ir::Substitution actuals = results_;
    for (std::size_t k = 0; k < seeds.size(); ++k) actuals[seeds_[k]] = or_zeros(seeds[k], seeds_[k].type());
    return ir::substitute(answers_, actuals);
  }

  ir::Substitution results_;
  Values seeds_, answers_;
  /// Zeros for the seeds, each a node of its own, and the answers for them.
  Values origin_, at_origin_;
};

[[noreturn]] void refuse_values(const Node& node) {
  const op::Rules& rules = *node.as<op::Rules>();
  throw Error(node.name + (rules.forward || rules.reverse
                               ? ": its function uses a value that depends on the variable; make that an argument"
                               : ": it has no derivative of this order"));
}

/// For a rule that is missing, the other one.
Rule linear_rule(const NodePtr& node, bool is_forward) {
  Rule rule(node, is_forward);
  if (rule.is_linear()) return rule;
  throw Error(node->name + (is_forward ? ": its jvp is not linear in the tangents, so reverse mode needs a vjp too"
                                       : ": its vjp is not linear in the cotangents, so forward mode needs a jvp too"));
}

}  // namespace

Formals Formals::make(const Values& values, const Values& arguments) {
  // They depend on the values and arguments, so a copy of the op with others has formals of its own.
  const Values all = joined({values, arguments, values});
  return formals_in(with_no_rule(all, "").front().node_ptr(), static_cast<int>(values.size()));
}

Values with_rules(const Values& values, const Values& arguments, const Formals& formals, const Values& tangents,
                  const Values& cotangents, const std::string& name) {
  const op::Rules rules = {static_cast<int>(values.size()), static_cast<int>(arguments.size()), !tangents.empty(),
                           !cotangents.empty()};
  return make_rules(rules, joined({values, arguments, {formals.results.front()}, tangents, cotangents}), name);
}

Values with_no_rule(const Values& values, const std::string& name) {
  return make_rules({.values = static_cast<int>(values.size())}, values, name);
}

std::span<const Value> ruled_sources(const Node& node) {
  const op::Rules& rules = *node.as<op::Rules>();
  return std::span(node.operands).first(rules.values + rules.arguments);
}

Values push_by_rule(const NodePtr& node, const Values& tangents) {
  const op::Rules& rules = *node->as<op::Rules>();
  const auto first_argument = tangents.begin() + rules.values;
  const auto is_given = [](const Value& x) { return static_cast<bool>(x); };
  if (std::any_of(tangents.begin(), first_argument, is_given) || (!rules.forward && !rules.reverse))
    refuse_values(*node);
  const Values seeds(first_argument, first_argument + rules.arguments);
  if (rules.forward) return Rule(node, true).applied(seeds);
  return linear_rule(node, false).transposed(seeds, std::vector(rules.values, true));
}

Values pull_by_rule(const NodePtr& node, const Values& cotangents, const Activity& activity) {
  const op::Rules& rules = *node->as<op::Rules>();
  const std::span<const Value> sources = ruled_sources(*node);
  if (std::ranges::any_of(sources.first(rules.values), activity.is_active) || (!rules.forward && !rules.reverse)) {
    refuse_values(*node);
  }
  std::vector<bool> wanted;
  for (const Value& argument : sources.subspan(rules.values)) wanted.push_back(activity.is_active(argument));
  return joined({Values(rules.values), rules.reverse ? Rule(node, false).applied(cotangents)
                                                     : linear_rule(node, true).transposed(cotangents, wanted)});
}

}  // namespace abreast::autodiff
