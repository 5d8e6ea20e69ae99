#include "frontend/grad/closure.h"

#include <algorithm>
#include <unordered_set>

#include "frontend/expr_access.h"
#include "ir/op_fields.h"
#include "ir/rewrite.h"
#include "ir/scope.h"

namespace abreast::autodiff {
namespace {

/// The values from outside that a function's own nodes mention. What it is sure to compute from those alone counts as
/// outside too, so that reading one row of a matrix makes a parameter of the row.
Values outer_values(const Value& argument, const Value& result) {
  std::unordered_set<const Node*> lifted;
  const auto is_outer = [&](const Node& node) {
    const bool is_given = node.as<op::Input>() != nullptr || node.as<op::Extent>() != nullptr;
    return node.id < argument.id() || (is_given && node.id != argument.id()) || lifted.contains(&node);
  };
  const auto is_own = [&](const Value& x) { return !is_outer(x.node()); };
  for (const NodePtr& node :
       ir::arrange(Values{result}, {.leaves_branch = [](const Node&) { return false; }, .only = is_own}).nodes) {
    bool mentions_own = false;
    ir::for_each_mention(*node, [&](const Value& x) { mentions_own = mentions_own || is_own(x); });
    if (!mentions_own) lifted.insert(node.get());
  }

  Values outer;
  std::unordered_set<Value> seen;
  const auto note = [&](const Value& x) {
    if (!is_own(x) && seen.insert(x).second) outer.push_back(x);
  };
  note(result);
  for (const NodePtr& node : ir::reachable(Values{result}, [&](const Node& inner) { return !is_outer(inner); })) {
    ir::for_each_mention(*node, note);
  }
  return outer;
}

bool is_fixed(const Value& x) { return !ir::is_float(x.dtype()) || x.as<op::Constant>() || ir::uniform_value(x); }

}  // namespace

Closure::Closure(const ExprFunction& f, const Type& argument) : argument_(placeholder(argument)) {
  const Value result = frontend::unwrap(f(frontend::wrap(argument_)));
  ir::Substitution lifting;
  for (const Value& outer : outer_values(argument_, result)) {
    // The others stand for themselves, lest they be rebuilt from a parameter.
    lifting[outer] = is_fixed(outer) ? outer : parameters_.emplace_back(placeholder(outer.type()));
    if (!is_fixed(outer)) captured_.push_back(frontend::wrap(outer));
  }
  result_ = ir::substitute(Values{result}, lifting)[0];
}

Expr Closure::operator()(const Expr& x, const std::vector<Expr>& parameters) const {
  ir::Substitution actuals = {{argument_, frontend::unwrap(x)}};
  for (std::size_t k = 0; k < parameters.size(); ++k) actuals[parameters_[k]] = frontend::unwrap(parameters[k]);
  return frontend::wrap(ir::substitute(Values{result_}, actuals)[0]);
}

}  // namespace abreast::autodiff
