#include <numeric>

#include "codegen/cost_model.h"
#include "codegen/plan/restructure.h"
#include "ir/build.h"

namespace abreast::codegen {
namespace {

namespace op = ir::op;
using ir::Value;
using ir::Values;

Values transform(const Values& values, const std::function<Value(const Value&)>& function) {
  Values results;
  results.reserve(values.size());
  for (const Value& value : values) results.push_back(function(value));
  return results;
}

Values product_as_reduction(const ir::NodePtr& node) {
  const Value& left = node->operands[0];
  const int rank = left.rank();
  Shape terms = node->types[0].shape;
  terms.push_back(left.shape().back());
  std::vector<int> left_axes(rank);
  std::iota(left_axes.begin(), left_axes.end(), 0);
  std::vector<int> right_axes = left_axes;
  left_axes[rank - 1] = right_axes[rank - 2] = rank;
  const Value products = ir::broadcast(left, terms, left_axes) * ir::broadcast(node->operands[1], terms, right_axes);
  return ir::reduce(ir::Monoid::Sum, {products}, 1);
}

Values product_in_chunks(const ir::NodePtr& node, std::int64_t length) {
  const Value& left = node->operands[0];
  const int last = left.rank() - 1;
  const Size depth = left.shape().back();
  const auto part = [&](const Size& chunk) {
    const Size count = ir::min(length, depth - chunk * length);
    return Values{ir::matmul(ir::slice(left, last, chunk * length, count),
                             ir::slice(node->operands[1], last - 1, chunk * length, count))};
  };
  const Value partial = ir::map(ir::ceil_div(depth, length), part, "chunks of a reduction", op::Loop::Role::Chunks)[0];
  return ir::reduce(ir::Monoid::Sum, {ir::move_axis(partial, 0, last + 1)}, 1);
}

bool is_partial_result(const Value& value) {
  const ir::Node& source = viewed(value).node();
  return as_map(source) != nullptr && as_map(source)->role == op::Loop::Role::Chunks;
}

Values in_chunks(const ir::NodePtr& node, const cost::Split& split) {
  const auto& reduce = *node->as<op::Reduce>();
  const Shape& whole = node->operands[0].shape();
  Shape flat = node->types[0].shape;
  const int axis = static_cast<int>(flat.size());
  const Size extent = ir::product(std::span(whole).last(reduce.axes));
  flat.push_back(extent);
  const Values rows = transform(node->operands, [&](const Value& operand) { return ir::reshape(operand, flat); });

  const bool interleaves = split.kind == cost::Split::Kind::Interleaved;
  const Size length = split.kind == cost::Split::Kind::Even
                          ? ir::max(ir::ceil_div(extent, split.amount * split.granule), 1) * split.granule
                          : Size(split.amount);
  const Values partial = ir::map(
      interleaves ? Size(split.amount) : ir::ceil_div(extent, length),
      [&](const Size& chunk) {
        const auto part_of = [&](const Value& row) {
          if (interleaves)
            return ir::slice(row, axis, chunk, ir::max(ir::ceil_div(extent - chunk, split.amount), 0), split.amount);
          return ir::slice(row, axis, chunk * length, ir::min(length, extent - chunk * length));
        };
        return ir::reduce(reduce.monoid, transform(rows, part_of), 1);
      },
      "chunks of a reduction", op::Loop::Role::Chunks);
  return ir::reduce(reduce.monoid,
                    transform(partial, [&](const Value& value) { return ir::move_axis(value, 0, axis); }), 1);
}

}  // namespace

std::optional<Rewrite> reshape_reduction(Routing& routing, const ir::Node& node, const FastestAxis& fastest_axis) {
  SizeFacts& facts = routing.facts();
  const Shape& result = node.types[0].shape;
  if (node.as<op::MatMul>() != nullptr && node.types[0].dtype != boolean) {
    if (const std::int64_t length = routing.product_chunk(node); length > 0) {
      return [length](const ir::NodePtr& rewritten) { return product_in_chunks(rewritten, length); };
    }
    const bool has_vector = result.back() == Size(1) || result.end()[-2] == Size(1);
    if (has_vector && facts.magnitude(node.operands[0].shape().back()) > 256) return product_as_reduction;
  }
  const auto* reduce = node.as<op::Reduce>();
  if (reduce == nullptr || reduce->axes == 0) return std::nullopt;

  const Shape& whole = node.operands[0].shape();
  const double extent = routing.elements({whole.end() - reduce->axes, whole.end()});
  if (extent <= cost::register_tile) return std::nullopt;
  const int last = static_cast<int>(whole.size()) - 1;
  const int fastest = fastest_axis(node.operands[reduce->monoid == ir::Monoid::Moments ? 1 : 0]);
  const bool is_along_memory = fastest == ir::AxisMap::fixed || fastest >= std::ssize(result);

  if (fastest >= std::ssize(result) && fastest != last && whole[last] != Size(1)) {
    // Reshaping to one axis settles the order, whatever the operands' own axes look like afterwards.
    return [=, monoid = reduce->monoid, axes = reduce->axes](const ir::NodePtr& rewritten) {
      Shape flat = rewritten->types[0].shape;
      flat.push_back(ir::product(std::span(rewritten->operands[0].shape()).last(axes)));
      const auto in_memory_order = [&](const Value& x) { return ir::reshape(ir::move_axis(x, fastest, last), flat); };
      return ir::reduce(monoid, transform(rewritten->operands, in_memory_order), 1);
    };
  }
  // SIMD lanes cannot divide, so on the CPU rows are reduced one by one.
  if (reduce->axes > 1 && !routing.target().is_gpu() && is_along_memory && facts.magnitude(whole[last]) > 256 &&
      extent > cost::launch_work(routing.target())) {
    return [how = *reduce](const ir::NodePtr& rewritten) {
      return ir::reduce(how.monoid, ir::reduce(how.monoid, rewritten->operands, 1), how.axes - 1);
    };
  }

  double cost = 0;
  for (const Value& operand : node.operands) cost += routing.storage().cost_to_read(operand);
  const cost::Split split =
      cost::split_reduction(routing.target(), routing.elements(result), extent, cost, is_along_memory);
  // The number of chunks of an unknown extent would look as long as the extent did, and be split without end.
  if (split.kind == cost::Split::Kind::None || is_partial_result(node.operands[0])) return std::nullopt;
  return [split](const ir::NodePtr& rewritten) { return in_chunks(rewritten, split); };
}

}  // namespace abreast::codegen
