// Value numbering. A loop is compared with an earlier one by numbering its body again over that loop's Params, and
// only if their outlines, which are hashes blind to whose Params a body uses, are the same.
#include "passes/simplify/common_subexpressions.h"

#include <algorithm>
#include <string_view>

#include "ir/op_fields.h"
#include "passes/support/graph.h"

namespace abreast::passes {
namespace {

void mix(std::size_t& seed, std::size_t value) { seed = (seed ^ value) * 0x9e3779b97f4a7c15U + (seed >> 29); }

/// Hashes the part of an op that holds no values or symbols.
std::size_t hash_op(const Node& node) {
  std::size_t seed = node.op.index();
  if (const auto* scalar = node.as<op::Scalar>()) mix(seed, std::hash<std::string_view>()(scalar->op->name));
  if (const auto* param = node.as<op::Param>()) mix(seed, param->position);
  if (const auto* constant = node.as<op::Constant>()) {
    const auto& bytes = constant->data->bytes;
    const std::string_view head(reinterpret_cast<const char*>(bytes.data()), std::min<std::size_t>(bytes.size(), 256));
    mix(seed, std::hash<std::string_view>()(head));
  }
  if (const auto* size = node.as<op::SizeValue>()) mix(seed, size->size.offset());
  if (const auto* view = node.as<op::View>()) {
    for (const AxisMap& map : view->axes) mix(seed, map.offset.offset());
  }
  for (const Size& extent : node.types[0].shape) mix(seed, extent.offset());
  return seed;
}

Values ordered_operands(const Node& node) {
  Values operands = node.operands;
  const auto* scalar = node.as<op::Scalar>();
  // Min and Max may prefer either operand's zero.
  if (scalar && scalar->op->commutative && scalar->op->core != Core::Min && scalar->op->core != Core::Max &&
      operands[1].id() < operands[0].id()) {
    std::swap(operands[0], operands[1]);
  }
  return operands;
}

/// The node's results, with the first of a loop's equal outputs standing for the others.
Values first_results(const NodePtr& node) {
  Values results = ir::results_of(node);
  const auto* loop = node->as<op::Loop>();
  ir::Substitution stacks;
  for (std::size_t k = 0; loop && k < loop->outputs.size(); ++k) {
    Value& stack = results[loop->states.size() + k];
    stack = stacks.emplace(loop->outputs[k], stack).first->second;
  }
  return results;
}

class Numbering {
 public:
  /// The first node seen that equals this one.
  NodePtr canonical(const NodePtr& node) {
    if (ir::is_leaf(*node)) return node;
    const bool is_loop = node->as<op::Loop>() != nullptr;
    const std::size_t key = is_loop ? outline(Value(node)) : exact_hash(*node);
    for (std::size_t k = 0; k < table_[key].size(); ++k) {
      NodePtr known = table_[key][k];
      if (known == node || (is_loop ? same_loop(*known, *node) : same_node(*known, *node))) return known;
    }
    table_[key].push_back(node);
    return node;
  }

 private:
  static std::size_t exact_hash(const Node& node) {
    std::size_t seed = hash_op(node);
    std::size_t inputs = 0;
    for (const Value& input : all_inputs(node)) inputs += input.id() * input.id() * 0x9e3779b97f4a7c15U + input.id();
    mix(seed, inputs);
    return seed;
  }

  static bool same_node(const Node& a, const Node& b) {
    return a.op == b.op && a.types == b.types && ordered_operands(a) == ordered_operands(b);
  }

  std::size_t outline(const Value& loop) {
    const auto is_new = [&](const Node& node) {
      return &node == &loop.node() || (!node.open_binders.empty() && !outlines_.contains(node.id));
    };
    for (const NodePtr& node : ir::reachable(Values{loop}, is_new)) {
      std::size_t inputs = 0;
      for (const Value& input : all_inputs(*node)) {
        std::size_t term = input.node().open_binders.empty() ? input.id() : outlines_.at(input.node().id);
        mix(term, input.index());
        inputs += term;
      }
      std::size_t seed = hash_op(*node);
      mix(seed, inputs);
      outlines_[node->id] = seed;
    }
    return outlines_.at(loop.node().id);
  }

  bool same_loop(const Node& known, const Node& node) {
    const auto* model = known.as<op::Loop>();
    op::Loop body = *node.as<op::Loop>();
    if (!model || known.types != node.types || known.operands != node.operands || model->trips != body.trips ||
        model->outputs.size() != body.outputs.size()) {
      return false;
    }
    ir::Substitution renamed{{body.index, model->index}};
    for (std::size_t k = 0; k < body.states.size(); ++k) renamed.emplace(body.states[k], model->states[k]);
    const auto replace = [&](const Value& value) { return look_up(renamed, value); };

    const Values results = ir::region_results(node)[0];
    const auto varies = [&](const Node& inner) { return inner.varies_in(body.binder()); };
    for (const NodePtr& inner : ir::reachable(results, varies)) {
      if (renamed.contains(Value(inner))) continue;
      const Values copies = ir::rebuild(inner, replace);
      for (int k = 0; k < std::ssize(copies); ++k) {
        renamed.emplace(Value(inner, k), known_value(copies[k]));
      }
    }
    return look_up(renamed, results) == ir::region_results(known)[0] && model->parallel == body.parallel &&
           model->must_be_parallel == body.must_be_parallel && model->role == body.role;
  }

  /// Copies made for a comparison share binders with their originals, so they never enter the table.
  Value known_value(const Value& copy) {
    const Node& node = copy.node();
    const bool is_loop = node.as<op::Loop>() != nullptr;
    for (const NodePtr& known : table_[is_loop ? outline(copy) : exact_hash(node)]) {
      if (is_loop ? same_loop(*known, node) : same_node(*known, node)) return Value(known, copy.index());
    }
    return copy;
  }

  std::unordered_map<std::size_t, std::vector<NodePtr>> table_;
  std::unordered_map<std::uint64_t, std::size_t> outlines_;
};

}  // namespace

Program common_subexpressions(const Program& program) {
  Numbering numbering;
  return ir::rewrite(program, [&](const NodePtr& node, const Node& /*original*/) -> std::optional<Values> {
    const NodePtr known = numbering.canonical(node);
    if (known == node && !node->as<op::Loop>()) return std::nullopt;
    return first_results(known);
  });
}

Values common_subexpressions_in_step(const Values& values) {
  Numbering numbering;
  ir::Substitution done;
  for (const NodePtr& node : ir::reachable(values, [](const Node& inner) { return !inner.open_binders.empty(); })) {
    if (node->as<op::Param>()) continue;
    const Values copies = ir::rebuild(node, [&](const Value& value) { return look_up(done, value); });
    const NodePtr known = numbering.canonical(copies[0].node_ptr());
    for (int k = 0; k < std::ssize(copies); ++k) done.emplace(Value(node, k), Value(known, copies[k].index()));
  }
  return look_up(done, values);
}

}  // namespace abreast::passes
