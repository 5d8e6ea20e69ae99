#include "passes/lower/lower_linalg.h"

#include <algorithm>
#include <unordered_set>

#include "ir/extended_range.h"
#include "passes/support/graph.h"

namespace abreast::passes {
namespace {

using Kind = op::Linalg::Kind;

/// a[rows] = L U
struct Factors {
  Value lu, rows, sign;
};

Value solve_triangular(const Value& a, const Value& b, bool lower, bool unit) {
  return ir::linalg({.kind = Kind::SolveTriangular, .lower = lower, .unit = unit}, {a, b})[0];
}

/// Solves for a right-hand side whose rows are already in the order of the factors.
Value substitute_back(const Factors& a, const Value& permuted) {
  return solve_triangular(a.lu, solve_triangular(a.lu, permuted, true, true), false, false);
}

/// The matrix with a 1 at (k, rows[k]), as bools.
Value permutation_matrix(const Factors& a) {
  const int last = a.lu.rank() - 1;
  return ir::equal(repeated(a.rows, last, a.lu.shape()[last]), ir::positions(a.lu.shape(), last));
}

Value solve_transposed(const Factors& a, const Value& b) {
  const Value flipped = ir::transposed(a.lu);
  const Value permuted = solve_triangular(flipped, solve_triangular(flipped, b, true, false), false, true);
  const int row_axis = a.lu.rank() - 2;
  const Value rows = ir::positions(a.lu.shape(), row_axis);
  const Value origins = ir::select(permutation_matrix(a), rows, ir::zeros(rows.type()));
  return ir::gather_in_batch(permuted, ir::reduce_axes(Monoid::Sum, origins, {row_axis}));
}

Value pivots(const Factors& a) {
  auto axes = ir::identity_axes(a.lu.rank());
  axes.back().axis -= 1;
  return ir::view(a.lu, std::move(axes), a.rows.shape());
}

Value along_last(Monoid monoid, const Value& x) { return ir::reduce(monoid, {x}, 1)[0]; }

/// A product of pivots with the permutation's sign, but 0 where a pivot is, even if another is infinite.
Value signed_product(const Factors& a, const Value& product) {
  const Value diagonal = pivots(a);
  const Value is_singular = along_last(Monoid::Max, ir::equal(diagonal, ir::like(diagonal, 0)));
  return ir::select(is_singular, ir::like(product, 0), ir::cast(a.sign, product.dtype()) * product);
}

Value determinant(const Factors& a) { return signed_product(a, ir::product_in_range(pivots(a))); }

Values log_determinant(const Factors& a) {
  const Value diagonal = pivots(a);
  return {signed_product(a, along_last(Monoid::Product, ir::apply("sign", {diagonal}))),
          along_last(Monoid::Sum, ir::apply("log", {ir::apply(Core::Abs, {diagonal})}))};
}

bool needs_factors(const Node& node) {
  return is_linalg(node, Kind::Solve) || is_linalg(node, Kind::Det) || is_linalg(node, Kind::LogDet);
}

class Lowering {
 public:
  explicit Lowering(const Program& program) {
    for (const NodePtr& node : ir::reachable(program.outputs)) {
      if (needs_factors(*node)) factored_.insert(node->operands[0]);
    }
  }

  bool has_work() const { return !factored_.empty(); }

  std::optional<Values> operator()(const NodePtr& node, const Node& original) {
    const bool is_inverse = is_linalg(*node, Kind::Inverse) && factored_.contains(original.operands[0]);
    if (!needs_factors(*node) && !is_inverse) return std::nullopt;
    const Value plain = is_inverse ? Value() : factored_transpose(original.operands[0], node->operands[0]);
    const bool by_transpose = static_cast<bool>(plain);
    const Factors& a = factor(by_transpose ? plain : node->operands[0]);

    if (is_inverse) return Values{substitute_back(a, ir::cast(permutation_matrix(a), a.lu.dtype()))};
    if (is_linalg(*node, Kind::Det)) return Values{determinant(a)};
    if (is_linalg(*node, Kind::LogDet)) return log_determinant(a);
    const Value& b = node->operands[1];
    return Values{by_transpose ? solve_transposed(a, b) : substitute_back(a, ir::gather_in_batch(b, a.rows))};
  }

 private:
  /// The matrix's transpose, if that is factored anyway. Two windows of one tensor may be each other's.
  Value factored_transpose(const Value& original, const Value& matrix) const {
    Value flipped = ir::transposed(matrix);
    if (const Value plain = untransposed(original); plain && factored_.contains(plain)) return flipped;
    const auto* view = flipped.as<op::View>();
    const auto same = std::ranges::find_if(factors_, [&](const auto& entry) {
      const Value& other = entry.first;
      return view != nullptr && other != matrix && other.as<op::View>() != nullptr && *other.as<op::View>() == *view &&
             other.operand(0) == flipped.operand(0) && other.type() == flipped.type();
    });
    return same == factors_.end() ? Value() : same->first;
  }

  const Factors& factor(const Value& matrix) {
    const auto [entry, is_new] = factors_.try_emplace(matrix);
    if (is_new) {
      const Values results = ir::linalg({.kind = Kind::Lu}, {matrix});
      entry->second = {results[0], results[1], results[2]};
    }
    return entry->second;
  }

  /// Matrices of the program as it was.
  std::unordered_set<Value> factored_;
  std::unordered_map<Value, Factors> factors_;
};

}  // namespace

Program lower_linalg(const Program& program) {
  Lowering lowering(program);
  return lowering.has_work() ? ir::rewrite(program, std::ref(lowering)) : program;
}

}  // namespace abreast::passes
