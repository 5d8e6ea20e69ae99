#include <algorithm>
#include <utility>

#include "frontend/grad/custom_rules.h"
#include "frontend/grad/rules.h"

namespace abreast::autodiff {
namespace {

class ForwardRules {
 public:
  ForwardRules(const NodePtr& node, const Values& tangents)
      : node_(node), x_(node->operands), dx_(tangents), y_(ir::results_of(node)) {}

  /// Leaves, ops with regions and ops that give integers never come here.
  template <class Op>
  Values operator()(const Op&) const {
    throw NoDerivative(*node_);
  }

  Values operator()(const op::Scalar& scalar) const {
    const ir::ScalarOp& op = *scalar.op;
    if (op.core == Core::Select) return {ir::select(x_[0], dense(1), dense(2))};
    if (op.core == Core::Cast) return {ir::cast(dx_[0], y_[0].dtype())};
    if (op.partials == nullptr) throw NoDerivative(*node_);
    const Values partials = op.partials(x_, y_[0]);
    Value sum;
    for (std::size_t k = 0; k < x_.size(); ++k) sum = plus(sum, scaled(dx_[k], partials[k]));
    return {sum};
  }

  Values operator()(const op::View& view) const { return {ir::view(dx_[0], view.axes, y_[0].shape())}; }
  Values operator()(const op::Reshape&) const { return {ir::reshape(dx_[0], y_[0].shape())}; }
  Values operator()(const op::Require& require) const { return {ir::require(dx_[0], require)}; }
  Values operator()(const op::Rules&) const { return push_by_rule(node_, dx_); }
  Values operator()(const op::Print&) const { return {dx_[0]}; }
  Values operator()(const op::Fourier& fourier) const { return {ir::fourier(fourier.kind, fourier.length, dx_[0])}; }
  Values operator()(const op::Gather&) const { return {ir::gather(dx_[0], {x_.begin() + 1, x_.end()})}; }

  Values operator()(const op::Concat& concat) const {
    Values parts;
    for (std::size_t k = 0; k < x_.size(); ++k) parts.push_back(dense(k));
    return {ir::concat(parts, concat.axis)};
  }

  Values operator()(const op::Update& update) const {
    const auto read = [&](const Value& whole) { return ir::view(whole, update.axes, x_[1].shape()); };
    return patched(update.combine, read, [&](const Value& whole, const Value& patch, Combine combine) {
      return ir::update(whole, patch, update.axes, combine);
    });
  }

  Values operator()(const op::Scatter& scatter) const {
    const Values indices(x_.begin() + 2, x_.end());
    const auto read = [&](const Value& whole) { return ir::gather(whole, indices); };
    return patched(scatter.combine, read, [&](const Value& whole, const Value& patch, Combine combine) {
      return ir::scatter(whole, patch, indices, {combine, scatter.unique});
    });
  }

  Values operator()(const op::Reduce& reduce) const {
    const auto sum = [&](const Value& x) { return x ? ir::reduce(Monoid::Sum, {x}, reduce.axes)[0] : Value(); };
    switch (reduce.monoid) {
      case Monoid::Sum: return {sum(dx_[0])};
      case Monoid::Product: return {sum(scaled(dx_[0], products_of_the_others()))};
      case Monoid::Moments: {
        // The deviations from the mean sum to zero, so the mean's own change drops out of the third.
        const Value deviation = x_[1] - spread(y_[1]);
        const Value of_mean = sum(plus(scaled(dx_[0], deviation), scaled(dx_[1], x_[0])));
        const Value of_squares = plus(scaled(dx_[0], deviation * deviation), scaled(dx_[1], 2 * (x_[0] * deviation)));
        return {sum(dx_[0]), of_mean ? of_mean / y_[0] : Value(), sum(plus(of_squares, dx_[2]))};
      }
      default: {  // ties share equally, and a NaN result has NaN slopes
        const Value hits =
            ir::select(spread(ir::apply("isnan", {y_[0]})), spread(y_[0]), indicator(x_[0], spread(y_[0])));
        return first_result_only(sum(scaled(dx_[0], hits)) / sum(hits));
      }
    }
  }

  Values operator()(const op::Prefix& prefix) const {
    switch (prefix.monoid) {
      case Monoid::Sum: return ir::prefix(Monoid::Sum, {dx_[0]});
      case Monoid::Product: return linear_recurrence({x_[0]}, {scaled(dx_[0], delayed(y_[0], 1))});
      case Monoid::Affine: return through_affine_maps();
      case Monoid::Moments: throw NoDerivative(*node_);
      default: {
        const bool least = prefix.monoid == Monoid::Min || prefix.monoid == Monoid::ArgMin;
        const Value places = ir::positions(x_[0].shape(), x_[0].rank() - 1);
        const Value winners = ir::prefix(least ? Monoid::ArgMin : Monoid::ArgMax, {x_[0], places})[1];
        return first_result_only(ir::gather_in_batch(dx_[0], winners));
      }
    }
  }

  Values operator()(const op::MatMul&) const {
    return {plus(dx_[0] ? ir::matmul(dx_[0], x_[1]) : Value(), dx_[1] ? ir::matmul(x_[0], dx_[1]) : Value())};
  }

  Values operator()(const op::Linalg&) const { return push_through_linalg(node_, dx_); }

 private:
  Value dense(std::size_t operand) const {
    return dx_[operand] ? dx_[operand] : checked_like(ir::zeros(x_[operand].type()), x_[operand]);
  }

  Values first_result_only(const Value& tangent) const {
    Values tangents(y_.size());
    tangents[0] = tangent;
    return tangents;
  }

  /// A reduction's result in the shape of its operand.
  Value spread(const Value& result) const { return spread_over(x_[0], result); }

  template <class Read, class Write>
  Values patched(Combine combine, const Read& read, const Write& write) const {
    if (combine == Combine::Add && !dx_[1]) return {dx_[0]};
    if (combine != Combine::Max) return {write(dense(0), dense(1), combine)};
    const Value kept = indicator(x_[0], y_[0]);
    const Value won = indicator(x_[1], read(y_[0]));
    return {write(scaled(dense(0), kept), scaled(dense(1), won), Combine::Add) / write(kept, won, Combine::Add)};
  }

  /// By running products from both ends, since dividing the whole product fails at a zero.
  Value products_of_the_others() const {
    Shape flat = y_[0].shape();
    flat.push_back(ir::product(std::span(x_[0].shape()).subspan(flat.size())));
    const Value x = ir::reshape(x_[0], flat);
    const auto before = [](const Value& factors) { return delayed(ir::prefix(Monoid::Product, {factors})[0], 1); };
    return ir::reshape(before(x) * flipped(before(flipped(x))), x_[0].shape());
  }

  /// Each column of the composed matrix, and the composed offset, follows h = A h + b.
  Values through_affine_maps() const {
    const std::size_t k = ir::order_of_affine_map(x_.size());
    const Values matrix(x_.begin(), x_.end() - static_cast<std::ptrdiff_t>(k));
    Values tangents(y_.size());
    for (std::size_t column = 0; column <= k; ++column) {
      const auto entry = [&](std::size_t row) { return column < k ? row * k + column : k * k + row; };
      Values driving(k);
      for (std::size_t row = 0; row < k; ++row) {
        if (column == k) driving[row] = dx_[entry(row)];
        for (std::size_t j = 0; j < k; ++j) {
          driving[row] = plus(driving[row], scaled(dx_[row * k + j], delayed(y_[entry(j)], j == column ? 1 : 0)));
        }
      }
      const Values changes = linear_recurrence(matrix, driving);
      for (std::size_t row = 0; row < k; ++row) tangents[entry(row)] = changes[row];
    }
    return tangents;
  }

  const NodePtr& node_;
  const Values& x_;
  const Values& dx_;
  Values y_;
};

}  // namespace

Values linear_recurrence(Values matrix, const Values& b) {
  if (std::all_of(b.begin(), b.end(), [](const Value& entry) { return !entry; })) return b;
  const Type type = matrix[0].type();
  for (const Value& entry : b) matrix.push_back(or_zeros(entry, type));
  const Values results = ir::prefix(Monoid::Affine, matrix);
  return {results.end() - std::ssize(b), results.end()};
}

Values push_forward(const NodePtr& node, const Values& tangents) {
  return std::visit(ForwardRules(node, tangents), node->op);
}

}  // namespace abreast::autodiff
