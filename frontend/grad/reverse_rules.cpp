#include <algorithm>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "frontend/grad/custom_rules.h"
#include "frontend/grad/masking.h"
#include "frontend/grad/rules.h"

namespace abreast::autodiff {
namespace {

// Whether each position is the last of those with its indices. A table costs as much as the tensor that they index.

Value last_by_pairs(const Values& indices) {
  const Value last = ir::last_with_same_place(indices);
  return ir::reshape(ir::equal(last, ir::iota(last.shape()[0])), indices[0].shape());
}

Value last_by_table(const Values& indices, const Shape& places) {
  const Value turn = ir::reshape(ir::iota(ir::product(indices[0].shape())), indices[0].shape());
  const Value last = ir::scatter(ir::zeros({i64, places}), turn, indices, {Combine::Max});
  return ir::equal(ir::gather(last, indices), turn);
}

/// For each entry of a half spectrum, how many of the whole it stands for: itself, and perhaps its mirror image.
Value multiplicities(const Value& half, const Size& length) {
  const Value twice = ir::positions(half.shape(), half.rank() - 2) * 2;
  const Value is_alone =
      ir::apply(Core::Or, {ir::equal(twice, ir::from_size(0)), ir::equal(twice, ir::from_size(length))});
  return ir::select(is_alone, ir::like(half, 1), ir::like(half, 2));
}

Value adjoint(const op::Fourier& fourier, const Value& g) {
  using enum op::Fourier::Kind;
  const Size& length = fourier.length;
  if (fourier.kind == FromReal) return ir::fourier(ToReal, length, g / multiplicities(g, length));
  if (fourier.kind != ToReal) return ir::fourier(fourier.kind == Forward ? Backward : Forward, length, g);
  const Value half = ir::fourier(FromReal, length, g);
  return half * multiplicities(half, length);
}

/// Each rule returns false if the op is not linear in its active operands.
class ReverseRules {
 public:
  ReverseRules(const NodePtr& node, const std::vector<Cotangent>& results, const Activity& activity, Cotangents& out)
      : node_(node), x_(node->operands), results_(results), activity_(activity), out_(out) {}

  template <class Op>
  bool operator()(const Op&) {
    return false;
  }

  bool operator()(const op::Scalar& scalar) {
    const ir::ScalarOp& op = *scalar.op;
    if (op.partials == nullptr) throw NoDerivative(*node_);
    const Value g = results_[0].total();
    if (op.core == Core::Select) {
      give(1, [&] { return ir::select(x_[0], g, ir::like(g, 0)); });
      give(2, [&] { return ir::select(x_[0], ir::like(g, 0), g); });
    } else if (op.core == Core::Cast) {
      give(0, [&] { return ir::cast(g, x_[0].dtype()); });
    } else {
      const Values partials = op.partials(x_, Value(node_));
      for (std::size_t k = 0; k < x_.size(); ++k) give(k, [&] { return scaled(g, partials[k]); });
    }
    return true;
  }

  bool operator()(const op::View& view) {
    Cotangent whole = results_[0];
    // Windows of a view are windows of its operand. A step's own view collects them first, to leave the loop as one.
    if (node_->open_binders == x_[0].node().open_binders) {
      for (const Window& window : std::exchange(whole.windows, {})) {
        give(0, [&] { return Window{window.patch, ir::compose(view.axes, window.axes), window.checked}; });
      }
      if (const std::optional<std::vector<int>> order = ir::permutation_of(Value(node_))) {
        for (Picks& picks : std::exchange(whole.picks, {})) {
          for (int& axis : picks.order) axis = (*order)[axis];
          give(0, [&] { return picks; });
        }
      }
    }
    if (!whole.empty()) give(0, [&] { return Window{whole.total(), view.axes}; });
    return true;
  }

  bool operator()(const op::Reshape&) {
    give(0, [&] { return ir::reshape(checked_like(results_[0].total(), x_[0]), x_[0].shape()); });
    return true;
  }

  bool operator()(const op::Require& require) {
    Cotangent pieces = results_[0];
    for (Window& window : pieces.windows) window = {ir::require(window.patch, require), window.axes, true};
    for (Picks& picks : pieces.picks) picks.patch = ir::require(picks.patch, require);
    give(0, [&] { return pieces; });
    return true;
  }

  bool operator()(const op::Rules&) {
    Values totals;
    for (const Cotangent& result : results_) totals.push_back(result.total());
    const Values pulled = pull_by_rule(node_, totals, activity_);
    for (std::size_t k = 0; k < pulled.size(); ++k) give(k, [&] { return pulled[k]; });
    return true;
  }

  bool operator()(const op::Print&) {
    give(0, [&] { return results_[0]; });
    return true;
  }

  bool operator()(const op::Concat& concat) {
    const Value g = results_[0].total();
    Size start;
    for (std::size_t k = 0; k < x_.size(); ++k) {
      const Size& length = x_[k].shape()[concat.axis];
      give(k, [&] { return ir::slice(g, concat.axis, start, length); });
      start = start + length;
    }
    return true;
  }

  bool operator()(const op::Update& update) {
    if (update.combine == Combine::Max) return false;
    const Value g = results_[0].total();
    const auto checked = [&](const Value& x) { return checked_like(checked_like(x, x_[0]), x_[1]); };
    const Value blank = checked(ir::zeros(x_[1].type()));
    give(0, [&] { return update.combine == Combine::Add ? g : ir::update(g, blank, update.axes, Combine::Set); });
    give(1, [&] { return ir::view(checked(g), update.axes, x_[1].shape()); });
    return true;
  }

  bool operator()(const op::Gather&) {
    std::vector<int> order(x_[0].shape().size());
    std::iota(order.begin(), order.end(), 0);
    give(0, [&] { return Picks{results_[0].total(), {x_.begin() + 1, x_.end()}, order}; });
    return true;
  }

  bool operator()(const op::Scatter& scatter) {
    if (scatter.combine == Combine::Max) return false;
    const Value g = results_[0].total();
    const Values indices(x_.begin() + 2, x_.end());
    const bool adds = scatter.combine == Combine::Add;
    give(0, [&] { return adds ? g : ir::scatter(g, ir::zeros(x_[1].type()), indices, scatter); });
    give(1, [&] {
      const Value read = ir::gather(g, indices);
      return adds || scatter.unique ? read : ir::select(written_last(indices), read, ir::like(read, 0));
    });
    return true;
  }

  bool operator()(const op::Reduce& reduce) {
    if (reduce.monoid != Monoid::Sum) return false;
    give(0,
         [&] { return ir::view(results_[0].total(), ir::identity_axes(x_[0].rank() - reduce.axes), x_[0].shape()); });
    return true;
  }

  bool operator()(const op::Prefix& prefix) {
    if (prefix.monoid == Monoid::Affine) return through_recurrence();
    if (prefix.monoid != Monoid::Sum) return false;
    give(0, [&] { return flipped(ir::prefix(Monoid::Sum, {flipped(results_[0].total())})[0]); });
    return true;
  }

  bool operator()(const op::Fourier& fourier) {
    give(0, [&] { return adjoint(fourier, results_[0].total()); });
    return true;
  }

  bool operator()(const op::MatMul&) {
    const Value g = results_[0].total();
    const auto factors = [&](const Value& cotangent, const Value& operand) {
      const Product plain{cotangent, operand};
      return activity_.may_be_masked(Value(node_)) ? without_masked_terms(plain, *node_) : plain;
    };
    give(0, [&] { return factors(ir::transposed(g), ir::transposed(x_[1])); });
    give(1, [&] {
      const Product transposed = factors(g, x_[0]);
      return Product{transposed.right, transposed.left};
    });
    return true;
  }

  bool operator()(op::Linalg linalg) {
    if (activity_.is_active(x_[0])) return false;
    linalg.lower = linalg.kind == op::Linalg::Kind::SolveTriangular && !linalg.lower;
    give(1, [&] { return ir::linalg(linalg, {ir::transposed(x_[0]), results_[0].total()})[0]; });
    return true;
  }

 private:
  template <class Make>
  void give(std::size_t operand, const Make& make_piece) {
    if (activity_.is_active(x_[operand])) out_[x_[operand]].add(make_piece());
  }

  /// For each element of a scattered patch, whether no later one overwrites it.
  Value written_last(const Values& indices) const {
    constexpr std::int64_t most_compared = 16;
    const Shape places(x_[0].shape().begin(), x_[0].shape().begin() + std::ssize(indices));
    const bool are_few = ir::product(indices[0].shape()).constant().value_or(INT64_MAX) <= most_compared;
    const Value is_last = are_few ? last_by_pairs(indices) : last_by_table(indices, places);
    return ir::view(is_last, ir::identity_axes(is_last.rank()), x_[1].shape());
  }

  /// The transpose of h = A h + b runs backwards, with the transpose of the next step's A.
  bool through_recurrence() {
    const std::size_t k = ir::order_of_affine_map(x_.size());
    if (std::any_of(x_.begin(), x_.end() - static_cast<std::ptrdiff_t>(k), activity_.is_active)) return false;
    Values matrix;
    Values driving;
    for (std::size_t row = 0; row < k; ++row) {
      for (std::size_t column = 0; column < k; ++column) matrix.push_back(delayed(flipped(x_[column * k + row]), 0));
      const Value g = results_[k * k + row].total();
      driving.push_back(g ? flipped(g) : g);
    }
    const Values sums = linear_recurrence(without_idle_steps(matrix, driving), driving);
    for (std::size_t row = 0; row < k; ++row)
      give(k * k + row, [&] { return sums[row] ? flipped(sums[row]) : Value(); });
    return true;
  }

  const NodePtr& node_;
  const Values& x_;
  const std::vector<Cotangent>& results_;
  const Activity& activity_;
  Cotangents& out_;
};

/// Builds the forward rule on placeholders, and pulls the cotangents back through its linear part.
void transpose_forward_rule(const NodePtr& node, const std::vector<Cotangent>& results, const Activity& activity,
                            Cotangents& operands) {
  Values inputs;
  for (const Value& x : node->operands) inputs.push_back(activity.is_active(x) ? placeholder(x.type()) : Value());
  std::unordered_set<const Node*> linear;
  for (const Value& input : inputs) {
    if (input) linear.insert(&input.node());
  }
  const auto is_linear = [&](const Value& value) { return linear.contains(&value.node()); };

  Cotangents local;
  Values outputs = push_forward(node, inputs);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    if (outputs[k]) local[outputs[k]].add(results[k]);
  }
  std::erase(outputs, Value());
  const std::uint64_t first_id =
      std::find_if(inputs.begin(), inputs.end(), [](const Value& x) { return bool(x); })->id();
  std::vector<NodePtr> steps;
  for (const NodePtr& step : ir::reachable(outputs, [&](const Node& step) { return step.id > first_id; })) {
    if (std::none_of(step->operands.begin(), step->operands.end(), is_linear)) continue;
    linear.insert(step.get());
    steps.push_back(step);
  }
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    std::vector<Cotangent> taken;
    for (const Value& result : ir::results_of(*step)) taken.push_back(local.take(result));
    pull_back(*step, taken, {is_linear}, local);
  }
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    if (inputs[k]) operands[node->operands[k]].add(local.take(inputs[k]));
  }
}

}  // namespace

void pull_back(const NodePtr& node, const std::vector<Cotangent>& results, const Activity& activity,
               Cotangents& operands) {
  if (std::all_of(results.begin(), results.end(), std::mem_fn(&Cotangent::empty)) ||
      std::none_of(node->operands.begin(), node->operands.end(), activity.is_active)) {
    return;
  }
  const auto apply_rule = [&](Cotangents& out) {
    if (!std::visit(ReverseRules(node, results, activity, out), node->op)) {
      transpose_forward_rule(node, results, activity, out);
    }
  };
  if (node->as<op::Linalg>() == nullptr || std::ranges::none_of(results, activity.may_be_masked, &Cotangent::target)) {
    apply_rule(operands);
    return;
  }
  Cotangents unmasked;
  apply_rule(unmasked);
  for (const Cotangent& piece : unmasked.take_all()) {
    operands[piece.target].add(without_masked_matrices(piece.total(), results));
  }
}

}  // namespace abreast::autodiff
