#include "passes/loops/summed_products.h"

#include <algorithm>
#include <unordered_set>

#include "cost/model.h"
#include "passes/loops/cost.h"
#include "passes/loops/sketch.h"
#include "passes/loops/step.h"

namespace abreast::passes {
namespace {

/// Finds, for values that are sums over a loop's steps, what each step adds.
class Terms {
 public:
  explicit Terms(const NodePtr& loop) : node_(*loop), loop_(*loop->as<op::Loop>()) {
    for (const NodePtr& node : ir::reachable(ir::results_of(loop))) earlier_.insert(node.get());
  }

  void visit(const Value& value) {
    if (!std::ranges::includes(node_.open_binders, value.node().open_binders)) return;
    Value term;
    if (value.as<op::MatMul>()) {
      term = of_product(value);
    } else if (core_of(value) == Core::Add && of(value.operand(0)) && of(value.operand(1))) {
      term = of(value.operand(0)) + of(value.operand(1));
    } else if (const Value source = untransposed(value); source && of(source)) {
      term = ir::transposed(of(source));
    }
    if (term) terms_.emplace(value, term);
  }

  /// Empty if the value is no such sum.
  Value of(const Value& value) const {
    const auto found = terms_.find(value);
    return found == terms_.end() ? Value() : found->second;
  }

 private:
  Value of_product(const Value& product) const {
    const bool is_small = ir::product(product.shape()).constant().value_or(INT64_MAX) <= cost::register_tile;
    if (product.rank() != 2 || !is_small || !ir::is_float(product.dtype())) return {};
    const Value left = by_step(ir::transposed(product.operand(0))), right = by_step(product.operand(1));
    if (!left || !right || (!is_own(left) && !is_own(right))) return {};
    for (const Size& row : {step_index(loop_), loop_.trips - 1 - step_index(loop_)}) {
      const Value a = in_step(ir::pick(left, 0, row)), b = in_step(ir::pick(right, 0, row));
      if (a && b) return ir::matmul(ir::transposed(a), b);
    }
    return {};
  }

  /// [steps * k, n] as [steps, k, n].
  Value by_step(const Value& factor) const {
    if (factor.shape()[0] == loop_.trips) return ir::repeated(factor, 1, 1);
    const Value rows = factor.as<op::Reshape>() ? factor.operand(0) : Value();
    return rows && rows.rank() == 3 && rows.shape()[0] == loop_.trips && rows.shape()[2] == factor.shape()[1] ? rows
                                                                                                              : Value();
  }

  bool is_own(const Value& rows) const { return &(rows.as<op::View>() ? rows.operand(0) : rows).node() == &node_; }

  /// A view of one row, as the step can have it: from its own output, or from what the loop reads anyway.
  Value in_step(const Value& row) const {
    if (!row.as<op::View>()) return {};  // all steps have one whole tensor
    const Value& source = row.operand(0);
    if (!is_own(row)) return earlier_.contains(&source.node()) ? row : Value();
    const std::vector<AxisMap>& axes = row.as<op::View>()->axes;
    const std::ptrdiff_t output = source.index() - std::ssize(loop_.states);
    if (output < 0 || axes[0].axis != AxisMap::fixed || axes[0].offset != step_index(loop_)) return {};
    return ir::view(loop_.outputs[output], {axes.begin() + 1, axes.end()}, row.shape());
  }

  const Node& node_;
  const op::Loop& loop_;
  std::unordered_set<const Node*> earlier_;
  ir::Substitution terms_;
};

/// Nothing if the loop has no such products.
std::optional<Program> sum_in_steps(const Program& program, const std::vector<NodePtr>& nodes, const NodePtr& loop) {
  Terms terms(loop);
  for (const NodePtr& node : nodes) {
    if (node->id > loop->id) terms.visit(Value(node));
  }
  const Uses uses(nodes, program.outputs);
  const auto is_sum = [&](const Node* user) {
    return user && terms.of(Value(*std::ranges::lower_bound(nodes, user->id, {}, &Node::id)));
  };
  const bool is_map = loop->as<op::Loop>()->parallel;
  LoopSketch sketch(*loop);
  Values replaced = ir::results_of(loop);
  const std::size_t own_results = replaced.size();
  for (const NodePtr& node : nodes) {
    const Value sum(node);
    if (!terms.of(sum) || std::ranges::all_of(uses.of(sum), is_sum)) continue;
    if (is_map) {
      replaced.push_back(sum);
      sketch.outputs.push_back(terms.of(sum));
      continue;
    }
    replaced.insert(replaced.begin() + std::ssize(sketch.states), sum);
    const Value so_far = sketch.add_state(ir::zeros(sum.type()), "a sum of products");
    sketch.states.back().next = so_far + terms.of(sum);
  }
  if (replaced.size() == own_results) return std::nullopt;
  Values results = sketch.build();
  for (std::size_t k = own_results; is_map && k < results.size(); ++k) {
    results[k] = ir::reduce_axes(Monoid::Sum, results[k], {0});
  }
  ir::Substitution replacements;
  for (std::size_t k = 0; k < results.size(); ++k) replacements.emplace(replaced[k], results[k]);
  return redirect(program, replacements);
}

bool is_recurrence(const Node& node) { return node.as<op::Loop>() && !node.as<op::Loop>()->states.empty(); }

}  // namespace

// The latest go first, since changing a loop renews all that depend on it.
Program sum_products_in_steps(const Program& program, const std::function<bool(const NodePtr&)>& wanted) {
  Program result = program;
  const std::vector<NodePtr> original = ir::reachable(program.outputs);
  for (auto loop = original.rbegin(); loop != original.rend(); ++loop) {
    if (!(*loop)->as<op::Loop>() || (*loop)->as<op::Loop>()->outputs.empty() || !wanted(*loop)) continue;
    const std::vector<NodePtr> nodes = ir::reachable(result.outputs);
    if (std::ranges::count(nodes, *loop) > 0) result = sum_in_steps(result, nodes, *loop).value_or(result);
  }
  return result;
}

Program sum_products_in_maps(const Program& program) {
  std::unordered_set<ir::Binder> around_recurrences;
  for (const NodePtr& node : ir::reachable(program.outputs)) {
    if (is_recurrence(*node)) around_recurrences.insert(node->open_binders.begin(), node->open_binders.end());
  }
  return sum_products_in_steps(program, [&](const NodePtr& node) {
    return node->as<op::Loop>()->parallel && around_recurrences.contains(node->as<op::Loop>()->binder());
  });
}

Program sum_products_in_mapped_loops(const Program& program) {
  const LoopNest nest(program);
  return sum_products_in_steps(program, [&](const NodePtr& node) {
    return is_recurrence(*node) && !node->as<op::Loop>()->until && nest.around(*node->as<op::Loop>()).lanes != Size(1);
  });
}

}  // namespace abreast::passes
