// Scales combine by maximum, not by sum, so that they stay near the values wherever nothing cancels. An op with no rule
// gets the magnitude of its result, which errs towards refusing a join.
#include "passes/speculation/rounding.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "ir/op_traits.h"
#include "passes/speculation/scalars.h"

namespace abreast::passes {
namespace {

using Kind = op::Linalg::Kind;

/// Either may be empty.
Value greater(const Value& a, const Value& b) { return a && b ? ir::apply(Core::Max, {a, b}) : a ? a : b; }

/// For each entry of a matrix product, its greatest term. Empty if a factor is.
Value greatest_terms(const Value& a, const Value& b) {
  if (!a || !b) return {};
  const int rows = a.rank() - 2;
  const Value left = ir::repeated(a, rows + 1, b.shape().back());
  const Value right = ir::repeated(ir::transposed(b), rows, a.shape()[rows]);
  return ir::reduce(Monoid::Max, {left * right}, 1)[0];
}

Value greatest_in_row(const Value& x) {
  return ir::repeated(ir::reduce(Monoid::Max, {magnitude(x)}, 1)[0], x.rank() - 1, x.shape().back());
}

Value identity_like(const Value& x) {
  return ir::cast(ir::equal(ir::positions(x.shape(), x.rank() - 2), ir::positions(x.shape(), x.rank() - 1)), x.dtype());
}

class Scales {
 public:
  explicit Scales(ir::Substitution known) : scales_(std::move(known)) {}

  void visit(const NodePtr& node) {
    const Values inputs = all_inputs(*node);
    if (std::ranges::none_of(inputs, [&](const Value& input) { return scales_.contains(input); })) return;
    for (const Value& result : ir::results_of(node)) {
      if (!ir::is_float(result.dtype())) continue;
      const Value moved = rearranged(result);
      scales_.emplace(result, moved ? moved : greater(magnitude(result), inherited(result)));
    }
  }

  /// Empty if it is exact.
  Value of(const Value& value) const {
    const auto found = scales_.find(value);
    return found == scales_.end() ? Value() : found->second;
  }

 private:
  Value or_zeros(const Value& value) const { return of(value) ? of(value) : ir::zeros(value.type()); }

  /// If the op only moves or chooses elements, the same op on their scales.
  Value rearranged(const Value& value) const {
    const Node& node = value.node();
    if (const auto* cond = node.as<op::Cond>()) {
      const int k = value.index();
      return ir::cond(value.operand(0), {or_zeros(cond->if_true[k])}, {or_zeros(cond->if_false[k])})[0];
    }
    const bool moves = ir::is_view(node) || node.as<op::Concat>() || node.as<op::Update>() || node.as<op::Gather>() ||
                       node.as<op::Scatter>() || core_of(value) == Core::Select;
    if (!moves) return {};
    return ir::rebuild(value.node_ptr(), [&](const Value& x) { return ir::is_float(x.dtype()) ? or_zeros(x) : x; })[0];
  }

  /// What the rounding of its operands contributes, or nothing.
  Value inherited(const Value& value) const {
    const Node& node = value.node();
    if (const auto* scalar = node.as<op::Scalar>()) return through_scalar(*scalar->op, value);
    if (const auto* linalg = node.as<op::Linalg>()) return through_linalg(*linalg, value);
    if (node.as<op::MatMul>()) {
      const Value &a = value.operand(0), &b = value.operand(1);
      return greater(greatest_terms(of(a), magnitude(b)), greatest_terms(magnitude(a), of(b)));
    }
    if (const auto* reduce = node.as<op::Reduce>(); reduce && reduce->monoid == Monoid::Sum)
      return ir::reduce(Monoid::Max, {of(value.operand(0))}, reduce->axes)[0];
    if (const auto* prefix = node.as<op::Prefix>(); prefix && prefix->monoid == Monoid::Sum)
      return ir::prefix(Monoid::Max, {of(value.operand(0))})[0];
    return {};
  }

  Value through_scalar(const ir::ScalarOp& op, const Value& value) const {
    const Values& operands = value.node().operands;
    if (op.partials == nullptr || operands[0].dtype() != value.dtype()) return {};
    const Values partials = op.partials(operands, value);
    Value scale;
    for (std::size_t k = 0; k < partials.size(); ++k) {
      if (partials[k] && of(operands[k])) scale = greater(scale, magnitude(partials[k]) * of(operands[k]));
    }
    return scale;
  }

  Value through_linalg(const op::Linalg& linalg, const Value& x) const {
    const Value& a = x.operand(0);
    switch (linalg.kind) {
      case Kind::Inverse: return greatest_terms(magnitude(x), greatest_terms(of(a), magnitude(x)));
      case Kind::Solve:
      case Kind::SolveTriangular:
        return greatest_terms(magnitude(ir::linalg(linalg, {a, identity_like(a)})[0]),
                              greater(of(x.operand(1)), greatest_terms(of(a), magnitude(x))));
      case Kind::Cholesky: return greatest_in_row(x);
      case Kind::Qr: return ir::transposed(greatest_in_row(ir::transposed(x)));
      default: return {};
    }
  }

  ir::Substitution scales_;
};

}  // namespace

double epsilon_of(DType dtype) {
  return dtype == f32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

Value magnitude(const Value& x) { return ir::apply(Core::Abs, {x}); }

Value finite_or(const Value& x, const Value& otherwise) {
  return ir::select(ir::less(magnitude(x), ir::like(x, std::numeric_limits<double>::infinity())), x, otherwise);
}

Values scales_of(const Values& values, const op::Loop& loop, ir::Substitution of_states) {
  Scales scales(std::move(of_states));
  for (const NodePtr& node : ir::reachable(values, [&](const Node& node) { return node.varies_in(loop.binder()); }))
    scales.visit(node);
  Values results;
  for (const Value& value : values) {
    const Value own = magnitude(value);
    results.push_back(finite_or(greater(own, scales.of(value)), own));
  }
  return results;
}

Value differs(const Value& a, const Value& b, const Value& scale) {
  Value agrees = ir::equal(a, b);
  if (scale) {
    const DType bits = a.dtype() == f32 ? i32 : i64;
    const Value gap = magnitude(a - b);
    const Value is_close = both(ir::less(ir::like(gap, 0), gap),
                                ir::less_equal(gap, scale * (agreeing_roundings * epsilon_of(a.dtype()))));
    agrees = either(either(is_close, ir::equal(ir::bitcast(a, bits), ir::bitcast(b, bits))),
                    both(ir::apply("isnan", {a}), ir::apply("isnan", {b})));
  }
  return negated(ir::reduce(Monoid::Min, {agrees}, a.rank())[0]);
}

}  // namespace abreast::passes
