#include <algorithm>

#include "codegen/restructure/passes.h"
#include "cost/accesses.h"
#include "cost/model.h"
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

/// Reduces the last `inner` axes first.
Rewrite row_by_row(int inner) {
  return [inner](const ir::NodePtr& node) {
    const auto& reduce = *node->as<op::Reduce>();
    return ir::reduce(reduce.monoid, ir::reduce(reduce.monoid, node->operands, inner), reduce.axes - inner);
  };
}

/// How many of the last axes, up to `most`, follow one another in the tensor that the value is a view of.
int unbroken_axes(const Value& value, int most) {
  const auto* view = value.as<op::View>();
  if (view == nullptr) return most;
  const auto last = std::ranges::find(view->axes, value.rank() - 1, &ir::AxisMap::axis);
  if (last == view->axes.end()) return most;
  int count = 1;
  while (count < most && count <= last - view->axes.begin() && last[-count].axis == value.rank() - 1 - count) ++count;
  return count;
}

std::optional<Rewrite> split_of(Survey& survey, const ir::Node& node) {
  const auto* reduce = node.as<op::Reduce>();
  if (reduce == nullptr || reduce->axes == 0) return std::nullopt;
  Routing& routing = survey.routing();
  const Shape& result = node.types[0].shape;
  const Shape& whole = node.operands[0].shape();
  const double extent = routing.elements({whole.end() - reduce->axes, whole.end()});
  if (extent <= cost::register_tile) return std::nullopt;

  const int fastest = survey.fastest_axis(node);
  const bool is_along_memory = fastest == ir::AxisMap::fixed || fastest >= std::ssize(result);
  if (reduce->axes > 1 && is_along_memory && cost::may_reduce_row_by_row(routing.target(), extent) &&
      routing.facts().magnitude(whole.back()) > cost::long_row) {
    return row_by_row(1);
  }
  // Finding each term across a gap would take a division by a length that is known only at run time.
  const int inner = unbroken_axes(node.operands[reduce->monoid == ir::Monoid::Moments ? 1 : 0], reduce->axes);
  const Shape row(whole.end() - inner, whole.end());
  if (inner < reduce->axes && is_along_memory && !constant_shape(row) &&
      routing.elements(row) > cost::neighbouring_elements && routing.elements(whole) > cost::few_elements) {
    return row_by_row(inner);
  }

  double cost = 0;
  for (const Value& operand : node.operands) cost += routing.storage().cost_to_read(operand);
  const cost::Split split =
      cost::split_reduction(routing.target(), routing.elements(result), extent, cost, is_along_memory);
  // The number of chunks of an unknown extent would look as long as the extent did, and be split without end.
  if (split.kind == cost::Split::Kind::None || is_partial_result(node.operands[0])) return std::nullopt;
  return [split](const ir::NodePtr& rewritten) { return in_chunks(rewritten, split); };
}

/// Moments about each row's first sample. The means of its parts then have the digits to tell them apart.
Values about_first_sample(const ir::NodePtr& node, const Rewrite& split) {
  const auto& reduce = *node->as<op::Reduce>();
  Values operands = node->operands;
  Value& samples = operands[1];
  std::vector<ir::AxisMap> at_first = ir::identity_axes(samples.rank() - reduce.axes);
  at_first.resize(samples.rank());
  const Value origin = ir::view(samples, at_first, node->types[0].shape);
  samples = samples - ir::view(samples, at_first, samples.shape());
  Values moments = split(ir::reduce(reduce.monoid, operands, reduce.axes)[0].node_ptr());
  moments[1] = moments[1] + origin;
  return moments;
}

/// Samples that are costly would have to be stored, to be read a second time.
bool has_first_sample_at_hand(Routing& routing, const ir::Node& node) {
  const auto& reduce = *node.as<op::Reduce>();
  if (reduce.monoid != ir::Monoid::Moments) return false;
  const Value& samples = node.operands[1];
  return routing.storage().cost_to_read(samples) <= cost::recompute &&
         routing.facts().at_most(1, ir::product(std::span(samples.shape()).last(reduce.axes)));
}

}  // namespace

std::optional<Rewrite> split_reductions(Survey& survey, const ir::Scope& /*scope*/, const ir::Node& node) {
  std::optional<Rewrite> split = split_of(survey, node);
  if (!split || !has_first_sample_at_hand(survey.routing(), node)) return split;
  return [parts = *split](const ir::NodePtr& rewritten) { return about_first_sample(rewritten, parts); };
}

}  // namespace abreast::codegen
