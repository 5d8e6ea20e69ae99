#include "passes/sizes/resize.h"

#include <algorithm>

#include "ir/op_fields.h"

namespace abreast::passes {
namespace {

using Kind = ir::Atom::Kind;

bool is_plain(const Size& size) {
  for (const ir::Term& term : size.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind != Kind::Symbol) return false;
    }
  }
  return true;
}

/// Asks the rule once about each clamp, however many sizes hold it.
class Resolver {
 public:
  explicit Resolver(const ClampRule& rule) : rule_(rule) {}

  Size operator()(const Size& size) {
    if (is_plain(size)) return size;
    Size sum = size.offset();
    for (const ir::Term& term : size.terms()) {
      Size product = term.coefficient;
      for (const auto& atom : term.factors) {
        const Size key(ir::Term{1, {atom}});
        if (!known_.contains(key)) known_.emplace(key, resolve(*atom, key));
        product = product * known_.at(key);
      }
      sum = sum + product;
    }
    return sum;
  }

 private:
  Size resolve(const ir::Atom& atom, const Size& whole) {
    if (atom.kind == Kind::Symbol) return whole;
    const Size left = (*this)(atom.left);
    const Size right = (*this)(atom.right);
    if (const auto chosen = atom.kind != Kind::FloorDiv ? rule_(atom, left, right) : std::nullopt) return *chosen;
    if (left == atom.left && right == atom.right) return whole;
    if (atom.kind == Kind::FloorDiv) return ir::floor_div(left, right);
    return atom.kind == Kind::Min ? ir::min(left, right) : ir::max(left, right);
  }

  const ClampRule& rule_;
  std::unordered_map<Size, Size> known_;
};

/// The node over its old inputs, whose types it may no longer fit.
NodePtr with_resolved_sizes(const NodePtr& node, Resolver& resolver) {
  bool changed = false;
  const auto resolve = [&](Size& size) {
    if (is_plain(size)) return;
    Size resolved = resolver(size);
    changed = changed || resolved != size;
    size = std::move(resolved);
  };
  ir::Op what = node->op;
  std::vector<ir::Type> types = node->types;
  ir::for_each_size(what, resolve);
  for (ir::Type& type : types) std::for_each(type.shape.begin(), type.shape.end(), resolve);
  return changed ? ir::make_node(std::move(what), node->operands, std::move(types), node->name) : node;
}

/// The shapes of Qr's factors hold a min of its operand's extents, whatever else is known of them.
Values with_inferred_types(const Node& qr) {
  Values factors = ir::linalg(*qr.as<op::Linalg>(), qr.operands);
  for (std::size_t k = 0; k < factors.size(); ++k) {
    factors[k] = ir::view(factors[k], ir::identity_axes(factors[k].rank()), qr.types[k].shape);
  }
  return factors;
}

}  // namespace

Size size_of(const ir::Atom& clamp) {
  return clamp.kind == Kind::Min ? ir::min(clamp.left, clamp.right) : ir::max(clamp.left, clamp.right);
}

Size resolve_clamps(const Size& size, const ClampRule& rule) { return Resolver(rule)(size); }

Program resolve_clamps(const Program& program, const ClampRule& rule) {
  Resolver resolver(rule);
  ir::Substitution done;
  const auto replace = [&](const Value& value) { return look_up(done, value); };
  for (const NodePtr& node : ir::reachable(program.outputs)) {
    // Clamps are resolved over the old symbols, which the rule knows, and only then are those replaced.
    const NodePtr resolved = with_resolved_sizes(node, resolver);
    Values results = ir::rebuild(resolved, replace);
    if (resolved != node && is_linalg(*node, op::Linalg::Kind::Qr)) results = with_inferred_types(results[0].node());
    for (int k = 0; k < std::ssize(results); ++k) {
      if (results[k] != Value(node, k)) done.emplace(Value(node, k), results[k]);
    }
  }
  return {program.inputs, look_up(done, program.outputs)};
}

std::optional<Size> choose(const ir::Atom& clamp, const Size& left, const Size& right,
                           const std::function<bool(const Size&, const Size&)>& at_most) {
  const bool is_min = clamp.kind == Kind::Min;
  // Where they are equal either will do. A constant is the better choice, and the same one for the next call.
  const bool prefers_right = right.constant().has_value();
  const Size& first = prefers_right ? right : left;
  const Size& second = prefers_right ? left : right;
  if (is_min ? at_most(first, second) : at_most(second, first)) return first;
  if (is_min ? at_most(second, first) : at_most(first, second)) return second;
  return std::nullopt;
}

Program replace_sizes(const Program& program, const ir::Substitution& replacements) {
  if (replacements.empty()) return program;
  Values roots = program.inputs;
  roots.insert(roots.end(), program.outputs.begin(), program.outputs.end());
  const Values replaced = ir::substitute(roots, replacements);
  const auto first_output = replaced.begin() + std::ssize(program.inputs);
  Program result{{replaced.begin(), first_output}, {first_output, replaced.end()}};
  for (std::size_t k = 0; k < result.inputs.size(); ++k) {
    if (replacements.contains(program.inputs[k])) result.inputs[k] = program.inputs[k];
  }
  return result;
}

}  // namespace abreast::passes
