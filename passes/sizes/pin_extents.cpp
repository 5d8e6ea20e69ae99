#include "passes/sizes/pin_extents.h"

#include <algorithm>
#include <unordered_set>

#include "cost/accesses.h"
#include "cost/fourier.h"
#include "cost/model.h"
#include "cost/resident.h"
#include "passes/sizes/resize.h"

namespace abreast::passes {
namespace {

/// Sizes could overflow with a greater constant in them.
constexpr std::int64_t max_pinned = std::int64_t{1} << 40;

/// The extents that would be worth pinning, if they are small in this call.
class Candidates {
 public:
  Candidates(const Program& program, const ir::Target& target, ir::Assumptions& sizes)
      : held_(cost::held_extent(target)), held_matrix_(cost::largest_held_matrix(target)), sizes_(sizes) {
    const std::vector<NodePtr> nodes = ir::reachable(program.outputs);
    for (const NodePtr& node : nodes) {
      if (const auto* loop = node->as<op::Loop>(); loop && !loop->parallel) lengths_.insert(loop->trips);
    }
    for (const NodePtr& node : nodes) visit(*node);
  }

  const std::vector<std::pair<Size, std::int64_t>>& with_limits() const { return wanted_; }

 private:
  void want(std::span<const Size> extents, std::int64_t limit) {
    for (const Size& extent : extents) {
      if (!extent.constant()) wanted_.emplace_back(extent, limit);
    }
  }

  /// An axis along which a sequential loop runs is read a step at a time, however short it is.
  void want_unless_length(std::span<const Size> extents, std::int64_t limit) {
    for (const Size& extent : extents) {
      if (!lengths_.contains(extent)) want({&extent, 1}, limit);
    }
  }

  /// A tensor with a long axis stays in memory, where only its shortest axes are worth unrolling.
  void want_held(const Shape& shape) {
    const auto is_long = [&](const Size& extent) {
      return !lengths_.contains(extent) && !sizes_.at_most(extent, held_);
    };
    want_unless_length(shape, std::any_of(shape.begin(), shape.end(), is_long) ? cost::unrolled_extent : held_);
  }

  void visit(const Node& node) {
    if (const auto* fourier = node.as<op::Fourier>()) {
      want({&fourier->length, 1}, cost::longest_unrolled_transform(fourier->kind, node.types[0].dtype));
    }
    if (node.as<op::Linalg>()) {
      for (const Value& operand : node.operands) want(std::span(operand.shape()).last(2), held_);
    }
    if (const auto* loop = node.as<op::Loop>()) {
      for (const Value& state : loop->states) want_held(state.shape());
      for (const Value& output : loop->outputs) want_held(output.shape());
      if (held_matrix_ > 0 && !loop->states.empty()) want_fixed_matrices(*loop);
    }
    if (!node.open_binders.empty()) {
      visit_in_step(node);
    } else if (node.as<op::MatMul>() && node.types[0].shape.size() > 2) {
      for (const Value& operand : node.operands) want(std::span(operand.shape()).last(2), cost::unrolled_extent);
    } else if (node.as<op::MatMul>() && is_narrow(node)) {
      want(node.types[0].shape, cost::unrolled_extent);
    } else if (node.as<op::MatMul>()) {
      want_short_factor(node);
    } else if (walks_axes(node)) {
      want_short_rows(node.as<op::Reduce>() ? node.operands[0].shape() : node.types[0].shape);
    }
  }

  /// A resident kernel keeps in registers the matrices that every step of a recurrence multiplies by.
  void want_fixed_matrices(const op::Loop& loop) {
    const auto varies = [&](const Node& node) { return node.varies_in(loop.binder()); };
    for (const NodePtr& node : ir::reachable(loop.next, varies)) {
      if (!node->as<op::MatMul>()) continue;
      for (const Value& factor : node->operands) {
        const std::span<const Size> matrix = std::span(factor.shape()).last(2);
        if (factor.node().open_binders.empty() && matrix[0] != 1 && matrix[1] != 1 &&
            sizes_.at_most(ir::product(matrix), held_matrix_) && sizes_.at_most(cost::fewest_held_steps, loop.trips))
          want(matrix, cost::longest_held_side);
      }
    }
  }

  /// Whether it takes the axes of a tensor one by one, and not as if they were one long axis.
  static bool walks_axes(const Node& node) {
    if (node.as<op::View>()) return node.operands[0].rank() > 0;
    if (node.as<op::Reduce>()) return !node.types[0].shape.empty();
    return node.as<op::Gather>() || node.as<op::Concat>() || node.as<op::Argsort>();
  }

  /// Short rows of a known length are loaded whole and need no division, which many rows repay.
  void want_short_rows(const Shape& shape) {
    if (shape.size() < 2 || !sizes_.estimate(ir::product(shape))) return;
    if (!sizes_.at_most(ir::product(shape), cost::few_elements))
      want_unless_length(std::span(shape).subspan(1), cost::unrolled_extent);
  }

  /// Whether a product has a few long sums, which libraries do badly.
  bool is_narrow(const Node& product) {
    return sizes_.at_most(cost::long_sums, product.operands[0].shape().back()) &&
           sizes_.at_most(ir::product(product.types[0].shape), cost::few_entries);
  }

  /// Where a long matrix meets a vector or a few, short rows of a known length are loaded whole, and not gathered.
  void want_short_factor(const Node& product) {
    const Shape& shape = product.types[0].shape;
    for (const int side : {0, 1}) {
      if (sizes_.at_most(cost::long_sums, shape[side]) && sizes_.at_most(shape[1 - side], cost::unrolled_extent))
        want(product.operands[1 - side].shape(), cost::unrolled_extent);
    }
  }

  void visit_in_step(const Node& node) {
    const auto* reduce = node.as<op::Reduce>();
    if (!reduce && !node.as<op::MatMul>() && !node.as<op::Prefix>() && !node.as<op::Loop>()) return;
    for (const ir::Type& type : node.types) want_held(type.shape);
    if (reduce || node.as<op::MatMul>()) {
      want_unless_length(std::span(node.operands[0].shape()).last(reduce ? reduce->axes : 1), cost::unrolled_extent);
    }
  }

  std::int64_t held_, held_matrix_;
  ir::Assumptions& sizes_;
  std::unordered_set<Size> lengths_;
  std::vector<std::pair<Size, std::int64_t>> wanted_;
};

}  // namespace

Program pin_extents(const Program& program, ir::Assumptions& sizes, const ir::Target& target) {
  const auto at_most = [&](const Size& a, const Size& b) { return sizes.at_most(a, b); };

  // A clamp is settled first, so that the extent min(3, n) of X[:3] pins nothing.
  std::unordered_set<Size> settled;
  ir::Substitution pinned;
  const Candidates candidates(program, target, sizes);
  for (const auto& [extent, limit] : candidates.with_limits()) {
    if (!sizes.estimate(extent) || !sizes.at_most(extent, limit)) continue;
    const Size plain = resolve_clamps(extent, [&](const ir::Atom& clamp, const Size& left, const Size& right) {
      settled.insert(size_of(clamp));
      return choose(clamp, left, right, at_most);
    });
    for (const ir::Symbol& symbol : plain.symbols()) {
      if (!symbol.nonnegative && !sizes.at_most(-max_pinned, Size(symbol))) continue;
      if (const auto value = sizes.pin(Size(symbol), max_pinned)) {
        pinned.emplace(ir::value_of(symbol), ir::from_size(*value));
      }
    }
  }
  if (settled.empty()) return replace_sizes(program, pinned);
  const Program unclamped = resolve_clamps(program, [&](const ir::Atom& clamp, const Size& left, const Size& right) {
    return settled.contains(size_of(clamp)) ? choose(clamp, left, right, at_most) : std::nullopt;
  });
  return replace_sizes(unclamped, pinned);
}

}  // namespace abreast::passes
